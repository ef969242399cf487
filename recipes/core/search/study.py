"""Optuna's study: drawing trials up to a total, recording them, and taking up abandoned ones."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from typing import Any
from zlib import crc32

import optuna
from optuna import Trial
from optuna.exceptions import UpdateFinishedTrialError
from optuna.pruners import NopPruner
from optuna.samplers import TPESampler
from optuna.storages import BaseStorage
from optuna.trial import FrozenTrial, TrialState

from recipes.core.search.pruning import make_pruner
from recipes.core.search.record import TrialRecord
from recipes.core.search.trials import Outcome
from recipes.core.spaces import Space
from zoo.errors import InputError

FORMAT = 1
BEAT_SECONDS = 10
SILENT_BEATS = 6
"""A trial whose machine misses this many beats is given to another."""


class Study:
    """One command's view of a study.

    Args:
        owner: Names this command to those on other machines, and is the same after a restart.
            Empty if the study is not shared.
    """

    def __init__(self, storage: BaseStorage, name: str, owner: str, *, cost_aware: bool) -> None:
        self._storage, self._owner, self._cost_aware = storage, owner, cost_aware
        self._study = optuna.create_study(
            storage=storage,
            study_name=name,
            directions=["maximize", "minimize"] if cost_aware else ["maximize"],
            # A trial that trails may still be the best at its cost.
            pruner=NopPruner() if cost_aware else make_pruner(),
            load_if_exists=True,
        )
        self._id = storage.get_study_id_from_name(name)
        self._held: dict[int, Trial] = {}
        self._heard: dict[int, tuple[Any, float]] = {}
        self._last_beat = time.monotonic()
        if self._study.user_attrs.get("format", FORMAT) > FORMAT:
            raise InputError("This study is from a newer release. Upgrade tagzoo.")

    @property
    def config(self) -> str | None:
        """What decides its trials; None for a new study, and empty for another program's."""
        return self._study.user_attrs.get("config", "" if self._trials else None)

    @property
    def finished(self) -> list[TrialRecord]:
        return [_record(trial) for trial in self._trials if trial.state.is_finished()]

    def begin(self, config: str, start: Mapping[str, Any]) -> None:
        """Make a new study start at these parameters, or free the trials of a killed command."""
        if self.config is None:
            self._study.set_user_attr("format", FORMAT)
            self._study.set_user_attr("config", config)
        if not self._trials:
            self._study.enqueue_trial(dict(start))
        for trial in self._trials:
            mine = not self._owner or trial.user_attrs.get("beat", [""])[0] == self._owner
            if trial.state == TrialState.RUNNING and mine:
                self._put_back(trial.number)

    def unfinished(self, total: int | None) -> bool:
        """Whether any of the first ``total`` trials has yet to end, here or elsewhere."""
        return total is None or sum(t.state.is_finished() for t in self._trials[:total]) < total

    def ask(self, space: Space, total: int | None) -> Trial | None:
        """A trial to run, or None if all are finished or running."""
        trials = self._trials
        waiting = [trial.number for trial in trials if trial.state == TrialState.WAITING]
        number = min(waiting, default=len(trials))
        if total is not None and number >= total:
            return None
        # One seed for all trials would draw the first ones again after a restart.
        self._study.sampler = TPESampler(seed=(crc32(self._owner.encode()) + number) % 2**32)
        trial = self._study.ask(space)
        if total is not None and trial.number >= total:  # Another machine took the last one.
            self._put_back(trial.number)
            return None
        self._held[trial.number] = trial
        self._sign(trial)
        return trial

    def prunes(self, trial: Trial, step: int, value: float) -> bool:
        """Record a trial's value at a step, and say whether it should end there."""
        if self._cost_aware or step in self._trials[trial.number].intermediate_values:
            return False
        try:
            trial.report(value, step)
        except UpdateFinishedTrialError:  # This machine fell silent, and another did the trial.
            return True
        return trial.number > 0 and trial.should_prune()

    def tell(self, trial: Trial, outcome: Outcome) -> TrialRecord:
        """Finish a trial."""
        values = [outcome.score or 0, outcome.tokens or 0][: 1 + self._cost_aware]
        with suppress(UpdateFinishedTrialError):
            trial.set_user_attr("outcome", asdict(outcome))
            self._storage.set_trial_state_values(
                self._trial_id(trial.number),
                TrialState[outcome.state],
                values if outcome.state == "COMPLETE" else None,
            )
        del self._held[trial.number]
        return _record(self._trials[trial.number])

    def release(self) -> None:
        """Leave this command's unfinished trials to whoever comes next."""
        while self._held:
            self._put_back(self._held.popitem()[0])

    def beat(self) -> None:
        """Now and then, show that this command lives, and free the trials of those that do not."""
        now = time.monotonic()
        if not self._owner or now - self._last_beat < BEAT_SECONDS:
            return
        self._last_beat = now
        for held in self._held.values():
            self._sign(held)
        for trial in self._trials:
            if trial.state == TrialState.RUNNING and trial.number not in self._held:
                # Machines' clocks differ, so only a change counts.
                beat = trial.user_attrs.get("beat")
                earlier, since = self._heard.setdefault(trial.number, (beat, now))
                if beat != earlier:
                    self._heard[trial.number] = beat, now
                elif now - since > SILENT_BEATS * BEAT_SECONDS:
                    del self._heard[trial.number]
                    self._put_back(trial.number)

    @property
    def _trials(self) -> list[FrozenTrial]:
        return self._study.get_trials(deepcopy=False)

    def _sign(self, trial: Trial) -> None:
        if self._owner:
            with suppress(UpdateFinishedTrialError):
                trial.set_user_attr("beat", [self._owner, time.time()])

    def _put_back(self, number: int) -> None:
        """The trial keeps its number and parameters, and is the next to be asked for."""
        with suppress(UpdateFinishedTrialError):
            self._storage.set_trial_state_values(self._trial_id(number), TrialState.WAITING)

    def _trial_id(self, number: int) -> int:
        return self._storage.get_trial_id_from_study_id_trial_number(self._id, number)


def _record(trial: FrozenTrial) -> TrialRecord:
    return TrialRecord(number=trial.number, params=trial.params, **trial.user_attrs["outcome"])
