"""From a data set's name to its graph."""

from dataclasses import replace
from pkgutil import resolve_name
from typing import Any

from datamodules.catalogue import DATASETS, Source
from datamodules.downloads import fetch
from zoo.errors import InputError, require_choice
from zoo.graph import Graph


def load(name: str, *, published_split: bool = False) -> Graph:
    """Read a built-in data set, downloading the files that are not yet in ``$TAGZOO_DATA``.

    Args:
        name: A key of ``DATASETS``.
        published_split: Give the target nodes the split that the set was published with.
    """
    require_choice("data set", name, DATASETS)
    dataset = DATASETS[name]
    if not published_split:
        return _read(dataset.graph)
    if dataset.published_split is None:
        having = ", ".join(other for other, entry in DATASETS.items() if entry.published_split)
        raise InputError(
            f"{name} has no published split. Use the split 'random', or one of {having}."
        )
    graph = _read(dataset.graph)
    nodes = graph.nodes[graph.target]
    split = _read(dataset.published_split, nodes)
    return replace(graph, nodes=graph.nodes | {graph.target: replace(nodes, split=split)})


def _read(source: Source, *arguments: Any) -> Any:
    paths = [fetch(file) for file in source.files]
    return resolve_name(f"datamodules.readers.{source.reader}")(*arguments, *paths)
