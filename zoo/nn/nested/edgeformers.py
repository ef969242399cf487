"""Edgeformers (Jin et al., ICLR 2023): each layer of an edge's text hears the edge's two ends."""

from dataclasses import dataclass, replace
from typing import Literal, get_args
from weakref import WeakKeyDictionary

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zoo.errors import InputError, require_choice, require_within
from zoo.graph.textual import TextGraph
from zoo.nn.nested.aggregator import Aggregator
from zoo.nn.nested.cascade import Cascade, CascadeName, require_cascade
from zoo.nn.nested.encoder import TokenSource, Virtual
from zoo.nn.nested.network import TextNetwork, View
from zoo.nn.nested.pretrained import Backbone, Start
from zoo.nn.nested.settings import TextSchema, TextSettings
from zoo.nn.nested.table import NodeTable

EdgeVector = Literal["pooled", "slot"]

_ENDS: WeakKeyDictionary[TextGraph, dict[str, np.ndarray]] = WeakKeyDictionary()


@dataclass(frozen=True, kw_only=True)
class EdgeformerSettings(TextSettings):
    """What both Edgeformers have."""

    node_vectors: bool = True
    """Learn a vector for each node, which its edges hear; false gives the text-only baseline."""
    shortcut: bool = True
    """Also add those vectors to the encoder's output; the paper does not."""
    cascade: CascadeName | None = None
    """The other baseline: encode each text alone, then apply one layer of this backbone."""
    id_dropout: float = 0.1
    """Share of the nodes that a training step treats as new."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_within("id_dropout", self.id_dropout, 0, 1, ends="[)")
        require_cascade(self.cascade)
        if self.cascade and not self.node_vectors:
            raise InputError("A cascade needs the nodes' vectors. Leave model.node_vectors true.")

    @property
    def is_nested(self) -> bool:
        return self.node_vectors and not self.cascade


@dataclass(frozen=True, kw_only=True)
class EdgeformerESettings(EdgeformerSettings):
    """An encoder of an edge's text that hears its two ends, and how it learns."""

    kind = "edgeformer_e"


@dataclass(frozen=True, kw_only=True)
class EdgeformerNSettings(EdgeformerSettings):
    """An encoder of nodes by their edges' texts, and how it learns."""

    kind = "edgeformer_n"

    max_tokens: int = 32
    """How much of each edge's text is read. Time grows in proportion."""
    temperature: float | None = 0.15
    """Scores are cosines divided by this; null gives the paper's plain dot products."""
    num_edges: int = 5
    """How many of a node's edges with text are read. Time grows in proportion."""
    edge_vector: EdgeVector = "pooled"
    """What stands for an edge: its pooled text, or the last layer's output for its far end."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_within("num_edges", self.num_edges, 1, 256)
        require_choice("edge_vector", self.edge_vector, get_args(EdgeVector))


class Edgeformer(TextNetwork):
    """The nodes' vectors, and the two virtual tokens ``[e_i; e_j]`` that they give an edge."""

    settings: EdgeformerSettings

    def __init__(
        self, schema: TextSchema, settings: EdgeformerSettings, backbone: Backbone
    ) -> None:
        super().__init__(schema, settings, backbone)
        known = schema if settings.node_vectors else replace(schema, seen=schema.seen[:0])
        self.table = NodeTable(
            known, schema.node_types, backbone.width, id_dropout=settings.id_dropout
        )
        self.end_bias = nn.Parameter(torch.zeros(backbone.layers, 1, backbone.heads, 2))
        self.cascade = Cascade(settings.cascade, backbone.width) if settings.cascade else None

    def start_from(self, start: Start) -> None:
        super().start_from(self.table.matched(start, "table"))

    def end_tokens(self, ends: Tensor) -> TokenSource:
        """For the vectors ``[edges, 2, width]`` of some edges' ends."""
        # The table works beside unit vectors, and a layer's inputs have entries of about 1.
        tokens = ends * self.backbone.width**0.5
        return lambda layer, summaries: Virtual(tokens, self.end_bias[layer])


class EdgeformerE(Edgeformer):
    """Encodes the nodes that ``Graph.with_edges_as_nodes`` makes of edges."""

    settings_type = EdgeformerESettings

    def links_by_heart(self, graph: TextGraph) -> np.ndarray:
        ends = _ends(graph, self.schema.target)
        return ends[(ends >= 0).all(1)].T

    def encode(self, view: View, nodes: np.ndarray) -> Tensor:
        texts = self.read(view, view.graph.texts[nodes])
        if not self.settings.node_vectors:
            return self.encoder(texts).vectors
        places = _ends(view.graph, self.schema.target)[nodes]
        ends = self.table(view.graph, places)
        if self.cascade:
            own = F.normalize(self.encoder(texts).vectors.float())
            return self.cascade(own, ends, self.on_device(places >= 0))
        own = self.encoder(texts, [self.end_tokens(ends)]).vectors
        return F.normalize(own.float()) + ends.sum(1) if self.settings.shortcut else own


