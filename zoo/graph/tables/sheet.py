"""One table's rows, with the columns found and the repeats removed."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from typing import NoReturn, Self

import pandas as pd

from zoo.errors import InputError
from zoo.graph.tables.cells import Cell, as_cells, as_list, as_name, as_text, hide_entities
from zoo.graph.tables.layout import CONVENTIONAL, Table
from zoo.graph.tables.limits import require_at_most, require_table_size
from zoo.graph.tables.names import locate, matching
from zoo.graph.tables.settings import NO_SEPARATOR
from zoo.graph.wording import counted, examples, quoted

RARE = 0.1
"""A mark in this share of the cells that another has is punctuation, and no rival separator."""


class Sheet:
    """A DataFrame as its ``Table`` describes it.

    Attributes:
        fresh: Whether this is a first reading, which decides things, or one that follows a layout.
        rows: The positions of the frame's rows that count.
        separators: By column position, as given or decided.
    """

    def __init__(
        self, name: str, frame: pd.DataFrame, table: Table, fresh: bool, findings: list[str]
    ) -> None:
        if not isinstance(frame, pd.DataFrame):
            raise InputError(f"The table {name!r} is a {type(frame).__name__}. Give a DataFrame.")
        self.frame, self.fresh, self.findings = frame, fresh, findings
        self.where: str = frame.attrs.get("file", "The table" if name == "table" else repr(name))
        require_table_size(len(frame), len(frame.columns), self.where)
        self.header = list(map(str, frame.columns))
        self._columns: dict[int, list[Cell]] = {}
        self.table = self._with_conventions(table) if fresh else table
        self.settings = self.table.settings
        supervision = [spec for spec in self.table.supervision if fresh or self.has(spec)]
        specs = [*self.table.inputs, *self.table.kind_columns, *supervision]
        self._used = list(dict.fromkeys(map(self.place, specs)))
        if not self._used:
            raise InputError(
                f"Nothing says what to read from {self.where}. Name columns with --text, --label "
                f"and --links, or --source and --target. It has {examples(self.header, 30)}."
            )
        given = (entry.rpartition("=") for entry in self.settings.sep)
        self.separators = {self.place(c): mark for c, _, mark in given if fresh or self.has(c)}
        self.rows: Sequence[int] = range(len(frame))
        self._drop_filler()

    def __len__(self) -> int:
        return len(self.rows)

    def has(self, spec: str | None) -> bool:
        return bool(spec and matching(spec, self.header)[0])

    def place(self, spec: str) -> int:
        return locate(spec, self.header, self.where)[0]

    def cells(self, spec: str) -> list[Cell]:
        """Read a column, or the element of it that ``COLUMN[1]`` picks."""
        place, element = locate(spec, self.header, self.where)
        cells = self._cells(place)
        if element is None:
            return cells
        separator = self._separator(place, cells)
        lists = (as_list(cell, separator) for cell in cells)
        return [items[element] if -len(items) <= element < len(items) else "" for items in lists]

    def texts(self, spec: str) -> list[str]:
        return list(map(as_text, self.cells(spec)))

    def keys(self, spec: str) -> list[str]:
        """Read a column in which every row needs a value."""
        values = self.texts(spec)
        if "" in values:
            self.refuse(spec, values.index(""), "is empty. Fill it in, or remove the row.")
        return values

    def lists(self, spec: str) -> list[tuple[str, ...]]:
        """Read a column whose cells hold any number of values. Some of those may be blank."""
        place, element = locate(spec, self.header, self.where)
        cells = self.cells(spec)
        separator = self._separator(place, cells) if element is None else None
        return [as_list(cell, separator) for cell in cells]

    def plain_names(self, spec: str, values: list[str]) -> list[str]:
        """Spell a column's values in one way each, and say which of them that merges."""
        plain = {value: as_name(value) for value in dict.fromkeys(values)}
        spellings = Counter(plain.values())
        if merged := [old for old, new in plain.items() if old != new and spellings[new] > 1]:
            self.note(
                f"{counted(len(merged), 'value')} of {quoted(spec)} merged with another spelling "
                f"of the same characters, such as {examples(merged)}."
            )
        return [plain[value] for value in values]

    def parts(self, adding: bool) -> Iterator[tuple[dict[str, str], Self]]:
        """Group the rows by what their kind columns say, and remove the repeats of each group."""
        names = self.table.kind_columns
        groups: dict[tuple[str, ...], Sequence[int]] = {(): self.rows}
        if names:
            listed = defaultdict(list)
            for row, *kind in zip(self.rows, *map(self.texts, names), strict=True):
                listed[tuple(kind)].append(row)
            groups = dict(listed)
            remedy = f"Rename the column {names[0]!r} if it means something else."
            require_at_most("types or relations", len(groups), self.where, remedy)
        for values, rows in groups.items():
            part = copy(self)
            part.rows = rows
            # Without ids, only their order ties new rows to their predictions.
            if self.settings.id or not adding:
                part._drop_repeats()
            yield dict(zip(names, values, strict=True)), part

    def resolved(self) -> Table:
        """Give the table with the separators that reading decided."""
        sep = tuple(f"{self.header[place]}={mark}" for place, mark in self.separators.items())
        return replace(self.table, settings=replace(self.settings, sep=sep))

    def note(self, finding: str) -> None:
        self.findings.append(f"{self.where}: {finding}")

    def refuse(self, spec: str, row: int, problem: str) -> NoReturn:
        """Stop at a cell. Rows count from 1, below the header."""
        raise InputError(f"{self.where}, row {self.rows[row] + 1}: {quoted(spec)} {problem}")

    def _column(self, place: int) -> list[Cell]:
        if place not in self._columns:
            self._columns[place] = as_cells(self.frame.iloc[:, place].tolist())
        return self._columns[place]

    def _cells(self, place: int) -> list[Cell]:
        column = self._column(place)
        return column if len(self) == len(column) else [column[row] for row in self.rows]

    def _with_conventions(self, table: Table) -> Table:
        given = table.settings
        used = {self.place(spec) for spec in (*table.inputs, *table.supervision)}
        taken = {
            setting: column
            for setting, column in CONVENTIONAL.items()
            if getattr(given, setting) in (None, ())
            and self.has(column)
            and (self.place(column) not in used or setting in ("id", "label"))
            and not (setting == "split_column" and (given.split_by or given.group))
        }
        if taken and not table.kind_columns:
            self.note(f"Used by name, without being asked for: {examples(taken.values(), 4)}.")
        settings = given.from_json(given.given | taken)
        kind_columns = tuple(filter(self.has, table.kind_columns))
        return replace(table, settings=settings, kind_columns=kind_columns)

    def _drop_filler(self) -> None:
        """Drop blank rows, and the copies of the header that joining files leaves."""
        first = self._used[0]
        names = as_cells(list(self.header))
        suspects = [row for row, c in enumerate(self._column(first)) if c in ("", names[first])]
        if not suspects:
            return
        contents = map(as_cells, self.frame.iloc[suspects].to_numpy(object).tolist())
        filler = {
            row: any(cells)
            for row, cells in zip(suspects, contents, strict=True)
            if not any(cells) or (cells == names and len(names) > 1)
        }
        if headers := sum(filler.values()):
            self.note(f"Left out {counted(headers, 'repeat')} of the header.")
        self.rows = [row for row in self.rows if row not in filler]

    def _drop_repeats(self) -> None:
        """Rows with an id repeat if the columns in use agree; rows without, if all columns do."""
        ids = self.keys(self.settings.id) if self.settings.id else None
        if ids is not None and len(set(ids)) == len(ids):
            return
        places = self._used if ids else range(len(self.header))
        contents = list(zip(*map(self._cells, places), strict=True))
        keys: Sequence[object] = ids or contents
        firsts: dict[object, int] = {}
        same, differing = [], []
        for row, key in enumerate(keys):
            if (first := firsts.setdefault(key, row)) == row:
                continue
            if contents[row] == contents[first]:
                same.append(row)
            elif self.settings.duplicates == "first":
                differing.append(key)
            else:
                self.refuse(
                    str(self.settings.id),
                    row,
                    f"is {quoted(key)}, as in row {self.rows[first] + 1}, but the rows differ. "
                    "Give each its own id, or keep the first of each with --duplicates first.",
                )
        if same:
            self.note(
                f"Left out {counted(len(same), 'identical repeat')} of an earlier row, "
                f"first in row {self.rows[same[0]] + 1}."
            )
        if differing:
            self.note(
                f"Left out {counted(len(differing), 'differing row')} with an earlier row's id, "
                f"such as {examples(differing)}."
            )
        self.rows = [self.rows[row] for row in firsts.values()]

    def _separator(self, place: int, cells: list[Cell]) -> str | None:
        if place not in self.separators and (found := self._find_separator(place, cells)):
            self.separators[place] = found
            self.note(f"The cells of {quoted(self.header[place])} were split at {found!r}.")
        separator = self.separators.get(place)
        return None if separator == NO_SEPARATOR else separator

    def _find_separator(self, place: int, cells: list[Cell]) -> str | None:
        texts = {
            row: hide_entities(cell)
            for row, cell in enumerate(cells)
            if isinstance(cell, str) and as_list(cell, None) == (cell,)
        }
        having = {mark: [row for row, text in texts.items() if mark in text] for mark in ";|,"}
        other, best = sorted("|;", key=lambda mark: len(having[mark]))
        # Commas are never chosen unasked: they also stand inside names, as in "Smith, J.".
        if len(having[","]) > len(texts) / 2 and len(having[best]) < RARE * len(having[","]):
            other = ","
        if self.fresh and len(having[other]) > RARE * len(having[best]):
            column, row = self.header[place], having[other][0]
            rival = best if having[best] else NO_SEPARATOR
            self.refuse(
                column,
                row,
                f"holds {quoted(cells[row])}, and it is unclear whether {other!r} separates "
                f"values. If it does, add --sep {f'{column}={other}'!r}; if not, "
                f"--sep {f'{column}={rival}'!r}.",
            )
        return best if having[best] else None
