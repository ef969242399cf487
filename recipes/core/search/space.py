"""The space that a study explores: the recipe's, as the user's settings change it."""

from collections.abc import Callable, Collection
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution

from recipes.core.configuration import value_of
from recipes.core.features import uses_llm
from recipes.core.recipe import RunSettings
from recipes.core.search.notation import Numeric, as_choice
from recipes.core.spaces import Space, extremes
from zoo.errors import InputError

Apply = Callable[[dict[str, Any]], Any]
"""Gives the settings of a trial with some parameters, or refuses them."""


def _is_dense(run: RunSettings) -> bool:
    return set(run.features.parts) <= {"sbert", "keywords_dense", "glance", "encoder"}


def _may_be_dense(run: RunSettings) -> bool:
    return _is_dense(run) or run.features.parts == ("given",) or _embeds(run)


def _embeds(run: RunSettings) -> bool:
    return run.features.parts == ("lme_prop",) and run.features.prop_output == "embedding"


_MATTERS_IF: dict[str, Callable[[Any], bool]] = {
    "model.feature_dropout": lambda run: not (_is_dense(run) or _embeds(run)),
    "model.dense_feature_dropout": _may_be_dense,
    "model.perturbation_rate": lambda run: run.model.rewire and run.model.interpolation is None,
    "model.num_views": lambda run: run.model.completion_weight > 0,
    "model.num_priors": lambda run: not run.init_from,
    "features.num_keywords": lambda run: uses_llm(run.features),
    "features.anchor_ratio": lambda run: not {"lme_prop", "glance"}.isdisjoint(run.features.parts),
    "features.num_neighbors": lambda run: (
        "lme_prop" in run.features.parts and run.features.prop_semantic
    ),
}


def settle_space(
    declared: Space, own: Space, fixed: Collection[str], settings: Any, apply: Apply
) -> tuple[Space, dict[str, Any]]:
    """Give the space, and trial 0: the settings, or what is nearest to them in the user's ranges.

    Args:
        own: The user's ranges.
        fixed: The settings to which the user gave a value.
    """
    start = {name: _nearest(of, as_choice(value_of(settings, name))) for name, of in own.items()}
    variants = [apply(start)]
    for name, distribution in own.items():
        values = extremes(distribution)
        if isinstance(distribution, IntDistribution) and not distribution.single():
            values.append(distribution.low + distribution.step)  # A width may need a step.
        try:
            variants += [apply(start | {name: value}) for value in values]
        except InputError as error:
            raise InputError(
                f"The range of {name} holds a value that cannot run. {error} A range may have a "
                "step, as in 32..256,step=32."
            ) from error

    def runs(name: str, value: Any) -> bool:
        try:
            return bool(apply(start | {name: value}))
        except InputError:
            return False

    space = dict(own)
    for name, distribution in declared.items():
        if name in own or name in fixed or not any(map(_MATTERS_IF.get(name, bool), variants)):
            continue
        if isinstance(distribution, CategoricalDistribution):
            usable = [choice for choice in distribution.choices if runs(name, choice)]
            distribution = CategoricalDistribution(usable or [as_choice(value_of(settings, name))])
        value = as_choice(value_of(settings, name))
        if widened := _widened(distribution, value):
            space[name], start[name] = widened, value
    if all(distribution.single() for distribution in space.values()):
        raise InputError(
            "Every setting is fixed, so there is nothing to search. Give one a range, as in "
            "--space.model.dropout 0.1..0.6."
        )
    names = [name for name in own | declared if name in space]
    return {name: space[name] for name in names}, {name: start[name] for name in names}


def _nearest(distribution: BaseDistribution, value: Any) -> Any:
    choices = extremes(distribution)
    if value in choices:
        return choices[choices.index(value)]
    if not all(type(each) in (int, float) for each in (value, *choices)):
        return choices[0]
    if not isinstance(distribution, Numeric):
        return min(choices, key=lambda choice: abs(choice - value))
    low, high, step = distribution.low, distribution.high, distribution.step
    value = min(max(value, low), high)
    return min(round(low + step * round((value - low) / step), 12), high) if step else value


def _widened(distribution: BaseDistribution, value: Any) -> BaseDistribution | None:
    """A range that holds a preset's value too; None for one that no range holds, as 0 on a log."""
    if isinstance(distribution, CategoricalDistribution):
        choices = [*dict.fromkeys([*distribution.choices, value])]
        numbers = all(type(choice) in (int, float) for choice in choices)
        return CategoricalDistribution(sorted(choices) if numbers else choices)  # type: ignore[type-var]
    assert isinstance(distribution, Numeric)
    if value is None or (distribution.log and value <= 0):
        return None
    ends = min(distribution.low, value), max(distribution.high, value)
    return type(distribution)(*ends, log=distribution.log, step=distribution.step)  # type: ignore[arg-type]
