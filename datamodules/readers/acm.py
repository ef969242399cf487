"""ACM's papers, authors and subjects, from the archive of the Heterogeneous Graph Benchmark."""

import html
from pathlib import Path

import numpy as np

from datamodules.readers.hgb import Archive
from zoo.graph import Edges, Graph, Labels, Nodes, Relation, Split
from zoo.graph.edge_nodes import distinct_ids

CLASSES = ("Database", "Wireless Communication", "Data Mining")
PAPER, AUTHOR, SUBJECT = range(3)


def read(path: Path) -> Graph:
    """Read papers, with text and word flags, and featureless authors and subjects."""
    archive = Archive(path, "ACM")
    tables = archive.nodes(with_numbers=[PAPER])
    papers, authors, subjects = tables[PAPER], tables[AUTHOR], tables[SUBJECT]
    written_by, about = archive.links(papers, authors, subjects)
    values = np.full(len(papers.ids), -1)
    for member in ("label.dat", "label.dat.test"):
        ids, classes = archive.labels(member)
        values[ids] = classes
    return Graph(
        nodes={
            "paper": Nodes(
                ids=[f"paper {number}" for number in papers.ids],
                text=[_clean(name) for name in papers.names],
                x=papers.x,
                labels=Labels(CLASSES, values),
            ),
            "author": Nodes(distinct_ids(authors.names)),
            "subject": Nodes(distinct_ids(subjects.names)),
        },
        edges={
            Relation("paper", "written_by", "author"): Edges(written_by),
            Relation("paper", "about", "subject"): Edges(about),
        },
    )


def read_split(papers: Nodes, path: Path) -> Split:
    """Read the benchmark's split, which has no validation set."""
    archive = Archive(path, "ACM")
    train, _ = archive.labels("label.dat")
    test, _ = archive.labels("label.dat.test")
    return Split(np.sort(train), np.empty(0, np.int64), np.sort(test))


def _clean(text: str) -> str:
    """Drop the quotes, entities and extra spaces. A leading space all but rules out one class."""
    return " ".join(html.unescape(text.removeprefix("'").removesuffix("'")).split())
