"""CSV and TSV. Nothing is sniffed: the header gives the delimiter, and quoting is standard."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import duckdb
import pandas as pd

from datamodules.files.database import fetch_frame, opened
from datamodules.files.header import SEARCHED_ROWS, Wanted
from datamodules.files.stray_quotes import refuse_swallowed_rows
from zoo.errors import InputError
from zoo.graph.tables.limits import require_at_most, require_table_size
from zoo.graph.wording import quoted

DELIMITERS = ",\t;|"
MAX_ROW_BYTES = 8_000_000
HEAD_BYTES = 1 << 20
_SPACES_ONLY = rb"\n[ \t]+(?=\n|\Z)"
# DuckDB forgives a cell too many if it is NULL, so NULL is spelled as no cell is.
_QUERY = f"""
    FROM read_csv(
        $path, columns = $columns, delim = $delimiter, quote = $quote, escape = $quote,
        auto_detect = false, header = false, strict_mode = true, new_line = '\\n',
        compression = 'none', hive_partitioning = false, parallel = false, nullstr = chr(13),
        max_line_size = {MAX_ROW_BYTES}, buffer_size = {4 * MAX_ROW_BYTES}
    )
"""


def read_delimited(data: bytes, wanted: Wanted, quote: str) -> pd.DataFrame:
    """Read UTF-8, with every cell as text."""
    data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")  # DuckDB refuses mixed line ends.
    lines = _first_lines(data)
    if wanted.columns:
        header, skipped = list(wanted.columns), 0
        delimiter = _delimiter_by_width(lines, wanted, quote)
    else:
        (delimiter, skipped), header = wanted.find_header(_first_rows(lines, DELIMITERS, quote))
    require_at_most("columns", len(header), wanted.name)
    require_at_most("rows", data.count(b"\n") - skipped, wanted.name)
    body = data[sum(len(line.encode()) for line in lines[:skipped]) :]
    del data
    body = _without_lines_of_spaces(body, delimiter, quote)
    if _has_trailing_delimiters(body, len(header), delimiter, quote):
        header = [*header, ""]
    # DuckDB silently drops all that follows a quotation mark left open, unless it meets another.
    body += f"\n{delimiter.join([f'{quote}end{quote}'] * len(header))}\n".encode()
    columns = {f"c{place}": "VARCHAR" for place in range(len(header))}
    with opened(body) as (connection, path):
        arguments = {"path": path, "columns": columns, "delimiter": delimiter, "quote": quote}
        try:
            frame = fetch_frame(connection.execute(_QUERY, arguments), header).iloc[:-1]
        except duckdb.Error as error:
            where = wanted.name
            if row := re.search(r"CSV Error on Line: (\d+)", str(error)):
                where += f", line {skipped + _line_of(int(row[1]), body, delimiter, quote)}"
            raise InputError(_explain(str(error), where, delimiter)) from error
    require_table_size(len(frame), len(header), wanted.name)
    refuse_swallowed_rows(frame, delimiter, wanted.name)
    return frame


def _quoted_cell(delimiter: str, quote: str) -> bytes:
    """Write the pattern of a cell in quotation marks, which alone may hold line breaks."""
    start = rf"(?<![^\n{re.escape(delimiter)}]) ?"
    return (f"{start}(?:{quote}[^{quote}]*+{quote})++" if quote else "(?!)").encode()


def _without_lines_of_spaces(body: bytes, delimiter: str, quote: str) -> bytes:
    """Empty the lines that DuckDB would take for short rows."""
    body = b"\n" + body
    if re.search(_SPACES_ONLY, body):
        pattern = b"(%b)|%b" % (_quoted_cell(delimiter, quote), _SPACES_ONLY)
        body = re.sub(pattern, lambda match: match[1] or b"\n", body)
    return body[1:]


def _has_trailing_delimiters(body: bytes, width: int, delimiter: str, quote: str) -> bool:
    """Tell whether every row ends in an empty cell that the header lacks."""
    rows = _first_rows(_first_lines(body[:HEAD_BYTES].lstrip(b"\n")), delimiter, quote)
    if [len(row) for _, row in islice(rows, 1)] != [width + 1]:
        return False
    filled_end = rf"|((?<=[^\n{re.escape(delimiter)}])(?:\n|\Z))".encode()
    return not any(
        m[1] is not None for m in re.finditer(_quoted_cell(delimiter, quote) + filled_end, body)
    )


def _line_of(row: int, body: bytes, delimiter: str, quote: str) -> int:
    """Find the line on which a row starts. DuckDB does not count the breaks within cells."""
    matches = re.finditer(_quoted_cell(delimiter, quote) + b"|(\n)", body)
    starts = [0, *islice((match.end() for match in matches if match[1]), row - 1)]
    return body.count(b"\n", 0, starts[-1]) + 1


def _first_lines(data: bytes) -> list[str]:
    return [line.decode(errors="ignore") for line in data[:HEAD_BYTES].splitlines(keepends=True)]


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
    if max(widths.get(delimiter, 0) for delimiter in DELIMITERS) > 1:
        widths.pop(" ", None)  # Then spaces are part of the values.
    # A tab is hardly ever part of a value, so it wins a tie.
    for delimiter in f"\t{DELIMITERS} ":
        if widths.get(delimiter) == len(wanted.columns):
            return delimiter
    wanted.require_width(max(widths.values(), default=0))
    raise AssertionError("A delimiter of that width would have been chosen.")


def _explain(error: str, where: str, delimiter: str) -> str:
    """Reword DuckDB's error, whose remedies are settings that would lose rows."""
    original = re.search(r"Original Line: \n*(.*)", error)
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
