"""ogbn-arxiv and ogbn-mag, from the Open Graph Benchmark (Hu et al., NeurIPS 2020).

The ``ogb`` package's loader prompts, deletes folders and unpickles, so this reads the raw files.
"""

import gzip
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

import numpy as np

from zoo.errors import InputError
from zoo.graph import Edges, Graph, Labels, Nodes, Relation, Split
from zoo.graph.edge_nodes import distinct_ids
from zoo.storage import fingerprint

CITES = Relation("paper", "cites", "paper")
ARXIV_COUNTS = {
    "paper nodes": 169_343,
    "cites edges": 1_166_243,
    "classes": 40,
    "train nodes": 90_941,
    "val nodes": 29_799,
    "test nodes": 48_603,
}
ARXIV_LABELS = "5083722a5574835f"
"""The fingerprint of the ids and labels in a third party's copy of those files."""

MAG_TYPES = ("paper", "author", "institution", "field_of_study")
MAG_RELATIONS = (
    Relation("author", "affiliated_with", "institution"),
    Relation("author", "writes", "paper"),
    CITES,
    Relation("paper", "has_topic", "field_of_study"),
)
MAG_COUNTS = {
    "paper nodes": 736_389,
    "author nodes": 1_134_649,
    "institution nodes": 8_740,
    "field_of_study nodes": 59_965,
    "affiliated_with edges": 1_043_998,
    "writes edges": 7_145_660,
    "cites edges": 5_416_271,
    "has_topic edges": 7_505_078,
    "classes": 349,
    "train nodes": 629_571,
    "val nodes": 64_879,
    "test nodes": 41_939,
}


def read_arxiv(path: Path) -> Graph:
    """Read the papers under their MAG ids, with 128 numbers each, their citations and split."""
    release = _Release(path, "arxiv")
    ids = release.names("mapping/nodeidx2paperid")
    labels = release.labels("raw/node-label", "mapping/labelidx2arxivcategeory")  # Sic.
    split, edges = release.split("split/time"), {CITES: release.edges("raw")}
    papers = Nodes(ids, None, release.numbers("raw/node-feat", np.float32), labels, split)
    graph = release.graph({"paper": papers}, edges, ARXIV_COUNTS)
    if graph.findings or fingerprint({"ids": ids, "labels": labels}) == ARXIV_LABELS:
        return graph
    return replace(graph, findings=(release.doubt("its ids or labels are not the known ones"),))


def read_mag(path: Path) -> Graph:
    """Read the papers likewise, and featureless authors, institutions and fields of study."""
    release = _Release(path, "mag")
    nodes = {name: Nodes(release.names(f"mapping/{name}_entidx2name")) for name in MAG_TYPES}
    edges = {r: release.edges(f"raw/relations/{'___'.join(r)}") for r in MAG_RELATIONS}
    nodes["paper"] = replace(
        nodes["paper"],
        labels=release.labels("raw/node-label/paper/node-label", "mapping/labelidx2venuename"),
        split=release.split("split/time/paper"),
        x=release.numbers("raw/node-feat/paper/node-feat", np.float32),
    )
    return replace(
        release.graph(nodes, edges, MAG_COUNTS),
        why_no_text="OGB publishes no text for ogbn-mag. Use the features 'given', or give "
        "--text-file a file with each paper's MAG id, title and abstract, separated by tabs.",
    )


@dataclass(frozen=True)
class _Release:
    """Gzipped CSV files: in a zip, under the folder ``top``, or unpacked into ``path``."""

    path: Path
    top: str

    def numbers(self, member: str, dtype: type = np.int64, columns: int = -1) -> np.ndarray:
        with self._open(member) as lines:
            table: np.ndarray = np.loadtxt(lines, dtype, delimiter=",", comments=None, ndmin=2)
            if columns not in (-1, table.shape[1]):
                raise ValueError(f"it has {table.shape[1]} columns instead of {columns}")
        return table

    def names(self, member: str) -> list[str]:
        """Read a header, then each position in turn with its name."""
        names = []
        with self._open(member) as lines:
            lines.readline()
            for expected, line in enumerate(lines):
                position, _, name = line.rstrip("\n").partition(",")
                if int(position) != expected:
                    raise ValueError(f"line {expected + 2} is out of order")
                names.append(name)
        return distinct_ids(names) if len(set(names)) < len(names) else names

    def labels(self, member: str, classes: str) -> Labels:
        return Labels(tuple(self.names(classes)), self._column(member))

    def split(self, folder: str) -> Split:
        return Split(*(self._column(f"{folder}/{part}") for part in ("train", "valid", "test")))

    def edges(self, folder: str) -> Edges:
        ends = self.numbers(f"{folder}/edge", columns=2)
        if len(ends) != (stated := self._column(f"{folder}/num-edge-list").sum()):
            raise self._damaged(f"{folder}/edge.csv.gz has {len(ends):,} of {stated:,} edges")
        return Edges(np.ascontiguousarray(ends.T))

    def graph(
        self, nodes: dict[str, Nodes], edges: dict[Relation, Edges], published: Mapping[str, int]
    ) -> Graph:
        """Join the parts, and note the first count that is not the published one."""
        try:
            graph = Graph(nodes, edges, evaluator=f"ogbn-{self.top}")
        except InputError as error:
            raise self._damaged(str(error).partition(". ")[0]) from error
        counts = {f"{name} nodes": len(own) for name, own in nodes.items()}
        counts |= {f"{relation.name} edges": len(own) for relation, own in edges.items()}
        counts |= {f"{name} nodes": len(rows) for name, rows in vars(nodes["paper"].split).items()}
        counts["classes"] = len(graph.schema.classes)
        for name, count in published.items():
            if counts[name] != count:
                doubt = self.doubt(f"it has {counts[name]:,} {name} instead of {count:,}")
                return replace(graph, findings=(doubt,))
        return graph

    def doubt(self, reason: str) -> str:
        return (
            f"{self.path.name} may not be OGB's release: {reason}. "
            "Do not compare these scores with published ones."
        )

    def _column(self, member: str) -> np.ndarray:
        return self.numbers(member, columns=1)[:, 0]

    @contextmanager
    def _open(self, member: str) -> Iterator[IO[str]]:
        name = f"{member}.csv.gz"
        try:
            root = self.path if self.path.is_dir() else zipfile.Path(self.path, f"{self.top}/")
            if not (root / name).exists():
                raise ValueError("it is missing")
            with (root / name).open("rb") as packed, gzip.open(packed, "rt", encoding="utf-8") as f:
                yield f
        except (OSError, EOFError, ValueError, zipfile.BadZipFile, zlib.error) as error:
            raise self._damaged(f"cannot read {name}: {error}") from error

    def _damaged(self, cause: str) -> InputError:
        return InputError(
            f"{self.path} is damaged or incomplete ({cause}). "
            "Replace it, or move it away to have it downloaded again."
        )
