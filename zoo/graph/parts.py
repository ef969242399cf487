"""The parts of a graph: nodes, edges, their labels and their split."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from scipy.sparse import csr_array

from zoo.errors import InputError

Matrix: TypeAlias = np.ndarray | csr_array


@dataclass(frozen=True, eq=False)
class Labels:
    """The classes of some nodes or edges."""

    classes: tuple[str, ...]
    values: np.ndarray
    """Class numbers ``[n]``, or 0/1 flags ``[n, classes]`` if multi-label; -1 where unlabelled."""

    @property
    def multilabel(self) -> bool:
        return self.values.ndim == 2

    @property
    def labelled(self) -> np.ndarray:
        """Positions of the rows that have a label."""
        return np.flatnonzero((self.values[:, 0] if self.multilabel else self.values) >= 0)

    def sizes(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """How many of some rows, by default all, have each class."""
        values = self.values[rows]
        if self.multilabel:
            return (values > 0).sum(axis=0)
        return np.bincount(values[values >= 0], minlength=len(self.classes))

    def check(self, owner: str, count: int) -> None:
        """Refuse labels that do not fit ``count`` rows. ``owner`` names those rows in messages."""
        values, width = self.values, len(self.classes)
        if not _is_array(values, "iu") or values.shape not in ((count,), (count, width)):
            raise InputError(
                f"The labels of {owner} are {_describe(values)}. Give a NumPy array of {count} "
                f"integers, or of shape ({count}, {width}) for several labels each."
            )
        _require_distinct(self.classes, f"The classes of {owner}")
        highest = 1 if self.multilabel else width - 1
        if len(outside := values[(values < -1) | (values > highest)]):
            raise InputError(
                f"The labels of {owner} include {outside[0]}. "
                f"Use 0 to {highest}, or -1 for unlabelled."
            )
        if self.multilabel and len(mixed := np.flatnonzero((values < 0).sum(axis=1) % width)):
            raise InputError(
                f"Row {mixed[0]} of {owner} has some labels known and others not. "
                "Give all its flags as 0 or 1, or all as -1."
            )


@dataclass(frozen=True, eq=False)
class Split:
    """Positions of the training, validation and test rows."""

    train: np.ndarray
    val: np.ndarray
    test: np.ndarray

    def check(self, owner: str, count: int) -> None:
        """Refuse parts that overlap or lie outside ``count`` rows."""
        parts = {"train": self.train, "val": self.val, "test": self.test}
        for name, part in parts.items():
            if not _is_array(part, "iu") or part.ndim != 1:
                raise InputError(
                    f"The {name} set of {owner} is {_describe(part)}. Give a NumPy array of "
                    "integer positions; np.flatnonzero makes one from a mask."
                )
            _require_positions(part, count, f"The {name} set of {owner}")
        uses = np.bincount(np.concatenate(list(parts.values()), dtype=np.int64))
        if len(repeated := np.flatnonzero(uses > 1)):
            places = " and ".join(name for name, part in parts.items() if repeated[0] in part)
            raise InputError(
                f"The split of {owner} lists row {repeated[0]} more than once, in {places}. "
                "Put each row in one set at most."
            )


@dataclass(frozen=True, eq=False)
class Nodes:
    """All nodes of one type."""

    ids: Sequence[str]
    text: Sequence[str] | None = None
    x: Matrix | None = None
    """Numbers ``[n, width]``. A row of zeros means that the node has none."""
    labels: Labels | None = None
    split: Split | None = None
    numeric: np.ndarray | None = None
    """Measurements ``[n, columns]`` in their own units, NaN where missing."""
    groups: Sequence[str] | None = None
    """Nodes of one group stay together in a random split. A blank is a group of one."""

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def positions(self) -> dict[str, int]:
        """Each id's position, built on first use."""
        return dict(zip(self.ids, range(len(self)), strict=True))

    @cached_property
    def folded_ids(self) -> frozenset[str]:
        """The ids without their case, built on first use."""
        return frozenset(map(str.casefold, self.ids))

    def check(self, owner: str) -> None:
        """Refuse repeated ids, numbers that are not finite, and fields of another length."""
        _check_shared_fields(self, owner)
        if self.x is not None:
            self._check_numbers(self.x, owner)

    def _check_numbers(self, x: Matrix, owner: str) -> None:
        entries = x.data if isinstance(x, csr_array) else x
        if not _is_array(entries, "biuf") or x.ndim != 2 or x.shape[0] != len(self):
            raise InputError(
                f"The x of {owner} is {_describe(x)}. Give a NumPy array or a SciPy csr_array "
                f"of numbers, with shape ({len(self)}, width)."
            )
        # Any NaN or infinity shows in an extreme, which takes no array of flags to find.
        if entries.size and not np.isfinite([entries.min(), entries.max()]).all():
            row = np.flatnonzero(~np.isfinite(abs(x).sum(axis=1)))[0]
            raise InputError(
                f"The x of {owner} holds NaN or infinity, first for {self.ids[row]!r}. "
                "Fill those in, or set the whole row to 0 to mark it as missing."
            )


