"""What a table's rows carry, be they nodes or edges: text, numbers, labels and a split."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from zoo.errors import InputError
from zoo.graph.ordering import group_numbers, ordered_split
from zoo.graph.parts import Labels, Split
from zoo.graph.tables.labels import read_labels
from zoo.graph.tables.names import locate
from zoo.graph.tables.numbers import read_numbers, read_times
from zoo.graph.tables.sheet import Sheet
from zoo.graph.wording import counted, quoted

SPLIT_NAMES = {
    "": -1,
    **dict.fromkeys(("train", "training"), 0),
    **dict.fromkeys(("val", "valid", "validation", "dev"), 1),
    **dict.fromkeys(("test", "testing"), 2),
}


def read_fields(sheet: Sheet, classes: Sequence[str] | None, whole: bool) -> dict[str, Any]:
    """Read the fields that ``Nodes`` and ``Edges`` share, apart from the ids.

    Args:
        whole: Whether these are all the rows, as a split in time order needs.
    """
    given = sheet.settings
    _refuse_label_as_input(sheet)
    labels = read_labels(sheet, classes)
    fields: dict[str, Any] = {"labels": labels}
    if given.text:
        rows = zip(*map(sheet.texts, given.text), strict=True)
        text = ["\n".join(filter(None, row)) for row in rows]
        # In a table of several types, some have no text at all.
        fields["text"] = text if any(text) or not sheet.table.kind_columns else None
    if given.numeric:
        fields["numeric"] = np.stack([read_numbers(sheet, spec) for spec in given.numeric], axis=1)
    if labels is None:
        return fields
    if given.group and sheet.has(given.group):
        fields["groups"] = sheet.texts(given.group)
    if given.split_column and sheet.has(given.split_column):
        fields["split"] = _given_split(sheet, given.split_column, labels)
    elif whole and given.split_by and sheet.has(given.split_by):
        fields["split"] = _time_split(sheet, given.split_by, labels, fields.get("groups"))
    return fields


def _refuse_label_as_input(sheet: Sheet) -> None:
    label = sheet.settings.label
    if not (sheet.fresh and label):
        return
    for spec in sheet.table.inputs:
        # Two elements of one list, such as a category and its parent, are different things.
        elements = {locate(name, sheet.header, sheet.where)[1] for name in (spec, label)}
        if sheet.place(spec) == sheet.place(label) and len(elements - {None}) < 2:
            raise InputError(
                f"{sheet.where}: {quoted(spec)} is both the label and an input, so the model "
                "would be handed the answer. Use it for one of them only."
            )


def _given_split(sheet: Sheet, spec: str, labels: Labels) -> Split | None:
    names = sheet.texts(spec)
    parts = np.array([SPLIT_NAMES.get(name.casefold(), -2) for name in names], np.int64)
    for row in np.flatnonzero(parts == -2)[: int(sheet.fresh)]:
        problem = f"holds {quoted(names[row])}. Write train, val or test, or leave it empty."
        sheet.refuse(spec, row, problem)
    if (parts < 0).all():
        return None
    _note_left_out(sheet, spec, parts[labels.labelled] < 0)
    return Split(*(np.flatnonzero(parts == part) for part in range(3)))


def _time_split(
    sheet: Sheet, spec: str, labels: Labels, groups: Sequence[str] | None
) -> Split | None:
    times = read_times(sheet, spec)[labels.labelled]
    if groups is not None:
        # A group goes where its latest row does, so that training never sees the future.
        numbers = group_numbers(groups)[labels.labelled]
        times = pd.Series(times).groupby(numbers).transform("max").to_numpy()
    dated = ~np.isnan(times)
    split = ordered_split(labels.labelled[dated], times[dated])
    if not sheet.fresh:
        return split
    if split is None:
        raise InputError(
            f"{sheet.where}: the labelled rows have fewer than 3 different times in "
            f"{quoted(spec)}, too few to train, validate and test. Use a finer column, or "
            "--split-column."
        )
    _note_left_out(sheet, spec, ~dated)
    sheet.note(
        f"Split in the order of {quoted(spec)}: the earliest {len(split.train):,} labelled rows "
        f"train, the next {len(split.val):,} validate and the last {len(split.test):,} test."
    )
    return split


def _note_left_out(sheet: Sheet, spec: str, left_out: np.ndarray) -> None:
    if count := int(left_out.sum()):
        sheet.note(
            f"{quoted(spec)} is empty in {counted(count, 'labelled row')}, "
            "which no part of the split includes."
        )
