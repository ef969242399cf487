"""The choice of a back end for each call."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.util import find_spec
from typing import Literal, get_args

import torch
from torch import Tensor

from zoo.errors import require_choice
from zoo.ops.backends.definition import TorchBackend

BackendName = Literal["torch", "numba", "triton"]

_HAS_TRITON = find_spec("triton") is not None
_forced: ContextVar[BackendName | None] = ContextVar("forced_backend", default=None)


@contextmanager
def use_backend(name: BackendName) -> Iterator[None]:
    """Run the ops called in this context, and their gradients, on one back end.

    Operands that it has no kernels for, such as float64, still go to the torch definition.
    """
    require_choice("back end", name, get_args(BackendName))
    token = _forced.set(name)
    try:
        yield
    finally:
        _forced.reset(token)


def backend_for(operand: Tensor) -> TorchBackend:
    """Return the forced or else the fastest back end that can take this operand."""
    name = _forced.get() or _fastest(operand)
    supported = operand.dtype == torch.float32 and 0 not in operand.shape[1:]
    return _load(name if supported and (operand.is_cpu or name != "numba") else "torch")


def _fastest(operand: Tensor) -> BackendName:
    if operand.is_cpu:
        return "numba"
    # The Triton kernels add up a hub's segments in whatever order they finish.
    suits_triton = operand.is_cuda and not torch.are_deterministic_algorithms_enabled()
    return "triton" if suits_triton and _HAS_TRITON else "torch"


@cache
def _load(name: BackendName) -> TorchBackend:
    # The compilers are slow to import, and a process needs one of them at most.
    if name == "numba":
        from zoo.ops.backends.cpu import NumbaBackend

        return NumbaBackend()
    if name == "triton":
        from zoo.ops.backends.gpu import TritonBackend

        return TritonBackend()
    return TorchBackend()
