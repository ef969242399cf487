"""What a search prints."""

from collections import Counter
from typing import Any

from rich import box
from rich.console import Group
from rich.table import Column, Table
from rich.text import Text

from recipes.core.search.notation import write_range
from recipes.core.search.record import StudyRecord, TrialRecord
from recipes.core.spaces import Space
from recipes.core.terminal import printable, titled_rows


def space_summary(space: Space) -> Table:
    """Each setting's range."""
    ranges = [f"{name} {write_range(distribution)}" for name, distribution in space.items()]
    return titled_rows(zip(["space", *[""] * len(ranges)], ranges, strict=False))


def trial_line(trial: TrialRecord, study: StudyRecord) -> str:
    """How a trial ended, beside the best so far."""
    if trial.score is None:
        return f"trial {trial.number}: failed. {trial.reason}"
    line = f"trial {trial.number}: {'pruned at ' if trial.state == 'PRUNED' else ''}"
    line += f"val {study.monitor} {_points(trial)} in {trial.seconds:.1f} s"
    line += f", {trial.tokens:,} tokens" if trial.tokens else ""
    if study.complete:
        line += f"; best {_points(study.winner)} (trial {study.winner.number})"
    return line


def study_summary(study: StudyRecord) -> Group:
    """The winner beside trial 0, and for a cost-aware search its front."""
    states = Counter(trial.state for trial in study.trials)
    counts = f"{states['COMPLETE']} complete, {states['PRUNED']} pruned, {states['FAIL']} failed"
    shown = {"start": study.trials[0], "winner": study.winner}
    table = _table("", *(f"{title}\ntrial {trial.number}" for title, trial in shown.items()))
    for name in study.space:
        table.add_row(name, *(_value(trial.params[name]) for trial in shown.values()))
    table.add_row(f"val {study.monitor}", *map(_points, shown.values()), style="bold")
    front = [_front(study)] if study.cost_aware else []
    return Group(titled_rows([("trials", counts)]), table, *front)


def why_all_failed(study: StudyRecord) -> str:
    """The commonest reasons."""
    reasons = Counter(trial.reason for trial in study.trials).most_common(3)
    told = " ".join(f"{count} of them: {reason}" for reason, count in reasons)
    return f"All {len(study.trials)} trials failed. {told}"


def _front(study: StudyRecord) -> Table:
    names = [name for name in study.space if not name.startswith(("model.", "trainer."))]
    titles = [name.rpartition(".")[2].replace("_", "\n") for name in names]
    table = _table(
        "front\ntrial", *titles, "LLM\ntokens", f"val\n{study.monitor}", "tokens a\npoint"
    )
    for trial, price in zip(study.front, study.tokens_per_point, strict=True):
        values = [_value(trial.params[name]) for name in names]
        cost = "" if price is None else f"{price:,.0f}"
        table.add_row(str(trial.number), *values, f"{trial.tokens:,}", _points(trial), cost)
    return table


def _table(first: str, *titles: str) -> Table:
    columns = [Column(title, justify="right") for title in titles]
    return Table(first, *columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)


def _points(trial: TrialRecord) -> str:
    return "failed" if trial.score is None else f"{100 * trial.score:.1f}"


def _value(value: Any) -> Text:
    return Text(f"{value:.3g}" if isinstance(value, float) else printable(value))
