"""Amazon's product reviews (McAuley et al., SIGIR 2015)."""

from pathlib import Path

from datamodules.tables import read_graph
from zoo.graph import Graph
from zoo.graph.tables import TableSettings

# The summary is left out: it often just spells the rating, as in "Five Stars".
COLUMNS = TableSettings(
    source="reviewerID:user", target="asin:product", text=("reviewText",), label="overall"
)


def read(path: Path) -> Graph:
    """Read users and products, joined by reviews that are labelled with their rating."""
    return read_graph(path, COLUMNS)
