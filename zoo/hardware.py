"""The device to compute on, its quickest number format, and its memory."""

from contextlib import suppress
from pathlib import Path

import psutil
import torch

from zoo.errors import InputError


def choose_device(wish: str = "auto") -> torch.device:
    """The CPU, or this process's current GPU."""
    if wish == "cuda" and not torch.cuda.is_available():
        raise InputError("The device is cuda, but PyTorch finds no CUDA GPU here. Use cpu or auto.")
    if wish == "cpu" or not torch.cuda.is_available():
        return torch.device("cpu")
    return torch.device("cuda", torch.cuda.current_device())


def quickest_dtype(device: torch.device) -> torch.dtype:
    """16 bits where the hardware multiplies them itself; emulated, they are slower than 32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    abilities = torch.cpu.get_capabilities()
    native = any(abilities.get(name) for name in ("avx512_bf16", "amx_bf16", "sve_bf16"))
    return torch.bfloat16 if native else torch.float32


def total_memory(device: torch.device) -> int:
    """The bytes that a process may have, whatever is in use now, so that choices are stable."""
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    return min(psutil.virtual_memory().total, *_cgroup_limits(), 2**63)


def is_out_of_memory(error: BaseException) -> bool:
    """Whether an allocation failed. PyTorch has no error of its own for that on the CPU."""
    on_cpu = isinstance(error, RuntimeError) and "DefaultCPUAllocator" in str(error)
    return on_cpu or isinstance(error, MemoryError | torch.OutOfMemoryError)


def _cgroup_limits() -> list[int]:
    """The limits of a container or a cluster job, under cgroups 1 or 2. Ancestors' bind too."""
    limits, root = [], Path("/sys/fs/cgroup")
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            for folder in (Path(group), *Path(group).parents):
                for name in ("memory.max", "memory.limit_in_bytes"):
                    with suppress(OSError, ValueError):
                        file = root / controllers / folder.relative_to("/") / name
                        limits.append(int(file.read_text()))
    return limits
