"""Columns of numbers and of times."""

import re

import numpy as np
import pandas as pd

from zoo.graph.tables.sheet import Sheet
from zoo.graph.wording import MISSING_MARKS, quoted

_GROUPING = {".": ",", ",": "."}
_SPELLING = {
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?[0-9])(?:[1-9][0-9]{{0,2}}(?:[{grouping} '][0-9]{{3}})+|[0-9]*)"
        rf"(?:[{mark}][0-9]*)?(?:[eE][+-]?[0-9]{{1,3}})?"
    )
    for mark, grouping in _GROUPING.items()
}
_TYPOGRAPHY = str.maketrans("\u2212\u00a0\u202f\u2019", "-  '")


def as_number(text: str, decimal: str) -> float | None:
    """Read a finite number whose digits may be grouped, or give None."""
    text = text.translate(_TYPOGRAPHY)
    if not _SPELLING[decimal].fullmatch(text):
        return None
    number = float(re.sub(f"[{_GROUPING[decimal]} ']", "", text).replace(decimal, "."))
    return number if abs(number) < 1e150 else None  # Its square must be finite too.


def read_numbers(sheet: Sheet, spec: str) -> np.ndarray:
    """Read a column as floats, with NaN for what is missing."""
    texts, place = sheet.texts(spec), sheet.place(spec)
    distinct = [text for text in dict.fromkeys(texts) if text.casefold() not in MISSING_MARKS]
    decimal = sheet.separators.get(place, "")
    if decimal not in _GROUPING:
        decimal = _decimal_mark(sheet, spec, texts, distinct)
    numbers = {text: as_number(text, decimal) for text in distinct}
    for text, number in numbers.items():
        if number is None:
            sheet.refuse(
                spec,
                texts.index(text),
                f"holds {quoted(text)}, which is no number with the decimal mark {decimal!r}. "
                "Write digits without a unit, or leave the cell empty.",
            )
    return np.array([numbers.get(text, np.nan) for text in texts], np.float64)


def read_times(sheet: Sheet, spec: str) -> np.ndarray:
    """Read numbers or ISO dates as floats in their order, with NaN for what is missing."""
    texts = ["" if text.casefold() in MISSING_MARKS else text for text in sheet.texts(spec)]
    first = next(filter(None, texts), "0")
    if any(as_number(first, mark) is not None for mark in _GROUPING):
        return read_numbers(sheet, spec)
    times = pd.to_datetime(pd.Series(texts), format="ISO8601", errors="coerce", utc=True)
    for row in np.flatnonzero(times.isna()).tolist():
        if texts[row]:
            sheet.refuse(
                spec,
                row,
                f"holds {quoted(texts[row])}, whose place in time is unclear. "
                "Write dates as 2024-01-31, or use a column of numbers, such as years.",
            )
    return times.rank(method="dense").to_numpy(np.float64)


def _decimal_mark(sheet: Sheet, spec: str, texts: list[str], distinct: list[str]) -> str:
    if not (with_comma := [text for text in distinct if "," in text]):
        return "."
    fitting = [m for m in _GROUPING if all(as_number(text, m) is not None for text in distinct)]
    if len(fitting) > 1:
        sheet.refuse(
            spec,
            texts.index(with_comma[0]),
            f"holds {quoted(with_comma[0])}, where the comma may mark decimals or thousands. "
            f"Give the decimal mark: --sep {f'{spec}=,'!r} or --sep {f'{spec}=.'!r}.",
        )
    if not fitting:
        return "." if as_number(with_comma[0], ".") is not None else ","
    sheet.separators[sheet.place(spec)] = fitting[0]
    sheet.note(f"The numbers of {quoted(spec)} were read with the decimal mark {fitting[0]!r}.")
    return fitting[0]
