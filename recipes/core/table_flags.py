"""The settings that say how to read a table. Their values are users' names, so never YAML."""

from collections.abc import Sequence
from typing import Any, get_origin, get_type_hints

from docstring_parser import parse_from_object
from jsonargparse import ArgumentParser

from zoo.errors import InputError
from zoo.graph.tables import TableSettings

TABLE_TYPES = get_type_hints(TableSettings)
NAME_LISTS = {name for name, hint in TABLE_TYPES.items() if get_origin(hint) is tuple}
NAMES = NAME_LISTS | {name for name, hint in TABLE_TYPES.items() if hint == str | None}
"""The settings whose values are kept as written, even if they look like 2020, null or a: b."""


def add_table_flags(parser: ArgumentParser) -> None:
    """Add a flag for each field of ``TableSettings``, such as ``--label-map A=B C=D``."""
    group = parser.add_argument_group("your own data")
    documented = {field.arg_name: field for field in parse_from_object(TableSettings).params}
    for name, hint in TABLE_TYPES.items():
        options: dict[str, Any] = {"type": hint, "default": getattr(TableSettings(), name)}
        if name in NAMES:
            # Gathering even the single ones lets a repeated flag be refused instead of dropped.
            options = {"action": "extend", "nargs": "+" if name in NAME_LISTS else 1}
            options["metavar"] = "NAME"
        text = str(documented[name].description).replace("%", "%%").replace("``", "")
        group.add_argument(flag_of(name), dest=name, help=text, **options)


def flag_of(name: str) -> str:
    """A setting's flag, as the help shows it."""
    return f"--{name.replace('_', '-') if name in TABLE_TYPES else name}"


def parse_names(setting: str, value: object) -> tuple[str, ...] | str | None:
    """Take a name or several, as the setting requires. None unsets it."""
    names = [] if value is None else [value] if isinstance(value, str) else value
    if not isinstance(names, Sequence) or not all(isinstance(name, str) for name in names):
        raise InputError(f"{setting} takes names, not {value!r}. Put each name in quotes.")
    if setting in NAME_LISTS:
        return tuple(names)
    if len(names) > 1:
        raise InputError(f"{setting} takes one name, not {', '.join(names)}. Keep one.")
    return names[0] if names else None
