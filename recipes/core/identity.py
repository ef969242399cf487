"""A run's config.yaml as its identity: what may differ between two attempts at one run."""

import re
from collections.abc import Collection, Mapping
from dataclasses import asdict
from typing import Any

import yaml

from datamodules.batching import BatchSettings, ModeChoice
from recipes.core.features import uses_llm
from zoo.features import FeatureSettings
from zoo.storage import fingerprint
from zoo.training import DeviceSettings

CONFIG_MARK = "# recipe: "
"""Starts a config.yaml that a run wrote."""

WINNER_MARK = "# search winner: "
"""Stands in the config.yaml of a run that a search chose."""

_INCIDENTAL = {"llm.batch_size", "llm.device", "llm.timeout", "features.embedding_device"}
_DEFAULT_LLM = "# The LLM was chosen to suit the hardware.\n"
_KEYWORDS_LINE = re.compile(r"^# keywords: (\w+)$", re.MULTILINE)


def heading(recipe: str, graph: str, features: FeatureSettings | None = None) -> str:
    """Comments: the recipe, the graph's fingerprint, and whether the LLM was left to choose."""
    left_open = features and uses_llm(features) and not (features.llm.name or features.llm.revision)
    return f"{CONFIG_MARK}{recipe}\n# graph: {graph}\n{_DEFAULT_LLM if left_open else ''}"


def winner_mark(params: Mapping[str, Any]) -> str:
    """A comment by which a search knows its own run, and whether that is still the best."""
    return f"{WINNER_MARK}{fingerprint(dict(sorted(params.items())))}\n"


def earlier_llm(saved: str, wanted: str) -> dict[str, Any]:
    """The model that an earlier attempt chose, if this one names none either."""
    if _DEFAULT_LLM not in saved or _DEFAULT_LLM not in wanted:
        return {}
    return {name: _decisive(saved)[f"llm.{name}"] for name in ("name", "revision")}


def earlier_mode(saved: str) -> ModeChoice:
    """How an earlier attempt read the graph; ``auto`` if it did not get that far."""
    return _decisive(saved)["batches.mode"]


def with_keywords(config: str, keywords: str) -> str:
    """Add the fingerprint of the keywords, which an LLM may choose otherwise if asked again."""
    return f"{config}# keywords: {keywords}\n"


def keywords_of(config: str) -> str | None:
    """That fingerprint, if a config has one."""
    found = _KEYWORDS_LINE.search(config)
    return found[1] if found else None


def difference(saved: str, wanted: str, ignoring: Collection[str] = ()) -> str | None:
    """A setting that makes ``saved`` the config of another run; None if it is the same run's."""
    old, new = _decisive(saved), _decisive(wanted)
    new |= _dotted({"llm": earlier_llm(saved, wanted)})
    if "auto" in (old["batches.mode"], new["batches.mode"]):  # One has yet to choose.
        new["batches.mode"] = old["batches.mode"]
    for name in (name for name in old | new if name not in ignoring):
        if name not in old:
            return name
        if name not in new or old[name] != new[name]:
            return f"{name}: {old[name]}"
    return None


def _decisive(config: str) -> dict[str, Any]:
    try:
        tree = yaml.safe_load(config)
    except (yaml.YAMLError, ValueError):
        tree = None
    values = dict(re.findall(r"^# (recipe|graph|start): (.*)$", config, re.MULTILINE))
    # An earlier release's file lacks the later settings, and meant their defaults.
    defaults = asdict(FeatureSettings())
    values |= _dotted({"llm": defaults.pop("llm"), "features": defaults})
    values |= _dotted({"trainer": asdict(DeviceSettings()) | {"cuda_graphs": False}})
    values |= _dotted(
        yaml.safe_load(yaml.safe_dump({"batches": asdict(BatchSettings(mode="full"))}))
    )
    values |= _dotted(tree if isinstance(tree, dict) else {})
    # A server may move. If it then answers otherwise, the keywords' fingerprint tells.
    values["llm.url"] = "set" if values["llm.url"] else "unset"
    return {name: value for name, value in values.items() if name not in _INCIDENTAL}


def _dotted(tree: dict[str, Any]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value in tree.items():
        nested = isinstance(value, dict)
        values |= {f"{key}.{name}": v for name, v in value.items()} if nested else {key: value}
    return values
