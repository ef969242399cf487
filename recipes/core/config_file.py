"""Settings as YAML."""

from collections.abc import Collection, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import yaml

from recipes.core.parser import SettingsParser
from recipes.core.sources import absolute
from recipes.core.table_flags import NAMES
from zoo.errors import InputError


def read_config(path: Path, parser: SettingsParser) -> dict[str, Any]:
    """Read settings that are nested under their prefix or written with dots."""
    try:
        root = yaml.compose(path.read_bytes(), yaml.SafeLoader)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Give a YAML file.") from error
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}, line {line}: {error.problem}. Mend the YAML there.") from error
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    if not isinstance(root, yaml.MappingNode):
        raise InputError(f"{path} holds no settings. Write them as lines such as 'seeds: 5'.")

    settings: dict[str, Any] = {}
    for line, written, node in _entries(root, parser.groups):
        try:
            name = parser.full_name(written)
            value = parser.parse_values({name: _names(node) if name in NAMES else _text(node)})
            if name in settings:
                raise InputError(f"{name} is set twice. Keep one.")
            if name == "config":
                raise InputError("One config file cannot name another. Merge the two.")
        except InputError as error:
            raise InputError(f"{path}, line {line}: {error}") from error
        settings |= value
    return settings


def format_config(settings: Any) -> str:
    """Write all that decides a command's results, which leaves out where they go."""
    values = {"data": settings.data} | settings.table.given
    for name, value in asdict(settings).items():
        if name == "features":
            values |= {"features": value, "llm": value.pop("llm")}
        elif name == "text_file":
            values |= {name: str(absolute(value))} if value else {}
        elif name not in ("out", "overwrite", "report", "table"):
            values[name] = value
    return yaml.safe_dump(values, sort_keys=False, allow_unicode=True)


def _entries(
    mapping: yaml.MappingNode, groups: Collection[str], prefix: str = ""
) -> Iterator[tuple[int, str, yaml.Node]]:
    """Walk the nodes, since a loaded dictionary has lost its lines and its repeated keys."""
    for key, node in mapping.value:
        if isinstance(node, yaml.MappingNode) and f"{prefix}{key.value}" in groups:
            yield from _entries(node, groups, f"{prefix}{key.value}.")
        elif f"{prefix}{key.value}" not in groups or _text(node) is not None:
            yield key.start_mark.line + 1, f"{prefix}{key.value}", node


def _names(node: yaml.Node) -> list[str]:
    """Columns may be named null or no, so only an empty value leaves such a setting unset."""
    items = node.value if isinstance(node, yaml.SequenceNode) else [node]
    scalars = [item for item in items if isinstance(item, yaml.ScalarNode)]
    if len(scalars) < len(items):
        raise InputError("Give a name or a list of them, such as [Title, 'a: b', A=B].")
    return [item.value for item in scalars if item.value or item.style]


def _text(node: yaml.Node) -> str | None:
    """Leave typing to the setting, as for a flag: YAML would read a folder named 010 as 8."""
    if node.tag == "tag:yaml.org,2002:null":
        return None
    return node.value if isinstance(node, yaml.ScalarNode) else yaml.serialize(node).strip()
