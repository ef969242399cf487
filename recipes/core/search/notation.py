"""A setting's range as users write it: ``0.1..0.5``, ``1e-4..0.1 log``, or ``gat, gcn``."""

import json
import re
import warnings
from collections.abc import Callable
from typing import Any

import yaml
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from zoo.errors import InputError

Numeric = FloatDistribution | IntDistribution

FORMS = "Give a range such as 0.1..0.5, 1e-4..0.1,log or 2..8,step=2, or choices such as 64,128."
_RANGE = re.compile(
    r"\[?(?P<low>[-+\de.]*\d)\s*\.\.\s*(?P<high>[-+\de.]+)"
    r"(?P<log>[\s,]+log)?(?:[\s,]+step[\s,=]+(?P<step>[\de.+-]+))?\]?",
    re.IGNORECASE,
)


def read_range(text: str, typed: Callable[[Any], Any]) -> BaseDistribution:
    """Read a range, or choices.

    Args:
        typed: Turns one value's text into the setting's type, or refuses it.
    """
    if found := _RANGE.fullmatch(text := text.strip()):
        low, high = typed(found["low"]), typed(found["high"])
        options: dict[str, Any] = {"log": bool(found["log"])}
        options |= {"step": typed(found["step"])} if found["step"] else {}
        if type(low) not in (int, float):
            raise InputError(f"only numbers have ranges. List the choices, as in {low},{high}.")
        try:
            kind = IntDistribution if isinstance(low, int) else FloatDistribution
            with warnings.catch_warnings(action="error"):  # Optuna would shorten the range.
                return kind(low, high, **options)
        except (ValueError, UserWarning) as error:
            raise InputError(
                f"{text} is no range. Put the lower end first. A log scale must start above 0 and "
                "have no step, and a step must lead from one end to the other."
            ) from error
    choices = dict.fromkeys(as_choice(typed(item)) for item in _items(text))
    return CategoricalDistribution(list(choices))


def write_range(distribution: BaseDistribution) -> str:
    """The text that ``read_range`` reads back."""
    if isinstance(distribution, Numeric):
        text = f"{distribution.low!r}..{distribution.high!r}{' log' if distribution.log else ''}"
        usual = 1 if isinstance(distribution, IntDistribution) else None
        return text if distribution.step == usual else f"{text} step {distribution.step!r}"
    assert isinstance(distribution, CategoricalDistribution)
    return json.dumps(distribution.choices, ensure_ascii=False)


def as_choice(value: Any) -> Any:
    """Optuna stores only scalars, so a list is kept as its text."""
    return json.dumps(value, ensure_ascii=False) if isinstance(value, tuple) else value


def _items(text: str) -> list[Any]:
    """Each choice as text, so that its setting decides the type."""
    listed = text.startswith(("[", "- "))
    try:
        items = yaml.load(text if listed else f"[{text}]", yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise InputError(f"cannot read {text!r}. {FORMS}") from error
    if not items or any(isinstance(item, dict) for item in items):
        raise InputError(f"cannot read {text!r}. {FORMS}")
    return [json.dumps(item) if isinstance(item, list) else item for item in items]
