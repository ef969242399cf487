"""The error that a user can fix, and the checks that raise it."""

from collections.abc import Collection
from difflib import get_close_matches


class InputError(ValueError):
    """Bad data or settings. The message names the cause and the remedy, and stands alone."""


def require_choice(kind: str, name: str, choices: Collection[str]) -> None:
    """Refuse a name that is not among the choices, listing them."""
    if name not in choices:
        guess = "".join(f" Did you mean {close!r}?" for close in get_close_matches(name, choices, 1))
        raise InputError(f"Unknown {kind} {name!r}.{guess} Choose from: {', '.join(choices)}.")
