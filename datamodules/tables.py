"""A user's file or folder as a graph, and as new rows for one."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from datamodules.files.formats import SUFFIXES, read_table
from zoo.errors import InputError
from zoo.graph import Graph
from zoo.graph.tables import Layout, Table, TableSettings
from zoo.graph.tables.assembly import Rows
from zoo.graph.tables.layout import CONVENTIONAL

MAPPING_FILE = "graph.yaml"


class _DistinctKeys(yaml.SafeLoader):
    """PyYAML keeps the last of two entries with one name, which would lose a table."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        names = Counter(key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode))
        if repeated := [name for name, count in names.items() if count > 1]:
            raise yaml.YAMLError(f"{repeated[0]!r} is given twice")
        return super().construct_mapping(node, deep)


def read_graph(path: Path, settings: TableSettings, layout: Layout | None = None) -> Graph:
    """Read a table, a folder or a ``graph.yaml``; with a layout, exactly as that says."""
    mapping = path if path.suffix.lower() in (".yaml", ".yml") else path / MAPPING_FILE
    folder = path.parent if path == mapping else path
    if layout is not None:
        return Graph.from_tables(read_rows(folder, layout), layout)
    if mapping.is_file():
        layout = Layout.of_mapping(_read_yaml(mapping), settings)
    elif path.is_dir():
        names = [name for name in ("nodes", "edges") if find_table(path, name)]
        if not names:
            raise InputError(
                f"{path} holds no nodes.csv, edges.csv or {MAPPING_FILE}. "
                "Add them, or give the path of one table."
            )
        layout = Layout.of_folder(names, settings)
    else:
        table = Layout.of_table(settings).tables["table"]
        return Graph.from_tables(_read(path, table, resolved=False), settings)
    return Graph.from_tables(_read_folder(folder, layout, complete=True), layout)


def read_rows(path: str | Path, layout: Layout | None, spared: Sequence[str] = ()) -> Rows:
    """Read new rows for ``Graph.with_rows``. Their label and split columns may be absent.

    Args:
        path: A file with the columns of the table to classify, or a folder with any of the
            layout's tables.
        spared: Other columns that a file may lack.
    """
    path = Path(path).expanduser()
    if layout is None:
        raise InputError(
            f"The data was not read from tables, so nothing says how to read {path.name}. "
            "New rows can be added to your own tables, vispubdata and the amazon sets."
        )
    if path.is_dir():
        if layout.form == "table":
            raise InputError(f"{path} is a folder, but the data was one table. Give a file.")
        return _read_folder(path, layout, complete=False)
    stem = path.name.partition(".")[0]
    files = {n: Path(table.file or n).name for n, table in layout.tables.items()}
    named = (n for n, file in files.items() if stem == n or path.name == file)
    name = next(named, layout.main)
    frame = _read(path, layout.tables[name], layout.resolved, spared)
    return frame if layout.form == "table" else {name: frame}


def _read_folder(folder: Path, layout: Layout, complete: bool) -> dict[str, pd.DataFrame]:
    frames = {}
    if layout.form == "folder":
        _refuse_misnamed(folder)
    for name, table in layout.tables.items():
        path = folder / table.file if table.file else find_table(folder, name)
        if path and path.exists():
            frames[name] = _read(path, table, layout.resolved)
        elif complete:
            raise InputError(
                f"{path or folder / f'{name}.csv'} does not exist. "
                f"Correct the file of {name!r} in {MAPPING_FILE}."
            )
    if not frames:
        files = ", ".join(table.file or f"{name}.csv" for name, table in layout.tables.items())
        raise InputError(f"{folder} holds none of the data's tables. Put some there: {files}.")
    return frames


def _refuse_misnamed(folder: Path) -> None:
    """Stop at a file such as edge.csv or new_edges.csv that stands in for a missing table."""
    for name, hints in (("nodes", ("node",)), ("edges", ("edge", "link"))):
        for path in () if find_table(folder, name) else sorted(folder.iterdir()):
            stem = path.name.lower().removesuffix(".gz")
            if stem.endswith(SUFFIXES) and any(hint in stem for hint in hints):
                raise InputError(
                    f"{folder} has {path.name} but no table called {name}. If it holds the {name}, "
                    "rename it so; if not, move it out of the folder."
                )


def find_table(folder: Path, stem: str) -> Path | None:
    """The file in a folder that holds the table of this name, in any format."""
    names = {f"{stem}{suffix}{packed}".lower() for suffix in SUFFIXES for packed in ("", ".gz")}
    found = sorted(path for path in folder.iterdir() if path.name.lower() in names)
    if len(found) > 1:
        raise InputError(f"{folder} holds both {found[0].name} and {found[1].name}. Keep one.")
    return next(iter(found), None)


def _read(path: Path, table: Table, resolved: bool, spared: Sequence[str] = ()) -> pd.DataFrame:
    required = [name for name in table.inputs if name not in spared]
    required += [] if resolved else table.supervision
    optional = [*spared, *table.supervision, *table.kind_columns, *CONVENTIONAL.values()]
    given = table.settings
    return read_table(path, required, optional, columns=given.columns, encoding=given.encoding)


def _read_yaml(path: Path) -> object:
    try:
        return yaml.load(path.read_bytes(), _DistinctKeys)
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"Cannot read {path}: {error}. Correct it.") from error
