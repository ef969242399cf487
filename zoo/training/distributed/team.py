"""What the processes of a job tell one another, and how they end together.

Each follower has a line to the leader. Unlike a collective, a wait on a line has no time limit,
Ctrl-C ends it, and a line that closes tells at once that a process is gone. A follower reports
its error and exits in silence; the leader raises it, so the user reads it once.
"""

import _thread
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, wait
from queue import SimpleQueue
from typing import Any, NoReturn, TypeVar

import torch.distributed as dist

from zoo.errors import InputError
from zoo.training.distributed.place import Place

Value = TypeVar("Value")

_VALUE, _FAILURE, _FAREWELL = b"v", b"!", b"."
_SECONDS_FOR_NEWS = 0.2


class Team:
    """One process's view of its job. ``Team()`` is a process on its own.

    All processes must call ``share``, ``gather`` and what builds on them in the same order.

    Args:
        lines: The leader's, to ranks 1 and up; or a follower's, to the leader.
        store: Where a process group can meet.
    """

    def __init__(
        self,
        place: Place | None = None,
        lines: Sequence[Connection] = (),
        store: "dist.Store | None" = None,
    ) -> None:
        self.place, self.store = place or Place(), store
        self._inboxes = {line: SimpleQueue[bytes | None]() for line in lines}
        self._failure: BaseException | None = None
        self._ending = threading.Event()

    @property
    def leads(self) -> bool:
        """Whether this is the one process that prints and writes."""
        return self.place.rank == 0

    def share(self, value: Any = None) -> Any:
        """The leader's value."""
        if not self.leads:
            return self._receive()[0]
        self._send(_VALUE, value)
        return value

    def gather(self, value: Value) -> list[Value]:
        """Every process's value, by rank. None goes on before all are here."""
        if self.leads:
            return self.share([value, *self._receive()])
        self._send(_VALUE, value)
        return self.share()

    def require_same(self, value: object, what: str, remedy: str) -> None:
        """Refuse to go on unless all processes have equal values."""
        values = self.gather(value)
        if odd := [rank for rank, other in enumerate(values) if other != values[0]]:
            raise InputError(f"Process {odd[0]} has other {what} than process 0. {remedy}")

    @contextmanager
    def leader_first(self) -> Iterator[None]:
        """Let the followers in once the leader is through, so that what it fetched is there."""
        if not self.leads:
            self.share()
        yield
        if self.leads:
            self.share()

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Listen to the lines, and end this process's work as soon as another's fails."""
        watcher = threading.Thread(target=self._watch, daemon=True)
        on_sigterm = signal.signal(signal.SIGTERM, self._on_sigterm)
        watcher.start()
        try:
            yield
            self._send(_FAREWELL)
            watcher.join()
        except BaseException as error:
            if not self.leads:
                self._report(error)
            if self.place.launched:
                # torchrun sends it once a follower is gone, before the error could be printed.
                on_sigterm = signal.SIG_IGN
            if isinstance(error, Exception) and not isinstance(error, InputError):
                self._await_news()  # A broken collective may be only the effect of a failure.
                if self._failure:
                    raise self._failure from None
            raise
        finally:
            self._ending.set()
            watcher.join()
            signal.signal(signal.SIGTERM, on_sigterm)
            for line in self._inboxes:
                line.close()

    def _send(self, kind: bytes, value: object = None) -> None:
        if self._inboxes:
            # The lines' own pickler would put tensors in this machine's shared memory.
            message = kind + pickle.dumps(value)
            for line in self._inboxes:
                line.send_bytes(message)

    def _receive(self) -> list[Any]:
        values = []
        for inbox in self._inboxes.values():
            if (message := inbox.get()) is None:
                assert self._failure
                raise self._failure
            values.append(pickle.loads(message))
        return values

    def _report(self, error: BaseException) -> NoReturn:
        if not isinstance(error, InputError | KeyboardInterrupt):
            trace = "".join(traceback.format_exception(error))
            error = RuntimeError(f"Process {self.place.rank} failed:\n{trace}")
        elif self.place.node_rank:
            error.add_note(f"(Reported by machine {self.place.node_rank}.)")
        try:
            self._send(_FAILURE, error)
        finally:
            os._exit(1)  # An orderly exit could wait for ever on a collective.

    def _watch(self) -> None:
        ranks = {line: rank for rank, line in enumerate(self._inboxes, 1)}
        while ranks and not self._ending.is_set():
            for line in ranks.keys() & wait(list(ranks), _SECONDS_FOR_NEWS):
                try:
                    message = line.recv_bytes()
                except (EOFError, OSError):
                    return self._stop(_lost(ranks[line]))
                if message.startswith(_FAILURE):
                    return self._stop(pickle.loads(message[1:]))
                if message.startswith(_FAREWELL):
                    del ranks[line]
                else:
                    self._inboxes[line].put(message[1:])
        return None

    def _stop(self, failure: BaseException) -> None:
        if not self.leads:
            os._exit(1)
        self._failure = failure
        for inbox in self._inboxes.values():
            inbox.put(None)
        abort_collectives()
        # Again and again, since a library may swallow an exception.
        while not self._ending.wait(_SECONDS_FOR_NEWS):
            _thread.interrupt_main(signal.SIGTERM)

    def _on_sigterm(self, *_: object) -> None:
        """Raise a follower's failure in the leader's main thread; with none, die as usual."""
        self._await_news()
        if self._failure is None:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            signal.raise_signal(signal.SIGTERM)
        elif sys.exception() is None and not self._ending.is_set():  # Spare any cleaning up.
            raise self._failure

    def _await_news(self) -> None:
        if self._failure is None:
            time.sleep(_SECONDS_FOR_NEWS)


def abort_collectives() -> None:
    """NCCL, unlike gloo, would go on waiting for a process that is gone."""
    with suppress(RuntimeError, ValueError):  # There may be no group, or none any more.
        if dist.get_backend() == "nccl" and (group := dist.group.WORLD):
            group.abort()


def _lost(rank: int) -> InputError:
    return InputError(
        f"Process {rank} was killed, perhaps for want of memory, or its machine is out of reach. "
        "Run the same command again to go on."
    )
