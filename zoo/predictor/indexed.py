"""A featurised graph that gives out small parts of itself, and takes new rows, in little time.

Nodes go by codes, which hold the type's number above the position. Codes so stay the same when a
type grows, and sorted codes are in the order of a topology's nodes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Self

import numpy as np

from zoo.graph import Edges, Graph, Nodes, Relation
from zoo.graph.rows import join, take
from zoo.nn.augmentation.network import AugmentedNetwork
from zoo.nn.batch import GraphTensors
from zoo.predictor.conforming import conform, require_content, unknown_id
from zoo.predictor.model import Model

TYPE_STRIDE = 1 << 40
"""The target type is number 0, so its codes are its positions."""


class SortedPairs:
    """Pairs of codes, to look up by the first."""

    def __init__(self, pairs: np.ndarray) -> None:
        self.firsts, self.seconds = pairs[:, pairs[0].argsort()]

    def leaving(self, codes: np.ndarray) -> np.ndarray:
        """The pairs ``[2, n]`` that start at these codes."""
        starts = self.firsts.searchsorted(codes)
        counts = self.firsts.searchsorted(codes, "right") - starts
        entries = np.arange(counts.sum()) + (starts - counts.cumsum() + counts).repeat(counts)
        return np.stack([self.firsts[entries], self.seconds[entries]])


@dataclass(frozen=True, eq=False)
class Rows:
    """Some nodes' contents, type after type in the order of their sorted codes."""

    codes: np.ndarray
    nodes: Mapping[str, Nodes]


@dataclass(frozen=True, eq=False)
class Layer:
    """A graph as it was given, or what one addition changes in it."""

    raw: Rows
    edges: Mapping[Relation, np.ndarray]
    """Codes ``[2, n]``."""
    featurised: Rows
    tensors: GraphTensors
    """Of the featurised rows. Only the first layer's have links."""
    unseen: np.ndarray
    """The codes whose text is new to features that spread from anchors."""
    added_ends: np.ndarray
    """The ends ``[2, n]`` of SSDA's added links, as codes; -1 until some layer holds the node."""

    @cached_property
    def by_relation(self) -> dict[Relation, SortedPairs]:
        return {relation: SortedPairs(pairs) for relation, pairs in self.edges.items()}

    @cached_property
    def undirected(self) -> SortedPairs:
        return _both_ways(list(self.edges.values()))


