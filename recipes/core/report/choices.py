"""A setting's value, as text and as one of a list of choices."""

from collections.abc import Sequence
from typing import Any


def spell(value: Any) -> str:
    """As in YAML, with floats rounded to four digits."""
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(spell, value))}]"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.4g}"
    return "null" if value is None else str(value) or '""'


def place_among(choices: Sequence[Any], value: Any) -> int | None:
    """Where a value is in a list. True is not 1, but a tuple is the list that storage made it."""
    key = _key(value)
    return next((place for place, choice in enumerate(choices) if _key(choice) == key), None)


def _key(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return list(map(_key, value))
    return isinstance(value, bool), value
