import numpy as np
import pytest
from scipy.sparse import csr_array

from zoo.graph import Edges, Graph, Labels, Nodes, Relation


def planted_graph(seed=0, papers=90, multilabel=False):
    """Papers whose words, citations and authors all hint at one of three topics.

    It has every awkward part: a paper without features, an isolated paper, an isolated author,
    featureless types, a type two hops from any features, and a relation without edges.
    """
    rng = np.random.default_rng(seed)
    topic = np.arange(papers) % 3
    own_words = np.arange(30) % 3 == topic[:, None]
    x = (rng.random((papers, 30)) < np.where(own_words, 0.4, 0.08)).astype(np.float32)
    x[0] = 0
    linked = np.repeat(np.arange(papers - 3), 2)
    cited = 3 * rng.integers(papers // 3 - 1, size=len(linked)) + topic[linked]
    author = 3 * rng.integers(8, size=len(linked)) + topic[linked]
    values = topic
    if multilabel:
        values = np.stack([topic != 0, topic != 1, topic == 1], 1).astype(np.int64)

    def numbered(prefix, count):
        return [f"{prefix}{number}" for number in range(count)]

    labels = Labels(("graphs", "text", "vision"), values)
    return Graph(
        nodes={
            "paper": Nodes(numbered("p", papers), x=csr_array(x), labels=labels),
            "author": Nodes(numbered("a", 25)),
            "lab": Nodes(numbered("l", 3)),
        },
        edges={
            Relation("paper", "cites", "paper"): Edges(np.stack([linked, cited])),
            Relation("author", "writes", "paper"): Edges(np.stack([author, linked])),
            Relation("author", "joins", "lab"): Edges(np.stack([np.arange(24), np.arange(24) % 3])),
            Relation("lab", "funds", "paper"): Edges(np.empty((2, 0), np.int64)),
        },
    )


@pytest.fixture
def make_papers():
    return planted_graph


@pytest.fixture
def papers():
    return planted_graph()
