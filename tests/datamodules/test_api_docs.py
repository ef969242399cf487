import re

import numpy as np
import pytest

import datamodules

SEE_ALSO = ("document", "see_also", "document")
TAKES = ("document", "takes", "parameter")


@pytest.fixture(scope="module")
def graph():
    return datamodules.load("api-docs")


def test_documents_are_labelled_by_subpackage(graph):
    documents = graph.nodes["document"]
    labels = documents.labels

    assert len(documents) > 1400
    assert len(labels.classes) >= 20
    assert np.bincount(labels.values).min() >= 15
    for name, value in zip(documents.ids, labels.values, strict=True):
        assert name.startswith(labels.classes[value] + ".")
    assert documents.text[documents.ids.index("sklearn.cluster.KMeans")].startswith("K-Means")


def test_the_order_does_not_depend_on_the_file_system(graph):
    for nodes in graph.nodes.values():
        assert nodes.ids == sorted(nodes.ids)


def test_see_also_links_resolve(graph):
    ids = graph.nodes["document"].ids
    pairs = {(ids[source], ids[target]) for source, target in graph.edges[SEE_ALSO].index.T}

    assert len(pairs) > 1500
    assert ("sklearn.cluster.KMeans", "sklearn.cluster.MiniBatchKMeans") in pairs
    assert ("scipy.fft.fft", "scipy.fft.ifft") in pairs
    assert ("scipy.fft.fft", "scipy.fftpack.ifft") not in pairs


def test_parameter_edges_carry_a_description_and_whether_they_are_optional(graph):
    edges, names = graph.edges[TAKES], graph.nodes["parameter"].ids
    minimize = graph.nodes["document"].ids.index("scipy.optimize.minimize")
    own = {names[edges.index[1, e]]: e for e in np.flatnonzero(edges.index[0] == minimize)}

    assert graph.nodes["parameter"].text is None
    assert edges.text[own["x0"]].startswith("Initial guess")
    assert edges.labels.classes[edges.labels.values[own["x0"]]] == "required"
    assert edges.labels.classes[edges.labels.values[own["tol"]]] == "optional"


def test_no_text_gives_its_label_away(graph):
    descriptions = graph.edges[TAKES].text
    library = re.compile(r"\b(scipy|sklearn|scikit-learn)\b|user guide", re.IGNORECASE)

    for text in [*graph.nodes["document"].text, *descriptions]:
        assert text
        assert not library.search(text)
    for text in descriptions:
        assert not re.search("default|optional|required", text, re.IGNORECASE)