@dataclass(frozen=True, eq=False)
class Edges:
    """All edges of one relation. An undirected edge within a type is stored both ways."""

    index: np.ndarray
    """Source and target positions ``[2, n]``, each within its own node type."""
    text: Sequence[str] | None = None
    labels: Labels | None = None
    ids: Sequence[str] | None = None
    """This field and those below are as in ``Nodes``, for edges that are classified."""
    split: Split | None = None
    numeric: np.ndarray | None = None
    groups: Sequence[str] | None = None

    def __len__(self) -> int:
        return self.index.shape[1]

    @property
    def pairs(self) -> np.ndarray:
        """One number for each edge, equal where both ends are."""
        return (self.index[0].astype(np.int64) << 32) | self.index[1]

    @cached_property
    def sorted_pairs(self) -> np.ndarray:
        """``pairs`` in order, built on first use."""
        return np.sort(self.pairs)

    def check(self, owner: str, sources: int, targets: int) -> None:
        """Refuse ends beyond the given numbers of nodes, and fields of another length."""
        if not _is_array(self.index, "iu") or self.index.shape[:-1] != (2,):
            raise InputError(
                f"The index of {owner} is {_describe(self.index)}. "
                "Give a NumPy array of integers with shape (2, edges)."
            )
        _require_positions(self.index[0], sources, f"A source of {owner}")
        _require_positions(self.index[1], targets, f"A target of {owner}")
        _check_shared_fields(self, owner)


@dataclass(frozen=True, eq=False)
class Links:
    """Edges whose ends are still ids. Their ``index`` means nothing yet."""

    sources: Sequence[str]
    targets: Sequence[str]
    edges: Edges

    def __len__(self) -> int:
        return len(self.sources)


def _check_shared_fields(part: Nodes | Edges, owner: str) -> None:
    for name, strings in (("ids", part.ids), ("texts", part.text), ("groups", part.groups)):
        if strings is not None:
            _require_strings(strings, len(part), name, owner)
    if part.ids is not None:
        _require_distinct(part.ids, f"The ids of {owner}")
    for field in (part.labels, part.split):
        if field is not None:
            field.check(owner, len(part))
    if (numeric := part.numeric) is not None and (
        not _is_array(numeric, "f") or numeric.shape[:-1] != (len(part),) or np.isinf(numeric).any()
    ):
        raise InputError(
            f"The numeric columns of {owner} are {_describe(numeric)}. Give a NumPy array of "
            f"floats with shape ({len(part)}, columns), each finite, or NaN where missing."
        )


def _is_array(value: object, kinds: str) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in kinds


def _describe(value: object) -> str:
    if isinstance(value, np.ndarray | csr_array):
        return f"an array of {value.dtype} with shape {value.shape}"
    return f"a {type(value).__name__}"


def _require_positions(positions: np.ndarray, count: int, subject: str) -> None:
    if len(positions) and (positions.min() < 0 or positions.max() >= count):
        outside = positions[(positions < 0) | (positions >= count)]
        raise InputError(
            f"{subject} refers to position {outside[0]}, but there are {count} such nodes. "
            "Count positions from 0 within each node type."
        )


def _require_strings(values: Sequence[str], count: int, field: str, owner: str) -> None:
    if len(values) != count:
        raise InputError(
            f"There are {len(values)} {field} for {owner}, which number {count}. Give one for each."
        )
    if not all(issubclass(kind, str) for kind in set(map(type, values))):
        row, value = next((row, v) for row, v in enumerate(values) if not isinstance(v, str))
        raise InputError(
            f"The {field} of {owner} must be strings, but row {row} is {value!r}. "
            "Convert them, writing a missing text as ''."
        )


def _require_distinct(names: Sequence[str], subject: str) -> None:
    if len(set(names)) < len(names):
        [(name, times)] = Counter(names).most_common(1)
        raise InputError(f"{subject} hold {name!r} {times} times. Make them distinct.")
