"""The search that chose the settings. It reads the study alone, and so suits any kind of model."""

from collections import defaultdict
from typing import Any, NamedTuple

from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

from recipes.core.report.axis import Axis, ChoiceAxis, LogAxis
from recipes.core.report.choices import place_among, spell
from recipes.core.report.evidence import Section
from recipes.core.report.importance import importance
from recipes.core.search.record import StudyRecord, TrialRecord

MAX_MARKS = 300
COLUMNS, ROWS = 40, 24
"""Of more trials than that, a chart draws one of each state in each cell of this grid."""
MAX_REASONS, MAX_FRONT = 10, 100
GOLDEN_RATIO = 0.618
"""Its multiples spread a choice's trials evenly across the slot."""

Placed = list[tuple[TrialRecord, float]]
"""Trials with their values on the horizontal axis."""


class Mark(NamedTuple):
    """A trial in a chart, in shares of its width and height from the top left."""

    trial: TrialRecord
    x: float
    y: float


class Chart(NamedTuple):
    """Trials' scores against something else."""

    x: Axis
    y: Axis
    marks: list[Mark]
    rings: dict[str, Mark]
    """The winner's and trial 0's, by style."""
    steps: str
    """A staircase, as an SVG path."""
    thinned: bool


def search(study: StudyRecord) -> Section:
    """The winner, the history, what mattered and what it costs. A trial must be complete."""
    scored = [trial for trial in study.trials if trial.score is not None]
    by_reason = defaultdict(list)
    for trial in study.trials:
        if trial.state == "FAIL":
            by_reason[trial.reason].append(trial.number)
    reasons = sorted(by_reason.items(), key=lambda item: -len(item[1]))
    front = list(zip(study.front, study.tokens_per_point, strict=True)) if study.cost_aware else []
    values = {
        "study": study,
        "winner": study.winner,
        "start": next((trial for trial in study.trials if trial.number == 0), None),
        "spell": spell,
        "reasons": reasons[:MAX_REASONS],
        "other_failures": sum(len(numbers) for _, numbers in reasons[MAX_REASONS:]),
        "importance": importance(study),
        "history": _history(study, scored),
        "slices": {name: chart for name in study.space if (chart := _slice(study, scored, name))},
        "costs": _costs(study) if front else None,
        "front": front[-MAX_FRONT:],
        "front_size": len(front),
    }
    return Section("search", "Search", values)


def _history(study: StudyRecord, scored: list[TrialRecord]) -> Chart:
    records: Placed = []
    for trial in study.complete:
        if not records or (trial.score or 0) > (records[-1][0].score or 0):
            records.append((trial, trial.number))
    last = study.trials[-1].number
    placed: Placed = [(trial, trial.number) for trial in scored]
    x = Axis.covering(0, last, min_step=1)
    return _chart(study, x, placed, [*records, (records[-1][0], last)])


def _costs(study: StudyRecord) -> Chart:
    placed: Placed = [(trial, trial.tokens) for trial in study.complete if trial.tokens is not None]
    x = Axis.covering(0, max(tokens for _, tokens in placed), min_step=1)
    return _chart(study, x, placed, [(trial, trial.tokens or 0) for trial in study.front])


def _slice(study: StudyRecord, scored: list[TrialRecord], name: str) -> Chart | None:
    """The axis also covers trial 0, which may lie outside the space."""
    space = study.space[name]
    tried = [(trial, trial.params[name]) for trial in scored if name in trial.params]
    if isinstance(space, CategoricalDistribution):
        x, placed = _by_choice(list(space.choices), tried)
    else:
        assert isinstance(space, FloatDistribution | IntDistribution)
        placed = [
            (trial, value)
            for trial, value in tried
            if isinstance(value, int | float) and (value > 0 or not space.log)
        ]
        values = [space.low, space.high, *(value for _, value in placed)]
        if space.log:
            x = LogAxis.spanning(min(values), max(values))
        else:
            min_step = 1 if isinstance(space, IntDistribution) else 1e-12
            x = Axis.covering(min(values), max(values), min_step)
    return _chart(study, x, placed, []) if placed else None


def _by_choice(choices: list[Any], tried: list[tuple[TrialRecord, Any]]) -> tuple[Axis, Placed]:
    placed = []
    for trial, value in tried:
        if (place := place_among(choices, value)) is None:
            place = len(choices)
            choices.append(value)
        placed.append((trial, place + 0.4 * ((0.5 + trial.number * GOLDEN_RATIO) % 1 - 0.5)))
    return ChoiceAxis.naming(list(map(spell, choices))), placed


def _chart(study: StudyRecord, x: Axis, placed: Placed, stairs: Placed) -> Chart:
    points = [100 * (trial.score or 0) for trial, _ in placed]
    # The room below keeps the axis of a perfect score from going past 100.
    y = Axis.covering(max(min(points) - 0.1, 0), max(points), min_step=0.1)

    def mark(trial: TrialRecord, value: float) -> Mark:
        return Mark(trial, x.share(value), 1 - y.share(100 * (trial.score or 0)))

    marks = [mark(*pair) for pair in placed]
    ringed = {"start": 0, "winner": study.winner.number}
    rings = {kind: m for kind, number in ringed.items() for m in marks if m.trial.number == number}
    corners = [mark(*pair) for pair in stairs]
    if thinned := len(marks) > MAX_MARKS:
        # Unlike a sample, this loses no outlier. The last to be put in a cell is the one drawn.
        ordered = [*marks, *rings.values()]
        cells = {(m.trial.state, int(COLUMNS * m.x), int(ROWS * m.y)): m for m in ordered}
        marks = list(cells.values())
    steps = "".join(
        f"{'H' if n else 'M'}{1000 * m.x:.0f}{'V' if n else ' '}{1000 * m.y:.0f}"
        for n, m in enumerate(corners)
    )
    return Chart(x, y, marks, rings, steps, thinned)
