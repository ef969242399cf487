"""Two stray quotation marks make valid CSV, in which one cell swallows the rows between them."""

from functools import cache

import pandas as pd

from zoo.errors import InputError
from zoo.graph.wording import quoted


def refuse_swallowed_rows(frame: pd.DataFrame, delimiter: str, name: str) -> None:
    """Stop at a cell whose lines are shaped like rows and hold other columns' values."""
    width = frame.shape[1]

    @cache
    def values(place: int) -> set[str]:
        return set(frame.iloc[:, place].tolist()) - {""}

    def holds_rows(cell: str, place: int) -> bool:
        lines = [line.split(delimiter) for line in cell.split("\n") if line]
        # The first line ends its own row, and the last begins another.
        before, after = range(place), range(place + 1 - width, 0)
        beside = [after, *[[*before, *after]] * (len(lines) - 2), before]
        if len(lines) < 2 or any(
            len(line) <= len(p) for line, p in zip(lines, beside, strict=True)
        ):
            return False
        # Prose has commas enough, but no tabs.
        pairs = zip(lines, beside, strict=True)
        return delimiter == "\t" or any(
            line[other] in values(other) for line, others in pairs for other in others
        )

    for place in range(width if width > 1 else 0):
        for row, cell in enumerate(frame.iloc[:, place].tolist()):
            if "\n" in cell and holds_rows(cell, place):
                raise InputError(
                    f"{name}, row {row + 1}: the quotation mark before {quoted(cell)} is closed "
                    "only in a later row, so the rows between would be lost. Put such a cell in "
                    'quotation marks, and double those inside it: "a ""b"" c".'
                )
