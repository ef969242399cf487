"""A run's folder: claiming it, and what it holds."""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from zoo.errors import InputError
from zoo.storage import write_atomically
from zoo.training import Fit

RUNS = Path("runs")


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

    def state_file(self, seed: int) -> Path:
        return self.seeds_folder / f"{seed}.ckpt"

    def fit_file(self, seed: int) -> Path:
        return self.seeds_folder / f"{seed}.json"

    def read_fit(self, seed: int) -> Fit | None:
        """A finished seed's result."""
        path = self.fit_file(seed)
        try:
            return Fit(**json.loads(path.read_bytes())) if path.exists() else None
        except (TypeError, ValueError) as error:
            raise InputError(f"{path} is damaged. Delete it to fit that seed again.") from error

    def write_fit(self, seed: int, fit: Fit) -> None:
        _write_json(self.fit_file(seed), asdict(fit))
        self.state_file(seed).unlink(missing_ok=True)

    def write_metrics(self, metrics: dict[str, Any]) -> None:
        """Finish the run, unless it is finished already."""
        if not self.metrics_file.exists():
            _write_json(self.metrics_file, metrics)


@contextmanager
def claim_folder(out: Path | None, stem: str, config: str) -> Iterator[RunFolder]:
    """Hold, for this process alone, a folder that is unused or was started with this config.

    Args:
        out: The folder. If None, an unfinished ``runs/STEM-N`` of this config, or else a new one.
        stem: The start of a numbered folder's name.
        config: The text of config.yaml, which identifies the run.
    """
    with ExitStack() as held:
        if out:
            yield held.enter_context(_hold(RunFolder(out.expanduser()), config))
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
        if not folder.metrics_file.exists() and _saved_config(folder) == config:
            yield folder
    for number in count(max(numbers, default=0) + 1):
        yield RunFolder(RUNS / f"{stem}-{number}")


@contextmanager
def _hold(folder: RunFolder, config: str) -> Iterator[RunFolder]:
    with _lock(folder.path):
        if any(p.exists() for p in (folder.config_file, folder.metrics_file, folder.seeds_folder)):
            _require_same_run(folder, config)
        else:
            write_atomically(folder.config_file, config.encode())
        try:
            yield folder
        except InputError:
            # With nothing to resume, the folder is free for the corrected command.
            if not folder.seeds_folder.exists() and not folder.metrics_file.exists():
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


def _require_same_run(folder: RunFolder, config: str) -> None:
    saved, wanted = _saved_config(folder).splitlines(), config.splitlines()
    if saved != wanted:
        changed = [line.lstrip("# ") for line in saved if line not in wanted]
        example = f" ({changed[0]})" if changed else ""
        raise TakenError(
            f"{folder.path} holds a run with other settings or data{example}. "
            "Give another --out, or delete that folder."
        )


def _saved_config(folder: RunFolder) -> str:
    path = folder.config_file
    return path.read_text("utf-8", errors="replace") if path.is_file() else ""


def _write_json(path: Path, value: dict[str, Any]) -> None:
    write_atomically(path, json.dumps(value, indent=1).encode() + b"\n")
