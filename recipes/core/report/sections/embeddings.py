"""A 2-D map of how the model sees the nodes."""

from collections.abc import Container
from typing import Any

import numpy as np
from sklearn.manifold import TSNE

from recipes.core.report.evidence import Classified, Ranked, Section
from recipes.core.report.tally import as_flags
from zoo.graph import Nodes

MAX_POINTS = 800
MIN_TEST_POINTS = 50
"""With fewer test nodes than this, the map also shows those that the model learnt from."""
MAX_MARKERS = 24
"""Six colours in four shapes. The smaller classes share a grey dot."""
MAX_RINGS = 100
"""More mistakes than this go unmarked, or their rings would hide the map."""


def embeddings(run: Classified) -> Section:
    """A sample of the nodes, placed by t-SNE and marked by their true class."""
    split = run.split
    only_test = len(split.test) >= MIN_TEST_POINTS
    pool = split.test if only_test else np.concatenate([split.test, split.val, split.train])
    rows = _sample(pool)
    vectors = run.predictor.embed(run.graph, nodes=run.ids(rows)).to_numpy()
    wrong = set(split.test[(run.test.truth != run.test.chosen).any(axis=1)])
    about = {"pool": len(pool), "kind": "test" if only_test else "labelled"}
    return Section("embeddings", "Map", about | _map(run.nodes, rows, vectors, wrong))


def ranked_embeddings(run: Ranked) -> Section:
    """The same for a model that does not classify, whose nodes need no labels."""
    relation = run.predictor.main_relations[0]
    nodes = run.graph.nodes[relation.source]
    rows = _sample(np.arange(len(nodes)))
    ids = [nodes.ids[row] for row in rows]
    vectors = run.predictor.embed(run.graph, nodes=ids, relation=relation).to_numpy()
    about = {"pool": len(nodes), "kind": relation.source}
    return Section("embeddings", "Map", about | _map(nodes, rows, vectors, ()))


def _sample(pool: np.ndarray) -> np.ndarray:
    return pool[np.random.default_rng(0).permutation(len(pool))[:MAX_POINTS]]


def _map(
    nodes: Nodes, rows: np.ndarray, vectors: np.ndarray, wrong: Container[int]
) -> dict[str, Any]:
    places, labels = _flatten(vectors), nodes.labels
    classes = labels.classes if labels else ()
    flags = as_flags(labels, rows) if labels and classes else np.zeros((len(rows), 1), bool)
    # Of a node's several labels, the rarest says most about it.
    shown = np.where(flags, flags.sum(axis=0), np.inf).argmin(axis=1)
    shown[~flags.any(axis=1)] = -1
    sizes = np.bincount(shown[shown >= 0], minlength=flags.shape[1])
    largest = np.argsort(-sizes, stable=True)[: min(MAX_MARKERS, np.count_nonzero(sizes))]
    markers = {number: marker for marker, number in enumerate(largest)}
    points = [
        {
            "x": x,
            "y": y,
            "marker": markers.get(number),
            "id": nodes.ids[row],
            "classes": [classes[n] for n in np.flatnonzero(own)],
            "wrong": row in wrong,
        }
        for (x, y), row, number, own in zip(places, rows, shown, flags, strict=True)
    ]
    ringed = [point for point in points if point["wrong"]]
    return {
        "ringed": ringed if len(ringed) <= MAX_RINGS else [],
        "points": sorted(points, key=lambda point: point["marker"] is not None),
        "legend": [classes[number] for number in largest],
        "multilabel": labels is not None and labels.multilabel,
    }


def _flatten(vectors: np.ndarray) -> np.ndarray:
    """Two coordinates from 0 to 1 for each row."""
    # Equal rows share a place: t-SNE would scatter them, and fails if there are no others.
    distinct, copies = np.unique(vectors, axis=0, return_inverse=True)
    if min(distinct.shape) < 2:
        places = np.tile(distinct[:, :1], 2)
    else:
        perplexity = min(30, max(1, len(distinct) / 4))
        tsne = TSNE(perplexity=perplexity, max_iter=400, angle=0.8, random_state=0)
        places = tsne.fit_transform(distinct)
    centre = (places.min(axis=0) + places.max(axis=0)) / 2
    return (0.5 + (places - centre) / np.maximum(np.ptp(places, axis=0), 1e-9))[copies]
