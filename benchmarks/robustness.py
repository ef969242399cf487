"""Test micro-F1 of ssda_gat and of its backbone on damaged graphs, at their defaults.

    python -m benchmarks.robustness --data [citeseer]

An interrupted run goes on where it stopped. Delete --out after changing the code.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from jsonargparse import auto_cli
from sklearn.decomposition import PCA

import datamodules
from benchmarks.comparison import gain_cells, mean_and_error, print_header, print_row, scores
from zoo.features import build
from zoo.features.weighting import scale_rows
from zoo.graph import Edges, Graph
from zoo.nn.topology import Topology
from zoo.ops import keep_freed_memory


def with_random_edges(graph: Graph) -> Graph:
    """Add to each relation as many uniformly random edges as it has distinct links."""
    rng, edges = np.random.default_rng(0), {}
    for relation, count in Topology.from_graph(graph).link_counts.items():
        sizes = [[len(graph.nodes[name])] for name in (relation.source, relation.target)]
        noise = rng.integers(sizes, size=(2, count))
        edges[relation] = Edges(np.hstack([graph.edges[relation].index, noise]))
    return replace(graph, edges=edges)


def with_half_blanked(graph: Graph) -> Graph:
    """Take the text and numbers from a random half of the target nodes."""
    nodes = graph.nodes[graph.target]
    kept = np.random.default_rng(0).permutation(len(nodes)) % 2
    text = nodes.text and [own if keep else "" for own, keep in zip(nodes.text, kept, strict=True)]
    x = None if nodes.x is None else scale_rows(nodes.x, kept.astype(float))
    return _with_target(graph, text=text, x=x)


def with_50_components(graph: Graph) -> Graph:
    """Replace the target nodes' features by their leading principal components."""
    x = build().fit_transform(graph).nodes[graph.target].x
    # Rounding keeps the graph, and so the run's identity, the same on any number of threads.
    return _with_target(
        graph, text=None, x=PCA(50, random_state=0).fit_transform(x.astype(float)).round(4)
    )


def _with_target(graph: Graph, **changes: Any) -> Graph:
    changed = replace(graph.nodes[graph.target], **changes)
    return replace(graph, nodes=graph.nodes | {graph.target: changed})


DAMAGES = {
    "random edges": with_random_edges,
    "half blanked": with_half_blanked,
    "50 components": with_50_components,
}


def main(
    data: tuple[str, ...] = ("citeseer", "imdb"),
    seeds: int = 5,
    out: Path = Path("runs/benchmarks/accuracy"),
) -> None:
    """Print the scores, and the share of the backbone's loss that SSDA wins back."""
    keep_freed_memory()
    print_header("Data", "Damage", "`classify`", "`ssda_gat`", "Gain", "Gain by split", "Won back")
    for name in data:
        graph = datamodules.load(name)
        clean = scores("classify", graph, out / name / "classify-gat", seeds)["micro_f1"]
        print_row([name, "none", mean_and_error(clean), "", "", "", ""])
        for damage, apply in DAMAGES.items():
            damaged = apply(graph)
            plain, augmented = (
                scores(recipe, damaged, out / name / f"{recipe} {damage}", seeds)["micro_f1"]
                for recipe in ("classify", "ssda_gat")
            )
            lost = (clean - plain).mean()
            won_back = f"{(augmented - plain).mean():.1f} of {lost:.1f}"
            cells = [*map(mean_and_error, (plain, augmented)), *gain_cells(augmented, plain)]
            print_row([name, damage, *cells, won_back])


if __name__ == "__main__":
    auto_cli(main)
