"""Finding the header among a file's first rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from zoo.errors import InputError
from zoo.graph.tables.names import locate, matching

Place = TypeVar("Place")
SEARCHED_ROWS = 50


@dataclass(frozen=True)
class Wanted:
    """The columns that a caller expects of a file."""

    name: str
    """The file's, for messages."""
    required: Sequence[str]
    optional: Sequence[str]
    columns: Sequence[str]
    """All columns in order, if the file has no header."""

    def find_header(self, rows: Iterable[tuple[Place, list[str]]]) -> tuple[Place, list[str]]:
        """Choose the first of the rows that name the most columns, and of those the widest."""
        filled = [(place, row) for place, row in rows if any(map(str.strip, row))]
        if not filled:
            raise InputError(f"{self.name} is empty. Give a table with a header and rows.")
        scores = [
            (self._named(self.required, row), self._named(self.optional, row)) for _, row in filled
        ]
        best = max(scores)
        rivals = [entry for entry, score in zip(filled, scores, strict=True) if score == best]
        place, header = max(rivals, key=lambda entry: len(entry[1]))
        for spec in self.required:
            locate(spec, header, self.name)
        return place, header

    def places(self, header: Sequence[str]) -> set[int]:
        """Give the positions of the columns that may be used."""
        specs = (*self.required, *self.optional)
        return {place for spec in specs for place in matching(spec, header)[0]}

    def require_width(self, width: int) -> None:
        """Refuse a file with no header that has another number of columns than were named."""
        if width != len(self.columns):
            raise InputError(
                f"--columns names {len(self.columns)} columns, but the first row of {self.name} "
                f"has {width}. Name every column, in order."
            )

    @staticmethod
    def _named(specs: Sequence[str], row: list[str]) -> int:
        return sum(bool(matching(spec, row)[0]) for spec in specs)
