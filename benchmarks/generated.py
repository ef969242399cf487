"""A generated graph with the counts of ogbn-mag, for measuring time and memory.

Its classes can be learned from the texts, the numbers and the links, so that training behaves as
on real data. A score on it says nothing about ogbn-mag.
"""

from itertools import product

import numpy as np

from zoo.graph import Edges, Graph, Labels, Nodes, Relation, Split

NODES = {"paper": 736_389, "author": 1_134_649, "institution": 8_740, "field_of_study": 59_965}
EDGES = {
    Relation("author", "affiliated_with", "institution"): 1_043_998,
    Relation("author", "writes", "paper"): 7_145_660,
    Relation("paper", "cites", "paper"): 5_416_271,
    Relation("paper", "has_topic", "field_of_study"): 7_505_078,
}
TRAIN, VAL = 629_571, 64_879
NUM_CLASSES, WIDTH, WORDS_PER_TEXT = 349, 128, 120

HOMOPHILY = 0.4
"""The share of edges that are drawn within the source's class."""
TOPICAL_SHARE, WORDS_PER_TOPIC = 0.08, 400
STOP_WORDS = (
    "the of and a to in is for that we with on this are by as an be from which can our it at has "
    "have these or been also its not such their more between than both was into"
)
CHUNK = 10_000

# Each node has a place in [0, 1), and each class owns a stretch: the largest about 4%.
_BOUNDS = np.log1p(np.arange(NUM_CLASSES + 1) / 5) / np.log1p(NUM_CLASSES / 5)


def mag_like(scale: float = 1.0, text: bool = True, seed: int = 0) -> Graph:
    """Draw ogbn-mag's node and edge counts times ``scale``, with hubs, and with its split's shares.

    Args:
        text: Give each paper about 120 words. The rest of the graph is the same without.
    """
    rng = np.random.default_rng(seed)
    sizes = {name: max(2, round(count * scale)) for name, count in NODES.items()}
    # Shuffled, so that neighbours lie no closer in memory than in a real graph.
    rows = {name: rng.permutation(size) for name, size in sizes.items()}
    edges = {
        relation: _edges(rows[relation.source], rows[relation.target], round(count * scale), rng)
        for relation, count in EDGES.items()
    }
    count = sizes["paper"]
    classes = _class_at(np.argsort(rows["paper"]) / count)
    x = rng.standard_normal((count, WIDTH), np.float32)
    x += (0.2 * rng.standard_normal((NUM_CLASSES, WIDTH), np.float32))[classes]
    cuts = [count * size // NODES["paper"] for size in (TRAIN, TRAIN + VAL)]
    split = Split(*map(np.sort, np.split(rng.permutation(count), cuts)))
    ids = {name: [f"{name} {row}" for row in range(size)] for name, size in sizes.items()}
    labels = Labels(tuple(f"venue {number}" for number in range(NUM_CLASSES)), classes)
    papers = Nodes(ids.pop("paper"), _texts(classes, rng) if text else None, x, labels, split)
    return Graph({"paper": papers} | {name: Nodes(names) for name, names in ids.items()}, edges)


def _class_at(places: np.ndarray) -> np.ndarray:
    return np.searchsorted(_BOUNDS[1:-1], places, side="right")


def _edges(sources: np.ndarray, targets: np.ndarray, count: int, rng: np.random.Generator) -> Edges:
    """Draw ``count`` distinct edges between rows that are listed by place."""
    count = min(count, len(sources) * len(targets) // 4)
    pairs = np.empty(0, np.int64)
    while missing := count - len(pairs):
        origins = rng.random(missing) ** 1.5
        if not len(pairs) and missing >= len(sources):  # Leaves no source without an edge.
            origins[: len(sources)] = (np.arange(len(sources)) + 0.5) / len(sources)
        classes, skewed = _class_at(origins), rng.random(missing) ** 2.5
        within = _BOUNDS[classes] + skewed * np.diff(_BOUNDS)[classes]
        ends = np.where(rng.random(missing) < HOMOPHILY, within, skewed)
        source = sources[(origins * len(sources)).astype(np.int64)]
        target = targets[(ends * len(targets)).astype(np.int64)]
        drawn = (source << 32 | target)[(source != target) | (sources is not targets)]
        pairs = np.concatenate([pairs, np.sort(drawn)])
        pairs.sort(kind="stable")  # Merges the two sorted runs in linear time.
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]
    return Edges(np.stack([pairs >> 32, pairs & 0xFFFFFFFF]))


def _texts(classes: np.ndarray, rng: np.random.Generator) -> list[str]:
    """Draw words by Zipf's law: most from one vocabulary, some from the class's part of it."""
    syllables = map("".join, product("bdfgklmnprtv", "aiou"))
    invented = rng.permutation([f"{a}{b}{c}k" for a, b, c in product(syllables, repeat=3)])
    words = np.array(STOP_WORDS.split() + invented.tolist(), object)
    topics = rng.integers(200, len(words) // 3, (NUM_CLASSES, WORDS_PER_TOPIC))
    texts: list[str] = []
    for chunk in np.split(classes, range(CHUNK, len(classes), CHUNK)):
        lengths = rng.integers(WORDS_PER_TEXT // 2, WORDS_PER_TEXT * 3 // 2 + 1, len(chunk))
        owners = np.repeat(chunk, lengths)
        ranks = _zipf(len(words), len(owners), rng)
        topical = np.flatnonzero(rng.random(len(owners)) < TOPICAL_SHARE)
        ranks[topical] = topics[owners[topical], _zipf(WORDS_PER_TOPIC, len(topical), rng)]
        texts += (" ".join(part.tolist()) for part in np.split(words[ranks], lengths.cumsum()[:-1]))
    return texts


def _zipf(size: int, count: int, rng: np.random.Generator) -> np.ndarray:
    return (size ** rng.random(count)).astype(np.int64) - 1
