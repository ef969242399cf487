"""From links between ids to edges between positions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from zoo.errors import InputError
from zoo.graph.parts import Edges, Links, Nodes
from zoo.graph.rows import take
from zoo.graph.schema import Relation
from zoo.graph.wording import counted, examples, quoted

ANY = ""
"""The type of an end that may be any node of a table."""


class Numbering:
    """The positions of ids: those of a graph, which are only looked up, and then the new ones."""

    def __init__(self, old: Mapping[str, Nodes]) -> None:
        self.old = old
        self.new: dict[str, dict[str, int]] = {}
        self.tabled: list[str] = []
        """The types that ``ANY`` stands for."""

    def known(self, node_type: str) -> Mapping[str, int]:
        return self.old[node_type].positions if node_type in self.old else {}

    def add(self, node_type: str, ids: Sequence[str]) -> None:
        """Number the ids that have no position yet."""
        known, new = self.known(node_type), self.new.setdefault(node_type, {})
        for node_id in dict.fromkeys(ids):
            if node_id not in known:
                new.setdefault(node_id, len(known) + len(new))

    def connect(self, relation: Relation, links: Links) -> tuple[dict[Relation, Edges], np.ndarray]:
        """Give the edges whose ends are both known, and flag the links that became one."""
        sources = self._find(relation.source, links.sources)
        targets = self._find(relation.target, links.targets)
        edges, connected = {}, np.zeros(len(links.edges), bool)
        for source, starts in sources.items():
            for target, ends in targets.items():
                found = (starts >= 0) & (ends >= 0)
                connected |= found
                if found.any() or len(sources) == len(targets) == 1:
                    placed = replace(links.edges, index=np.stack([starts, ends]))
                    kept = placed if found.all() else take(placed, np.flatnonzero(found))
                    edges[Relation(source, relation.name, target)] = kept
        return edges, connected

    def describe_unknown(self, relation: Relation, links: Links) -> str:
        """Count links that could not be connected, and those that only case keeps apart."""
        unknown, near = [], []
        for end, ids in ((relation.source, links.sources), (relation.target, links.targets)):
            found = np.any([positions >= 0 for positions in self._find(end, ids).values()], axis=0)
            if missing := [ids[row] for row in np.flatnonzero(~found).tolist()]:
                types = self._types(end)
                old = [self.old[name].folded_ids for name in types if name in self.old]
                new = {node_id.casefold() for name in types for node_id in self.new.get(name, ())}
                unknown += missing
                near += [
                    i for i in missing if any(i.casefold() in folded for folded in (*old, new))
                ]
        finding = (
            f"Left out {counted(len(links.edges), 'link')} of {quoted(relation.name)} to unknown "
            f"ids, such as {examples(unknown)}, until new rows bring those ids."
        )
        if near:
            finding += (
                f" {len(near):,} would match if case were ignored, such as {examples(near, 1)}."
            )
        return finding

    def _types(self, node_type: str) -> list[str]:
        return self.tabled if node_type == ANY else [node_type]

    def _find(self, node_type: str, ids: Sequence[str]) -> dict[str, np.ndarray]:
        """Give the positions in each type that the ids may have, with -1 where they have none."""
        found = {}
        for name in self._types(node_type):
            known, new = self.known(name), self.new.get(name, {})
            positions = np.array([new[i] if i in new else known.get(i, -1) for i in ids], np.int64)
            # pandas writes 3 as 3.0 in a column that has a blank cell.
            for row in np.flatnonzero(positions < 0).tolist():
                if (whole := ids[row].removesuffix(".0")).isdecimal():
                    positions[row] = new.get(whole, known.get(whole, -1))
            found[name] = positions
        matches = np.sum([positions >= 0 for positions in found.values()], axis=0)
        for row in np.flatnonzero(matches > 1)[:1]:
            types = examples(name for name, positions in found.items() if positions[row] >= 0)
            raise InputError(
                f"An edge ends at {quoted(ids[row])}, which is an id of several types: {types}. "
                "Make the ids distinct, or add the columns source_type and target_type."
            )
        return found


def without_repeats(edges: Edges, earlier: Sequence[Edges]) -> Edges:
    """Keep one edge between two nodes, unless the edges carry something of their own."""
    if any(part is not None for part in (edges.text, edges.labels, edges.numeric, edges.ids)):
        return edges
    repeated = pd.Index(edges.pairs).duplicated()
    for known in (other.sorted_pairs for other in earlier):
        repeated |= known.searchsorted(edges.pairs, "right") > known.searchsorted(edges.pairs)
    return Edges(edges.index[:, ~repeated])
