"""The graph language models beside their baselines, each group at one training budget.

    python -m benchmarks.graph_language_models --groups [graphformers,metern]

Every row is an ordinary run in ``runs/graph_language_models``, so finished ones are kept, and two
processes may take different groups. The budgets suit two CPU cores, far below the papers'.
"""

import json
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from jsonargparse import auto_cli
from rich.console import Console

from benchmarks.comparison import print_header, print_row
from datamodules import DATASETS
from datamodules.downloads import fetch
from recipes.core import run


class Row(NamedTuple):
    """One run. ``start`` names the pretraining that it begins from."""

    recipe: str
    flags: dict[str, Any] = {}  # noqa: RUF012
    start: str | None = None


class Group(NamedTuple):
    """Runs that share their data and budget, and the test scores to show."""

    flags: dict[str, Any]
    scores: tuple[str, ...]
    rows: dict[str, Row]


RANKS = ("prec_at_1", "mrr", "ndcg")
PROBES = ("recall_at_50", "transductive_micro_f1", "inductive_micro_f1", "nmi", "ari")
TEXT_ONLY, NO_IDS = {"model.num_neighbors": 0}, {"model.node_vectors": False}
CASCADE = {"model.cascade": "gcn"}
ONE_EPOCH = {"trainer.max_epochs": 1, "model.max_tokens": 32}

PRETRAINING = {"batches.size": 16, "batches.steps": 100, "trainer.max_epochs": 1}
PRETRAINING |= {"task.val_queries": 50, "task.test_queries": 50, "task.probes": False}
STARTS = {"patton": PRETRAINING, "mlm": PRETRAINING | TEXT_ONLY | {"model.link_weight": 0}}
FINE_TUNED = {
    "No pretraining": Row("patton"),
    "Plain MLM": Row("patton", start="mlm"),
    "Patton": Row("patton", start="patton"),
}
METERN = {"One embedding": Row("metern", {"model.num_priors": 0}), "METERN": Row("metern")}
METERN_BUDGET = {"model.max_tokens": 32, "trainer.max_epochs": 2, "task.probes": False}
KEYWORD_COLUMNS = {
    "id": "Paper DOI",
    "text": ["Paper Title", "Abstract"],
    "links": ["Author Keywords:keyword", "References:self"],
    "sep": "Author Keywords=,",
}


def _per_relation(*relations: str) -> tuple[str, ...]:
    return (*(f"{name}/prec_at_1" for name in relations), *RANKS)


GROUPS = {
    "graphformers": Group(
        ONE_EPOCH | {"data": "vispubdata", "task.relations": ["References"]},
        RANKS + PROBES,
        {
            "Text only": Row("graphformers", TEXT_ONLY),
            "GraphFormers": Row("graphformers"),
            "GraphFormers, no readout": Row("graphformers", {"model.readout": False}),
            "Cascade": Row("graphformers", CASCADE),
            "Heterformer": Row("heterformer"),
            "Cascade with authors": Row("heterformer", CASCADE),
        },
    ),
    "authors": Group(
        ONE_EPOCH | {"data": "vispubdata", "batches.steps": 100, "task.probes": False},
        _per_relation("References", "Deduped author names")[:2],
        {"Heterformer": Row("heterformer")},
    ),
    "edgeformer_e": Group(
        {"data": "amazon-instruments", "trainer.max_epochs": 2},
        ("macro_f1", "micro_f1"),
        {
            "Text only": Row("edgeformer_e", NO_IDS),
            "Cascade": Row("edgeformer_e", CASCADE),
            "Edgeformer-E": Row("edgeformer_e"),
        },
    ),
    "edgeformer_n": Group(
        ONE_EPOCH | {"data": "amazon-instruments"},
        (*RANKS, "recall_at_50"),
        {
            "Text only": Row("edgeformer_n", NO_IDS),
            "Cascade": Row("edgeformer_n", CASCADE),
            "Edgeformer-N": Row("edgeformer_n"),
        },
    ),
    "metern_papers": Group(
        METERN_BUDGET | {"data": "vispubdata"},
        _per_relation("References", "same:author", "co:References"),
        METERN,
    ),
    "metern_magazines": Group(
        METERN_BUDGET | {"data": "amazon-magazines"},
        _per_relation("also_buy", "also_view", "same:brand"),
        METERN,
    ),
    "patton_classes": Group(
        {"data": "citeseer", "task": "classify", "task.shots": 8, "seeds": 3}
        | {"trainer.max_epochs": 5, "model.num_neighbors": 5, "model.inference_factor": 1},
        ("micro_f1", "macro_f1"),
        FINE_TUNED,
    ),
    "patton_keywords": Group(
        KEYWORD_COLUMNS
        | {"task": "retrieve", "task.relations": ["Author Keywords"], "task.shots": 16}
        | {"batches.size": 16, "batches.steps": 60, "trainer.max_epochs": 1}
        | {"task.val_queries": 100, "model.num_neighbors": 5, "model.inference_factor": 1},
        ("recall_at_50", "recall_at_100", "mrr"),
        FINE_TUNED,
    ),
}


def fitted(recipe: str, flags: dict[str, Any], out: Path) -> dict[str, Any]:
    """A run's metrics.json, once it is finished."""
    if not (out / "metrics.json").exists():
        settings = flags | {"out": out, "report": False}
        run(import_module(f"recipes.{recipe}").recipe, settings, console=Console(stderr=True))
    return json.loads((out / "metrics.json").read_text())


def show(name: str, folder: Path) -> None:
    """Run what a group lacks, and print its table."""
    group = GROUPS[name]
    flags = group.flags if "data" in group.flags else group.flags | {"data": _vis_table()}
    source = {key: flags[key] for key in flags if key == "data" or key in KEYWORD_COLUMNS}
    print_header(name, *group.scores, "Seconds")
    for number, (title, row) in enumerate(group.rows.items()):
        own = flags | row.flags
        if row.start:
            fitted("patton", source | STARTS[row.start], start := folder / f"{name}-{row.start}")
            own["init_from"] = str(start)
        metrics = fitted(row.recipe, own, folder / f"{name}-{number}")
        cells = [_percent(metrics["test"][score]) for score in group.scores]
        print_row([title, *cells, round(metrics["seconds"]["fit"])])


def _percent(score: dict[str, Any]) -> str:
    return f"{100 * score['mean']:.1f}" + (f" ± {100 * score['std']:.1f}" if score["std"] else "")


def _vis_table() -> str:
    return str(fetch(DATASETS["vispubdata"].graph.files[0]))


def main(
    groups: tuple[str, ...] = tuple(GROUPS), folder: Path = Path("runs/graph_language_models")
) -> None:
    """Print each group's test scores in percent."""
    for name in groups:
        show(name, folder)


if __name__ == "__main__":
    auto_cli(main)
