"""Amazon's reviews (McAuley et al., SIGIR 2015) and products (Ni et al., EMNLP 2019)."""

import html
import re
from dataclasses import replace
from pathlib import Path

from datamodules.tables import read_graph
from zoo.graph import Graph
from zoo.graph.tables import TableSettings

# The summary is left out: it often just spells the rating, as in "Five Stars".
COLUMNS = TableSettings(
    source="reviewerID:user", target="asin:product", text=("reviewText",), label="overall"
)
# The title is left out: nearly all are a fragment of HTML.
ITEM_COLUMNS = TableSettings(
    id="asin",
    text=("description",),
    label="category[1]",
    links=("also_buy:self", "also_view:self", "brand"),
    sep=("brand=none",),
)
_TAG = re.compile(r"</?[a-zA-Z!][^<>]*>")


def read(path: Path) -> Graph:
    """Read users and products, joined by reviews that are labelled with their rating."""
    return read_graph(path, COLUMNS)


def read_items(path: Path) -> Graph:
    """Read products, labelled by category, with their brands and what is bought or viewed too."""
    graph = read_graph(path, ITEM_COLUMNS)
    items = graph.nodes[graph.target]
    texts = [" ".join(html.unescape(_TAG.sub(" ", text)).split()) for text in items.text or ()]
    return replace(graph, nodes=graph.nodes | {graph.target: replace(items, text=texts)})
