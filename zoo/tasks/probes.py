"""What frozen vectors are good for: finding links among all nodes, classifying and clustering."""

import warnings
from dataclasses import dataclass

import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import RidgeCV
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.preprocessing import normalize
from torch import Tensor

from zoo.nn.nested.batches import Probe, Ranking
from zoo.nn.scores import micro_and_macro_f1

CUTS = (50, 100)
MOST_SCORES = 2**24
"""Of pairs of nodes, in memory at once."""
PENALTIES = np.logspace(-3, 2, 11)


@dataclass(frozen=True)
class Embedded:
    """Some nodes, in order, and their vectors. Index it by nodes."""

    nodes: np.ndarray
    vectors: Tensor

    def __getitem__(self, nodes: np.ndarray) -> Tensor:
        return self.vectors[torch.from_numpy(self.nodes.searchsorted(nodes))]


def recall_scores(table: Embedded, ranking: Ranking) -> dict[str, Tensor]:
    """The share of the links whose target is among its source's nearest nodes of all.

    The source's other known partners are no rivals, and a tie counts against the target.
    """
    everyone, known = ranking.everyone, ranking.known
    if everyone is None or known is None:
        return {}
    keys, size, ranks = table[everyone], max(1, MOST_SCORES // len(everyone)), []
    for start in range(0, len(ranking.queries), size):
        sources = ranking.queries[start : start + size]
        targets = everyone.searchsorted(ranking.candidates[start : start + size, 0])
        with torch.autocast(keys.device.type, enabled=False):
            scores = table[sources] @ keys.T
        true = scores.gather(1, torch.from_numpy(targets).to(keys.device)[:, None])
        rivals = ~known.among(sources, everyone) & (sources[:, None] != everyone)
        ranks.append(1 + ((scores >= true) & torch.from_numpy(rivals).to(keys.device)).sum(1))
    return {f"recall_at_{cut}": (torch.cat(ranks) <= cut).float().mean() for cut in CUTS}


def label_scores(
    table: Embedded, unseen: Tensor | None, probe: Probe, node_type: str
) -> dict[str, Tensor]:
    """Classify the probe's test nodes and its unseen ones, and cluster the nodes that were seen.

    The classifier is a ridge fit whose penalty is chosen by leaving one training node out. It
    needs no validation set and always converges, however small a class is.
    """
    labels, first = probe.grown.graph.nodes[node_type].labels, probe.grown.spans[node_type].start
    assert labels is not None
    known = labels.values[probe.train - first]
    classes = np.flatnonzero(labels.sizes(probe.train - first))
    flags = known[:, classes] if labels.multilabel else known[:, None] == classes
    if len(known) < 2 or not len(classes):
        return {}
    ridge = RidgeCV(PENALTIES).fit(_unit(table[probe.train]), flags.astype(float))

    scores: dict[str, Tensor] = {}
    uses = ("transductive", probe.test, table[probe.test]), ("inductive", probe.unseen, unseen)
    for use, nodes, vectors in uses:
        if vectors is not None:
            truth = labels.values[nodes - first]
            shares = ridge.predict(_unit(vectors)).reshape(len(nodes), -1)
            answers = classes[shares.argmax(1)]
            if labels.multilabel:
                likeliest, answers = answers, np.zeros_like(truth)
                answers[:, classes] = shares > 0.5
                answers[np.arange(len(nodes)), likeliest] = 1
            said, right = (torch.from_numpy(each).long() for each in (answers, truth))
            found = micro_and_macro_f1(said, right, len(labels.classes))
            scores |= {f"{use}_{name}": score for name, score in found.items()}
    seen = np.r_[probe.train, probe.test]
    return scores | _cluster_scores(_unit(table[seen]), labels.values[seen - first])


def _cluster_scores(vectors: np.ndarray, truth: np.ndarray) -> dict[str, Tensor]:
    """k-means with a cluster for each class, on the nodes that have exactly one label."""
    if truth.ndim == 2:
        single = truth.sum(1) == 1
        vectors, truth = vectors[single], truth[single].argmax(1)
    if not 1 < (count := len(np.unique(truth))) < len(truth):
        return {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Equal texts give equal vectors.
        clusters = KMeans(count, n_init=3, random_state=0).fit_predict(vectors)
    measures = {"nmi": normalized_mutual_info_score, "ari": adjusted_rand_score}
    return {name: torch.tensor(float(score(truth, clusters))) for name, score in measures.items()}


def _unit(vectors: Tensor) -> np.ndarray:
    return normalize(vectors.cpu().double().numpy())
