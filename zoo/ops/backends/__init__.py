"""The choice of a back end for each call."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal

from torch import Tensor

from zoo.ops.backends.definition import TorchBackend

_forced: ContextVar[str | None] = ContextVar("forced_backend", default=None)


@contextmanager
def use_backend(name: Literal["torch"]) -> Iterator[None]:
    """Run the ops called in this context, and their gradients, on one back end."""
    token = _forced.set(name)
    try:
        yield
    finally:
        _forced.reset(token)


def backend_for(operand: Tensor) -> TorchBackend:
    """Return the fastest back end for this operand."""
    return TorchBackend()
