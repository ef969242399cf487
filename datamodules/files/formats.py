"""Choosing a file's format, and the formats that need no parsing of ours."""

import json
import re
from collections.abc import Iterator, Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

import duckdb
import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook

from datamodules.files.contents import decode, read_bytes
from datamodules.files.database import fetch_frame, opened
from datamodules.files.delimited import read_delimited
from datamodules.files.header import SEARCHED_ROWS, Wanted
from zoo.errors import InputError
from zoo.graph.tables.cells import as_cells, as_text
from zoo.graph.tables.limits import require_at_most, require_table_size
from zoo.graph.tables.names import plain
from zoo.graph.wording import examples, quoted

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
SUFFIXES = (".csv", ".tsv", ".parquet", ".xlsx", *JSON_SUFFIXES)
SPREADSHEET_DIGITS = 15
_JSON_ESCAPE = re.compile(r"\\(?:\\|u[dD][89abAB]\w\w\\u[dD][c-fC-F]|(u[dD][89a-fA-F]\w\w))")
"""Its group is half of a surrogate pair, which is left where a text was cut within an emoji."""


def read_table(
    path: Path,
    required: Sequence[str] = (),
    optional: Sequence[str] = (),
    *,
    columns: Sequence[str] = (),
    encoding: str | None = None,
    quote: str = '"',
) -> pd.DataFrame:
    """Read a file with no guess at its cells' types: ``007`` and ``NA`` stay as they are.

    Args:
        required: Columns that the file must have. They tell the header from a title above it.
        optional: Other columns that will be used if they are there.
        columns: The names of all columns, if the file has no header.
        encoding: Needed unless it is UTF-8, UTF-16 or Windows-1252.
        quote: The quotation mark of a CSV file, or "" if it has none.
    """
    wanted = Wanted(path.name, required, optional, columns)
    data, suffix = read_bytes(path)
    if suffix == ".parquet" or data[:4] == data[-4:] == b"PAR1":
        frame = _read_parquet(data, wanted)
    elif suffix in (".xlsx", ".xls"):
        frame = _read_workbook(data, wanted)
    elif suffix in JSON_SUFFIXES:
        frame = _read_json(decode(data, encoding, path.name), wanted)
    else:
        data = decode(data, encoding, path.name).encode()
        frame = read_delimited(data, wanted, quote)
    frame.attrs["file"] = path.name
    return frame


def _read_parquet(data: bytes, wanted: Wanted) -> pd.DataFrame:
    source = "read_parquet($path, hive_partitioning = false)"
    with opened(data) as (connection, path):

        def query(text: str) -> duckdb.DuckDBPyConnection:
            return connection.execute(text, {"path": path})

        try:
            names, kinds, *_ = zip(*query(f"DESCRIBE FROM {source}").fetchall(), strict=True)
            [(count,)] = query(f"SELECT count(*) FROM {source}").fetchall()
            require_table_size(count, len(names), wanted.name)
            named = wanted.places(names)
            # Lists that nobody asked for, such as embeddings, would take most of the memory.
            cells = [
                _as_text(f"#{place + 1}", kind) if place in named or kind[-1] != "]" else "''"
                for place, kind in enumerate(kinds)
            ]
            selection = ", ".join(f"{cell} AS c{place}" for place, cell in enumerate(cells))
            return fetch_frame(query(f"SELECT {selection} FROM {source}"), list(names))
        except duckdb.Error as error:
            raise InputError(
                f"{wanted.name} is damaged, cut short or no Parquet file. Copy or write it again."
            ) from error


def _as_text(column: str, kind: str) -> str:
    """Write the SQL that spells a column as ``as_cells`` would."""
    if kind.endswith("[][]"):
        return _as_text(f"flatten({column})", kind.removesuffix("[]"))
    if kind.endswith("[]"):
        item = _as_text("item", kind.removesuffix("[]"))
        return f"list_transform({column}, lambda item: coalesce({item}, ''))"
    if kind in ("FLOAT", "DOUBLE"):
        return rf"regexp_replace({column}::VARCHAR, '\.0$|^-?nan$', '')"
    return f"{column}::VARCHAR"


