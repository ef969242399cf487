"""The sparsity pattern that messages travel over."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import scipy.sparse
import torch
import torch.nn.functional as F
from torch import Tensor

# Autograd refuses to save tensors made under inference mode, and a block that is first used in
# validation lives on into training.
_trainable = torch.inference_mode(False)


class Block:
    """A rectangular CSR pattern in which rows receive and columns send.

    Entries may repeat and need not be sorted within a row. Values live outside the block, one
    per entry. Indices are checked once, here, and kernels then trust them, so they must not be
    changed in place.

    Attributes:
        rowptr: Row ``i`` owns entries ``rowptr[i]:rowptr[i + 1]``; int64 ``[num_rows + 1]``.
        col: The column of each entry; int64 ``[num_edges]``.
    """

    def __init__(self, rowptr: Tensor, col: Tensor, num_cols: int) -> None:
        self.rowptr = _as_index("rowptr", rowptr)
        self.col = _as_index("col", col)
        self.num_rows = len(rowptr) - 1
        self.num_cols = int(num_cols)
        self.num_edges = len(col)
        self._cuts: dict[int, np.ndarray] = {}
        if rowptr.device != col.device:
            raise ValueError(f"rowptr is on {rowptr.device} but col is on {col.device}")
        if not len(rowptr) or rowptr[0] != 0 or rowptr[-1] != len(col) or (rowptr.diff() < 0).any():
            raise ValueError(f"rowptr must rise from 0 to the number of entries, {len(col)}")
        _check_range("col", self.col, self.num_cols)

    @classmethod
    @_trainable
    def from_edges(
        cls, row: Tensor, col: Tensor, num_rows: int, num_cols: int
    ) -> tuple[Block, Tensor]:
        """Group edges by row, stably; entry ``k`` of the block is input edge ``order[k]``."""
        row, col = _as_index("row", row), _as_index("col", col)
        if len(row) != len(col):
            raise ValueError(f"row has {len(row)} entries but col has {len(col)}")
        _check_range("row", row, num_rows)
        rowptr, order = _group(row, num_rows)
        return cls(rowptr, col.index_select(0, order), num_cols), order

    @classmethod
    def from_scipy(cls, matrix: scipy.sparse.csr_array | scipy.sparse.csr_matrix) -> Block:
        """Copy the pattern of a CSR matrix, so that entry ``k`` has value ``matrix.data[k]``."""
        if matrix.format != "csr":
            raise ValueError(f"expected a CSR matrix, got {matrix.format}; call .tocsr() first")
        rowptr, col = (
            torch.from_numpy(a.astype(np.int64)) for a in (matrix.indptr, matrix.indices)
        )
        return cls(rowptr, col, matrix.shape[1])

    @property
    def device(self) -> torch.device:
        return self.col.device

    @cached_property
    @_trainable
    def row(self) -> Tensor:
        """The row of each entry; int64 ``[num_edges]``."""
        return torch.repeat_interleave(self.rowptr.diff(), output_size=self.num_edges)

    @cached_property
    def transpose(self) -> tuple[Block, Tensor]:
        """The block with every edge reversed, and the position here of each of its entries."""
        return Block.from_edges(self.col, self.row, self.num_cols, self.num_rows)

    @_trainable
    def take_rows(self, rows: Tensor) -> tuple[Block, Tensor]:
        """Return the block of these rows and all columns, and the position here of its entries."""
        rows = _as_index("rows", rows)
        _check_range("rows", rows, self.num_rows)
        starts = self.rowptr.index_select(0, rows)
        degrees = self.rowptr.index_select(0, rows + 1) - starts
        rowptr = F.pad(degrees.cumsum(0), (1, 0))
        entries = (starts - rowptr[:-1]).repeat_interleave(degrees)
        entries += torch.arange(len(entries), device=self.device)
        return Block(rowptr, self.col.index_select(0, entries), self.num_cols), entries

    def to(self, device: torch.device | str) -> Block:
        """Return this block on ``device``: itself, with its caches, if it is there already."""
        col = self.col.to(device)
        return self if col is self.col else Block(self.rowptr.to(device), col, self.num_cols)

    def balanced_cuts(self, num_parts: int) -> np.ndarray:
        """Bound ``num_parts`` runs of rows of about equal work, counting entries and rows."""
        if num_parts not in self._cuts:
            work = self.rowptr.cpu().numpy() + np.arange(self.num_rows + 1)
            self._cuts[num_parts] = work.searchsorted(np.linspace(0, work[-1], num_parts + 1))
        return self._cuts[num_parts]

    def __repr__(self) -> str:
        return f"Block({self.num_rows} x {self.num_cols}, {self.num_edges} edges, {self.device})"


@_trainable
def _as_index(name: str, index: Tensor) -> Tensor:
    if index.ndim != 1 or index.dtype not in (torch.int32, torch.int64):
        raise ValueError(
            f"{name} must be a vector of integers, got {index.dtype} {list(index.shape)}"
        )
    return index.to(torch.int64, copy=index.is_inference()).contiguous()


def _check_range(name: str, index: Tensor, size: int) -> None:
    if len(index):
        low, high = map(int, index.aminmax())
        if low < 0 or high >= size:
            raise ValueError(f"{name} must lie in [0, {size}), but spans {low} to {high}")


def _group(keys: Tensor, num_groups: int) -> tuple[Tensor, Tensor]:
    """Return where each group starts once the keys are stably sorted, and the sorting order."""
    if not keys.is_cpu:
        sizes = keys.bincount(minlength=num_groups)
        return F.pad(sizes.cumsum(0), (1, 0)), keys.argsort(stable=True)
    # SciPy's CSR to CSC conversion is a counting sort, and needs no compiling.
    count = len(keys)
    one_hot = (np.ones(count, np.bool_), keys.numpy(), np.arange(count + 1))
    grouped = scipy.sparse.csr_array(one_hot, shape=(count, num_groups)).tocsc()
    return torch.from_numpy(grouped.indptr).long(), torch.from_numpy(grouped.indices).long()
