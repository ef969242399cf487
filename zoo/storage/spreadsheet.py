"""CSV files that both spreadsheets and programs can read."""

import csv
import re
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from zoo.storage.atomic import write_atomically

if TYPE_CHECKING:
    from pandas import DataFrame

# Apostrophes already in front count too, or the guard could not be told from the text.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[-+=@\uff0b\uff0d\uff1d\uff20])")
_SIGNED_NUMBER = re.compile(r"[-+][0-9]+(?:\.[0-9]+)?")


def write_csv(frame: "DataFrame", path: str | PathLike[str]) -> None:
    """Write a table atomically, with its index if that has a name.

    The file is UTF-8 with a byte order mark, without which Excel garbles non-ASCII text. A cell
    that a spreadsheet would run as a formula gets one apostrophe in front; no other is changed.
    """
    table = frame.reset_index(drop=not any(frame.index.names)).rename(columns=_guard)
    for number, dtype in enumerate(table.dtypes):
        if dtype.kind == "O":
            table.isetitem(number, table.iloc[:, number].astype(object).map(_guard))
    text = table.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\r\n")
    write_atomically(Path(path), text.encode("utf-8-sig", errors="backslashreplace"))


def _guard(cell: object) -> object:
    if isinstance(cell, str) and _FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell
