"""The words and neighbours that counted most for a prediction, by gradient times input."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from zoo.features import Column
from zoo.features.featurizer import texts_of
from zoo.nn.batch import GraphTensors
from zoo.predictor.field import receptive_field
from zoo.predictor.indexed import IndexedGraph, union
from zoo.predictor.words import Wording, readable_gains

T = TypeVar("T")

MIN_SHARED_NODES = 600
"""On a field this small a pass costs little but its set-up, so several nodes may share one."""
MAX_LENDERS = 10
"""From how many other nodes a featureless node's words are taken."""


@dataclass(frozen=True)
class Explanation:
    """What spoke for one node's label, the strongest first, by estimated effect on its log-odds."""

    id: str
    words: dict[str, float]
    """Words as they were written, and the names of numeric columns."""
    neighbours: dict[tuple[str, str], float]
    """Linked nodes, by type and id."""


def explain(
    graph: IndexedGraph, codes: np.ndarray, chosen: np.ndarray, count: int
) -> list[Explanation]:
    """Explain why each node has the classes flagged in its row of ``chosen``."""
    model = graph.model
    wordings = {name: Wording(model.pipeline, name) for name in model.schema.node_types}
    if (own := wordings[model.schema.target]).embeds and len(codes):
        own.prepare(texts_of(graph.subgraph(union(codes)).nodes[model.schema.target]))
    explanations = []
    with torch.inference_mode(False), torch.enable_grad():
        for members, field in _groups(graph, codes):
            tracing = _Pass(graph, field, wordings)
            for member in members:
                row = int(field.searchsorted(codes[member]))
                explanations.append(tracing.explain(row, torch.tensor(chosen[member]), count))
    return explanations


def _groups(graph: IndexedGraph, codes: np.ndarray) -> Iterator[tuple[list[int], np.ndarray]]:
    """Let runs of nodes share a forward pass, while that makes no backward pass much dearer."""
    members: list[int] = []
    shared, total = codes[:0], 0
    for member in range(len(codes)):
        field = receptive_field(graph, codes[member : member + 1])
        joined, total = union(shared, field), total + len(field)
        if members and len(joined) > max(MIN_SHARED_NODES, 3 * total / (len(members) + 1)):
            yield members, shared
            members, joined, total = [], field, len(field)
        members.append(member)
        shared = joined
    if members:
        yield members, shared


class _Pass:
    """One forward pass, kept to be differentiated for one node after another."""

    def __init__(
        self, graph: IndexedGraph, field: np.ndarray, wordings: Mapping[str, Wording]
    ) -> None:
        self.wordings = wordings
        self.network, self.multilabel = graph.model.network, graph.model.schema.multilabel
        self.graph = graph.subgraph(field)
        tensors = GraphTensors.from_graph(self.graph)
        self.given, self.view = tensors.topology, self.network.view_of(tensors)
        self.x = self.network.encoder.project(tensors).requires_grad_()
        self.gates = torch.ones(self.view.topology.num_links, requires_grad=True)
        self.embeddings = self._embed(self.gates)
        self.is_given = torch.zeros(len(self.gates), dtype=torch.bool)
        for relation, span in self.view.topology.link_spans.items():
            self.is_given[span][: self.given.link_counts[relation]] = True

    def explain(self, row: int, chosen: Tensor, count: int) -> Explanation:
        odds = self._log_odds(self.embeddings, row, chosen)
        by_row, by_link = torch.autograd.grad(
            odds, [self.x, self.gates], retain_graph=True, materialize_grads=True
        )
        features, texts = self._feature_gains(row, by_row)
        neighbours = {
            (name, other): gain + features.get(Column("links", f"{name}:{other}"), 0)
            for (name, other), gain in self._link_gains(row, chosen, by_link).items()
        }
        words = _strongest(readable_gains(features, texts, self.wordings.values()), count)
        own = self.graph.nodes[self.graph.target].ids[row]
        return Explanation(own, words, _strongest(neighbours, count))

    def _embed(self, gates: Tensor) -> Tensor:
        weight = gates if self.view.weight is None else gates * self.view.weight
        view = replace(self.view, weight=weight)
        return self.network.encode(self.x, view, self.given.num_targets)

    def _log_odds(self, embeddings: Tensor, row: int, chosen: Tensor) -> Tensor:
        logits = self.network.head(embeddings[row])
        if not self.multilabel:
            return logits[chosen].sum() - logits[~chosen].logsumexp(0)
        return logits[chosen].sum() if chosen.any() else -logits.logsumexp(0)

    def _link_gains(
        self, row: int, chosen: Tensor, gradient: Tensor
    ) -> dict[tuple[str, str], float]:
        around = self.view.topology.adjacency(loops=False).take_rows(torch.tensor([row]))
        given = self.is_given[around.link]
        links, others = around.link[given], around.block.col[given]
        gains = gradient[links]
        if len(others.unique()) == 1:
            # A mean over one neighbour ignores its weight, right up to its removal.
            with torch.no_grad():
                both = self.embeddings, self._embed(self.gates.index_fill(0, links, 0))
                linked, alone = (self._log_odds(embeddings, row, chosen) for embeddings in both)
            gains = ((linked - alone) / len(links)).expand(len(links))
        gain_of: dict[tuple[str, str], float] = defaultdict(float)
        for other, gain in zip(others.tolist(), gains.tolist(), strict=True):
            name, position = self._locate(other)
            gain_of[name, self.graph.nodes[name].ids[position]] += gain
        return gain_of

    def _feature_gains(self, row: int, gradient: Tensor) -> tuple[dict[Column, float], list[str]]:
        """The gains of the node's own features, or else of others', and those nodes' texts."""
        lenders = [row]
        if not self.given.attributed[row]:
            gains, rows = (gradient * self.x.detach()).sum(1).topk(min(MAX_LENDERS, len(gradient)))
            lenders = rows[gains > 0].tolist()
        gain_of: dict[Column, float] = defaultdict(float)
        texts = []
        for lender in lenders:
            name, position = self._locate(lender)
            nodes = self.graph.nodes[name]
            assert nodes.x is not None
            texts.append("" if nodes.text is None else nodes.text[position])
            features = csr_array(nodes.x[position : position + 1])
            weight = self.network.encoder.projection.weights[list(self.graph.nodes).index(name)]
            slopes = (weight[torch.tensor(features.indices)] @ gradient[lender]).numpy()
            wording = self.wordings[name]
            for column, gain in wording.gains(features.indices, features.data, slopes, texts[-1]):
                gain_of[column] += gain
        return gain_of, texts

    def _locate(self, row: int) -> tuple[str, int]:
        spans = self.given.node_spans.items()
        return next((name, row - span.start) for name, span in spans if row < span.stop)


def _strongest(gains: Mapping[T, float], count: int) -> dict[T, float]:
    ranked = sorted(gains.items(), key=lambda item: -item[1])
    return {key: gain for key, gain in ranked[:count] if gain > 0}
