"""The dotted names of a search: its recipe's, its own, and ``space.NAME`` for each range."""

import json
from argparse import SUPPRESS, Action
from collections.abc import Mapping
from typing import Any, get_type_hints

from optuna.distributions import BaseDistribution

from recipes.core.parser import SettingsParser
from recipes.core.search.notation import FORMS, read_range, write_range
from recipes.core.search.settings import SearchSettings
from recipes.core.workflow import AnyRecipe
from zoo.errors import InputError

SPACE = "space."
_UNTUNABLE = {
    "trainer.devices",
    "trainer.num_nodes",
    "trainer.monitor",
    "trainer.accelerator",
    "llm.url",
    # Trials must be scored alike.
    "task.name",
    "task.relations",
    "task.positive",
    "task.shots",
    "task.candidates",
    "task.val_queries",
    "task.test_queries",
    "task.probes",
    "task.unseen_share",
}


class _Joined(Action):
    """Takes a range that was typed without quotes, as several words."""

    def __call__(self, parser: Any, given: Any, words: Any, flag: str | None = None) -> None:
        setattr(given, self.dest, ",".join(word.strip(",") for word in words))


class SearchParser(SettingsParser):
    """Gives a distribution for each ``space.NAME``."""

    def __init__(self, recipe: AnyRecipe) -> None:
        super().__init__(recipe, f"search {recipe.name}")
        self.groups += ("space", *(SPACE + group for group in self.groups))
        declared = "; ".join(f"{name} {write_range(of)}" for name, of in recipe.space.items())
        group = self._parser.add_argument_group(
            "search",
            description=f"The space is: {declared}. --{SPACE}NAME RANGE changes or adds a setting. "
            f"{FORMS} A setting that is given a value leaves the space.",
        )
        for name in [name for name in self._types if "." in name and name not in _UNTUNABLE]:
            group.add_argument(f"--{SPACE}{name}", nargs="+", action=_Joined, help=SUPPRESS)
            self._types[SPACE + name] = str
        group.add_class_arguments(SearchSettings, as_group=False)
        self._types |= get_type_hints(SearchSettings)

    def full_name(self, written: str) -> str:
        if not written.startswith(SPACE):
            if written == "space":
                raise InputError(f"Name each setting, as in --{SPACE}model.dropout 0.1..0.5.")
            return super().full_name(written)
        name = super().full_name(written.removeprefix(SPACE))
        if SPACE + name not in self._types:
            raise InputError(f"{name} must be the same in all trials. Give it one value.")
        return SPACE + name

    def parse_values(self, values: Mapping[str, Any]) -> dict[str, Any]:
        parsed: dict[str, Any] = {}
        for written, value in values.items():
            if (name := self.full_name(written)).startswith(SPACE):
                parsed[name] = self._range(name.removeprefix(SPACE), value)
            else:
                parsed |= super().parse_values({name: value})
        return parsed

    def _kind(self, name: str) -> str:
        hint = f" (a range or choices go to --{SPACE}{name})" if SPACE + name in self._types else ""
        return "a number of seconds" if name == "timeout" else super()._kind(name) + hint

    def _range(self, name: str, value: object) -> BaseDistribution:
        if isinstance(value, BaseDistribution):
            text = write_range(value)
        else:
            text = value if isinstance(value, str) else json.dumps(value, default=str)
        try:
            return read_range(text, lambda item: self.parse_values({name: item})[name])
        except InputError as error:
            hint = "" if FORMS in str(error) else f" {FORMS}"
            raise InputError(f"{SPACE}{name}: {error}{hint}") from error
