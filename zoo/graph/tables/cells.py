"""Cells as text, whatever type a file or a DataFrame gave them."""

import ast
import html
import re
import unicodedata
from collections.abc import Iterable
from datetime import datetime
from html.entities import html5
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

Cell: TypeAlias = str | tuple[str, ...]
"""A text, blank if missing; or a real list."""

_ENTITY = re.compile(r"&(#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|\w{2,32});")
_PRINTED_LIST = re.compile(r"""\[\s*(?:["'].*["']|[0-9][0-9, ]*)?\s*\]""", re.DOTALL)


def as_cells(values: list[Any]) -> list[Cell]:
    """Spell each value as a CSV file would, without the spaces around it."""
    return [value.strip() if type(value) is str else _as_cell(value) for value in values]


def as_text(cell: Cell) -> str:
    """Join a real list into one text."""
    return cell if isinstance(cell, str) else "\n".join(filter(None, cell))


def as_list(cell: Cell, separator: str | None) -> tuple[str, ...]:
    """Give a real list, one that Python or JSON printed, or the pieces between separators."""
    if isinstance(cell, tuple):
        return cell
    if cell.startswith("[") and _PRINTED_LIST.fullmatch(cell):
        try:
            return _flattened(ast.literal_eval(cell))
        except (ValueError, SyntaxError):
            pass  # It only looks like one.
    if not separator or separator not in cell:
        return (cell,) if cell else ()
    if separator == ";" and "&" in cell:
        pieces = [piece.replace("\0", ";") for piece in hide_entities(cell).split(";")]
    else:
        pieces = cell.split(separator)
    return tuple(map(str.strip, pieces))


def hide_entities(text: str) -> str:
    """Replace the semicolon of each HTML entity by NUL, since it separates nothing."""
    if "&" not in text:
        return text
    return _ENTITY.sub(lambda m: f"&{m[1]}\0" if _is_entity(m[1]) else m[0], text)


def as_name(text: str) -> str:
    """Spell a label or an entity in one way: with HTML entities decoded and accents composed."""
    if "&" in text:
        text = _ENTITY.sub(lambda m: html.unescape(m[0]) if _is_entity(m[1]) else m[0], text)
    return unicodedata.normalize("NFC", text)


def _is_entity(name: str) -> bool:
    return name.startswith("#") or f"{name};" in html5


def _as_cell(value: Any) -> Cell:
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    if isinstance(value, list | tuple | np.ndarray):
        return _flattened(value)
    if isinstance(value, set | frozenset):
        return tuple(sorted(_flattened(value)))
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, float | np.floating):
        # Spreadsheets, and pandas beside a missing value, hold whole numbers as floats.
        return "" if value != value else str(int(value) if value.is_integer() else value)
    if isinstance(value, datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip()


def _flattened(values: Iterable[Any]) -> tuple[str, ...]:
    cells = map(_as_cell, values)
    return tuple(item for cell in cells for item in (cell if isinstance(cell, tuple) else (cell,)))
