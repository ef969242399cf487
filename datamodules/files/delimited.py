"""CSV and TSV. Nothing is sniffed: the header gives the delimiter, and quoting is standard."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress

import duckdb
import pandas as pd

from datamodules.files.database import fetch_frame, opened
from datamodules.files.header import SEARCHED_ROWS, Wanted
from zoo.errors import InputError
from zoo.graph.tables.limits import require_at_most, require_table_size
from zoo.graph.wording import quoted

DELIMITERS = ",\t;|"
MAX_ROW_BYTES = 8_000_000
HEAD_BYTES = 1 << 20
_QUERY = f"""
    FROM read_csv(
        $path, columns = $columns, delim = $delimiter, quote = $quote, escape = $quote,
        auto_detect = false, header = false, strict_mode = true, new_line = '\\n',
        compression = 'none', hive_partitioning = false, parallel = false,
        max_line_size = {MAX_ROW_BYTES}, buffer_size = {4 * MAX_ROW_BYTES}
    )
"""


def read_delimited(data: bytes, wanted: Wanted, quote: str) -> pd.DataFrame:
    """Read UTF-8, with every cell as text."""
    # DuckDB refuses mixed line ends, and lines of nothing but spaces.
    data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    data = re.sub(rb"\n[ \t]+(?=\n|\Z)", b"\n", data)
    lines = [line.decode(errors="ignore") for line in data[:HEAD_BYTES].splitlines(keepends=True)]
    if wanted.columns:
        header, skipped = list(wanted.columns), 0
        delimiter = _delimiter_by_width(lines, wanted, quote)
    else:
        (delimiter, skipped), header = wanted.find_header(_first_rows(lines, DELIMITERS, quote))
    require_at_most("columns", len(header), wanted.name)
    require_at_most("rows", data.count(b"\n") - skipped, wanted.name)
    body = data[sum(len(line.encode()) for line in lines[:skipped]) :]
    del data
    columns = {f"c{place}": "VARCHAR" for place in range(len(header))}
    with opened(body) as (connection, path):
        arguments = {"path": path, "columns": columns, "delimiter": delimiter, "quote": quote}
        try:
            frame = fetch_frame(connection.execute(_QUERY, arguments), header)
        except duckdb.Error as error:
            raise InputError(_explain(str(error), wanted.name, skipped, delimiter)) from error
    require_table_size(*frame.shape, wanted.name)
    return frame


def _first_rows(
    lines: list[str], delimiters: str, quote: str
) -> Iterator[tuple[tuple[str, int], list[str]]]:
    """Read a row from each first line with each delimiter, and say on which line it ends."""
    for start in range(min(len(lines), SEARCHED_ROWS)):
        for delimiter in delimiters:
            reader = csv.reader(
                lines[start : start + SEARCHED_ROWS],
                delimiter=delimiter,
                quotechar=quote or None,
                skipinitialspace=delimiter != " ",
            )
            with suppress(csv.Error):  # A cell too long for a header.
                row = next(reader)
                yield (delimiter, start + reader.line_num), row


def _delimiter_by_width(lines: list[str], wanted: Wanted, quote: str) -> str:
    start = next((number for number, line in enumerate(lines) if line.strip()), 0)
    widths: dict[str, int] = {}
    for (delimiter, _), row in _first_rows(lines[start:], f"{DELIMITERS} ", quote):
        widths.setdefault(delimiter, len(row))
    # A tab is hardly ever part of a value, so it wins a tie.
    for delimiter in f"\t{DELIMITERS} ":
        if widths.get(delimiter) == len(wanted.columns):
            return delimiter
    wanted.require_width(max(widths.get(delimiter, 0) for delimiter in DELIMITERS))
    raise AssertionError("A delimiter of that width would have been chosen.")


def _explain(error: str, name: str, skipped: int, delimiter: str) -> str:
    """Reword DuckDB's error, whose remedies are settings that would lose rows."""
    line = re.search(r"CSV Error on Line: (\d+)", error)
    original = re.search(r"Original Line: \n*(.*)", error)
    where = f"{name}, line {int(line[1]) + skipped}" if line else name
    where += f" ({quoted(original[1])})" if original else ""
    if widths := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", error):
        amount = "more" if int(widths[2]) > int(widths[1]) else "fewer"
        return (
            f"{where} has {amount} cells than the {widths[1]} columns. Put quotation marks around "
            f"a cell that holds {delimiter!r} or a line break, and keep empty cells."
        )
    if re.search("Maximum line size", error, re.IGNORECASE):
        return (
            f"{where} starts a row longer than the limit of {MAX_ROW_BYTES:,} bytes. "
            "Close its quotation mark, or shorten it."
        )
    if "unterminated quote" in error:
        return (
            f"{where} has a cell that opens a quotation mark and does not end with one. Put the "
            'whole cell in quotation marks, and double those inside it: "a ""b"" c".'
        )
    return f"{where} cannot be read as CSV: {quoted(error)}. Save it again as CSV."
