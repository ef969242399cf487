"""From a recipe and some overrides to what a search will do."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import yaml

from recipes.core.config_file import format_config, read_config
from recipes.core.configuration import configure, lay_over, with_values
from recipes.core.identity import CONFIG_MARK, difference
from recipes.core.search.flags import SPACE, SearchParser
from recipes.core.search.notation import write_range
from recipes.core.search.settings import SearchSettings
from recipes.core.search.space import settle_space
from recipes.core.sources import from_anywhere, short_name
from recipes.core.spaces import Space
from recipes.core.workflow import AnyRecipe
from zoo.errors import InputError


@dataclass(frozen=True)
class Plan:
    """A search, checked and not yet begun."""

    recipe: AnyRecipe
    parser: SearchParser
    search: SearchSettings
    settings: Any
    space: Space
    start: dict[str, Any]
    """The parameters of trial 0."""

    def settings_of(self, params: Mapping[str, Any]) -> Any:
        """The settings of a trial."""
        return with_values(self.settings, self.parser.parse_values(params))

    @property
    def study_name(self) -> str | None:
        """In the database, if there is one."""
        usual = f"{self.recipe.name}-{short_name(self.settings.data)}"
        return None if self.search.storage is None else self.search.study or usual

    @property
    def config(self) -> str:
        """The YAML that repeats this search. The database's URL may hold a password."""
        ranges = {name: write_range(distribution) for name, distribution in self.space.items()}
        own = {name: getattr(self.search, name) for name in ("trials", "timeout", "cost_aware")}
        own |= {"study": self.study_name, "space": ranges}
        data = from_anywhere(self.settings.data)
        settings = format_config(replace(self.settings_of(self.start), data=data))
        return settings + yaml.safe_dump(own, sort_keys=False, allow_unicode=True)


def other_search(saved: str, wanted: str) -> str | None:
    """What sets two configs' searches apart. The same data may lie elsewhere on another machine."""
    return difference(saved, wanted, ignoring=("data", "text_file", "trials", "timeout"))


def plan_search(recipe: AnyRecipe, overrides: Mapping[str, Any]) -> Plan:
    """Lay the overrides over a YAML file, and part the search's settings from the recipe's."""
    parser = SearchParser(recipe)
    chosen = parser.parse_values(overrides)
    fixed = set(chosen)
    if path := chosen.pop("config", None):
        written = read_config(path, parser)
        # A run's own file names every setting, so it only says where to start.
        of_a_run = (
            path.read_bytes().startswith(CONFIG_MARK.encode()) and "cost_aware" not in written
        )
        overruled = {SPACE + name for name in fixed}
        chosen = lay_over({n: value for n, value in written.items() if n not in overruled}, chosen)
        if not of_a_run:
            fixed |= set(written)
    names = [field.name for field in fields(SearchSettings) if field.name in chosen]
    search = SearchSettings(**{name: chosen.pop(name) for name in names})
    ranges = [name for name in chosen if name.startswith(SPACE)]
    own = {name.removeprefix(SPACE): chosen.pop(name) for name in ranges}
    settings = configure(recipe, chosen)

    def apply(params: Mapping[str, Any]) -> Any:
        return with_values(settings, parser.parse_values(params))

    space, start = settle_space(recipe.space, own, fixed, settings, apply)
    _require_sense(recipe, search, apply(start))
    return Plan(recipe, parser, search, settings, space, start)


def _require_sense(recipe: AnyRecipe, search: SearchSettings, settings: Any) -> None:
    if settings.trainer.devices * settings.trainer.num_nodes > 1:
        raise InputError(
            "Each trial runs on one device. In place of --trainer.devices give --workers, and in "
            "place of --trainer.num_nodes give --storage."
        )
    if search.cost_aware and not recipe.workflow.uses_llm(settings):
        raise InputError(
            "--cost_aware weighs the score against an LLM's tokens, but these settings use none. "
            "Choose the features keywords or lme_prop, or leave it out."
        )
    if search.study and not search.storage:
        raise InputError("--study names a study in a database. Give --storage too, or use --out.")
