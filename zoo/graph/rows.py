"""Selecting and joining the rows of nodes, edges and links."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any, TypeVar

import numpy as np
from scipy.sparse import csr_array, vstack

from zoo.graph.parts import Edges, Labels, Links, Matrix, Nodes, Split

Part = TypeVar("Part", Nodes, Edges, Links)
Key = TypeVar("Key")


def take(part: Part, rows: np.ndarray) -> Part:
    """Keep the rows at the given distinct positions."""
    values = {field.name: getattr(part, field.name) for field in fields(part)}
    return replace(part, **{name: _take(name, value, rows) for name, value in values.items()})


def join(first: Part, second: Part) -> Part:
    """Append rows. Where only one side has a field, the other's rows are blank in it."""
    joined = {}
    for name in (field.name for field in fields(first)):
        ours, theirs = getattr(first, name), getattr(second, name)
        if ours is not None or theirs is not None:
            ours = _blank(name, theirs, len(first)) if ours is None else ours
            theirs = _blank(name, ours, len(second)) if theirs is None else theirs
            joined[name] = _join(name, ours, theirs, len(first))
    return replace(first, **joined)


def join_by_key(first: Mapping[Key, Part], second: Mapping[Key, Part]) -> dict[Key, Part]:
    """Join the parts that have the same key, and keep the others."""
    return {**first} | {
        key: join(first[key], part) if key in first else part for key, part in second.items()
    }


def without_links(links: Mapping[Key, Links], rows: Mapping[Key, list[int]]) -> dict[Key, Links]:
    """Remove the given rows."""
    return {**links} | {
        key: take(links[key], np.delete(np.arange(len(links[key].edges)), removed))
        for key, removed in rows.items()
    }


def with_classes(labels: Labels, leading: Sequence[str]) -> Labels:
    """Renumber the labels so that the given classes come first."""
    numbers = {name: n for n, name in enumerate(dict.fromkeys([*leading, *labels.classes]))}
    moved = np.array([*(numbers[name] for name in labels.classes), -1])
    if not labels.multilabel:
        return Labels(tuple(numbers), moved[labels.values])
    flags = np.full((len(labels.values), len(numbers)), -1)
    flags[labels.labelled] = 0
    flags[:, moved[:-1]] = labels.values
    return Labels(tuple(numbers), flags)


def _take(name: str, value: Any, rows: np.ndarray) -> Any:
    match value:
        case None:
            return None
        case Edges():
            return take(value, rows)
        case Labels():
            return replace(value, values=value.values[rows])
        case Split():
            return Split(*(np.flatnonzero(np.isin(rows, part)) for part in vars(value).values()))
        case np.ndarray() | csr_array():
            return value[:, rows] if name == "index" else value[rows]
    return [value[row] for row in rows.tolist()]


def _blank(name: str, like: Any, count: int) -> Any:
    match like:
        case Labels():
            return replace(like, values=np.full((count, *like.values.shape[1:]), -1))
        case Split():
            return Split(*np.empty((3, 0), np.int64))
        case csr_array():
            return csr_array((count, like.shape[1]), dtype=like.dtype)
        case np.ndarray() if like.ndim == 2:
            return np.full((count, like.shape[1]), np.nan if name == "numeric" else 0, like.dtype)
    return [""] * count


def _join(name: str, first: Any, second: Any, offset: int) -> Any:
    match first:
        case Edges():
            return join(first, second)
        case Labels():
            second = with_classes(second, first.classes)
            values = [with_classes(first, second.classes).values, second.values]
            return Labels(second.classes, np.concatenate(values))
        case Split():
            pairs = zip(vars(first).values(), vars(second).values(), strict=True)
            return Split(*(np.concatenate([ours, theirs + offset]) for ours, theirs in pairs))
        case csr_array():
            return vstack([first, csr_array(second)], format="csr")
        case np.ndarray() if first.ndim == 2:
            return np.concatenate([first, second], axis=int(name == "index"))
    return [*first, *second]


def filled_rows(x: Matrix) -> np.ndarray:
    """Flag the rows that are not all zero."""
    return (x != 0).sum(axis=1) > 0
