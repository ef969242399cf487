"""The work of ``python -m recipes.predict``."""

from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rich.cells import cell_len
from rich.console import Console

import zoo
from datamodules import load, read_rows
from recipes.core.scoring import constant_scores, f1_scores
from recipes.core.sources import IN_MEMORY, lies_within, path_of
from recipes.core.terminal import printable, say, titled_rows
from zoo.errors import InputError
from zoo.graph import Labels
from zoo.predictor import Predictor, TextPredictor
from zoo.storage import write_csv

WIDEST_PADDING = 64
"""A longer cell pushes its own row out of line, instead of widening every row."""
CLASSES_SHOWN = 5


def predict(
    run: str | Path,
    *,
    data: str | None = None,
    text_file: Path | None = None,
    llm_url: str | None = None,
    new: Path | None = None,
    out: Path | None = None,
    scores: Path | None = None,
    embeddings: Path | None = None,
    top: int | None = None,
    relation: str | None = None,
    node_type: str | None = None,
    explain: bool = False,
    overwrite: bool = False,
) -> None:
    """Do as the command does with the flags of these names."""
    predictor = zoo.load(Path(run).expanduser(), llm_url=llm_url)
    classifies = isinstance(predictor, Predictor) or predictor.classifies
    given = {"--top": top, "--relation": relation, "--node-type": node_type, "--scores": scores}
    _require_applicable(predictor, given | {"--explain": explain or None})
    trained_on = predictor.info.get("data", IN_MEMORY)
    data = data or _require_training_data(trained_on)
    if not text_file and data == trained_on and "text_file" in predictor.info:
        text_file = Path(predictor.info["text_file"])
    outputs = {"--out": out, "--scores": scores, "--embeddings": embeddings}
    _require_free(outputs, [new, text_file, path_of(data), path_of(trained_on)], overwrite)

    if new and predictor.layout is None:
        raise InputError(
            "This model was not trained on tables, so it has no columns to read --new by. "
            "In Python, add the nodes to the graph and pass that to zoo.load(RUN).predict."
        )
    spared = [] if isinstance(predictor, Predictor) else predictor.open_columns
    rows = given_rows = read_rows(new, predictor.layout, spared) if new else None
    graph = load(data, layout=predictor.layout, text_file=text_file)
    about: dict[str, Any] = {"new": rows}
    if isinstance(predictor, Predictor):
        graph = graph.with_labelled_nodes()
        predictions = predictor.predict(graph, **about, explain=explain)
    else:
        graph, rows = predictor.conform(graph), predictor.completed(rows)
        about |= {"relation": relation, "node_type": node_type}
        predictions = predictor.predict(graph, **about, top=top)
    probabilities = cache(lambda: predictor.scores(graph, new=rows))

    console = Console()
    if out:
        write_csv(predictions, out)
    else:
        console.out(_aligned(predictions), highlight=False)
    if scores:
        write_csv(probabilities(), scores)
    if embeddings:
        write_csv(predictor.embed(graph, **about), embeddings)

    # Printed predictions keep the standard output to themselves.
    console = console if out else Console(stderr=True)
    answered = predictions["id"].nunique()
    summary = [("predicted", f"{answered:,} {'new ' if new else ''}nodes")]
    if isinstance(predictor, Predictor):
        summary += [("note", note) for note in predictor.pipeline.account.notes]
    if rows is not None:
        addition = graph.addition(rows)
        if isinstance(rows, pd.DataFrame) and (left_out := len(rows) - answered) > 0:
            why = "" if classifies else " Only new nodes get one; leave out --new for the others."
            summary.append(("note", f"{left_out:,} of {len(rows):,} rows got no prediction.{why}"))
        if isinstance(rows, pd.DataFrame) and isinstance(given_rows, pd.DataFrame):
            lacking = rows.columns.difference(given_rows.columns)
            summary += [("note", f"The new rows have no column {name!r}.") for name in lacking]
        summary += [("note", finding) for finding in addition.findings]
        added = addition.nodes.get(predictor.schema.target)
        if classifies and added and added.labels and len(added.labels.labelled):
            chosen = predictor.decide(probabilities())
            summary += _scored(chosen, added.labels, predictor.info.get("majority_class"))
    console.print(titled_rows(summary))
    for path in filter(None, outputs.values()):
        say(console, f"Wrote {path}")


