"""DBLP's four areas by the rules of Fu et al., MAGNN (WWW 2020), with the papers' titles.

Authors, papers and venues come from the original text files. The lemmatised terms and the
standard features cannot be rebuilt from those, and come from the archive of the Heterogeneous
Graph Benchmark, whose authors and papers are in the same order.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from datamodules.files import read_table
from datamodules.readers.hgb import Archive
from zoo.graph import Edges, Graph, Labels, Nodes, Relation
from zoo.graph.edge_nodes import distinct_ids

CLASSES = ("Database", "Data Mining", "AI", "Information Retrieval")
AUTHOR, PAPER, TERM = range(3)


def read(
    benchmark: Path,
    author_label: Path,
    paper: Path,
    conf: Path,
    paper_author: Path,
    paper_conf: Path,
) -> Graph:
    """Read the labelled authors, their papers, and those papers' terms and venues, by id."""
    authors = _read_table(author_label, "label", "name")
    written_by = _read_table(paper_author, "author").author
    written_by = written_by[written_by.isin(authors.index)]
    titles = _read_table(paper, "title").title.loc[written_by.index.unique()]
    published_in = _read_table(paper_conf, "venue").venue.loc[titles.index]
    venues = _read_table(conf, "name").name.loc[np.unique(published_in)]

    archive = Archive(benchmark, "DBLP")
    tables = archive.nodes(with_numbers=[AUTHOR, PAPER, TERM])
    terms = tables[TERM]
    (mentions,) = archive.links(tables[PAPER], terms)
    return Graph(
        nodes={
            "author": Nodes(
                distinct_ids(authors.name),
                x=tables[AUTHOR].x,
                labels=Labels(CLASSES, authors.label.to_numpy(copy=True)),
            ),
            "paper": Nodes(
                [f"paper {number}" for number in titles.index], titles.tolist(), tables[PAPER].x
            ),
            "term": Nodes(distinct_ids(name or "term" for name in terms.names), x=terms.x),
            "venue": Nodes(venues.str.strip().tolist()),
        },
        edges={
            Relation("paper", "written_by", "author"): _edges(written_by, titles, authors.name),
            Relation("paper", "mentions", "term"): Edges(mentions),
            Relation("paper", "published_in", "venue"): _edges(published_in, titles, venues),
        },
    )


def _read_table(path: Path, *columns: str) -> pd.DataFrame:
    """Read the columns that follow the id, sorted by id."""
    # Eleven titles need GBK, and some start with a quotation mark.
    table = read_table(path, columns=["id", *columns], encoding="gbk", quote="")
    numbers = {column: np.int64 for column in table if column not in ("name", "title")}
    return table.astype(numbers).set_index("id").sort_index(kind="stable")


def _edges(links: pd.Series, sources: pd.Series, targets: pd.Series) -> Edges:
    """Turn target ids, indexed by source id, into positions."""
    ends = [sources.index.get_indexer(links.index), targets.index.get_indexer(links)]
    return Edges(np.stack(ends))
