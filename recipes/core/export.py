"""The work of ``python -m recipes.featurize``."""

import io
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count, groupby
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console
from scipy.sparse import issparse, save_npz

from datamodules import load
from datamodules.tables import find_table
from recipes.core.command import Tool, feature_groups
from recipes.core.config_file import format_config
from recipes.core.configuration import configure
from recipes.core.display import feature_summary, graph_summary
from recipes.core.features import KEYWORDS_FILE, uses_llm, with_pinned_models, write_keywords
from recipes.core.folder import lock_folder
from recipes.core.recipe import RunSettings
from recipes.core.sources import from_anywhere, path_of, slug
from recipes.core.terminal import say
from recipes.core.workers import enlist, require_same_job
from zoo.errors import InputError
from zoo.features import FeatureSettings, Pipeline, build
from zoo.graph import Graph, Matrix, audit
from zoo.graph.tables import TableSettings
from zoo.progress import showing_on
from zoo.storage import write_atomically
from zoo.training import DeviceSettings, Team, find_place, together

INDEX, CONFIG = "features.json", "featurize.yaml"
_SUFFIXES = (".npz", ".npy", ".ids.json", ".vocabulary.json")


@dataclass(frozen=True, kw_only=True)
class FeaturizeSettings:
    """What to featurise."""

    data: str = RunSettings.data
    """A table, a folder of tables, or a built-in data set. It needs no labels or links."""
    text_file: Path | None = None
    """For an OGB set, a file of the papers' MAG ids, titles and abstracts, separated by tabs."""
    out: Path = Path("features")
    """The folder to write to."""
    overwrite: bool = False
    """Replace the features that --out holds. No other file is ever replaced."""
    table: TableSettings = field(default_factory=TableSettings)
    features: FeatureSettings
    trainer: DeviceSettings = field(default_factory=DeviceSettings)


FEATURIZE = Tool(
    "featurize",
    FeaturizeSettings,
    feature_groups(FeatureSettings()) | {"trainer": DeviceSettings()},
)


def featurize(
    overrides: Mapping[str, Any] | None = None, *, console: Console | None = None
) -> Path:
    """Do as the command does with the flags of these names, and give the folder."""
    settings = configure(FEATURIZE, overrides)
    lead, follow = partial(_export, settings, console or Console()), partial(_assist, settings)
    return together(find_place(settings.trainer), lead, follow)


def _export(settings: FeaturizeSettings, console: Console, team: Team) -> Path:
    graph = _read(settings, team)
    features = with_pinned_models(settings.features)
    config = format_config(replace(settings, data=from_anywhere(settings.data), features=features))

    out, stems = settings.out.expanduser(), _file_stems(graph.nodes)
    names = {CONFIG, *(stem + suffix for stem in stems.values() for suffix in _SUFFIXES)}
    names |= {KEYWORDS_FILE} if uses_llm(features) else set()
    with lock_folder(out):
        earlier = _replaceable(out, names, _input_files(settings.data, graph), settings.overwrite)
        console.print(graph_summary(settings.data, graph, audit(graph)))
        pipeline = build(enlist(team, features))
        with showing_on(console):
            featurised = pipeline.fit_transform(graph)
        console.print(feature_summary(pipeline, featurised))

        # An index without node types claims the names, so that a rerun can finish the job.
        _write_json(out / INDEX, {"files": sorted(names | {path.name for path in earlier})})
        for path in earlier:
            path.unlink()
        write_atomically(out / CONFIG, config.encode())
        if pipeline.keywords:
            write_keywords(pipeline.keywords, graph, out / KEYWORDS_FILE)
        types = {
            name: _write_type(out / stems[name], nodes.ids, nodes.x, pipeline, name)
            for name, nodes in featurised.nodes.items()
            if nodes.x is not None
        }
        written = sorted(name for name in names if (out / name).exists())
        _write_json(out / INDEX, {"types": types, "files": written})
    say(console, f"Wrote {', '.join([INDEX, *written])} in {out}")
    return out


def _assist(settings: FeaturizeSettings, team: Team) -> None:
    """Another device's part: a share of the texts, which reaches the leader through the cache."""
    graph = _read(settings, team)
    with showing_on(Console(quiet=True)):
        build(enlist(team)).fit(graph)


def _read(settings: FeaturizeSettings, team: Team) -> Graph:
    with team.leader_first():
        graph = load(settings.data, settings.table, text_file=settings.text_file)
    require_same_job(team, settings, graph)
    return graph.with_labelled_nodes()


def _file_stems(node_types: Iterable[str]) -> dict[str, str]:
    """Names that are safe and distinct on any file system, whatever the types are called."""
    stems: dict[str, str] = {}
    for node_type in node_types:
        plain, taken = slug(node_type) or "nodes", {stem.casefold() for stem in stems.values()}
        candidates = (plain if number == 1 else f"{plain}-{number}" for number in count(1))
        stems[node_type] = next(stem for stem in candidates if stem.casefold() not in taken)
    return stems


def _input_files(data: str, graph: Graph) -> list[Path]:
    """The file that ``--data`` names, and those that its graph.yaml does."""
    if (path := path_of(data)) is None:
        return []
    files = [path]
    if graph.layout and graph.layout.form != "table":
        folder = path if path.is_dir() else path.parent
        for name, table in graph.layout.tables.items():
            files += [folder / table.file if table.file else find_table(folder, name) or path]
    return [file for file in files if file.is_file()]


def _replaceable(out: Path, names: set[str], inputs: list[Path], overwrite: bool) -> list[Path]:
    """The files of the earlier export in a folder. Refuse if anything else is in the way."""
    try:
        index = json.loads((out / INDEX).read_bytes())
        claimed, finished = {INDEX, *index["files"]}, "types" in index
    except (OSError, ValueError, LookupError, TypeError):
        claimed, finished = set(), False
    present = [path for path in sorted(out.iterdir()) if path.name in {INDEX, *names, *claimed}]
    for path in present:
        if path.is_file() and any(path.samefile(source) for source in inputs):
            raise InputError(f"{path} is part of the data. Give another --out.")
        if path.name not in claimed or not path.is_file():
            raise InputError(
                f"{path} is not from featurize, which needs that name. "
                "Give another --out, or move it."
            )
    if finished and not overwrite:
        raise InputError(f"{out} holds features already. Give another --out, or add --overwrite.")
    return [path for path in present if path.name != INDEX]


def _write_type(
    stem: Path, ids: Iterable[str], x: Matrix, pipeline: Pipeline, node_type: str
) -> dict[str, Any]:
    """Write one type's files, and give its entry in the index."""
    sparse, columns = issparse(x), pipeline.columns(node_type)
    matrix = stem.with_suffix(".npz" if sparse else ".npy")
    (save_npz if sparse else np.save)(content := io.BytesIO(), x)
    write_atomically(matrix, content.getvalue())
    entry: dict[str, Any] = {"matrix": matrix.name, "shape": x.shape}
    # JSON, because a CSV file that is safe in a spreadsheet would alter an id such as @ada.
    for kind, names in (("ids", ids), ("vocabulary", (column.name for column in columns))):
        _write_json(path := stem.with_suffix(f".{kind}.json"), list(names))
        entry[kind] = path.name
    parts = groupby(column.part for column in columns)
    return entry | {"widths": {part: len(list(run)) for part, run in parts}}


def _write_json(path: Path, value: object) -> None:
    # ASCII, so that any tool reads it rightly, whatever encoding it assumes.
    write_atomically(path, json.dumps(value, indent=1).encode() + b"\n")
