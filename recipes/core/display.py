"""What a run prints."""

from collections.abc import Mapping, Sequence

import numpy as np
from rich import box
from rich.table import Table
from rich.text import Text

from recipes.core.features import feature_notes
from recipes.core.results import Result, summarise
from recipes.core.terminal import printable, titled_rows
from zoo.features import Pipeline
from zoo.graph import Graph, Labels, Relation, Split

CLASSES_SHOWN = 12
SCORES_ACROSS = 3
"""With more scores than this, each gets a row instead of two columns."""


def graph_summary(
    name: str, graph: Graph, findings: Sequence[str], split: Split | None = None
) -> Table:
    """What was read, and what was odd. With a split, also what there is to learn from."""
    rows = {
        "data": name,
        "nodes": _counts({node_type: len(nodes) for node_type, nodes in graph.nodes.items()}),
        "edges": _counts({_name(relation): len(e) for relation, e in graph.edges.items()}),
    }
    targets = graph.nodes[graph.target]
    if split and (labels := targets.labels):
        labelled = len(labels.labelled)
        kind = "any number of" if labels.multilabel else "one of"
        rows |= {
            "labels": f"{kind} {len(labels.classes):,} classes per {graph.target}; "
            f"{labelled:,} of {len(targets):,} labelled ({labelled / len(targets):.1%})",
            "classes": _largest_classes(labels),
            "split": _counts({part: len(nodes) for part, nodes in vars(split).items()}),
        }
    return titled_rows([*rows.items(), *(("note", finding) for finding in findings)])


def feature_summary(pipeline: Pipeline, featurised: Graph) -> Table:
    """Each type's features, and the notes on making them."""
    fitted = pipeline.state or {}
    widths = {
        f"per {name} ({'+'.join(fitted[name])})": size
        for name, size in featurised.schema.widths.items()
        if size
    }
    notes = [("note", note) for note in feature_notes(pipeline)]
    return titled_rows([("features", _counts(widths)), *notes])


def result_table(result: Result) -> Table:
    """Each seed's scores in percent, their mean and spread, and the baselines'."""
    metrics = result.metrics
    if len(metrics["val"] | metrics["test"]) > SCORES_ACROSS:
        return _score_rows(result)
    scores = {f"{stage}\n{n}": s for stage in ("val", "test") for n, s in metrics[stage].items()}
    table = Table("seed", box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    table.columns[0].no_wrap = True
    for title in (*scores, "best\nepoch", "seconds"):
        table.add_column(title, justify="right")
    for seed, fit in enumerate(result.fits):
        cells = [f"{100 * score['values'][seed]:.1f}" for score in scores.values()]
        table.add_row(str(seed), *cells, f"{fit.best_epoch}/{fit.epochs}", f"{fit.seconds:.1f}")
    if len(result.fits) > 1:
        table.add_row("mean", *map(_percent, scores.values()), style="bold")
    for title, by_seed in (("text only", result.text_only), ("majority", result.majority)):
        if by_seed:
            baseline = summarise(by_seed)
            cells = [
                _percent(baseline[name]) if name in baseline else "" for name in metrics["test"]
            ]
            table.add_row(title, *[""] * len(metrics["val"]), *cells, style="dim")
    return table


def _score_rows(result: Result) -> Table:
    stages = {stage: result.metrics[stage] for stage in ("val", "test")}
    table = Table("score", box=box.SIMPLE_HEAD, pad_edge=False)
    table.columns[0].overflow = "fold"
    for stage in stages:
        table.add_column(stage, justify="right")
    for name in stages["val"] | stages["test"]:
        cells = [_percent(own[name]) if name in own else "" for own in stages.values()]
        table.add_row(Text(printable(name)), *cells)  # It may hold the name of a user's relation.
    table.add_section()
    epochs = ", ".join(f"{fit.best_epoch}/{fit.epochs}" for fit in result.fits)
    table.add_row("best epoch", epochs, style="dim")
    table.add_row("seconds", ", ".join(f"{fit.seconds:.1f}" for fit in result.fits), style="dim")
    return table


def _largest_classes(labels: Labels) -> str:
    counts, size = labels.sizes(), len(labels.classes)
    largest = np.argsort(-counts, kind="stable")[:CLASSES_SHOWN]
    shown = ", ".join(f"{labels.classes[number]} ({counts[number]:,})" for number in largest)
    return shown + (f" and {size - CLASSES_SHOWN:,} more" if size > CLASSES_SHOWN else "")


def _name(relation: Relation) -> str:
    """A column of links names both the relation and the nodes that it leads to: say it once."""
    return "-".join(relation[:2] if relation.name == relation.target else relation)


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items()) or "none"


def _percent(score: dict) -> str:
    spread = f" ± {100 * score['std']:.1f}" if len(score["values"]) > 1 else ""
    return f"{100 * score['mean']:.1f}{spread}"
