"""The dotted names of a command and their types, read from its settings classes."""

import json
import re
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from itertools import groupby
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from jsonargparse import ArgumentError, ArgumentParser, set_parsing_settings

from recipes.core.command import Command
from recipes.core.presets import PRESETS
from recipes.core.table_flags import NAMES, TABLE_TYPES, add_table_flags, flag_of, parse_names
from zoo.errors import InputError

set_parsing_settings(docstring_parse_attribute_docstrings=True)

ALIASES = {
    "features": "features.name",
    "llm": "llm.name",
    "llm-url": "llm.url",
    "monitor": "trainer.monitor",
    "task": "task.name",
}

_IN_WORDS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number such as 0.5",
    str: "a name",
    Path: "a path",
    tuple: "a list such as [first, second]",
    NoneType: "null",
}


class SettingsParser:
    """Checks flags and overrides, and returns those that were given, typed, by dotted name."""

    def __init__(self, command: Command, name: str = "") -> None:
        self.groups = tuple(command.groups)
        self._command = f"python -m recipes.{name or command.name}"
        known = {f"{p}.{name}" for p, group in command.groups.items() for name in vars(group)}
        self._aliases = {short: name for short, name in ALIASES.items() if name in known}
        shorts = ", ".join(f"--{short} for --{name}" for short, name in self._aliases.items())
        self._parser = parser = ArgumentParser(
            usage=f"{self._command} [--NAME VALUE ...]",
            description="Flags override --config, which overrides --preset and the defaults. "
            f"Short forms: {shorts}.",
            allow_abbrev=False,
            exit_on_error=False,
        )
        parser.add_argument("--config", type=Path | None, help="A YAML file of these settings.")
        parser.add_argument(
            "--preset",
            type=str | None,
            help=f"One of: {', '.join(getattr(command, 'presets', PRESETS))}.",
        )
        self._types: dict[str, Any] = {"config": Path, "preset": str}
        nested = {"table", *self.groups}
        names = parser.add_class_arguments(command.settings_type, as_group=False, skip=nested)
        self._types |= {name: get_type_hints(command.settings_type)[name] for name in names}
        add_table_flags(parser)
        self._types |= TABLE_TYPES
        for prefix, defaults in command.groups.items():
            # as_group would claim --features and --model for files.
            group = parser.add_argument_group(prefix)
            group.add_class_arguments(type(defaults), prefix, as_group=False, skip=nested)
            for name, hint in get_type_hints(type(defaults)).items():
                if name in vars(defaults) and name not in nested:
                    parser.set_defaults({f"{prefix}.{name}": getattr(defaults, name)})
                    self._types[f"{prefix}.{name}"] = hint

    def parse_flags(self, arguments: Sequence[str]) -> dict[str, Any]:
        """Read a command line. ``--help`` prints the help and exits."""
        flags = self._with_lists([*map(self._full_flag, arguments, [*arguments[1:], "--"])])
        try:
            given = self._parser.parse_args(flags, defaults=False)
        except ArgumentError as error:
            if refused := re.match(r'Parser key "(.+?)"', str(error)):
                name = refused[1]
                raise InputError(f"{flag_of(name)} takes {self._kind(name)}.") from error
            raise InputError(
                f"Cannot read the flags: {error}. Give each as --NAME VALUE, with quotes around a "
                f"value that has spaces; see {self._command} --help."
            ) from error
        return {
            name: parse_names(name, value) if name in NAMES else value
            for name, value in given.items()
        }

    def parse_values(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Read values, or their text, by dotted name."""
        parsed = {}
        for written, value in values.items():
            name = self.full_name(written)
            if name in NAMES:
                parsed[name] = parse_names(name, value)
                continue
            refusal = InputError(f"{name} takes {self._kind(name)}, not {value!r}.")
            # jsonargparse lets None through for every type.
            if value is None and NoneType not in get_args(self._types[name]):
                raise refusal
            try:
                parsed[name] = self._parser.parse_object({name: value}, defaults=False)[name]
            except ArgumentError as error:
                raise refusal from error
        return parsed

    def _with_lists(self, arguments: Sequence[str]) -> list[str]:
        """Let a group's list of names be typed as words, which are kept as they are written."""
        lists = tuple[str, ...], tuple[str, ...] | None
        joined: list[str] = []
        for are_flags, group in groupby(arguments, lambda argument: argument.startswith("--")):
            words, name = list(group), joined[-1][2:] if joined else ""
            is_yaml = words[0].startswith("[") or words == ["null"]
            if not are_flags and not is_yaml and "." in name and self._types.get(name) in lists:
                words = [json.dumps(words, ensure_ascii=False)]
            joined += words
        return joined

    def _full_flag(self, argument: str, following: str) -> str:
        if not argument.startswith("--") or argument == "--help":
            return argument
        written, equals, value = argument.removeprefix("--").partition("=")
        name = self.full_name(written)
        if self._types[name] is bool and not equals and following.startswith("--"):
            return f"{flag_of(name)}=true"
        return f"{flag_of(name)}{equals}{value}"

    def full_name(self, written: str) -> str:
        """The setting that a flag or key means. Hyphens and underscores are alike."""
        name = self._aliases.get(written.replace("_", "-"), written).replace("-", "_")
        if name in self._types:
            return name
        last_part = name.rpartition(".")[2]
        guesses = [known for known in self._types if known.endswith(f".{last_part}")]
        guesses += get_close_matches(name, self._types, 1, cutoff=0.75)
        guess = f" Did you mean {guesses[0]!r}?" if guesses else ""
        raise InputError(f"Unknown setting {written!r}.{guess} {self._command} --help lists them.")

    def _kind(self, name: str) -> str:
        return _in_words(self._types[name])


def _in_words(hint: Any) -> str:
    origin = get_origin(hint) or hint
    if origin is Literal:
        return f"one of {', '.join(map(str, get_args(hint)))}"
    if origin in (Union, UnionType):
        return " or ".join(map(_in_words, get_args(hint)))
    return _IN_WORDS[origin]
