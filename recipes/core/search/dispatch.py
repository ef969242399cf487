"""Dealing a study's trials to the workers, until the total or the time is reached."""

import time
from collections.abc import Callable

from optuna import Trial
from rich.console import Console

from recipes.core.search.plan import Plan
from recipes.core.search.pool import GONE, Pool, Progress, Worker
from recipes.core.search.record import TrialRecord
from recipes.core.search.study import Study
from recipes.core.search.trials import Outcome
from recipes.core.terminal import say
from zoo.errors import InputError

MOST_REPEATS = 50
"""Without a total, this many draws in a row of known parameters mean that the space is used up."""


class Dispatcher:
    """Runs trials, and hands each to ``on_trial`` as it ends."""

    def __init__(
        self,
        plan: Plan,
        study: Study,
        pool: Pool,
        on_trial: Callable[[TrialRecord], None],
        console: Console,
    ) -> None:
        self._plan, self._study, self._pool, self._on_trial = plan, study, pool, on_trial
        self._running: dict[Worker, Trial] = {}
        self._repeats, self._console, self._waits = 0, console, False

    def run(self, deadline: float) -> None:
        """Past the deadline, which is by ``time.monotonic``, wait only for a first result."""
        try:
            while self._study.unfinished(self._plan.search.total):
                winding_up = time.monotonic() > deadline or self._exhausted
                if winding_up and self._may_end():
                    break
                self._pool.fill()
                for worker in self._pool.workers:
                    if not (winding_up and self._running):
                        self._employ(worker)
                self._study.beat()
                if received := self._pool.receive(seconds=0.2):
                    self._handle(*received)
        finally:
            self._study.release()

    @property
    def _exhausted(self) -> bool:
        return self._plan.search.total is None and self._repeats >= MOST_REPEATS

    def _may_end(self) -> bool:
        states = {trial.state for trial in self._study.finished}
        return bool(states) and (
            not self._running or ("COMPLETE" in states and not self._exhausted)
        )

    def _employ(self, worker: Worker) -> None:
        while worker.ready and worker not in self._running and not self._exhausted:
            if (trial := self._study.ask(self._plan.space, self._plan.search.total)) is None:
                if not (self._running or self._waits) and self._study.unfinished(
                    self._plan.search.total
                ):
                    self._waits = True
                    say(self._console, "Waiting for the trials of other commands.")
                return
            if outcome := self._start(worker, trial):
                self._repeats += 1
                self._on_trial(self._study.tell(trial, outcome))
            else:
                self._repeats = 0

    def _start(self, worker: Worker, trial: Trial) -> Outcome | None:
        """Set a worker to a trial, unless the outcome is known without a fit."""
        for twin in self._study.finished:
            if twin.params == trial.params and twin.state != "FAIL":
                return Outcome(twin.state, twin.score, tokens=twin.tokens)
        try:
            worker.tell(self._plan.settings_of(trial.params))
        except InputError as error:
            return Outcome("FAIL", reason=str(error))
        self._running[worker] = trial
        return None

    def _handle(self, worker: Worker, message: object) -> None:
        if isinstance(message, Progress):
            worker.tell(self._study.prunes(self._running[worker], *message))
            return
        if message == GONE:
            message = Outcome("FAIL", reason=worker.cause_of_death())
            # If all the search's processes are being killed, the trial is not at fault.
            time.sleep(1)
        if isinstance(message, Outcome) and (trial := self._running.pop(worker, None)):
            self._on_trial(self._study.tell(trial, message))
