"""What HAN and MAGNN share: an embedding per meta-path, mixed by semantic attention."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property

import torch
from torch import Tensor, nn

from zoo.graph import Schema
from zoo.graph.metapaths import MetaPath, derive_metapaths, parse_metapaths
from zoo.nn.backbones.base import Backbone, Inbox, Reader
from zoo.nn.backbones.typed import TypedLinear
from zoo.nn.backbones.walks import Walks, compact_walks, instance_source, sample_walks
from zoo.nn.layers import glorot
from zoo.nn.sampling import Sampler
from zoo.nn.settings import EncoderSettings
from zoo.nn.topology import Rows, Topology, count_between, spans_of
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
    def attend(
        self, number: int, receivers: Tensor, senders: NodeRows, walks: Walks, weight: Tensor | None
    ) -> Tensor:
        """Embed the receivers, at which path ``number`` starts, given a weight per instance."""

    def forward(
        self,
        x: Tensor,
        receivers: Mapping[str, slice],
        senders: Mapping[str, slice],
        walks: Mapping[MetaPath, Walks],
        weight: Tensor | None,
    ) -> Tensor:
        """Update the receivers. Both they and the senders are spans of ``x``, by type."""

        @cache
        def project(name: str, start: int, stop: int) -> Tensor:
            return self.projection(x[start:stop], self.node_types.index(name))

        def sent(name: str) -> Tensor:
            return project(name, senders[name].start, senders[name].stop)

        outputs = [x.new_empty(0, x.shape[1])]
        for name, span in receivers.items():
            node_type, embeddings = self.node_types.index(name), []
            for number in self.paths_of[node_type]:
                own, along = project(name, span.start, span.stop), walks[self.paths[number]]
                embeddings.append(self.attend(number, own, sent, along, along.weigh(weight)))
            if len(embeddings) > 1:
                embeddings = [self.semantics[str(node_type)](embeddings)]
            outputs += embeddings or [x.new_zeros(span.stop - span.start, x.shape[1])]
        return torch.cat(outputs)


def choose_paths(schema: Schema, settings: EncoderSettings) -> tuple[MetaPath, ...]:
    """The meta-paths that a backbone follows."""
    given = settings.metapaths
    paths = derive_metapaths(schema) if given is None else parse_metapaths(schema, given)
    if settings.residual:
        return paths
    # With no residual, a path of no steps is what keeps an isolated node's own features.
    return paths + tuple(MetaPath(name) for name in schema.node_types)


class MetaPathBackbone(Backbone):
    """A stack of :class:`MetaPathLayer`."""

    positions_read: slice
    """The places along a path whose nodes send a message."""

    @cached_property
    def paths(self) -> tuple[MetaPath, ...]:
        return choose_paths(self.schema, self.settings)

    @property
    def reach(self) -> int:
        ends, reach = {self.schema.target}, 0
        for _ in self.layers:
            taken = [path for path in self.paths if path.start in ends]
            ends |= {name for path in taken for name in path.types}
            reach += max((len(path.steps) for path in taken), default=0)
        return reach

    def reader(self, topology: Topology, weight: Tensor | None) -> Reader:
        cap, spans = self.settings.max_instances, topology.node_spans
        source = cache(lambda path: instance_source(topology, path, cap, weight))

        def read_first(count: int) -> Inbox:
            receivers = {name: span for name, span in spans.items() if span.stop <= count}
            paths = (path for path in self.paths if path.start in receivers)
            walks = {path: sample_walks(topology, path, cap, weight) for path in paths}
            return Inbox(None, (receivers, spans, walks, weight))

        def read(rows: Rows) -> Inbox:
            if isinstance(rows, int):
                return read_first(rows)
            starts = {name: own for name, own in topology.within_types(rows).items() if len(own)}
            instances = {
                path: source(path)(starts[path.start].numpy(force=True))
                for path in self.paths
                if path.start in starts
            }
            nodes, walks = compact_walks(topology, instances, self.positions_read)
            receivers = spans_of({name: len(own) for name, own in starts.items()})
            senders = spans_of(count_between(nodes, spans), len(rows))
            return Inbox(torch.cat([rows, nodes]), (receivers, senders, walks, weight))

        return read

    def draw(self, sampler: Sampler, nodes: Tensor, fan_out: int) -> Tensor:
        cap = self.settings.max_instances
        return sampler.add_instances(nodes, self.paths, fan_out, cap, self.positions_read)

    def count_messages(self, topology: Topology, rows: Tensor) -> Tensor:
        steps = sum(len(path.steps) for path in self.paths) // len(self.schema.node_types)
        return torch.full_like(rows, 1 + steps * self.settings.max_instances)
