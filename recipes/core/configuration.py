"""From a recipe and some overrides to the settings of a run."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from recipes.core.config_file import read_config
from recipes.core.parser import SettingsParser
from recipes.core.presets import PRESETS
from recipes.core.recipe import Recipe, RunSettings
from recipes.core.table_flags import TABLE_TYPES
from zoo.errors import require_choice
from zoo.graph.tables import TableSettings


def configure(recipe: Recipe, overrides: Mapping[str, Any] | None = None) -> RunSettings:
    """Lay a preset, a YAML file and the overrides over the recipe's defaults, in that order.

    Args:
        recipe: Gives the defaults.
        overrides: By the flags' names, such as ``model.dropout``, ``preset`` and ``config``.
    """
    parser = SettingsParser(recipe)
    chosen = parser.parse_values(overrides or {})
    if path := chosen.pop("config", None):
        chosen = read_config(path, parser) | chosen
    if (preset := chosen.pop("preset", None)) is not None:
        chosen = parser.parse_values(_preset_values(preset, recipe, chosen)) | chosen
    groups = {
        prefix: replace(defaults, **_under(prefix, chosen))
        for prefix, defaults in recipe.groups.items()
    }
    table = TableSettings(**{name: chosen.pop(name) for name in TABLE_TYPES if name in chosen})
    return RunSettings(**_under("", chosen), table=table, **groups)


def _preset_values(name: str, recipe: Recipe, chosen: dict[str, Any]) -> dict[str, Any]:
    require_choice("preset", name, PRESETS)
    backbone = chosen.get("model.backbone", recipe.model.backbone)
    values: dict[str, Any] = {}
    for section in ("all", backbone, recipe.task.__name__, chosen.get("data", RunSettings.data)):
        values |= PRESETS[name].get(section, {})
    return values


def _under(prefix: str, values: dict[str, Any]) -> dict[str, Any]:
    parts = ((*name.rpartition("."), value) for name, value in values.items())
    return {name: value for group, _, name, value in parts if group == prefix}
