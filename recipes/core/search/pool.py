"""The processes that fit trials. One that the system kills takes only its trial with it."""

import os
import pickle
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from subprocess import PIPE, Popen
from typing import IO, Any, NamedTuple, Self

import torch
from rich.console import Console

from recipes.core.search.trials import TrialRunner
from zoo.errors import InputError
from zoo.ops import keep_freed_memory
from zoo.progress import showing_on
from zoo.training.children import send, start_child

READY, GONE = "ready", "gone"


class Progress(NamedTuple):
    """A trial at a rung. Its worker waits to hear whether to prune."""

    step: int
    value: float


@dataclass(eq=False)
class Worker:
    """Says READY, then for each trial's settings any ``Progress`` and an ``Outcome``."""

    index: int
    process: Popen
    ready: bool = False

    def tell(self, message: object) -> None:
        assert self.process.stdin is not None
        with suppress(BrokenPipeError):  # Its listener reports that it is gone.
            send(self.process.stdin, message)

    def stop(self) -> None:
        self.process.kill()
        with suppress(BrokenPipeError):
            self.process.wait()
            assert self.process.stdin is not None
            self.process.stdin.close()

    def cause_of_death(self) -> str:
        """Why its trial failed. An interruption that was meant for the search is raised."""
        status = self.process.wait()
        if -status in (signal.SIGINT, signal.SIGTERM):
            raise KeyboardInterrupt
        if not self.ready:
            raise InputError(
                f"A worker ended with status {status} before its first trial. If memory is short, "
                "use fewer --workers."
            )
        likely = ", as when memory runs out" if status == -9 else ""
        return f"Its process ended with status {status}{likely}."


class Pool:
    """Workers, and their messages in order of arrival. Leaving the context stops them."""

    def __init__(self, runner: TrialRunner, size: int, *, on_gpu: bool, quiet: bool) -> None:
        self._runner, self._size, self._on_gpu, self._quiet = runner, size, on_gpu, quiet
        self._inbox: SimpleQueue[tuple[Worker, Any]] = SimpleQueue()
        self.workers: list[Worker] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        for worker in self.workers:
            worker.stop()

    def fill(self) -> None:
        """Start the workers that are missing."""
        missing = set(range(self._size)) - {worker.index for worker in self.workers}
        threads = {"OMP_NUM_THREADS": str(max(1, torch.get_num_threads() // self._size))}
        new = [Worker(n, start_child(serve, threads, stdin=PIPE, stdout=PIPE)) for n in missing]
        self.workers += new
        for worker in new:
            gpu = worker.index % torch.cuda.device_count() if self._on_gpu else None
            _listen(worker.process.stdout, lambda said, to=worker: self._inbox.put((to, said)))  # type: ignore[misc]
            worker.tell((self._runner, gpu, self._quiet or worker.index > 0))

    def receive(self, seconds: float) -> tuple[Worker, Any] | None:
        """The next message, which is GONE for a worker that ended. A worker's error is raised."""
        try:
            worker, message = self._inbox.get(timeout=seconds)
        except Empty:
            return None
        if isinstance(message, Exception):
            raise message
        if message == GONE:
            self.workers.remove(worker)
            worker.process.wait()
            worker.stop()
        worker.ready |= message == READY
        return worker, message


def serve() -> None:
    """The program of a worker. It ends at once when the search does, however that ends."""
    keep_freed_memory()
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints must not mix with the replies.
    orders: SimpleQueue[Any] = SimpleQueue()
    _listen(sys.stdin.buffer, lambda order: os._exit(0) if order is GONE else orders.put(order))

    def report(step: int, value: float) -> bool:
        send(replies, Progress(step, value))
        return orders.get()

    runner, gpu, quiet = orders.get()
    if gpu is not None:
        torch.cuda.set_device(gpu)
    try:
        send(replies, READY)
        with showing_on(Console(stderr=True, quiet=quiet)):
            while True:
                send(replies, runner.run(orders.get(), report))
    except BrokenPipeError:
        os._exit(0)
    except InputError as error:
        send(replies, InputError(*error.args))
    except Exception:
        send(replies, RuntimeError(f"A trial failed in its worker:\n{traceback.format_exc()}"))
    threading.Event().wait()


def _listen(stream: IO[bytes] | None, deliver: Callable[[Any], object]) -> None:
    """Pass on a stream's messages from a thread, and GONE after the last."""
    assert stream is not None

    def read() -> None:
        try:
            with stream, suppress(EOFError, pickle.UnpicklingError):
                while True:
                    deliver(pickle.load(stream))
        except Exception:
            traceback.print_exc()
        deliver(GONE)

    threading.Thread(target=read, daemon=True).start()
