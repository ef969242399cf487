"""What a run prints. Users' names go into ``Text``, which rich never reads as markup."""

from collections.abc import Mapping

from rich import box
from rich.table import Table
from rich.text import Text

from datamodules import NodeDataModule
from recipes.core.results import Result, summarise


def data_summary(name: str, data: NodeDataModule) -> Table:
    """What was read."""
    graph, schema, split = data.graph, data.schema, data.split
    fitted = data.pipeline.state or {}
    kind = "any number of" if schema.multilabel else "one of"
    rows = {
        "data": name,
        "nodes": _counts({node_type: len(nodes) for node_type, nodes in graph.nodes.items()}),
        "edges": _counts({"-".join(relation): len(e) for relation, e in graph.edges.items()}),
        "features": _counts(
            {
                f"per {name} ({'+'.join(fitted[name])})": size
                for name, size in schema.widths.items()
                if size
            }
        ),
        "labels": f"{kind} {len(schema.classes):,} classes per {schema.target}",
        "split": _counts({part: len(nodes) for part, nodes in vars(split).items()}),
    }
    table = Table.grid(padding=(0, 2))
    for title, text in rows.items():
        table.add_row(Text(title, style="bold"), Text(text))
    return table


def result_table(result: Result) -> Table:
    """Each seed's scores in percent, their mean and spread, and the majority class's."""
    metrics = result.metrics
    scores = {f"{stage}\n{n}": s for stage in ("val", "test") for n, s in metrics[stage].items()}
    table = Table("seed", box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for title in (*scores, "best\nepoch", "seconds"):
        table.add_column(title, justify="right")
    for seed, fit in enumerate(result.fits):
        cells = [f"{100 * score['values'][seed]:.1f}" for score in scores.values()]
        table.add_row(str(seed), *cells, f"{fit.best_epoch}/{fit.epochs}", f"{fit.seconds:.1f}")
    if len(result.fits) > 1:
        table.add_row("mean", *map(_percent, scores.values()), style="bold")
    majority = summarise(result.majority)
    cells = [""] * len(metrics["val"]) + [_percent(majority[name]) for name in metrics["test"]]
    table.add_row("majority", *cells, style="dim")
    return table


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items()) or "none"


def _percent(score: dict) -> str:
    spread = f" ± {100 * score['std']:.1f}" if len(score["values"]) > 1 else ""
    return f"{100 * score['mean']:.1f}{spread}"