def _read_workbook(data: bytes, wanted: Wanted) -> pd.DataFrame:
    """Read the sheet that has the wanted columns."""
    try:
        workbook = CalamineWorkbook.from_filelike(BytesIO(data))
        sheets = {
            name: workbook.get_sheet_by_name(name, load_merged_cells=False)
            for name in workbook.sheet_names
        }
    except CalamineError as error:
        raise InputError(
            f"{wanted.name} cannot be read as a workbook ({error}). Save it again as xlsx or CSV."
        ) from error
    frames, refusals = {}, []
    # Fullest first: if none fits, its refusal says the most.
    for name, sheet in sorted(sheets.items(), key=lambda item: -item[1].height):
        require_table_size(sheet.height, sheet.width, wanted.name)
        rows: list[list[Any]] = sheet.to_python()
        try:
            if wanted.columns:
                wanted.require_width(sheet.width)
                last, header = -1, list(wanted.columns)
            else:
                first = ([as_text(cell) for cell in as_cells(row)] for row in rows[:SEARCHED_ROWS])
                last, header = wanted.find_header(enumerate(first))
            frames[name] = pd.DataFrame(rows[last + 1 :], columns=header, dtype=object)
        except InputError as refusal:
            refusals.append(refusal)
    if len(frames) > 1:
        raise InputError(
            f"Several sheets of {wanted.name} could be the table: {examples(frames, 10)}. "
            "Save the one that you mean as a file of its own."
        )
    if not frames:
        raise refusals[0]
    [frame] = frames.values()
    _refuse_rounded_numbers(frame, wanted)
    return frame


def _refuse_rounded_numbers(frame: pd.DataFrame, wanted: Wanted) -> None:
    """Stop at a long id that was stored as a number, and so has lost its last digits."""
    for place in wanted.places(list(frame.columns)):
        for row, cell in enumerate(frame.iloc[:, place], start=1):
            if isinstance(cell, int | float) and abs(cell) >= 10**SPREADSHEET_DIGITS:
                raise InputError(
                    f"{wanted.name}, row {row}: {quoted(frame.columns[place])} holds {cell}, but a "
                    f"spreadsheet keeps only {SPREADSHEET_DIGITS} digits of a number. Format the "
                    "column as text, and enter its values again."
                )


def json_records(text: str, name: str) -> list[dict[str, Any]]:
    """The objects of a JSON Lines file, of which there must be some. Whole numbers stay text."""
    text = _JSON_ESCAPE.sub(lambda escape: "\ufffd" if escape[1] else escape[0], text)
    records = list(_json_objects(text.replace("\r\n", "\n").replace("\r", "\n"), name))
    if not records:
        raise InputError(f"{name} is empty. Give one JSON object on each line.")
    return records


def _read_json(text: str, wanted: Wanted) -> pd.DataFrame:
    records = json_records(text, wanted.name)
    header = list(dict.fromkeys(key for record in records for key in record))
    require_table_size(len(records), len(header), wanted.name)
    for place in wanted.places(header):
        _refuse_respelled_key(header[place], header, records, wanted.name)
    return pd.DataFrame({key: [r.get(key) for r in records] for key in header}, dtype=object)


def _refuse_respelled_key(
    key: str, header: list[str], records: list[dict[str, Any]], name: str
) -> None:
    """Stop at a row whose value would be lost, since it has the key in another case only."""
    for other in (other for other in header if other != key and plain(other) == plain(key)):
        for row, record in enumerate(records, start=1):
            if other in record and key not in record:
                raise InputError(
                    f"{name}, row {row} has {quoted(other)} where other rows have {quoted(key)}. "
                    "Spell it in one way."
                )


def _json_objects(text: str, name: str) -> Iterator[dict[str, Any]]:
    """Parse JSON Lines, or one array. Whole numbers stay text, so long ids keep every digit."""
    parse = json.JSONDecoder(parse_int=str).decode
    array = text.lstrip().startswith("[")
    require_at_most("rows", 0 if array else text.count("\n"), name)
    for number, line in enumerate([text] if array else text.split("\n")):
        if not line.strip():
            continue
        try:
            records = parse(line) if array else [parse(line)]
        except (json.JSONDecodeError, RecursionError) as error:
            raise InputError(
                f"{name}, line {number + getattr(error, 'lineno', 1)} is no JSON "
                f"({getattr(error, 'msg', 'nested too deeply')}). Give one object on each line."
            ) from error
        if not all(isinstance(record, dict) for record in records):
            raise InputError(
                f"{name}, line {number + 1} holds a row that is no JSON object. "
                'Write each row as {"column": value, ...}.'
            )
        yield from records
