"""Social networks in MATLAB files: BlogCatalog and Flickr."""

from pathlib import Path

import numpy as np
from scipy.io import loadmat
from scipy.sparse import csr_array

from zoo.graph import Edges, Graph, Labels, Nodes, Relation


def read_attributed(path: Path) -> Graph:
    """Read the layout of Huang et al., LANE (WSDM 2017): word counts and one label each."""
    contents = loadmat(path, spmatrix=False)
    classes, values = np.unique(contents["Label"].ravel(), return_inverse=True)
    labels = Labels(tuple(map(str, classes)), values)
    return _network(
        contents["Network"], labels, csr_array(contents["Attributes"], dtype=np.float32)
    )


def read_multilabel(path: Path) -> Graph:
    """Read the layout of Perozzi et al., DeepWalk (KDD 2014): no features, several labels each."""
    contents = loadmat(path, spmatrix=False)
    flags = contents["group"].toarray().astype(np.int64)
    labels = Labels(tuple(map(str, range(flags.shape[1]))), flags)
    return _network(contents["network"], labels, x=None)


def _network(adjacency: csr_array, labels: Labels, x: csr_array | None) -> Graph:
    users = Nodes([f"user {row}" for row in range(len(labels.values))], x=x, labels=labels)
    index = np.array(csr_array(adjacency).nonzero(), np.int64)
    return Graph({"user": users}, {Relation("user", "knows", "user"): Edges(index)})
