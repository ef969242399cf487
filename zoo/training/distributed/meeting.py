"""How the processes of a job find one another."""

import os
import secrets
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from functools import cache
from itertools import count
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Connection, Listener
from subprocess import Popen
from typing import cast

import torch.distributed as dist

from zoo.errors import InputError
from zoo.training.distributed.place import Place
from zoo.training.distributed.team import Team

TIME_TO_ARRIVE = timedelta(minutes=10)

_jobs = count()


def job_name() -> str:
    """Tells the jobs that one script runs in turn apart, and torchrun's attempts at them."""
    return f"tagzoo/{os.environ.get('TORCHELASTIC_RESTART_COUNT', 0)}/{next(_jobs)}"


def meet(place: Place, job: str, children: Sequence[Popen]) -> Team:
    """Open a line from each follower to the leader.

    Args:
        job: A ``job_name``; or, for a place with no address, the path of a private file.
        children: The followers that this process has started.
    """
    try:
        if place.address:
            store: dist.Store = dist.PrefixStore(job, _network_store(place))
        else:
            store = dist.FileStore(job, place.size)
        lines = [_call(place, store)] if place.rank else _answer(place, store, children)
    except (dist.DistError, EOFError, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"The {place.size} processes could not meet. Check that all are started (under SLURM, "
            f"by srun), that MASTER_PORT is free, and that machines reach one another. ({cause})"
        ) from error
    return Team(place, lines, store)


@cache  # Were it closed between two jobs, an early follower could reach the closing one.
def _network_store(place: Place) -> "dist.Store":
    assert place.address
    host, port = place.address
    url = f"tcp://[{host}]:{port}" if ":" in host else f"tcp://{host}:{port}"
    return next(dist.rendezvous(url, place.rank, place.size, timeout=TIME_TO_ARRIVE))[0]


def _answer(place: Place, store: "dist.Store", children: Sequence[Popen]) -> list[Connection]:
    key, interface = secrets.token_hex(), "" if place.num_nodes > 1 else "127.0.0.1"
    with Listener((interface, 0), backlog=place.size, authkey=key.encode()) as listener:
        store.set("leader", f"{listener.address[1]} {key}")
        lines: dict[int, Connection] = {}
        # A thread, since accepting has no time limit.
        threading.Thread(target=_accept, args=(listener, lines, place.size), daemon=True).start()
        deadline = time.monotonic() + TIME_TO_ARRIVE.total_seconds()
        while (arrived := len(lines) + 1) < place.size:
            if any(child.poll() is not None for child in children):
                raise InputError("A process ended as it started. Mend the error above, if any.")
            if time.monotonic() > deadline:
                raise TimeoutError(f"only {arrived} came")
            time.sleep(0.02)
    return [lines[rank] for rank in range(1, place.size)]


def _accept(listener: Listener, lines: dict[int, Connection], size: int) -> None:
    with suppress(OSError):  # The leader has stopped waiting.
        while len(lines) + 1 < size:
            with suppress(AuthenticationError, ConnectionError, EOFError):  # No follower's call.
                line = cast(Connection, listener.accept())
                lines[int(line.recv_bytes())] = line


def _call(place: Place, store: "dist.Store") -> Connection:
    port, key = store.get("leader").split()
    host = place.address[0] if place.address and place.num_nodes > 1 else "127.0.0.1"
    line = cast(Connection, Client((host, int(port)), authkey=key))
    line.send_bytes(b"%d" % place.rank)
    return line
