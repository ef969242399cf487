"""Building a graph from tables. A first reading is an addition to nothing."""

import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from zoo.errors import InputError, require_choice
from zoo.graph.addition import Addition
from zoo.graph.edge_nodes import edge_node_type, edges_to_nodes
from zoo.graph.graph import Graph
from zoo.graph.parts import Edges, Links, Nodes
from zoo.graph.rows import join_by_key, take, with_classes
from zoo.graph.schema import Relation
from zoo.graph.tables.ambiguity import (
    refuse_ids_as_entities,
    refuse_ids_as_new_type,
    refuse_shared_ends,
)
from zoo.graph.tables.layout import NODE, Layout
from zoo.graph.tables.linking import ANY, Numbering, without_repeats
from zoo.graph.tables.names import matching, split_type
from zoo.graph.tables.records import read_fields
from zoo.graph.tables.settings import TableSettings
from zoo.graph.tables.sheet import Sheet
from zoo.graph.wording import counted, examples, quoted

Rows: TypeAlias = pd.DataFrame | Mapping[str, pd.DataFrame]


def from_tables(
    tables: Rows,
    mapping: TableSettings | Layout | Mapping[str, Any] | None,
    columns: Mapping[str, Any],
) -> Graph:
    """See ``Graph.from_tables``."""
    assembly = Assembly(_layout(tables, mapping, columns), tables, graph=None)
    layout = assembly.resolved_layout()
    first = {name: n for name, n in assembly.nodes.items() if name == layout.predict_type}
    findings = tuple(assembly.findings)
    return Graph(first | assembly.nodes, assembly.edges, layout, findings, assembly.waiting)


def addition(graph: Graph, rows: Rows) -> Addition:
    """See ``Graph.addition``."""
    if graph.layout is None:
        raise InputError(
            "This graph was not read from tables, so nothing says how to read new rows. "
            "Pass a whole graph that includes them."
        )
    assembly = Assembly(graph.layout, rows, graph)
    nodes = {name: part for name, part in assembly.nodes.items() if len(part)}
    edges = {relation: part for relation, part in assembly.edges.items() if len(part)}
    if graph.classified_edges:
        nodes, edges = edges_to_nodes(graph, graph.classified_edges, nodes, edges)
    _align_classes(nodes, graph.nodes, assembly.findings)
    _align_classes(edges, graph.edges, assembly.findings)
    return Addition(nodes, edges, assembly.findings, assembly.waiting, assembly.connected)


