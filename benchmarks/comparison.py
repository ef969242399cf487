"""Running recipes on the same splits, and printing their scores side by side."""

from collections.abc import Iterable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console

from recipes.core import run
from zoo import Graph


def scores(
    recipe: str, graph: Graph, out: Path, seeds: int, overrides: Mapping[str, Any] | None = None
) -> dict[str, np.ndarray]:
    """Each seed's test scores in percent. Seeds that ``out`` already holds are not fitted again."""
    result = run(
        import_module(f"recipes.{recipe}").recipe,
        {"seeds": seeds, "out": out, "report": False, **(overrides or {})},
        graph=graph,
        console=Console(quiet=True),
    )
    return {name: 100 * np.array(s["values"]) for name, s in result.metrics["test"].items()}


def mean_and_error(values: np.ndarray, sign: str = "") -> str:
    """The mean and its standard error."""
    return f"{values.mean():{sign}.1f} ± {values.std(ddof=1) / len(values) ** 0.5:.1f}"


def gain_cells(ours: np.ndarray, baseline: np.ndarray) -> list[str]:
    """The paired difference: its mean, and split by split."""
    gain = ours - baseline
    return [mean_and_error(gain, "+"), " ".join(f"{value:+.1f}" for value in gain)]


def print_row(cells: Iterable[object]) -> None:
    """One row of a Markdown table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*titles: str) -> None:
    """The head of a Markdown table."""
    print_row(titles)
    print("|---" * len(titles) + "|")
