"""A learnt vector for each node id."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zoo.graph.textual import TextGraph, hash_names
from zoo.nn.nested.pretrained import Start
from zoo.nn.nested.settings import TextSchema


class NodeTable(nn.Module):
    """``e = W E[id] + b``, with one ``W`` and ``b`` for each node type.

    ``b`` alone is the type's unknown vector. Rows start at zero, so an id that no step has reached
    is as good as unknown. A node of any other type gets zeros.

    Args:
        id_dropout: The share of nodes that training treats as unknown, which trains ``b`` for that.
    """

    ids: Tensor
    """Each row's hash as a signed number, in order."""

    def __init__(
        self,
        schema: TextSchema,
        types: Sequence[str],
        width: int,
        channels: int = 64,
        id_dropout: float = 0.1,
    ) -> None:
        super().__init__()
        self.types, self.width, self.id_dropout = tuple(types), width, id_dropout
        self.register_buffer("ids", torch.from_numpy(np.sort(schema.seen.view(np.int64))))
        self.vectors = nn.Parameter(torch.zeros(len(schema.seen), channels))
        # A type's name is the user's text, which may be no valid name for a module.
        layers = {f"{key:016x}": nn.Linear(channels, width) for key in hash_names(self.types)}
        self.projections = nn.ModuleDict(layers)
        for layer in layers.values():
            nn.init.normal_(layer.bias, std=0.01)

    def forward(self, graph: TextGraph, nodes: np.ndarray) -> Tensor:
        """The vectors ``[*nodes.shape, width]``. An empty place, -1, gets zeros."""
        device, flat = self.vectors.device, nodes.ravel()
        rows = _rows(self.ids, self.vectors, torch.from_numpy(graph.hashes[flat].view(np.int64)))
        if self.training and self.id_dropout:
            rows = rows * (torch.rand(len(rows), 1, device=device) >= self.id_dropout)
        vectors = torch.zeros(len(flat), self.width, device=device)
        for name, projection in zip(self.types, self.projections.values(), strict=True):
            own = torch.from_numpy(np.flatnonzero(graph.is_of(name, flat)))
            vectors[own] = projection(rows[own]).float()
        return vectors.view(*nodes.shape, self.width)

    def matched(self, start: Start, name: str) -> Start:
        """The start, with the rows of its table moved to where this one has the same ids.

        Args:
            name: This module's, in the network whose ``start_from`` calls this.
        """
        ids, vectors = f"{name}.ids", f"{name}.vectors"
        if ids not in start.weights:
            return start
        rows = _rows(start.weights[ids], start.weights[vectors], self.ids)
        return start._replace(weights={**start.weights, ids: self.ids, vectors: rows})


def _rows(ids: Tensor, vectors: Tensor, wanted: Tensor) -> Tensor:
    """The wanted ids' vectors, or zeros."""
    if not len(ids):
        return vectors.new_zeros(len(wanted), vectors.shape[1])
    wanted = wanted.to(ids.device)
    places = torch.searchsorted(ids, wanted).clamp_max(len(ids) - 1)
    return F.embedding(places, vectors) * (ids[places] == wanted)[:, None]
