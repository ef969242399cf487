"""CiteSeer's citation graph (Sen et al., AI Magazine 2008), with titles and abstracts."""

from pathlib import Path

import numpy as np

from datamodules.files import read_table
from zoo.graph import Edges, Graph, Labels, Nodes, Relation


def read(texts: Path, citations: Path) -> Graph:
    """Read the papers that have text, and the citations among them as undirected edges."""
    lines = texts.read_bytes().decode().split("\n")
    ids, text, topics = lines[0::3], lines[1::3], lines[2::3]
    classes, values = np.unique(topics, return_inverse=True)
    papers = Nodes(ids, text, labels=Labels(tuple(classes.tolist()), values))

    positions = {paper: position for position, paper in enumerate(ids)}
    ends = read_table(citations, columns=["cited", "citing"]).to_numpy().ravel()
    pairs = np.array([positions.get(paper, -1) for paper in ends]).reshape(-1, 2).T
    pairs = pairs[:, (pairs >= 0).all(axis=0) & (pairs[0] != pairs[1])]
    both_ways = np.unique(np.hstack([pairs, pairs[::-1]]), axis=1)
    return Graph({"paper": papers}, {Relation("paper", "cites", "paper"): Edges(both_ways)})
