"""Which settings set a study's best trials apart."""

import warnings
from contextlib import suppress
from math import ceil
from typing import NamedTuple

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.importance import PedAnovaImportanceEvaluator, get_param_importances
from optuna.trial import FrozenTrial

from recipes.core.report.choices import place_among
from recipes.core.search.record import StudyRecord, TrialRecord

MIN_TRIALS, MIN_BEST = 20, 5
BEST_SHARE = 0.25
"""Optuna takes a tenth, which in a small study is a few near copies of one trial."""


class Importance(NamedTuple):
    """Shares that sum to 1, largest first, or else why there are none."""

    shares: dict[str, float]
    obstacle: str = ""
    best: int = 0
    compared: int = 0


def importance(study: StudyRecord) -> Importance:
    """PED-ANOVA, which compares the best trials' settings with those of all trials.

    It asks only whether a trial is among the best. So pruned trials, which Optuna would drop, can
    count as the bad ones that they are, although their scores do not compare with final ones.
    """
    space = {name: _plain(values) for name, values in study.space.items() if not values.single()}
    if len(space) < 2:
        return Importance({}, "Fewer than two settings varied, so there is nothing to rank.")
    usable: list[tuple[TrialRecord, FrozenTrial]] = []
    for trial in study.trials:
        if trial.score is not None:
            with suppress(ValueError):  # Trial 0 may lie outside a narrowed space.
                usable.append((trial, _frozen(trial, study, space)))
    final = sorted(trial.score or 0 for trial, _ in usable if trial.state == "COMPLETE")
    if len(usable) < MIN_TRIALS or len(final) < MIN_BEST:
        needed = f"{MIN_TRIALS} with a score, {MIN_BEST} of them complete"
        return Importance({}, f"There are too few trials to tell: it takes {needed}.")

    cutoff = final[-max(MIN_BEST, ceil(BEST_SHARE * len(usable))) :][0]
    for trial, frozen in usable:
        frozen.value = float(trial.state == "COMPLETE" and (trial.score or 0) >= cutoff)
    best = sum(frozen.value == 1 for _, frozen in usable)
    if best == len(usable) or len({trial.score for trial, _ in usable}) == 1:
        return Importance({}, "The scores are too alike to tell: most or all are equal.")
    # Half a trial less, or rounding could reach the next one and all that tie with it.
    shares = _evaluate([frozen for _, frozen in usable], (best - 0.5) / len(usable))
    return Importance(shares, best=best, compared=len(usable))


def _plain(values: BaseDistribution) -> BaseDistribution:
    """Choices become their places, since Optuna warns of tuples and takes True for 1."""
    if isinstance(values, CategoricalDistribution):
        return CategoricalDistribution(range(len(values.choices)))
    return values


def _frozen(
    trial: TrialRecord, study: StudyRecord, space: dict[str, BaseDistribution]
) -> FrozenTrial:
    params = {name: trial.params[name] for name in space if name in trial.params}
    for name, value in params.items():
        if isinstance(values := study.space[name], CategoricalDistribution):
            params[name] = place_among(values.choices, value)
    distributions = {name: space[name] for name in params}
    return optuna.create_trial(params=params, distributions=distributions, value=0)


def _evaluate(trials: list[FrozenTrial], best_share: float) -> dict[str, float]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)  # It announces every new study.
    try:
        study = optuna.create_study(direction="maximize")
    finally:
        optuna.logging.set_verbosity(verbosity)
    study.add_trials(trials)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Some regimes")  # One trial alone lacks a setting.
        evaluator = PedAnovaImportanceEvaluator(target_quantile=best_share)
        shares = get_param_importances(study, evaluator=evaluator)
    # Optuna orders equals as a set does, which differs from process to process.
    return dict(sorted(shares.items(), key=lambda item: (-item[1], item[0])))
