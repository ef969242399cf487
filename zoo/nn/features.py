"""Node features, sparse or dense, and their projection to a common width."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn

from zoo.graph import Matrix, Schema
from zoo.ops import Block, aggregate, dropout, linear


@dataclass(frozen=True, eq=False)
class SparseFeatures:
    """A CSR matrix whose values can take dropout, unlike torch's own."""

    block: Block
    values: Tensor

    def to(self, device: torch.device) -> "SparseFeatures":
        return SparseFeatures(self.block.to(device), self.values.to(device))


Features = Tensor | SparseFeatures
StoredFeatures = Features | Matrix
"""A matrix stays as it is, perhaps on disk, and only the rows in use become tensors."""

ROWS_AT_ONCE = 1 << 15


def as_features(x: Matrix) -> Features:
    """Turn a matrix into tensors without making it dense."""
    if isinstance(x, np.ndarray):
        return torch.tensor(x, dtype=torch.float32)
    return SparseFeatures(Block.from_scipy(x), torch.tensor(x.data, dtype=torch.float32))


def as_matrix(x: StoredFeatures) -> Matrix:
    """The inverse of :func:`as_features`."""
    if isinstance(x, Matrix):
        return x
    if isinstance(x, Tensor):
        return x.numpy(force=True)
    values, col, rowptr = (a.numpy(force=True) for a in (x.values, x.block.col, x.block.rowptr))
    return csr_array((values, col, rowptr), shape=(x.block.num_rows, x.block.num_cols))


def multiply(x: StoredFeatures, weight: Tensor) -> Tensor:
    """``x @ weight``."""
    if isinstance(x, Matrix):
        starts = range(0, max(x.shape[0], 1), ROWS_AT_ONCE)
        return torch.cat(
            [multiply(as_features(x[at : at + ROWS_AT_ONCE]), weight) for at in starts]
        )
    return linear(x, weight.T) if isinstance(x, Tensor) else aggregate(x.block, x.values, weight)


def loaded(x: StoredFeatures) -> Features:
    """All rows, as tensors."""
    return as_features(x) if isinstance(x, Matrix) else x


def drop_entries(x: Features, sparse_share: float, dense_share: float) -> Features:
    """Dropout, at a rate for each kind of matrix."""
    if isinstance(x, Tensor):
        return dropout(x, dense_share, training=True)
    return SparseFeatures(x.block, dropout(x.values, sparse_share, training=True))


def take_rows(x: StoredFeatures, rows: Tensor) -> Features:
    """Some rows, as sparse or dense as the whole."""
    if isinstance(x, np.ndarray):
        return torch.from_numpy(x.take(rows.numpy(), 0).astype(np.float32, copy=False))
    if isinstance(x, csr_array):
        return as_features(x[rows.numpy()])
    if isinstance(x, Tensor):
        return x[rows]
    block, entries = x.block.take_rows(rows)
    return SparseFeatures(block, x.values[entries])


def row_norms(x: Features) -> Tensor:
    """The Euclidean length of each row."""
    if isinstance(x, Tensor):
        return x.norm(dim=1)
    return x.values.new_zeros(x.block.num_rows).index_add_(0, x.block.row, x.values**2).sqrt()


class Projection(nn.Module):
    """One linear map per node type. The rows of featureless nodes stay zero."""

    def __init__(self, schema: Schema, channels: int) -> None:
        super().__init__()
        self.node_types = schema.node_types
        self.weights = nn.ParameterList(
            nn.init.xavier_uniform_(torch.empty(width, channels))
            for width in schema.widths.values()
        )

    def forward(self, features: Mapping[str, StoredFeatures], counts: dict[str, int]) -> Tensor:
        return torch.cat(
            [
                multiply(features[name], weight)
                if len(weight)
                else weight.new_zeros(counts[name], weight.shape[1])
                for name, weight in zip(self.node_types, self.weights, strict=True)
            ]
        )
