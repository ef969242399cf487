"""Compile serial kernels, and run them over ranges on torch's number of threads.

A kernel is a C function of a range, ``start`` and ``stop``, and some pointers. One parallel loop
calls them all by address. Numba's parallel compiler is slow, so it runs for that loop alone, and a
single-threaded process, such as a forked DataLoader worker, never touches numba's thread pool.
"""

import ctypes
import inspect
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Annotated, Any, get_args

import numba
import numpy as np
import torch
from llvmlite import ir
from numba import types
from torch import Tensor

from zoo.ops.backends.cpu import simd

Int = Annotated[int, types.int64]
Ints = Annotated[Any, types.CPointer(types.int64)]
Floats = Annotated[Any, types.CPointer(types.float32)]

_MAX_ARGUMENTS = 12
_POOL_SIZE: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
# Waking a thread costs more than processing this many floats.
_MIN_WORK_PER_THREAD = 1 << 15
# Numba's cache notices changes to a function's own file only, but this one is inlined too.
_SIMD_VERSION = zlib.crc32(Path(simd.__file__).read_bytes())


class Kernel:
    """A function compiled for the types that it is annotated with, and cached on disk."""

    def __init__(self, function: Callable[..., None]) -> None:
        # Each specialisation gets a name, and so cache files, of its own. Numba numbers the
        # entries under one name without a lock, so two processes could mix theirs up.
        scope = inspect.getclosurevars(function)
        numbers = {name: x for name, x in scope.globals.items() if isinstance(x, int | float)}
        constants = sorted({**numbers, **scope.nonlocals}.items())
        digest = zlib.crc32(repr(constants).encode(), _SIMD_VERSION)
        function.__qualname__ = f"{function.__name__}_{digest:08x}"
        parameters = inspect.signature(function).parameters.values()
        signature = types.void(*(get_args(parameter.annotation)[1] for parameter in parameters))
        self._compiled = _compile(numba.cfunc, function, signature)
        prototype = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * len(parameters))
        self._call_directly = prototype(self._compiled.address)

    def __call__(
        self, cut: Callable[[int], np.ndarray], work: int, *operands: Tensor | int | None
    ) -> None:
        """Run over the ranges that ``cut(threads)`` bounds, which hold ``work`` floats in all."""
        arguments = [x.data_ptr() if isinstance(x, Tensor) else x or 0 for x in operands]
        threads = min(torch.get_num_threads(), _POOL_SIZE, work // _MIN_WORK_PER_THREAD)
        if threads > 1:
            run_parts = _parallel_loop()
            numba.set_num_threads(threads)
            padding = [0] * (_MAX_ARGUMENTS - len(arguments))
            run_parts(self._compiled.address, cut(threads), np.array(arguments + padding, np.int64))
        else:
            self._call_directly(*cut(1).tolist(), *arguments)


def _compile(compiler: Any, function: Callable[..., None], signature: Any, **options: bool) -> Any:
    try:
        return compiler(signature, cache=True, error_model="numpy", **options)(function)
    except RuntimeError as error:
        if "cannot cache" not in str(error):
            raise
        # Neither the package's folder nor the user's cache folder can be written to.
        return compiler(signature, error_model="numpy", **options)(function)


@cache
def _parallel_loop() -> Any:
    threads = torch.get_num_threads()
    numba.get_num_threads()  # Starts the pool, which overwrites torch's number of threads.
    torch.set_num_threads(threads)
    signature = types.void(types.int64, types.int64[::1], types.int64[::1])
    return _compile(numba.njit, _run_parts, signature, parallel=True)


def _run_parts(address: int, cuts: np.ndarray, arguments: np.ndarray) -> None:
    for part in numba.prange(len(cuts) - 1):
        _call(address, cuts[part], cuts[part + 1], arguments)


@simd.intrinsic
def _call(_: Any, address: Any, start: Any, stop: Any, arguments: Any) -> simd.Lowering:
    """Call a kernel with the padded arguments; a C function ignores those it does not declare."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        word = ir.IntType(64)
        data = context.make_array(arguments)(context, builder, args[3]).data
        words = [builder.load(builder.gep(data, [word(i)])) for i in range(_MAX_ARGUMENTS)]
        kind = ir.FunctionType(ir.VoidType(), [word] * (2 + _MAX_ARGUMENTS))
        builder.call(builder.inttoptr(args[0], kind.as_pointer()), [args[1], args[2], *words])

    return types.void(address, start, stop, arguments), emit