@dataclass(frozen=True, eq=False)
class IndexedGraph:
    """A graph, perhaps with an addition. Where two layers hold a node, the later one counts."""

    model: Model
    layers: tuple[Layer, ...]
    added: tuple[SortedPairs, ...]
    """At least those of SSDA's added links that apply."""

    @classmethod
    def build(cls, graph: Graph, model: Model) -> Self:
        nodes, edges = conform(graph.nodes, graph.edges, model.schema)
        require_content(nodes, graph.layout, model)
        whole = Graph(nodes, {relation: Edges(index) for relation, index in edges.items()})
        featurised = model.pipeline.transform(whole)
        codes = _codes(nodes, dict.fromkeys(nodes, 0))
        tensors = GraphTensors.from_graph(featurised)
        ends = _locate_added(model, tensors, codes)
        raw, rows = Rows(codes, nodes), Rows(codes, featurised.nodes)
        layer = Layer(raw, _as_codes(edges, model), rows, tensors, _unseen(raw, model), ends)
        return cls(model, (layer,), (_both_ways([ends[:, (ends >= 0).all(0)]]),))

    def extended(self, nodes: Mapping[str, Nodes], edges: Mapping[Relation, Edges]) -> Self:
        """Lay an addition over the graph, in time that follows the addition's size."""
        [base], model = self.layers, self.model
        nodes, index = conform(nodes, edges, model.schema)
        raw = Rows(_codes(nodes, base.tensors.topology.counts), nodes)
        layer = replace(base, raw=raw, edges=_as_codes(index, model), unseen=_unseen(raw, model))
        grown = replace(self, layers=(base, layer))

        changed, context = grown._refeaturised()
        if not len(changed):
            nothing = Rows(changed, {name: Nodes([]) for name in nodes})
            return replace(self, layers=(base, replace(layer, featurised=nothing)))
        local = Graph(_gather([base.raw, raw], context), grown.edges_among(context))
        wanted = {
            name: _rows_within_type(changed[changed // TYPE_STRIDE == number], context)
            for number, name in enumerate(local.nodes)
        }
        rows = Rows(changed, model.pipeline.transform_rows(local, wanted))
        tensors = GraphTensors.from_graph(Graph(dict(rows.nodes)))
        found = _locate_added(model, tensors, changed)
        ends = np.where(found >= 0, found, base.added_ends)
        fresh = ends[:, (ends >= 0).all(0) & (found >= 0).any(0)]
        layer = replace(layer, featurised=rows, tensors=tensors, added_ends=ends)
        return replace(self, layers=(base, layer), added=(*self.added, _both_ways([fresh])))

    def find(self, ids: Sequence[str]) -> np.ndarray:
        """The codes of some target nodes."""
        target, first = self.model.schema.target, 0
        codes: dict[str, int] = {}
        for layer in self.layers:
            known = layer.raw.nodes[target].positions
            codes |= {name: first + known[name] for name in ids if name in known}
            first += len(known)
        if unknown := [name for name in ids if name not in codes]:
            raise unknown_id(target, unknown[0])
        return np.array([codes[name] for name in ids], np.int64)

    def around(self, codes: np.ndarray, *, added: bool = True) -> np.ndarray:
        """These nodes and their neighbours, sorted."""
        links = [layer.undirected for layer in self.layers] + [*self.added] * added
        return union(codes, *(pairs.leaving(codes)[1] for pairs in links))

    def within(self, codes: np.ndarray, hops: int, *, added: bool = True) -> np.ndarray:
        """These sorted nodes and those up to some links away."""
        for _ in range(hops):
            codes = self.around(codes, added=added)
        return codes

    def featureless(self, codes: np.ndarray) -> np.ndarray:
        """Those of the nodes that have no features of their own."""
        attributed = np.zeros(len(codes), bool)
        for layer in self.layers:
            held, rows = _match(codes, layer.featurised.codes)
            attributed[held] = layer.tensors.topology.attributed.numpy()[rows]
        return codes[~attributed]

    def subgraph(self, codes: np.ndarray) -> Graph:
        """The featurised graph of some sorted codes, with all edges among them."""
        nodes = _gather([layer.featurised for layer in self.layers], codes)
        return Graph(nodes, self.edges_among(codes))

    def edges_among(self, codes: np.ndarray) -> dict[Relation, Edges]:
        edges = {}
        for relation in self.model.schema.relations:
            pairs = np.hstack([layer.by_relation[relation].leaving(codes) for layer in self.layers])
            pairs = pairs[:, _match(pairs[1], codes)[0]]
            edges[relation] = Edges(_rows_within_type(pairs, codes))
        return edges

    def _refeaturised(self) -> tuple[np.ndarray, np.ndarray]:
        """The nodes whose features the last layer may change, and all that those depend on."""
        pipeline, layer = self.model.pipeline, self.layers[-1]
        changed, reach = layer.raw.codes, 0
        ends = np.stack([layer.undirected.firsts, layer.undirected.seconds])
        if spreading := pipeline.graph_parts():
            reach = max(part.reach for part, _ in spreading)
            # Links of an unseen text, which is what most new rows bring, reach only its like.
            near = self.within(union(ends[0]), reach - 1, added=False)
            familiar = union(ends[0, ~self._is_unseen(ends).any(0)])
            disturbed = self.within(familiar, reach - 1, added=False)
            changed = union(changed, near[self._is_unseen(near)], disturbed)
        if any("links" in parts for parts in (pipeline.state or {}).values()):
            changed, reach = union(changed, ends[0]), max(reach, 1)
        return changed, self.within(changed, reach, added=False)

    def _is_unseen(self, codes: np.ndarray) -> np.ndarray:
        return np.any([_match(codes, layer.unseen)[0] for layer in self.layers], axis=0)


def union(*codes: np.ndarray) -> np.ndarray:
    """The distinct codes, sorted. NumPy's own goes through a hash table, several times slower."""
    joined = np.sort(np.concatenate(codes))
    return joined[np.diff(joined, prepend=-1) > 0]


def _codes(nodes: Mapping[str, Nodes], firsts: Mapping[str, int]) -> np.ndarray:
    return np.concatenate(
        [
            number * TYPE_STRIDE + firsts[name] + np.arange(len(own))
            for number, (name, own) in enumerate(nodes.items())
        ]
    )


def _as_codes(edges: Mapping[Relation, np.ndarray], model: Model) -> dict[Relation, np.ndarray]:
    first = {name: number * TYPE_STRIDE for number, name in enumerate(model.schema.node_types)}
    return {r: index + np.c_[[first[r.source], first[r.target]]] for r, index in edges.items()}


def _both_ways(pairs: Sequence[np.ndarray]) -> SortedPairs:
    joined = np.hstack([np.empty((2, 0), np.int64), *pairs])
    return SortedPairs(np.hstack([joined, joined[::-1]]))


def _unseen(raw: Rows, model: Model) -> np.ndarray:
    # All such features were fitted on the same texts.
    for part, state in model.pipeline.graph_parts():
        flags = [part.unseen(name, nodes, state) for name, nodes in raw.nodes.items()]
        return raw.codes[np.concatenate(flags)]
    return raw.codes[:0]


def _locate_added(model: Model, tensors: GraphTensors, codes: np.ndarray) -> np.ndarray:
    if not isinstance(model.network, AugmentedNetwork):
        return np.empty((2, 0), np.int64)
    rows = model.network.rewiring.candidates.locate(tensors.topology.signatures).numpy()
    return np.where(rows >= 0, codes[rows], -1)


def _match(codes: np.ndarray, among: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Flag the codes that are among some sorted ones, and give their places there."""
    places = among.searchsorted(codes)
    held = places < len(among)
    held[held] = among[places[held]] == codes[held]
    return held, places[held]


def _rows_within_type(codes: np.ndarray, among: np.ndarray) -> np.ndarray:
    return among.searchsorted(codes) - among.searchsorted(codes - codes % TYPE_STRIDE)


def _gather(sources: Sequence[Rows], codes: np.ndarray) -> dict[str, Nodes]:
    """Take each node from the last source that holds it."""
    owner = np.zeros(len(codes), np.int64)
    for number, source in enumerate(sources[1:], 1):
        owner[_match(codes, source.codes)[0]] = number
    gathered = {}
    for number, name in enumerate(sources[0].nodes):
        own = codes // TYPE_STRIDE == number
        owners, parts = owner[own], []
        for place in np.unique(owners).tolist() or [0]:
            rows = _rows_within_type(codes[own][owners == place], sources[place].codes)
            parts.append(take(sources[place].nodes[name], rows))
        gathered[name] = parts[0]
        if len(parts) > 1:
            gathered[name] = take(reduce(join, parts), owners.argsort(kind="stable").argsort())
    return gathered
