"""The one mapping from tables to a graph, which each form of input is turned into."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from zoo.errors import InputError, require_choice
from zoo.graph.tables.names import split_type
from zoo.graph.tables.settings import TableSettings

NODE, EDGE = "node", "edge"
"""The node type and the relation of rows that name none."""
CONVENTIONAL = {"id": "id", "text": "text", "label": "label", "split_column": "split"}
"""The column that a setting takes when it is not given."""
NODE_KINDS, EDGE_KINDS = ("type",), ("relation", "source_type", "target_type")
SHARED_SETTINGS = ("multilabel", "duplicates", "label_map", "encoding", "predict_type")
"""Settings that name no column, and so can hold for every table of a folder."""


@dataclass(frozen=True)
class Table:
    """One table's part in a graph."""

    kind: str
    """The node type or the relation of its rows."""
    settings: TableSettings
    file: str | None = None
    """Its path within the folder, where ``graph.yaml`` gives one."""
    kind_columns: tuple[str, ...] = ()
    """Those of ``NODE_KINDS`` or ``EDGE_KINDS`` in which each row says what it is."""

    @property
    def of_edges(self) -> bool:
        return bool(self.settings.source)

    @property
    def inputs(self) -> list[str]:
        """The columns that prediction needs."""
        given = self.settings
        typed = filter(None, (*given.links, given.source, given.target))
        linking = (split_type(spec)[0] for spec in typed)
        return list(filter(None, (given.id, *given.text, *given.numeric, *linking)))

    @property
    def supervision(self) -> list[str]:
        """The columns that only training needs."""
        given = self.settings
        return list(filter(None, (given.label, given.split_column, given.split_by, given.group)))


@dataclass(frozen=True)
class Layout:
    """Which columns of which tables make a graph.

    Reading resolves it: the graph's layout also holds every decision that depended on the data,
    so that other rows are read in exactly the same way.
    """

    form: Literal["table", "folder", "mapping"]
    tables: dict[str, Table]
    predict_type: str | None = None
    resolved: bool = False
    entities: tuple[str, ...] = ()
    """The node types that have no table, and consist of the values that link to them."""
    classes: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """By labelled node type or relation name."""

    @classmethod
    def of_table(cls, settings: TableSettings) -> Self:
        """Map a single table, of edges if it has a source and otherwise of nodes."""
        table = Table(EDGE if settings.source else NODE, settings)
        return cls("table", {"table": table}, settings.predict_type)

    @classmethod
    def of_folder(cls, names: Collection[str], settings: TableSettings) -> Self:
        """Map ``nodes`` and ``edges``. Column settings are for the nodes, if there are any."""
        for name in names:
            require_choice("table", name, ("nodes", "edges"))
        ends = {"source": settings.source or "source", "target": settings.target or "target"}
        tables = {}
        if "nodes" in names:
            own = replace(settings, id=settings.id or "id", source=None, target=None)
            tables["nodes"] = Table(NODE, own, kind_columns=NODE_KINDS)
        if "edges" in names:
            given = {k: v for k, v in settings.given.items() if k in SHARED_SETTINGS or not tables}
            of_edges = TableSettings.from_json(given | ends)
            tables["edges"] = Table(EDGE, of_edges, kind_columns=EDGE_KINDS)
        return cls("folder", tables, settings.predict_type)

    @classmethod
    def of_mapping(cls, mapping: object, settings: TableSettings) -> Self:
        """Map the contents of a ``graph.yaml``."""
        if unused := [name for name in settings.given if name not in SHARED_SETTINGS]:
            raise InputError(
                f"--{unused[0].replace('_', '-')} does not say which table it is for. "
                f"Write it as {unused[0]} in that table's entry of graph.yaml."
            )
        top = _entries(mapping, "graph.yaml")
        for key in top:
            require_choice("key of graph.yaml", key, ("nodes", "edges", *SHARED_SETTINGS))
        shared = {key: top[key] for key in SHARED_SETTINGS if key in top}
        tables: dict[str, Table] = {}
        for section in ("nodes", "edges"):
            for name, entry in _entries(top.get(section, {}), f"{section} in graph.yaml").items():
                values = shared | _entries(entry, f"{name!r} in graph.yaml") | settings.given
                file = values.pop("file", None)
                table = Table(name, TableSettings.from_json(values), file and str(file))
                if name in tables or table.of_edges != (section == "edges"):
                    raise InputError(
                        f"The entry {name!r} of graph.yaml is misplaced. Use each name once, "
                        "under edges if it has a source and a target, and otherwise under nodes."
                    )
                tables[name] = table
        if not tables:
            raise InputError("graph.yaml maps no table. List some under nodes or edges.")
        return cls("mapping", tables, settings.predict_type or shared.get("predict_type"))

    @property
    def main(self) -> str:
        """The table that new rows belong to when they come alone: the one to classify."""
        names = (name for name, table in self.tables.items() if table.kind == self.predict_type)
        labelled = (name for name, table in self.tables.items() if table.settings.label)
        return next(names, next(labelled, next(iter(self.tables))))

    def to_json(self) -> dict[str, Any]:
        """Plain values, from which ``from_json`` makes an equal layout."""
        tables = {
            name: _listed(vars(table)) | {"settings": _listed(table.settings.given)}
            for name, table in self.tables.items()
        }
        return _listed(vars(self)) | {"tables": tables, "classes": _listed(self.classes)}

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> Self:
        tables = {
            name: Table(**_tupled(table, settings=TableSettings.from_json(table["settings"])))
            for name, table in values["tables"].items()
        }
        return cls(**_tupled(values, tables=tables, classes=_tupled(values["classes"])))


def _entries(value: object, subject: str) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise InputError(f"{subject} must consist of 'name: value' entries. See docs/tables.md.")
    return {str(key): item for key, item in value.items()}


def _listed(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: list(v) if isinstance(v, tuple) else v for key, v in values.items()}


def _tupled(values: Mapping[str, Any], **replaced: Any) -> dict[str, Any]:
    return {key: tuple(v) if isinstance(v, list) else v for key, v in values.items()} | replaced
