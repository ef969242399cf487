"""The stack of layers that every backbone shares."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from zoo.graph import Schema
from zoo.nn.sampling import Sample, Sampler, union
from zoo.nn.settings import EncoderSettings
from zoo.nn.topology import Rows, Topology
from zoo.ops import distinct, dropout, places_of

LARGE_GRAPH = 1 << 21
"""With more nodes and links than this, inference goes in pieces unasked."""
NUM_PIECES = 32
PIECE_MESSAGES = 1 << 16, 1 << 21
"""The fewest and the most messages in a piece, which overrule the number of pieces."""


class Inbox(NamedTuple):
    """What a layer reads to compute some rows."""

    nodes: Tensor | None
    """Whose states it takes, the receivers first; None for all nodes' as they stand."""
    arguments: tuple[Any, ...]
    """What it takes after the states."""


Reader = Callable[[Rows], Inbox]
"""Given a count of first nodes, or sorted and distinct nodes."""


class Backbone(nn.Module, ABC):
    """Dropout, a layer, an activation and a residual, ``num_layers`` times at one width."""

    reads_degrees = False
    """Whether a message also depends on its sender's other links."""

    def __init__(self, schema: Schema, settings: EncoderSettings) -> None:
        super().__init__()
        self.schema = schema
        self.settings = settings
        self.layers = nn.ModuleList(self.make_layer() for _ in range(settings.num_layers))
        kept_states = settings.num_layers + 1 if settings.jumping_knowledge else 1
        self.out_channels = kept_states * settings.hidden_channels

    @property
    def reach(self) -> int:
        """How many links away the farthest node lies whose row an embedding depends on."""
        return self.settings.num_layers

    @abstractmethod
    def make_layer(self) -> nn.Module:
        """One layer from ``hidden_channels`` to ``hidden_channels``."""

    @abstractmethod
    def reader(self, topology: Topology, weight: Tensor | None) -> Reader:
        """How the layers of one pass read these links."""

    def draw(self, sampler: Sampler, nodes: Tensor, fan_out: int) -> Tensor:
        """Sample what these nodes hear in one layer, and return all whose states that takes."""
        return sampler.add_neighbours(nodes, fan_out)

    def count_messages(self, topology: Topology, rows: Tensor) -> Tensor:
        """About how many messages each of these nodes gets in one layer."""
        return topology.neighbours().block.rowptr.diff()[rows] + 1

    def forward(self, x: Tensor, topology: Topology, weight: Tensor | None, rows: Rows) -> Tensor:
        """Embed some nodes, given all nodes' ``x`` and a weight per link."""
        read = self.reader(topology, weight)
        if goes_in_pieces(topology):
            rows = torch.arange(rows, device=x.device) if isinstance(rows, int) else rows
            return self._in_pieces(x, topology, read, rows)
        if isinstance(rows, int):
            return self._at_once(x, read, rows)
        count = topology.num_targets if (rows < topology.num_targets).all() else len(x)
        return self._at_once(x, read, count).index_select(0, rows)

    def _at_once(self, x: Tensor, read: Reader, num_rows: int) -> Tensor:
        states, read = [x], cache(read)
        for layer in self.layers:
            rows = num_rows if layer is self.layers[-1] else len(x)
            update = _apply(layer, self._dropped(x), read(rows))
            x = update + x[:rows] if self.settings.residual else update
            states.append(x)
        return self._joined([state[:num_rows] for state in states])

    def _in_pieces(self, x: Tensor, topology: Topology, read: Reader, rows: Tensor) -> Tensor:
        """Go layer by layer, and compute only the rows that later layers read.

        Only one piece's messages exist at a time, so a backward pass computes them again.
        """
        if isinstance(topology, Sample):
            read = cache(read)
        wanted, size = [distinct(rows)[0]], len(x)
        for _ in self.layers[1:]:
            heard = (read(piece).nodes for piece in self._pieces(topology, wanted[0]))
            wanted.insert(0, union(*(union(nodes) for nodes in heard if nodes is not None)))

        def update_of(layer: nn.Module, state: Tensor, piece: Tensor, place: Tensor) -> Tensor:
            nodes, arguments = read(piece)
            return _apply(layer, state, Inbox(place[nodes], arguments))

        states, place = [x.index_select(0, rows)], torch.arange(size, device=x.device)
        for layer, receivers in zip(self.layers, wanted, strict=True):
            pieces, dropped = self._pieces(topology, receivers), self._dropped(x)
            update = torch.cat(
                [
                    checkpoint(update_of, layer, dropped, piece, place, use_reentrant=False)
                    if len(pieces) > 1 and torch.is_grad_enabled()
                    else update_of(layer, dropped, piece, place)
                    for piece in pieces
                ]
            )
            if self.settings.residual:
                update = x.index_select(0, place[receivers]).add_(update)
            x, place = update, places_of(receivers, size)
            states.append(x.index_select(0, place[rows]))
        return self._joined(states)

    def _pieces(self, topology: Topology, rows: Tensor) -> Sequence[Tensor]:
        if isinstance(topology, Sample) or not len(rows):
            return [rows]
        ends = self.count_messages(topology, rows).cumsum(0)
        size = (ends[-1] // NUM_PIECES).clamp(*PIECE_MESSAGES)
        return rows.split((ends // size).unique_consecutive(return_counts=True)[1].tolist())

    def _dropped(self, x: Tensor) -> Tensor:
        return dropout(x, self.settings.dropout, self.training)

    def _joined(self, states: list[Tensor]) -> Tensor:
        return torch.cat(states, 1) if self.settings.jumping_knowledge else states[-1]


def goes_in_pieces(topology: Topology) -> bool:
    """Whether a pass computes only the rows asked for, rather than all of their types'."""
    large = topology.num_nodes + topology.num_links > LARGE_GRAPH
    return topology.piecewise or (large and not torch.is_grad_enabled())


def _apply(layer: nn.Module, x: Tensor, inbox: Inbox) -> Tensor:
    heard = x if inbox.nodes is None else x.index_select(0, inbox.nodes)
    return F.elu(layer(heard, *inbox.arguments))