class EdgeformerN(Edgeformer):
    """``h_i = Agg2(e_i, {o(ij)})``, where each edge also hears ``Agg`` of the node's edges."""

    settings_type = EdgeformerNSettings
    settings: EdgeformerNSettings

    def __init__(
        self, schema: TextSchema, settings: EdgeformerNSettings, backbone: Backbone
    ) -> None:
        super().__init__(schema, settings, backbone)
        self.siblings = Aggregator(backbone.width, backbone.heads, settings.dropout)
        self.sibling_bias = nn.Parameter(torch.zeros(backbone.layers, 1, backbone.heads, 1))
        self.gatherer = Aggregator(backbone.width, backbone.heads, settings.dropout)

    def links_by_heart(self, graph: TextGraph) -> np.ndarray:
        return graph.ends[:, graph.edge_texts != ""]

    @property
    def texts_per_node(self) -> int:
        return self.settings.num_edges

    def encode(self, view: View, nodes: np.ndarray) -> Tensor:
        far, edges = view.sample(view.graph.along_texts(), nodes, self.settings.num_edges)
        own = self.table(view.graph, nodes)
        if not len(linked := np.flatnonzero(edges[:, 0] >= 0)):
            return own
        rows = self.on_device(linked)
        heard = self._from_edges(view, own[rows], far[linked], edges[linked])
        return own.index_copy(0, rows, heard.float())

    def _from_edges(self, view: View, own: Tensor, far: np.ndarray, edges: np.ndarray) -> Tensor:
        """The vectors of nodes that each have an edge."""
        settings, present = self.settings, self.on_device(edges >= 0)
        if not settings.node_vectors:
            return self._plain(view, edges).sum(1) / present.sum(1, keepdim=True)
        theirs = self.table(view.graph, far)
        if self.cascade:
            return self.cascade(own, F.normalize(self._plain(view, edges), dim=2) + theirs, present)
        vectors = self._nested(view, edges, own, theirs)
        if not settings.shortcut:
            return self.gatherer(own, vectors, present)
        return own + self.gatherer(own, F.normalize(vectors, dim=2) + theirs, present)

    def _plain(self, view: View, edges: np.ndarray) -> Tensor:
        """``[nodes, k, width]``. An edge that both its ends ask for is encoded once."""
        distinct, places = np.unique(edges[edges >= 0], return_inverse=True)
        vectors = self.encoder(self.read(view, view.graph.edge_texts[distinct])).vectors
        return _spread(vectors[self.on_device(places)], self.on_device(edges >= 0))

    def _nested(self, view: View, edges: np.ndarray, own: Tensor, theirs: Tensor) -> Tensor:
        """``o(ij)``, as ``[nodes, k, width]``."""
        present = self.on_device(edges >= 0)
        owners = present.nonzero()[:, 0]

        def siblings(layer: int, summaries: Tensor) -> Virtual:
            token = self.siblings(summaries, _spread(summaries, present)[owners], present[owners])
            return Virtual(token[:, None], self.sibling_bias[layer])

        ends = self.end_tokens(torch.stack([own[owners], theirs[present]], 1))
        texts = self.read(view, view.graph.edge_texts[edges[edges >= 0]])
        slot = 1 if self.settings.edge_vector == "slot" else None
        return _spread(self.encoder(texts, [ends, siblings], slot=slot).vectors, present)


def _spread(rows: Tensor, present: Tensor) -> Tensor:
    """Put rows in the places that are present, and zeros in the others."""
    places = torch.zeros(*present.shape, rows.shape[1], device=rows.device)
    return places.index_put_((present,), rows.float())


def _ends(graph: TextGraph, node_type: str) -> np.ndarray:
    """``[nodes, 2]``: the source and target of each node of this type, and -1 for other nodes."""
    known = _ENDS.setdefault(graph, {})
    if node_type not in known:
        ends = np.full((len(graph), 2), -1)
        for relation, edges in graph.graph.edges.items():
            if relation.source == node_type and relation.name in ("source", "target"):
                nodes, far = graph.numbered(relation, edges.index)
                ends[nodes, int(relation.name == "target")] = far
        known[node_type] = ends
    return known[node_type]
