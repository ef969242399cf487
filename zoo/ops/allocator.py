"""Process-wide allocator settings that spare a training step most of its page faults."""

import ctypes
import os
import platform
from pathlib import Path

_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3


def keep_freed_memory() -> None:
    """Reuse the memory of freed CPU tensors, and put the largest ones on huge pages.

    By default glibc hands a step's temporaries back to the system, and the next step faults them
    in again a page at a time. This keeps those of up to 16 MiB. Keeping larger ones too would
    fragment the heap, so they get huge pages instead, which torch grants only if this is called
    before the process makes its first tensor. Without glibc, nothing happens.
    """
    if platform.libc_ver()[0] != "glibc":
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_THRESHOLD, 16 << 20)
    libc.mallopt(_M_TRIM_THRESHOLD, 512 << 20)
    if Path("/sys/kernel/mm/transparent_hugepage").exists():
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
