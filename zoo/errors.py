"""The error that a user can fix, and the checks that raise it."""

import math
from collections.abc import Collection
from difflib import get_close_matches


class InputError(ValueError):
    """Bad data or settings. The message names the cause and the remedy, and stands alone."""


def require_choice(kind: str, name: str, choices: Collection[str]) -> None:
    """Refuse a name that is not among the choices, listing them."""
    if name not in choices:
        guess = "".join(
            f" Did you mean {close!r}?" for close in get_close_matches(name, choices, 1)
        )
        raise InputError(f"Unknown {kind} {name!r}.{guess} Choose from: {', '.join(choices)}.")


def require_within(
    name: str, value: float | None, low: float, high: float = math.inf, *, ends: str = "[]"
) -> None:
    """Refuse a value outside a range whose ``ends`` are written as in mathematics, such as "[)"."""
    if value is None:
        return
    above = value >= low if ends[0] == "[" else value > low
    below = value <= high if ends[1] == "]" else value < high
    if not (above and below and math.isfinite(value)):
        lower = f"at least {low:g}" if ends[0] == "[" else f"above {low:g}"
        upper = f" and at most {high:g}" if ends[1] == "]" else f" and below {high:g}"
        bounds = lower + upper if math.isfinite(high) else lower
        raise InputError(f"{name} is {value}, which is out of range. Give a value {bounds}.")