def _require_applicable(predictor: Predictor | TextPredictor, flags: Mapping[str, object]) -> None:
    if isinstance(predictor, Predictor):
        kind, unfit = "a node recipe's model", ["--top", "--relation", "--node-type"]
    elif predictor.classifies:
        kind, unfit = "a graph language model that classifies", ["--explain", "--top"]
    else:
        kind, unfit = "a graph language model that ranks", ["--explain", "--scores"]
    for flag in unfit:
        if flags[flag] is not None:
            raise InputError(f"This is {kind}, which does not offer {flag}. Leave it out.")


def _require_training_data(trained_on: str) -> str:
    if trained_on == IN_MEMORY:
        raise InputError("This model does not know where its training data is. Give --data.")
    if (path := path_of(trained_on)) and not path.exists():
        raise InputError(f"This model was trained on {path}, which is not there now. Give --data.")
    return trained_on


def _require_free(
    outputs: Mapping[str, Path | None], inputs: Iterable[Path | None], overwrite: bool
) -> None:
    """Refuse before the work is done, and before any of the files is written."""
    read = [path for path in inputs if path and path.exists()]
    taken: dict[Path, str] = {}
    for flag, path in outputs.items():
        if path is None:
            continue
        if path.is_dir() or path.suffix.lower() != ".csv":
            raise InputError(
                f"{flag} writes a CSV file. Give a name that ends in .csv, not {path}."
            )
        if (other := taken.setdefault(path.resolve(), flag)) != flag:
            raise InputError(f"{other} and {flag} both name {path}. Give each its own file.")
        if not path.exists():
            continue
        if any(lies_within(path, source) for source in read):
            raise InputError(f"{path} is part of the data. Give another {flag}.")
        if not overwrite:
            raise InputError(f"{path} exists. Give another {flag}, or add --overwrite.")


def _scored(chosen: pd.DataFrame, labels: Labels, majority: str | None) -> list[tuple[str, str]]:
    """Score the labelled rows by class name. A class that the model never saw counts as missed."""
    rows, known = labels.labelled, list(chosen.columns)
    classes = [*known, *pd.Index(labels.classes).difference(known, sort=False)]
    places = pd.Index(classes).get_indexer(labels.classes)
    flags = chosen.iloc[rows].reindex(columns=classes, fill_value=False).to_numpy()
    if labels.multilabel:
        answers, values = flags.astype(int), np.zeros(flags.shape, int)
        values[:, places] = labels.values[rows]
        counts = values.sum(0)
    else:
        answers, values = flags.argmax(1), places[labels.values[rows]]
        counts = np.bincount(values, minlength=len(classes))
    truth = Labels(tuple(classes), values)

    lines = [("labelled", f"{len(rows):,} of them"), ("model", _percent(f1_scores(answers, truth)))]
    if majority in known:
        baseline = _percent(constant_scores(known.index(majority), truth))
        lines.append(("majority", f"{baseline}  (always {majority})"))
    unseen = pd.Series(counts, classes).iloc[len(known) :].loc[lambda count: count > 0]
    if len(unseen):
        examples = ", ".join(
            f"{name} ({n:,})" for name, n in unseen.nlargest(CLASSES_SHOWN).items()
        )
        more = f" and {len(unseen) - CLASSES_SHOWN:,} more" if len(unseen) > CLASSES_SHOWN else ""
        text = (
            f"{unseen.sum():,} in classes that the model never saw, counted as missed: "
            f"{examples}{more}. If a class was renamed, train with --label-map."
        )
        lines.append(("unseen", text))
    return lines


def _percent(scores: Mapping[str, float]) -> str:
    return "  ".join(f"{name} {100 * score:.1f}" for name, score in scores.items())


def _aligned(predictions: pd.DataFrame) -> str:
    columns = []
    for title, values in predictions.items():
        is_real = title in ("confidence", "score")
        cells = [str(title), *map("{:.3f}".format if is_real else printable, values)]
        width = min(max(map(cell_len, cells)), WIDEST_PADDING)
        columns.append([cell + " " * (width - cell_len(cell)) for cell in cells])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))
