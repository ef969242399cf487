"""The IEEE VIS papers of 1990 to 2015 (Isenberg et al., TVCG 2017)."""

from pathlib import Path

from datamodules.tables import read_graph
from zoo.graph import Graph
from zoo.graph.tables import TableSettings

COLUMNS = TableSettings(
    id="Paper DOI",
    text=("Paper Title", "Abstract"),
    label="Conference",
    links=("Deduped author names:author", "References:self"),
    label_map=("SciVis=Vis",),  # One track, renamed in 2013.
)


def read(path: Path) -> Graph:
    """Read papers, labelled by conference, with their authors and citations."""
    return read_graph(path, COLUMNS)
