"""From a data set's name or path to its graph."""

import os
import re
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from datamodules.catalogue import DATASETS, Source
from datamodules.downloads import fetch
from datamodules.texts import with_texts
from zoo.errors import InputError, require_choice
from zoo.graph import Graph
from zoo.graph.tables import Layout, TableSettings


def load(
    name_or_path: str | Path,
    table: TableSettings | None = None,
    *,
    layout: Layout | None = None,
    published_split: bool = False,
    text_file: str | Path | None = None,
) -> Graph:
    """Read a built-in data set, or a table or folder of your own.

    Args:
        name_or_path: A key of ``DATASETS``, whose files are downloaded unless they are in
            ``$TAGZOO_DATA``; or else a path. ``docs/tables.md`` gives the forms.
        table: Which columns of your own data mean what.
        layout: A trained model's, to read your data exactly as for its training. The label
            column may then be absent.
        published_split: Give the target nodes the split that a built-in set was published with.
            OGB's sets always have theirs.
        text_file: For an OGB set, the papers' MAG ids, titles and abstracts, separated by tabs.
    """
    table = table or TableSettings()
    text_file = None if text_file is None else _usable_text_file(text_file, name_or_path)
    if table.given and layout is not None:
        raise InputError("A layout already names the columns. Give it, or them, but not both.")
    if isinstance(name_or_path, str) and name_or_path in DATASETS:
        if table.given:
            flag = "--" + next(iter(table.given)).replace("_", "-")
            raise InputError(
                f"{name_or_path} is a built-in data set, so {flag} does not "
                f"apply. Give the path of a file; a folder of that name is ./{name_or_path}."
            )
        return _load_built_in(name_or_path, published_split, text_file)
    path = Path(name_or_path).expanduser()
    if not os.path.exists(path):  # noqa: PTH110  Path.exists raises on a name that is too long.
        if re.fullmatch(r"[\w-]*", str(name_or_path)):
            require_choice("data set or path", str(name_or_path), DATASETS)
        raise InputError(f"There is no file or folder {name_or_path}. Give a path on this machine.")
    # Most built-in sets need no pandas or DuckDB.
    from datamodules.readers import patton, patton_rows
    from datamodules.tables import read_graph

    if layout is None and patton_rows.holds_patton_files(path):
        if table.given:
            raise InputError(
                f"{path} holds Patton's files, whose columns are fixed. Leave out "
                f"--{next(iter(table.given)).replace('_', '-')}, or give the path of one table."
            )
        return patton.read(path)
    return read_graph(path, table, layout)


def _usable_text_file(file: str | Path, data: str | Path) -> Path:
    takers = [name for name, dataset in DATASETS.items() if dataset.ogb]
    if data not in takers:
        raise InputError(
            f"--text-file applies to {' and '.join(takers)}, not to {data}. Leave it out; "
            "in a table of your own, --text names the columns of text."
        )
    path = Path(file).expanduser()
    if not os.path.isfile(path):  # noqa: PTH113  As for exists.
        raise InputError(f"There is no file {file}. Give --text-file a path on this machine.")
    return path


def _load_built_in(name: str, published_split: bool, text_file: Path | None) -> Graph:
    dataset = DATASETS[name]
    if dataset.ogb:
        graph = _read(dataset.graph)
        text_file = text_file or (fetch(dataset.text_file) if dataset.text_file else None)
        return with_texts(graph, text_file) if text_file else graph
    if not published_split:
        return _read(dataset.graph)
    if dataset.published_split is None:
        having = ", ".join(n for n, entry in DATASETS.items() if entry.published_split or entry.ogb)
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