class Assembly:
    """The nodes and edges that some tables add to a graph, or to none."""

    def __init__(self, layout: Layout, rows: Rows, graph: Graph | None) -> None:
        self.layout, self.graph = layout, graph
        self.findings: list[str] = []
        self.nodes: dict[str, Nodes] = {}
        self.edges: dict[Relation, Edges] = {}
        self.waiting: dict[Relation, Links] = {}
        self.connected: dict[Relation, list[int]] = {}
        self._links: dict[Relation, Links] = {}
        self._entities = list(layout.entities)
        self._keyed: set[str] = set()
        self._numbering = Numbering(graph.nodes if graph else {})
        self._sheets = self._open(rows)
        parts = [part for sheet in self._sheets.values() for part in sheet.parts(bool(graph))]
        typed = [(self._add_nodes(k, part), part) for k, part in parts if not part.table.of_edges]
        self._numbering.tabled = self._tabled_types()
        for node_type, part in typed:
            self._add_link_columns(node_type, part)
        for kind, part in parts:
            if part.table.of_edges:
                self._add_edges(kind, part)
        for name in self._entities:
            self.nodes[name] = Nodes(list(self._numbering.new.get(name, ())))
        self._connect_new_links()
        if graph:
            self._connect_old_links(graph)

    def resolved_layout(self) -> Layout:
        """Give the layout with every decision that this reading took."""
        if self.layout.resolved:
            return self.layout
        named: list[tuple[str, Nodes | Edges]] = list(self.nodes.items())
        named += ((relation.name, edges) for relation, edges in self.edges.items())
        classes = {name: part.labels.classes for name, part in named if part.labels}
        candidates = [name for name, nodes in self.nodes.items() if nodes.labels] or list(classes)
        if (chosen := self.layout.predict_type) is not None:
            require_choice("labelled type", chosen, classes)
        elif len(candidates) > 1:
            raise InputError(
                f"Several types have labels: {examples(candidates, 10)}. "
                f"Choose one, as in --predict-type {quoted(candidates[0])}."
            )
        return Layout(
            self.layout.form,
            {name: sheet.resolved() for name, sheet in self._sheets.items()},
            predict_type=chosen or next(iter(candidates), None),
            resolved=True,
            entities=tuple(self._entities),
            classes=classes,
        )

    def _open(self, rows: Rows) -> dict[str, Sheet]:
        tables, fresh = self.layout.tables, not self.layout.resolved
        frames = rows if isinstance(rows, Mapping) else {self.layout.main: rows}
        for name in frames:
            require_choice("table", name, tables)
        if self.graph is None and (absent := [name for name in tables if name not in frames]):
            raise InputError(f"The table {absent[0]!r} is missing. Give {examples(tables, 20)}.")
        sheets = {
            name: Sheet(name, frames[name], table, fresh, self.findings)
            for name, table in tables.items()
            if name in frames
        }
        if not any(map(len, sheets.values())):
            where = next((sheet.where for sheet in sheets.values()), "The data")
            raise InputError(f"{where} has no rows. Give at least one.")
        return sheets

    def _tabled_types(self) -> list[str]:
        others = list(self._entities)
        if self.graph and self.graph.classified_edges:
            others.append(edge_node_type(self.graph.classified_edges))
        return [name for name in {**self._numbering.old, **self.nodes} if name not in others]

    def _fields(self, kind: str, sheet: Sheet) -> dict[str, Any]:
        return read_fields(sheet, self.layout.classes.get(kind), whole=self.graph is None)

    def _add_nodes(self, kind: dict[str, str], sheet: Sheet) -> str:
        node_type = sheet.keys("type")[0] if kind else sheet.table.kind
        if sheet.settings.id:
            ids = self._unused_ids(sheet, sheet.settings.id, node_type)
            self._keyed.add(node_type)
        else:
            old = self._numbering.old.get(node_type)
            last = int(old.ids[-1]) if old else 0
            ids = [str(last + row + 1) for row in sheet.rows]
        self._numbering.add(node_type, ids)
        self.nodes[node_type] = Nodes(ids, **self._fields(node_type, sheet))
        return node_type

    def _unused_ids(self, sheet: Sheet, spec: str, node_type: str) -> list[str]:
        ids, known = sheet.keys(spec), self._numbering.known(node_type)
        if taken := [row for row, node_id in enumerate(ids) if node_id in known]:
            sheet.refuse(
                spec,
                taken[0],
                f"is {quoted(ids[taken[0]])}, which the graph already has "
                f"({counted(len(taken), 'such row')} in all). Remove the row from the new ones, "
                "or give it another id. To change a row, change it in the data itself.",
            )
        return ids

    def _add_link_columns(self, node_type: str, sheet: Sheet) -> None:
        ids = self.nodes[node_type].ids
        columns = [split_type(spec) for spec in sheet.settings.links]
        # Numbered columns of one type, such as actor_1 and actor_2, are one relation.
        stems = [(re.sub(r"[ _-]?\d+", "", column), given) for column, given in columns]
        for (column, given), stem in zip(columns, stems, strict=True):
            target = node_type if given == "self" else given or column
            lists = sheet.lists(column)
            sources = [ids[row] for row, items in enumerate(lists) for item in items if item]
            targets = list(filter(None, chain.from_iterable(lists)))
            self._require_ids(sheet, column, target)
            if target not in self._numbering.tabled:
                if given is None and sheet.fresh and sheet.settings.id:
                    refuse_ids_as_entities(sheet, column, targets, self._numbering.new[node_type])
                targets = sheet.plain_names(column, targets)
            name = stem[0] if given and stem[0] and stems.count(stem) > 1 else column
            self._add_links(Relation(node_type, name, target), sources, targets, {})

    def _require_ids(self, sheet: Sheet, column: str, node_type: str) -> None:
        """Refuse links to rows that only have numbers, which other ids would match by chance."""
        if sheet.fresh and node_type in self.nodes and node_type not in self._keyed:
            raise InputError(
                f"{sheet.where}: {quoted(column)} holds ids of {quoted(node_type)} rows, but "
                "nothing says which column names those rows. Give it with --id."
            )

    def _add_edges(self, kind: dict[str, str], sheet: Sheet) -> None:
        given, folder = sheet.settings, self.layout.form == "folder"
        if given.links:
            raise InputError(
                f"{sheet.where} is a table of edges, which takes no --links. Leave out --source "
                "and --target, and name their columns under --links too: each row is then a node."
            )
        columns, named = zip(*map(split_type, (str(given.source), str(given.target))), strict=True)
        sources, targets = map(sheet.keys, columns)
        usual = (ANY if "nodes" in self.layout.tables else NODE,) * 2 if folder else columns
        source = kind.get("source_type") or named[0] or usual[0]
        target = kind.get("target_type") or named[1] or usual[1]
        tabled = {name: self._numbering.new[name] for name in self.nodes if name in self._keyed}
        for column, typed, ids in zip(columns, named, (sources, targets), strict=True):
            if sheet.fresh and not folder and (typed or column) not in self.nodes:
                refuse_ids_as_new_type(sheet, column, typed, ids, tabled)
        if sheet.fresh and not folder and not any(named) and source not in self.nodes:
            refuse_shared_ends(sheet, columns, sources, targets)
        for column, end in zip(columns, (source, target), strict=True):
            self._require_ids(sheet, column, end)
        relation = Relation(source, kind.get("relation") or sheet.table.kind, target)
        fields = self._fields(relation.name, sheet)
        if given.id:
            fields["ids"] = self._unused_ids(sheet, given.id, edge_node_type(relation))
        self._add_links(relation, sources, targets, fields)

    def _add_links(
        self, relation: Relation, sources: list[str], targets: list[str], fields: dict[str, Any]
    ) -> None:
        for end, ids in ((relation.source, sources), (relation.target, targets)):
            if not self.layout.resolved and end not in (ANY, *self.nodes, *self._entities):
                self._entities.append(end)
            if end in self._entities:
                self._numbering.add(end, ids)
        links = Links(sources, targets, Edges(np.zeros((2, len(sources)), np.int64), **fields))
        self._links = join_by_key(self._links, {relation: links})

    def _connect_new_links(self) -> None:
        for relation, links in self._links.items():
            connected = self._connect(relation, links)
            if not connected.all():
                self.waiting[relation] = take(links, np.flatnonzero(~connected))
                unknown = self._numbering.describe_unknown(relation, self.waiting[relation])
                self.findings.append(unknown)
        if self.layout.form == "folder":  # The order of the rows must not change the schema.
            self.edges = dict(sorted(self.edges.items()))

    def _connect_old_links(self, graph: Graph) -> None:
        arrivals = chain.from_iterable(self._numbering.new.values())
        places = sorted({place for node_id in arrivals for place in graph.awaited.get(node_id, ())})
        for relation, links in graph.waiting.items():
            rows = np.array([row for key, row in places if key == relation], np.int64)
            if len(rows) and len(rows := rows[self._connect(relation, take(links, rows))]):
                self.connected[relation] = rows.tolist()
                self.findings.append(
                    f"Connected {counted(len(rows), 'earlier link')} of {quoted(relation.name)} "
                    "to ids that the new rows bring."
                )

    def _connect(self, relation: Relation, links: Links) -> np.ndarray:
        found, connected = self._numbering.connect(relation, links)
        earlier = (self.graph.edges if self.graph else {}, self.edges)
        distinct = {
            key: without_repeats(edges, [known[key] for known in earlier if key in known])
            for key, edges in found.items()
        }
        if repeats := int(connected.sum()) - sum(map(len, distinct.values())):
            self.findings.append(
                f"Left out {counted(repeats, 'repeated link')} of {quoted(relation.name)}."
            )
        self.edges = join_by_key(self.edges, distinct)
        return connected


