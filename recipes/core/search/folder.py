"""A search's folder: the winner's run, beside trials.csv and the study."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import pandas as pd

from recipes.core.folder import (
    RUNS,
    Claim,
    RunFolder,
    TakenError,
    lock_folder,
    require_no_users_files,
)
from recipes.core.identity import WINNER_MARK
from recipes.core.search.plan import other_search
from recipes.core.search.record import StudyRecord
from zoo.storage import write_csv

_KEPT = re.compile(rb"COMPLETE|PRUNED")


@dataclass(frozen=True)
class SearchFolder(RunFolder):
    """The run's own files appear once the trials are over."""

    @property
    def study_folder(self) -> Path:
        return self.path / "study"

    @property
    def search_file(self) -> Path:
        return self.study_folder / "search.yaml"

    @property
    def journal(self) -> Path:
        return self.study_folder / "journal.log"

    @property
    def trials_file(self) -> Path:
        return self.path / "trials.csv"

    @property
    def holds_winner(self) -> bool:
        return WINNER_MARK in self.saved_config

    @property
    def saved_search(self) -> str:
        path = self.search_file
        return path.read_text("utf-8", errors="replace") if path.is_file() else ""

    @property
    def has_trials(self) -> bool:
        """Whether there is more to keep than failures."""
        paths = filter(Path.exists, [self.trials_file, self.journal])
        return self.holds_winner or any(_KEPT.search(path.read_bytes()) for path in paths)

    def continues(self, config: str) -> bool:
        """Whether this is the folder of that search."""
        return bool(self.saved_search) and not other_search(self.saved_search, config)

    def require_room(self, claim: Claim) -> None:
        """Refuse now what would be in the winner's way after hours of trials."""
        require_no_users_files(self, claim)
        if not self.search_file.exists() and self.trials_file.exists():
            raise TakenError(
                f"{self.trials_file} is not from a search, and a search needs that name. "
                "Give another --out, or move it."
            )
        changed = self.saved_search and other_search(self.saved_search, claim.config)
        if changed and self.has_trials and not claim.overwrite:
            raise TakenError(
                f"{self.path} holds a search with other settings, data or ranges ({changed}). "
                "Give another --out, or add --overwrite to replace that search."
            )
        if self.has_fits and not (self.holds_winner or claim.overwrite):
            raise TakenError(
                f"{self.path} holds a run that no search chose. Give another --out, or add "
                "--overwrite to replace that run."
            )

    def forget(self) -> None:
        """Delete the journal and what came of it."""
        if self.holds_winner:
            self.clear()
            self.config_file.unlink()
        self.trials_file.unlink(missing_ok=True)
        self.journal.unlink(missing_ok=True)

    def write_trials(self, study: StudyRecord) -> None:
        """One row a finished trial."""
        front = {trial.number for trial in study.front}
        rows = [
            {"number": trial.number, "state": trial.state, "score": trial.score}
            | {"llm_tokens": trial.tokens, "on_front": trial.number in front}
            | {"seconds": round(trial.seconds, 2)}
            | {name: trial.params[name] for name in study.space}
            | {"reason": trial.reason}
            for trial in study.trials
        ]
        frame = pd.DataFrame(rows, dtype=object)
        priced = any(trial.tokens for trial in study.trials)
        write_csv(
            frame if priced else frame.drop(columns=["llm_tokens", "on_front"]), self.trials_file
        )


@contextmanager
def hold_folder(
    out: Path | None, stem: str, config: str, *, shared: bool
) -> Iterator[SearchFolder | None]:
    """Hold a search's folder for this process alone.

    Args:
        out: If None, the ``runs/STEM-N`` of this search, or else a new one.
        shared: Whether the study is in a database. If another command holds the folder, this one
            then gets None, and only lends its workers.
    """
    if out:
        folder = SearchFolder(out.expanduser())
    else:
        folder = next(
            each
            for each in (SearchFolder(RUNS / f"{stem}-{number}") for number in count(1))
            if each.continues(config) or not (each.search_file.exists() or each.saved_config)
        )
    with ExitStack() as held:
        try:
            held.enter_context(lock_folder(folder.study_folder))
            own = folder
        except TakenError:
            if not shared:
                raise
            own = None
        yield own
