"""The Prop-GNN: one gated layer that carries anchors' keywords to other texts (thesis 5.2)."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from zoo.nn.features import SparseFeatures, multiply
from zoo.ops import linear

CHANNELS = ("self", "structure", "semantic")


@dataclass(frozen=True)
class PropShape:
    """What the network is built from."""

    terms: int
    """The size of the shared vocabulary."""
    width: int
    relations: int
    """Each direction counts as one. With none, there is no structural channel."""
    semantic: bool = True
    gated: bool = True
    """Otherwise the channels are summed."""


class Neighbourhood(NamedTuple):
    """Rows of terms, and the averaging matrices that bring them to the queries one by one."""

    x: SparseFeatures
    means: tuple[SparseFeatures, ...]

    def average(self, rows: Tensor) -> Tensor:
        """From a row for each of ``x``'s to a row for each query."""
        for mean in self.means:
            rows = multiply(mean, rows)
        return rows

    def to(self, device: torch.device) -> "Neighbourhood":
        return Neighbourhood(self.x.to(device), tuple(mean.to(device) for mean in self.means))


class Context(NamedTuple):
    """All that some queries' outputs depend on."""

    own: SparseFeatures
    linked: Iterable[Neighbourhood]
    """One for each relation. A large graph's are made one at a time."""
    similar: Neighbourhood
    """The nearest anchors."""

    def to(self, device: torch.device) -> "Context":
        linked = [each.to(device) for each in self.linked]
        return Context(self.own.to(device), linked, self.similar.to(device))


class PropGNN(nn.Module):
    """``x' = g1 h_self + g2 h_struct + g3 h_sem`` (Eq. 5.8), and a decoder back to the terms."""

    def __init__(self, shape: PropShape) -> None:
        super().__init__()
        self.shape = shape

        def projection() -> nn.Parameter:
            return nn.Parameter(nn.init.xavier_uniform_(torch.empty(shape.terms, shape.width)))

        self.embedding, self.decoder = projection(), projection()
        self.relations = nn.ParameterList(projection() for _ in range(shape.relations))
        self.gate = nn.Parameter(torch.zeros(len(CHANNELS), shape.width, len(CHANNELS)))

    @torch.no_grad()
    def start_from(self, topics: Tensor) -> None:
        """Begin as the projection onto some orthonormal directions ``[terms, <= width / 2]``.

        Each goes in with both signs, so that the ReLUs lose nothing.
        """
        both = torch.cat([topics, -topics], 1)
        for weight in (self.embedding, self.decoder, *self.relations):
            weight[:, : both.shape[1]] = both
        for weight in self.relations:
            weight /= len(self.relations)

    def embed(self, x: SparseFeatures) -> Tensor:
        """An anchor's output (Eq. 5.2), which is also a query's own channel."""
        return multiply(x, self.embedding).relu_()

    def forward(self, context: Context) -> tuple[Tensor, Tensor]:
        """The queries' outputs ``[queries, width]`` and gates ``[queries, 3]``."""
        own = self.embed(context.own)
        structure, semantic = torch.zeros_like(own), torch.zeros_like(own)
        # Averaging is linear, so the narrow projections are averaged, not the terms.
        for weight, linked in zip(self.relations, context.linked, strict=True):
            structure += linked.average(multiply(linked.x, weight))
        if self.shape.semantic:
            semantic = context.similar.average(self.embed(context.similar.x))
        channels = own, structure.relu_(), semantic
        gates = self._gates(channels)
        mixed = own * gates[:, :1]
        for number in (1, 2):
            mixed.addcmul_(channels[number], gates[:, number, None])
        return mixed, gates

    def decode(self, outputs: Tensor) -> Tensor:
        """A score for each term: the keywords that an LLM is expected to choose."""
        return linear(outputs, self.decoder)

    def cosines(self, outputs: Tensor, targets: Iterable[SparseFeatures]) -> Tensor:
        """Between decoded outputs and blocks of unit rows of terms, without making either dense."""
        dots = (outputs * torch.cat([multiply(rows, self.decoder) for rows in targets])).sum(1)
        squares = (linear(outputs, linear(self.decoder.T, self.decoder.T)) * outputs).sum(1)
        return dots * squares.clamp_min(1e-12).rsqrt()

    def _gates(self, channels: tuple[Tensor, ...]) -> Tensor:
        """A channel that brings nothing gets no share."""
        present = torch.stack([channel.detach().amax(1) > 0 for channel in channels], 1)
        if not self.shape.gated:
            return present.to(channels[0].dtype)
        scores = torch.stack(list(map(torch.matmul, channels, self.gate))).sum(0)
        return scores.masked_fill(~present, torch.finfo(scores.dtype).min).softmax(1) * present
