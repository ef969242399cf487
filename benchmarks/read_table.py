"""Time reading a table of papers into a graph, at its own size and at multiples of it.

    python -m benchmarks.read_table PAPERS.parquet

The table needs the columns id, title, abstract, venue and authors. Each copy of it gets ids and
authors of its own, so that nodes grow with rows. Each reading has a process of its own.
"""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import duckdb
from jsonargparse import auto_cli

import datamodules
from benchmarks.comparison import print_header, print_row
from benchmarks.harness import peak_memory, seconds
from zoo.graph import Graph
from zoo.graph.tables import TableSettings

COLUMNS = TableSettings(id="id", text=("title", "abstract"), label="venue", links=("authors",))
COPIES = """
    SELECT concat(id, '-', copy) AS id, title, abstract, venue,
        regexp_replace(authors, '([^;]+)', concat('\\1 ', copy), 'g') AS authors
    FROM read_parquet($path), range($copies) AS copies(copy)
"""


def measure(path: Path) -> list[str]:
    """Nodes, seconds, and the growth of the peak memory."""
    graphs: list[Graph] = []
    before = peak_memory()
    taken = seconds(lambda: graphs.append(datamodules.load(path, COLUMNS)))
    nodes = sum(map(len, graphs[0].nodes.values()))
    return [f"{nodes:,}", f"{taken:.1f}", f"{(peak_memory() - before) / 1e9:.2f}"]


def main(papers: Path, copies: tuple[int, ...] = (1, 3, 10)) -> None:
    """Print a row per format and size."""
    print_header("Format", "Copies", "Nodes", "Seconds", "Memory, GB")
    for suffix in ("parquet", "csv"):
        for count in copies:
            with tempfile.TemporaryDirectory() as scratch:
                path = Path(scratch, f"papers.{suffix}")
                rows = duckdb.sql(COPIES, params={"path": str(papers), "copies": count})
                getattr(rows, f"write_{suffix}")(str(path))
                with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                    print_row([suffix, count, *pool.submit(measure, path).result()])


if __name__ == "__main__":
    auto_cli(main)