def _layout(
    tables: Rows,
    mapping: TableSettings | Layout | Mapping[str, Any] | None,
    columns: Mapping[str, Any],
) -> Layout:
    if isinstance(mapping, Layout):
        if columns:
            raise InputError("A layout already names the columns. Give it, or them, but not both.")
        return mapping
    given = mapping.given if isinstance(mapping, TableSettings) else {}
    settings = TableSettings.from_json({**given, **columns})
    if isinstance(mapping, Mapping):
        return Layout.of_mapping(mapping, settings)
    if isinstance(tables, Mapping):
        return Layout.of_folder(tables, settings)
    header = list(map(str, getattr(tables, "columns", ())))
    if not settings.given and all(matching(end, header)[0] for end in ("source", "target")):
        return Layout.of_folder(["edges"], settings)
    return Layout.of_table(settings)


def _align_classes(new: dict[Any, Any], old: Mapping[Any, Any], findings: list[str]) -> None:
    """Number the classes of new nodes or edges as the graph does, with unseen ones last."""
    for key, part in new.items():
        if part.labels is None or key not in old or old[key].labels is None:
            continue
        known = old[key].labels.classes
        new[key] = replace(part, labels=with_classes(part.labels, known))
        if unseen := new[key].labels.classes[len(known) :]:
            findings.append(
                f"The new rows have {counted(len(unseen), 'class', 'classes')} that the graph "
                f"lacks, such as {examples(unseen)}."
            )
