"""From a data set's name or path to its graph."""

import os
import re
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from datamodules.catalogue import DATASETS, Source
from datamodules.downloads import fetch
from zoo.errors import InputError, require_choice
from zoo.graph import Graph
from zoo.graph.tables import Layout, TableSettings


def load(
    name_or_path: str | Path,
    table: TableSettings | None = None,
    *,
    layout: Layout | None = None,
    published_split: bool = False,
) -> Graph:
    """Read a built-in data set, or a table or folder of your own.

    Args:
        name_or_path: A key of ``DATASETS``, whose files are downloaded unless they are in
            ``$TAGZOO_DATA``; or else a path. ``docs/tables.md`` gives the forms.
        table: Which columns of your own data mean what.
        layout: A trained model's, to read your data exactly as for its training. The label
            column may then be absent.
        published_split: Give the target nodes the split that a built-in set was published with.
    """
    table = table or TableSettings()
    if table.given and layout is not None:
        raise InputError("A layout already names the columns. Give it, or them, but not both.")
    if isinstance(name_or_path, str) and name_or_path in DATASETS:
        if table.given:
            flag = "--" + next(iter(table.given)).replace("_", "-")
            raise InputError(
                f"{name_or_path} is a built-in data set, so {flag} does not "
                f"apply. Give the path of a file; a folder of that name is ./{name_or_path}."
            )
        return _load_built_in(name_or_path, published_split)
    path = Path(name_or_path).expanduser()
    if not os.path.exists(path):  # noqa: PTH110  Path.exists raises on a name that is too long.
        if re.fullmatch(r"[\w-]*", str(name_or_path)):
            require_choice("data set or path", str(name_or_path), DATASETS)
        raise InputError(f"There is no file or folder {name_or_path}. Give a path on this machine.")
    from datamodules.tables import read_graph  # Most built-in sets need no pandas or DuckDB.

    return read_graph(path, table, layout)


def _load_built_in(name: str, published_split: bool) -> Graph:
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
