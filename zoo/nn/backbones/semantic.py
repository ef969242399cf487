"""What HAN and MAGNN share: an embedding per meta-path, mixed by semantic attention."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cache, cached_property

import torch
from torch import Tensor, nn

from zoo.graph.metapaths import MetaPath, derive_metapaths, parse_metapaths
from zoo.nn.backbones.base import Backbone
from zoo.nn.backbones.typed import TypedLinear
from zoo.nn.backbones.walks import Walks, sample_walks
from zoo.nn.layers import glorot
from zoo.nn.topology import Topology
from zoo.ops import linear

SUMMARY_NODES = 1024
"""Most nodes that a training step draws to estimate a mean over their type."""

NodeRows = Callable[[str], Tensor]
"""The projected rows of a node type."""


class SemanticAttention(nn.Module):
    """Mix a type's paths by ``softmax_p(q · mean_v tanh(W h_vp + b))``.

    Evaluation uses the shares that training last used, so that a node's embedding does not depend
    on which other nodes are present.
    """

    shares: Tensor

    def __init__(self, num_paths: int, channels: int) -> None:
        super().__init__()
        self.summary = nn.Linear(channels, channels)
        self.query = glorot(1, channels)
        self.register_buffer("shares", torch.full((num_paths,), 1 / num_paths))

    def forward(self, embeddings: Sequence[Tensor]) -> Tensor:
        shares = self.shares
        if self.training and len(embeddings[0]):
            shares = self._estimate(embeddings)
            # A short memory keeps up with the weights, yet spans both passes of an SSDA step.
            self.shares.lerp_(shares.detach().to(self.shares.dtype), 0.5)
        mixed = shares[0] * embeddings[0]
        for share, embedding in zip(shares[1:], embeddings[1:], strict=True):
            mixed = mixed.addcmul(share, embedding)
        return mixed

    def _estimate(self, embeddings: Sequence[Tensor]) -> Tensor:
        if (count := len(embeddings[0])) > SUMMARY_NODES:
            drawn = torch.randint(count, (SUMMARY_NODES,), device=self.shares.device)
            embeddings = [embedding.index_select(0, drawn) for embedding in embeddings]
        hidden = linear(torch.stack(list(embeddings)), self.summary.weight, self.summary.bias)
        return (hidden.tanh().mean(1) * self.query).sum(1).softmax(0)


class MetaPathLayer(nn.Module, ABC):
    """Project each type, attend within each meta-path, then across a type's paths."""

    def __init__(self, node_types: Sequence[str], paths: Sequence[MetaPath], channels: int) -> None:
        super().__init__()
        self.node_types = node_types
        self.paths = paths
        self.paths_of = [
            [number for number, path in enumerate(paths) if path.start == name]
            for name in node_types
        ]
        self.projection = TypedLinear(len(node_types), channels)
        self.semantics = nn.ModuleDict(
            {
                str(node_type): SemanticAttention(len(numbers), channels)
                for node_type, numbers in enumerate(self.paths_of)
                if len(numbers) > 1
            }
        )

    @abstractmethod
    def attend(self, number: int, rows: NodeRows, walks: Walks, weight: Tensor | None) -> Tensor:
        """Embed the nodes at which path ``number`` starts, given a weight per instance."""

    def forward(
        self, x: Tensor, topology: Topology, weight: Tensor | None, num_rows: int, cap: int
    ) -> Tensor:
        @cache
        def rows(name: str) -> Tensor:
            return self.projection(x[topology.node_spans[name]], self.node_types.index(name))

        outputs = []
        for node_type, name in enumerate(self.node_types):
            if topology.node_spans[name].stop > num_rows:
                break
            embeddings = []
            for number in self.paths_of[node_type]:
                walks = sample_walks(topology, self.paths[number], cap, weight)
                embeddings.append(self.attend(number, rows, walks, walks.weigh(weight)))
            if len(embeddings) > 1:
                embeddings = [self.semantics[str(node_type)](embeddings)]
            outputs += embeddings or [x.new_zeros(topology.counts[name], x.shape[1])]
        return torch.cat(outputs)


class MetaPathBackbone(Backbone):
    """A stack of :class:`MetaPathLayer`."""

    @cached_property
    def paths(self) -> tuple[MetaPath, ...]:
        schema, given = self.schema, self.settings.metapaths
        paths = derive_metapaths(schema) if given is None else parse_metapaths(schema, given)
        if self.settings.residual:
            return paths
        # With no residual, a path of no steps is what keeps an isolated node's own features.
        return paths + tuple(MetaPath(name) for name in schema.node_types)

    @property
    def reach(self) -> int:
        ends, reach = {self.schema.target}, 0
        for _ in self.layers:
            taken = [path for path in self.paths if path.start in ends]
            ends |= {name for path in taken for name in path.types}
            reach += max((len(path.steps) for path in taken), default=0)
        return reach

    def propagate(
        self, layer: nn.Module, x: Tensor, topology: Topology, weight: Tensor | None, num_rows: int
    ) -> Tensor:
        return layer(x, topology, weight, num_rows, self.settings.max_instances)
