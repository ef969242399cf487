"""Running one job in a process for each device.

Lightning's launcher starts its processes only at ``Trainer.fit``, too late for the features. It
also runs the user's whole script again, and its children outlive a parent that is killed.
"""

import os
import pickle
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any, TypeVar

import torch
import torch.distributed as dist

from zoo.errors import InputError
from zoo.training.children import send, start_child
from zoo.training.distributed.meeting import job_name, meet
from zoo.training.distributed.place import Place
from zoo.training.distributed.team import Team, abort_collectives

Value = TypeVar("Value")


def together(place: Place, lead: Callable[[Team], Value], follow: Callable[[Team], Any]) -> Value:
    """Run ``lead`` in process 0 and ``follow`` in the others, and give all the leader's result.

    Processes that no launcher has started are started here, with a pickle of ``follow``. If one
    process fails, the leader raises its error and the others exit.
    """
    if place.size == 1:
        return lead(Team())
    if threading.current_thread() is not threading.main_thread():
        raise InputError("Only the main thread can use several devices. Call from there.")
    if dist.is_initialized():
        raise InputError(
            "This process has a process group already, and a run on several devices makes its "
            "own. Destroy that group first, or use the task in a Trainer of your own."
        )
    with ExitStack() as held:
        held.enter_context(_share_of_machine(place))
        if place.address:
            job = job_name()
        else:
            job = str(Path(held.enter_context(TemporaryDirectory(prefix="tagzoo-")), "store"))
        others = [] if place.launched else range(1, place.devices)
        children = [
            held.enter_context(_child(replace(place, local_rank=rank), job, follow))
            for rank in others
        ]
        return _take_part(place, job, follow if place.rank else lead, children)


def follow_parent() -> None:
    """The program of a process that ``together`` starts."""
    place, job, follow = pickle.load(sys.stdin.buffer)
    try:
        with _share_of_machine(place):
            _take_part(place, job, follow)
    except InputError:  # The parent was gone before the two could meet.
        sys.exit(1)


def _take_part(
    place: Place, job: str, work: Callable[[Team], Any], children: Sequence[subprocess.Popen] = ()
) -> Any:
    team = meet(place, job, children)
    try:
        with team.watching():
            return team.share(work(team))
    except BaseException:
        abort_collectives()
        raise
    finally:
        if dist.is_initialized():
            dist.destroy_process_group()


@contextmanager
def _share_of_machine(place: Place) -> Iterator[None]:
    """Take this process's GPU and threads. Children inherit the variables that are set here."""
    threads = torch.get_num_threads()
    # A launcher has dealt the cores already.
    own = {"OMP_NUM_THREADS": str(threads if place.launched else max(1, threads // place.devices))}
    loopback = [name for _, name in socket.if_nameindex() if name in ("lo", "lo0")]
    if loopback and place.num_nodes == 1:
        own |= dict.fromkeys(("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"), loopback[0])
    with ExitStack() as undo:
        if "OMP_NUM_THREADS" not in os.environ:
            undo.callback(torch.set_num_threads, threads)
            torch.set_num_threads(int(own["OMP_NUM_THREADS"]))
        for name in own.keys() - os.environ.keys():
            undo.callback(os.environ.pop, name, None)
            os.environ[name] = own[name]
        if torch.cuda.is_available():
            undo.enter_context(torch.cuda.device(place.local_rank % torch.cuda.device_count()))
        yield


@contextmanager
def _child(place: Place, job: str, follow: Callable[[Team], Any]) -> Iterator[subprocess.Popen]:
    with TemporaryFile() as orders:
        try:
            send(orders, (place, job, follow))
        except InputError as error:
            error.add_note("Or start the script by torchrun.")
            raise
        orders.seek(0)
        child = start_child(follow_parent, stdin=orders)
    with child:
        try:
            yield child
        except BaseException:
            child.kill()
            raise
