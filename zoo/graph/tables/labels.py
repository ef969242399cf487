"""A column of labels."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain

import numpy as np

from zoo.errors import InputError
from zoo.graph.parts import Labels
from zoo.graph.tables.cells import as_list, as_name
from zoo.graph.tables.limits import require_at_most
from zoo.graph.tables.numbers import as_number
from zoo.graph.tables.settings import NO_SEPARATOR
from zoo.graph.tables.sheet import Sheet
from zoo.graph.wording import counted, examples, quoted

MOST_FRACTIONAL_CLASSES = 11
"""Ratings from 0 to 5 in half stars are still classes."""
MOST_SCATTERED_CLASSES = 100


def read_labels(sheet: Sheet, known: Sequence[str] | None) -> Labels | None:
    """Read the labels, numbering the classes that a layout knows first. None if there are none."""
    spec, multilabel = sheet.settings.label, sheet.settings.multilabel
    if not spec or (known is None and not sheet.fresh):
        return None
    rows = _names(sheet, spec) if sheet.has(spec) else [()] * len(sheet)
    found = set(chain.from_iterable(rows))
    classes = tuple(dict.fromkeys([*(known or ()), *sorted(found, key=_natural_order)]))
    if not classes:
        return None
    subject = f"{sheet.where}: the label {quoted(spec)}"
    if sheet.fresh and not multilabel:
        _refuse_measurements(subject, classes)
    require_at_most("classes", len(classes), subject, "Choose a column with fewer values.")
    numbers = {name: number for number, name in enumerate(classes)}
    if not multilabel:
        return Labels(classes, np.array([numbers[row[0]] if row else -1 for row in rows], np.int64))
    require_at_most("label flags (rows times classes)", len(rows) * len(classes), subject)
    lengths = np.array(list(map(len, rows)), np.int64)
    flags = np.zeros((len(rows), len(classes)), np.int64)
    flags[np.arange(len(rows)).repeat(lengths), [numbers[n] for row in rows for n in row]] = 1
    flags[lengths == 0] = -1
    return Labels(classes, flags)


def _names(sheet: Sheet, spec: str) -> list[tuple[str, ...]]:
    """Give each row's labels, each spelled in one way and then renamed as the user asks."""
    if sheet.settings.multilabel:
        rows = sheet.lists(spec)
    else:
        rows = [as_list(cell, None) for cell in sheet.cells(spec)]
    counts = Counter(filter(None, chain.from_iterable(rows)))
    spelled = {label: _spelled(label) for label in counts}
    spellings = Counter(spelled.values())
    if merged := [
        label for label, name in spelled.items() if label != name and spellings[name] > 1
    ]:
        sheet.note(f"Labels were merged with their plain spelling, such as {examples(merged)}.")
    renames = _renames(sheet, set(spellings))
    final = {label: renames.get(name, name) for label, name in spelled.items()}
    for old, new in renames.items():
        if count := sum(counts[label] for label, name in spelled.items() if name == old):
            outcome = f"became {quoted(new)}" if new else "was removed"
            sheet.note(f"The label {quoted(old)} {outcome} in {counted(count, 'row')}.")
    renamed = {row: tuple(filter(None, map(final.get, row))) for row in set(rows)}
    rows = [renamed[row] for row in rows]
    if not sheet.settings.multilabel:
        _refuse_lists(sheet, spec, rows)
    return rows


def _spelled(label: str) -> str:
    # One program writes a rating as 5, and another as 5.0.
    return re.sub(r"^(-?[0-9]+)[.,]0$", r"\1", as_name(label))


def _renames(sheet: Sheet, labels: set[str]) -> dict[str, str]:
    renames: dict[str, str] = {}
    for entry in sheet.settings.label_map:
        # A label may hold an equals sign itself, as "<=50K" does.
        cuts = [(entry[: m.start()], entry[m.end() :]) for m in re.finditer("=", entry)]
        pairs = [(_spelled(old.strip()), _spelled(new.strip())) for old, new in cuts]
        if fitting := [pair for pair in pairs if pair[0] in labels]:
            renames.update(fitting[:1])
        elif sheet.fresh and labels:
            # No error: the label may be one that only later rows have.
            sheet.note(f"--label-map {quoted(entry)} matches no label, so it changed nothing.")
    return renames


def _refuse_lists(sheet: Sheet, spec: str, rows: list[tuple[str, ...]]) -> None:
    suspects = {row for row in rows if len(row) > 1}
    whole = sheet.separators.get(sheet.place(spec)) == NO_SEPARATOR
    if sheet.fresh and not whole:
        labels = {row[0] for row in rows if row}
        for mark in ";|,":
            pieces = {label: as_list(label, mark) for label in labels if mark in label}
            uses = Counter(chain.from_iterable(map(set, pieces.values()))) + Counter(labels)
            # "Arts, Crafts" is one label, unless its pieces also turn up elsewhere.
            suspects |= {
                (label,)
                for label, parts in pieces.items()
                if (mark != "," or all(uses[part] > 1 for part in parts))
                and as_number(label, ",") is None
                and sum(map(bool, parts)) > 1
            }
    if suspects:
        row = next(row for row, names in enumerate(rows) if names in suspects)
        sheet.refuse(
            spec,
            row,
            f"holds {quoted(', '.join(rows[row]))}, which looks like a list of labels. Add "
            f"--multilabel to predict them all, use --label {f'{spec}[0]'!r} for the first, or "
            f"keep such a text as one class with --sep {f'{spec}={NO_SEPARATOR}'!r}.",
        )


def _refuse_measurements(subject: str, classes: Sequence[str]) -> None:
    numbers = [n for name in classes if (n := as_number(name.replace(",", "."), ".")) is not None]
    if len(numbers) < 0.9 * len(classes):
        return
    fractional = not all(number.is_integer() for number in numbers)
    # Class numbers count up with few gaps.
    scattered = max(numbers) - min(numbers) > 1.5 * len(numbers)
    if (fractional and len(numbers) > MOST_FRACTIONAL_CLASSES) or (
        scattered and len(numbers) > MOST_SCATTERED_CLASSES
    ):
        raise InputError(
            f"{subject} holds {len(numbers):,} different numbers, such as {examples(classes)}, "
            "so it looks like a measurement. Only classes can be predicted: bin the values, or if "
            "they are codes, put a letter before each. As a feature, it goes under --numeric."
        )


def _natural_order(name: str) -> tuple[bool, float, str]:
    number = as_number(name, ".")
    return number is None, number or 0, name
