"""A run's folder: claiming it, and what it holds."""

import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout

from zoo.errors import InputError
from zoo.storage import write_atomically
from zoo.storage.checkpoint import MANIFEST
from zoo.training import Fit

RUNS = Path("runs")
CONFIG_MARK = "# recipe: "
"""Starts a config.yaml that a run wrote."""

Value = TypeVar("Value")


class TakenError(InputError):
    """The folder belongs to another run."""


@dataclass(frozen=True)
class RunFolder:
    """The files of one run. metrics.json comes last, and marks the run as finished."""

    path: Path

    @property
    def config_file(self) -> Path:
        return self.path / "config.yaml"

    @property
    def metrics_file(self) -> Path:
        return self.path / "metrics.json"

    @property
    def seeds_folder(self) -> Path:
        return self.path / "seeds"

    @property
    def checkpoint(self) -> Path:
        return self.path / "checkpoint"

    @property
    def predictions_file(self) -> Path:
        return self.path / "predictions.csv"

    @property
    def report_file(self) -> Path:
        return self.path / "report.html"

    @property
    def results(self) -> list[Path]:
        """Those of the run's outputs that are there, metrics.json first."""
        paths = (self.metrics_file, self.report_file, self.predictions_file, self.checkpoint)
        return [path for path in paths if path.exists()]

    @property
    def has_model(self) -> bool:
        return (self.checkpoint / MANIFEST).exists()

    @property
    def finished(self) -> bool:
        return self.metrics_file.exists()

    @property
    def has_fits(self) -> bool:
        """Whether a run got far enough here to have something to keep."""
        return self.seeds_folder.exists() or (self.finished and self.has_model)

    def state_file(self, seed: int) -> Path:
        return self.seeds_folder / f"{seed}.ckpt"

    def fit_file(self, seed: int) -> Path:
        return self.seeds_folder / f"{seed}.json"

    def baseline_file(self, seed: int) -> Path:
        return self.seeds_folder / f"{seed}.text_only.json"

    def read_fit(self, seed: int) -> Fit | None:
        """A finished seed's result."""
        return _read_json(self.fit_file(seed), Fit)

    def read_baseline(self, seed: int) -> dict[str, float] | None:
        return _read_json(self.baseline_file(seed), dict)

    def write_baseline(self, seed: int, scores: dict[str, float]) -> None:
        _write_json(self.baseline_file(seed), scores)

    def write_fit(self, seed: int, fit: Fit) -> None:
        _write_json(self.fit_file(seed), asdict(fit))
        self.state_file(seed).unlink(missing_ok=True)

    def write_metrics(self, metrics: dict[str, Any]) -> None:
        """Finish the run, unless it is finished already."""
        if not self.finished:
            _write_json(self.metrics_file, metrics)

    def clear(self) -> None:
        """Delete the run's files and no others. Cut short, this leaves an unfinished run."""
        for path in [*self.results, *self.seeds_folder.glob("[0-9]*.json")]:
            if path == self.checkpoint and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()
        for path in self.seeds_folder.glob("[0-9]*.ckpt"):
            path.unlink()
        with suppress(OSError):
            self.seeds_folder.rmdir()


@contextmanager
def claim_folder(
    out: Path | None, stem: str, config: str, *, overwrite: bool = False
) -> Iterator[RunFolder]:
    """Hold, for this process alone, a folder that is unused or was started with this config.

    Args:
        out: The folder. If None, an unfinished ``runs/STEM-N`` of this config, or else a new one.
        stem: The start of a numbered folder's name.
        config: The text of config.yaml, which identifies the run.
        overwrite: Delete a finished or different run that ``out`` holds.
    """
    with ExitStack() as held:
        if out:
            yield held.enter_context(_hold(RunFolder(out.expanduser()), config, overwrite))
            return
        for candidate in _numbered(stem, config):
            with suppress(TakenError):
                folder = held.enter_context(_hold(candidate, config))
                break
        yield folder


def _numbered(stem: str, config: str) -> Iterator[RunFolder]:
    started = (path.parent.name for path in RUNS.glob(f"{stem}-*/config.yaml"))
    suffixes = (name.removeprefix(f"{stem}-") for name in started)
    numbers = sorted(int(suffix) for suffix in suffixes if suffix.isdecimal())
    for number in numbers:
        folder = RunFolder(RUNS / f"{stem}-{number}")
        if not folder.finished and _saved_config(folder) == config:
            yield folder
    for number in count(max(numbers, default=0) + 1):
        yield RunFolder(RUNS / f"{stem}-{number}")


@contextmanager
def _hold(folder: RunFolder, config: str, overwrite: bool = False) -> Iterator[RunFolder]:
    with _lock(folder.path):
        _require_no_users_files(folder)
        saved = _saved_config(folder)
        if overwrite and saved and (folder.finished or saved != config):
            folder.clear()
            saved = ""
        if saved:
            _require_same_run(folder, config)
        else:
            write_atomically(folder.config_file, config.encode())
        try:
            yield folder
        except InputError:
            # With nothing to resume, the folder is free for the corrected command.
            if not saved and not folder.has_fits:
                folder.config_file.unlink()
            raise


def _lock(path: Path) -> AbstractContextManager[object]:
    """The system releases this lock however the process ends."""
    try:
        path.mkdir(parents=True, exist_ok=True)
        return FileLock(path / ".lock").acquire(blocking=False)
    except Timeout as error:
        raise TakenError(
            f"Another run is using {path}. Wait for it to end, or give another --out."
        ) from error
    except OSError as error:
        raise InputError(
            f"Cannot write to the folder {path}: {error.strerror}. Give another --out."
        ) from error


def _require_no_users_files(folder: RunFolder) -> None:
    if _saved_config(folder).startswith(CONFIG_MARK):
        # A copy of some run's config.yaml does not make the files beside it a run's.
        in_the_way = [] if folder.has_fits else folder.results
    else:
        paths = (folder.config_file, folder.seeds_folder, *folder.results)
        in_the_way = [path for path in paths if path.exists()]
    if in_the_way:
        raise TakenError(
            f"{in_the_way[0]} is not from a run, and a run needs that name. "
            "Give another --out, or move it."
        )


def _require_same_run(folder: RunFolder, config: str) -> None:
    saved, wanted = _saved_config(folder).splitlines(), config.splitlines()
    if saved != wanted:
        changed = [line.lstrip("#- ") for line in saved if line not in wanted]
        example = f" ({changed[0]})" if changed else ""
        raise TakenError(
            f"{folder.path} holds a run with other settings or data{example}. "
            "Give another --out, or add --overwrite to replace that run."
        )


def _saved_config(folder: RunFolder) -> str:
    path = folder.config_file
    return path.read_text("utf-8", errors="replace") if path.is_file() else ""


def _read_json(path: Path, kind: Callable[..., Value]) -> Value | None:
    try:
        return kind(**json.loads(path.read_bytes())) if path.exists() else None
    except (TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged. Delete it to fit that seed again.") from error


def _write_json(path: Path, value: dict[str, Any]) -> None:
    write_atomically(path, json.dumps(value, indent=1).encode() + b"\n")
