"""From a command and some overrides to its settings."""

from collections.abc import Mapping
from dataclasses import replace
from operator import attrgetter
from typing import Any

from recipes.core.command import Command, Settings
from recipes.core.config_file import read_config
from recipes.core.features import uses_llm
from recipes.core.parser import SettingsParser
from recipes.core.presets import PRESETS
from recipes.core.recipe import Recipe, RunSettings
from recipes.core.table_flags import TABLE_TYPES
from recipes.core.text.recipe import TextRecipe
from zoo.errors import require_choice
from zoo.features import FeatureSettings
from zoo.graph.tables import TableSettings

_REVISIONS = {
    "model.encoder": "model.revision",
    "llm.name": "llm.revision",
    "features.embedding_model": "features.embedding_revision",
    "features.encoder": "features.encoder_revision",
}


def configure(command: Command[Settings], overrides: Mapping[str, Any] | None = None) -> Settings:
    """Lay a preset, a YAML file and the overrides over the command's defaults, in that order.

    Args:
        command: A recipe or a tool, which gives the defaults.
        overrides: By the flags' names, such as ``model.dropout``, ``preset`` and ``config``.
    """
    parser = SettingsParser(command)
    chosen = parser.parse_values(overrides or {})
    if path := chosen.pop("config", None):
        chosen = lay_over(read_config(path, parser), chosen)
    preset = chosen.pop("preset", None)
    if isinstance(command, TextRecipe):
        chosen = lay_over(parser.parse_values(command.underlay(preset, chosen)), chosen)
    elif preset is not None:
        chosen = lay_over(parser.parse_values(_preset_values(preset, command, chosen)), chosen)
    groups = dict(command.groups)
    if "features" in groups:
        chosen["features.llm"] = replace(groups.pop("llm"), **_under("llm", chosen))
    values = {prefix: replace(group, **_under(prefix, chosen)) for prefix, group in groups.items()}
    table = {name: chosen.pop(name) for name in TABLE_TYPES if name in chosen}
    values["table"] = TableSettings(**table)
    return command.settings_type(**_under("", chosen), **values)


def with_values(settings: Any, values: Mapping[str, Any]) -> Any:
    """Change some groups' settings to typed values, by dotted name."""
    stale = {
        revision: None
        for name, revision in _REVISIONS.items()
        if name in values and values[name] != value_of(settings, name)
    }
    values = stale | dict(values)
    if llm := _under("llm", values):
        values["features.llm"] = replace(value_of(settings, "features.llm"), **llm)
    prefixes = {name.partition(".")[0] for name in values} - {"llm"}
    groups = {p: replace(getattr(settings, p), **_under(p, values)) for p in prefixes}
    return replace(settings, **groups)


def value_of(settings: object, name: str) -> Any:
    """A setting by its dotted name."""
    return attrgetter(f"features.{name}" if name.startswith("llm.") else name)(settings)


def lay_over(lower: dict[str, Any], upper: dict[str, Any]) -> dict[str, Any]:
    """Naming another model leaves the old one's revision behind."""
    replaced = [name for name in _REVISIONS if name in lower and name in upper]
    stale = {_REVISIONS[name] for name in replaced if lower[name] != upper[name]}
    return {name: value for name, value in lower.items() if name not in stale} | upper


def _preset_values(name: str, command: Command, chosen: dict[str, Any]) -> dict[str, Any]:
    require_choice("preset", name, PRESETS)
    sections = ["all"]
    if isinstance(command, Recipe):
        sections += [chosen.get("model.backbone", command.model.backbone), command.task.__name__]
    sections.append(chosen.get("data", RunSettings.data))
    default = command.groups.get("features", FeatureSettings())
    features = default, FeatureSettings(chosen.get("features.name", "auto"))
    if any(map(uses_llm, features)):
        sections.append("LME")
    if any("lme_prop" in each.parts for each in features):
        sections.append("LME-Prop")
    values: dict[str, Any] = {}
    for section in sections:
        values |= PRESETS[name].get(section, {})
    groups = command.groups if isinstance(command, Recipe) else ("features", "llm")
    return {key: value for key, value in values.items() if key.partition(".")[0] in groups}


def _under(prefix: str, values: Mapping[str, Any]) -> dict[str, Any]:
    parts = ((*name.rpartition("."), value) for name, value in values.items())
    return {name: value for group, _, name, value in parts if group == prefix}
