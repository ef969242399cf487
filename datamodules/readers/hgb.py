"""The archives of Lv et al., the Heterogeneous Graph Benchmark (KDD 2021)."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from io import BufferedReader
from pathlib import Path
from zipfile import ZipFile

import numpy as np
from scipy.sparse import csr_array


@dataclass
class NodeTable:
    """The rows of one node type. Ids count through all types, so each type holds a range."""

    ids: list[int] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    x: csr_array | None = None


@dataclass(frozen=True)
class Archive:
    """A zip whose tab-separated members lie in one folder."""

    path: Path
    folder: str

    def nodes(self, with_numbers: Collection[int]) -> dict[int, NodeTable]:
        """Read the nodes by type number, parsing the features of the given types only."""
        tables: dict[int, NodeTable] = defaultdict(NodeTable)
        rows: dict[int, _SparseRows] = defaultdict(_SparseRows)
        with self._open("node.dat") as lines:
            for line in lines:
                node_id, name, kind, *numbers = line.rstrip(b"\n").split(b"\t")
                tables[int(kind)].ids.append(int(node_id))
                tables[int(kind)].names.append(name.decode())
                if int(kind) in with_numbers:
                    rows[int(kind)].append(_parse_numbers(numbers[0]))
        for node_type in with_numbers:
            tables[node_type].x = rows[node_type].matrix()
        return dict(tables)

    def links(self, source: NodeTable, *targets: NodeTable) -> list[np.ndarray]:
        """Read the links from one type to each of some others, as positions ``[2, n]``."""
        with self._open("link.dat") as lines:
            ends = np.loadtxt(lines, np.int64, delimiter="\t", usecols=(0, 1), ndmin=2).T
        ends = ends[:, np.isin(ends[0], source.ids)]
        return [
            ends[:, np.isin(ends[1], target.ids)] - [[source.ids[0]], [target.ids[0]]]
            for target in targets
        ]

    def labels(self, member: str) -> tuple[np.ndarray, np.ndarray]:
        """Read the node ids and class numbers of ``label.dat`` or ``label.dat.test``."""
        with self._open(member) as lines:
            ids, classes = np.loadtxt(lines, np.int64, delimiter="\t", usecols=(0, 3), ndmin=2).T
        return ids, classes

    @contextmanager
    def _open(self, member: str) -> Iterator[BufferedReader]:
        with ZipFile(self.path) as archive, archive.open(f"{self.folder}/{member}") as file:
            # zipfile's own readline is slow on lines of several kilobytes.
            yield BufferedReader(file, 1 << 20)  # type: ignore[arg-type]


class _SparseRows:
    """Keeps the non-zero entries of rows as they are read; DBLP's would take 240 MB dense."""

    def __init__(self) -> None:
        self.columns: list[np.ndarray] = []
        self.values: list[np.ndarray] = []
        self.width = 0

    def append(self, row: np.ndarray) -> None:
        columns = np.flatnonzero(row)
        self.columns.append(columns)
        self.values.append(row[columns])
        self.width = len(row)

    def matrix(self) -> csr_array:
        ends = np.cumsum([0, *map(len, self.columns)])
        values = np.concatenate(self.values, dtype=np.float32)
        return csr_array((values, np.concatenate(self.columns), ends), (len(ends) - 1, self.width))


def _parse_numbers(cell: bytes) -> np.ndarray:
    """Parse comma-separated numbers. Most rows are single digits, which need only a subtraction."""
    digits = cell[::2]
    if digits.isdigit() and cell.count(b",") == len(cell) // 2:
        return np.frombuffer(digits, np.uint8) - ord("0")
    return np.array(cell.split(b","), np.float32)
