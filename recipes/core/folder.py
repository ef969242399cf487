"""A run's folder: claiming it, and what it holds."""

import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout

from recipes.core.features import KEYWORDS_FILE
from recipes.core.identity import CONFIG_MARK, difference, keywords_of, with_keywords
from zoo.errors import InputError
from zoo.storage import write_atomically
from zoo.storage.checkpoint import MANIFEST
from zoo.training import Fit

RUNS = Path("runs")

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
    def keywords_file(self) -> Path:
        return self.path / KEYWORDS_FILE

    @property
    def saved_config(self) -> str:
        path = self.config_file
        return path.read_text("utf-8", errors="replace") if path.is_file() else ""

    @property
    def report_file(self) -> Path:
        return self.path / "report.html"

    @property
    def results(self) -> list[Path]:
        """Those of the run's outputs that are there, metrics.json first."""
        paths = [self.metrics_file, self.report_file, self.predictions_file, self.checkpoint]
        if keywords_of(self.saved_config):  # Beside any other run, that file is the user's.
            paths.append(self.keywords_file)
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


@dataclass(frozen=True)
class Claim:
    """What a run asks of a folder."""

    config: str
    """The text of config.yaml, which identifies the run."""
    overwrite: bool = False
    """Whether a finished or different run may be deleted."""
    has_keywords: bool = False

    def continues(self, folder: RunFolder) -> bool:
        """Whether a folder holds an earlier attempt at this run, which is to be kept."""
        repeats = self.overwrite and folder.finished
        return not repeats and not difference(folder.saved_config, self.config)


@contextmanager
def claim_folder(out: Path | None, stem: str, claim: Claim) -> Iterator[RunFolder]:
    """Hold, for this process alone, a folder that the run may use. Nothing is deleted yet.

    Args:
        out: The folder. If None, an unfinished ``runs/STEM-N`` of this config, or else a new one.
        stem: The start of a numbered folder's name.
    """
    with ExitStack() as held:
        if out:
            yield held.enter_context(_hold(RunFolder(out.expanduser()), claim))
            return
        for candidate in _numbered(stem, claim.config):
            with suppress(TakenError):
                folder = held.enter_context(_hold(candidate, replace(claim, overwrite=False)))
                break
        yield folder


def begin_run(folder: RunFolder, claim: Claim, keywords: str | None) -> None:
    """Make a held folder this run's, once it has features: failing at those costs no earlier run.

    Args:
        keywords: The fingerprint of the LLM's keywords, if the features have any.
    """
    same_keywords = keywords == keywords_of(folder.saved_config) or not folder.has_fits
    if claim.overwrite:
        if not (claim.continues(folder) and same_keywords):
            folder.clear()
    elif folder.finished:
        return
    elif not same_keywords:
        raise InputError(
            f"The fits in {folder.path} used other keywords than the LLM gave now. Go back to the "
            "earlier TAGZOO_CACHE or server, or add --overwrite to fit afresh."
        )
    config = with_keywords(claim.config, keywords) if keywords else claim.config
    write_atomically(folder.config_file, config.encode())


def _numbered(stem: str, config: str) -> Iterator[RunFolder]:
    started = (path.parent.name for path in RUNS.glob(f"{stem}-*/config.yaml"))
    suffixes = (name.removeprefix(f"{stem}-") for name in started)
    numbers = sorted(int(suffix) for suffix in suffixes if suffix.isdecimal())
    for number in numbers:
        folder = RunFolder(RUNS / f"{stem}-{number}")
        if not folder.finished and not difference(folder.saved_config, config):
            yield folder
    for number in count(max(numbers, default=0) + 1):
        yield RunFolder(RUNS / f"{stem}-{number}")


@contextmanager
def _hold(folder: RunFolder, claim: Claim) -> Iterator[RunFolder]:
    with lock_folder(folder.path):
        require_no_users_files(folder, claim)
        saved = folder.saved_config
        if not saved:
            write_atomically(folder.config_file, claim.config.encode())
        elif not claim.overwrite and (changed := difference(saved, claim.config)):
            raise TakenError(
                f"{folder.path} holds a run with other settings or data ({changed}). "
                "Give another --out, or add --overwrite to replace that run."
            )
        try:
            yield folder
        except InputError:
            # With nothing to resume, the folder is free for the corrected command.
            replaced = not saved or difference(saved, folder.saved_config)
            if replaced and not folder.has_fits:
                folder.config_file.unlink()
            raise


def lock_folder(path: Path) -> AbstractContextManager[object]:
    """Make and lock a folder. The system releases the lock however the process ends."""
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


def require_no_users_files(folder: RunFolder, claim: Claim) -> None:
    """Refuse a folder in which a run would replace a file that no run wrote."""
    if folder.saved_config.startswith(CONFIG_MARK):
        # A copy of some run's config.yaml does not make the files beside it a run's.
        in_the_way = [] if folder.has_fits else folder.results
    else:
        paths = (folder.config_file, folder.seeds_folder, *folder.results)
        in_the_way = [path for path in paths if path.exists()]
    if claim.has_keywords and folder.keywords_file not in folder.results:
        in_the_way += filter(Path.exists, [folder.keywords_file])
    if in_the_way:
        raise TakenError(
            f"{in_the_way[0]} is not from a run, and a run needs that name. "
            "Give another --out, or move it."
        )


def _read_json(path: Path, kind: Callable[..., Value]) -> Value | None:
    try:
        return kind(**json.loads(path.read_bytes())) if path.exists() else None
    except (TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged. Delete it to fit that seed again.") from error


def _write_json(path: Path, value: dict[str, Any]) -> None:
    write_atomically(path, json.dumps(value, indent=1).encode() + b"\n")
