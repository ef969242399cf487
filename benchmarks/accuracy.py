"""Test scores of SSDA and of its backbone, at their defaults, split by split.

    python -m benchmarks.accuracy --data [imdb,acm] --backbones [gat,han]

An interrupted run goes on where it stopped. Delete --out after changing the code.
"""

from itertools import product
from pathlib import Path

from jsonargparse import auto_cli

import datamodules
from benchmarks.comparison import gain_cells, mean_and_error, print_header, print_row, scores
from zoo.ops import keep_freed_memory


def main(
    data: tuple[str, ...] = ("imdb", "acm", "blogcatalog", "flickr", "citeseer", "api-docs"),
    backbones: tuple[str, ...] = ("gat",),
    seeds: int = 5,
    out: Path = Path("runs/benchmarks/accuracy"),
) -> None:
    """Print micro-F1, with macro-F1 in brackets."""
    keep_freed_memory()
    print_header("Data", "Backbone", "`classify`", "SSDA", "Gain", "Gain by split")
    for name, backbone in product(data, backbones):
        graph = datamodules.load(name)
        plain, augmented = (
            scores(
                recipe,
                graph,
                out / name / f"{recipe}-{backbone}",
                seeds,
                {"model.backbone": backbone},
            )
            for recipe in ("classify", f"ssda_{backbone}")
        )
        cells = [
            f"{mean_and_error(each['micro_f1'])} ({each['macro_f1'].mean():.1f})"
            for each in (plain, augmented)
        ]
        print_row([name, backbone, *cells, *gain_cells(augmented["micro_f1"], plain["micro_f1"])])


if __name__ == "__main__":
    auto_cli(main)
