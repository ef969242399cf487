"""How a block's rows are shared among GPU programs, so that none is left alone with a hub."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from zoo.ops.block import Block

_MAX_SEGMENT = 128


@dataclass(frozen=True)
class Schedule:
    """A block's rows cut into segments of bounded length.

    Attributes:
        segment_ptr: Segment ``s`` owns entries ``segment_ptr[s]:segment_ptr[s + 1]``.
        segment_row: The row of each segment. An empty row has one, to write its zeros.
        hubs: The rows that have several segments.
        others: The rows that have one.
    """

    segment_ptr: Tensor
    segment_row: Tensor
    hubs: Tensor
    others: Tensor


_schedules: WeakKeyDictionary[Block, Schedule] = WeakKeyDictionary()


def schedule_for(block: Block) -> Schedule:
    """Return the block's schedule, which is built once and lives as long as the block."""
    if block not in _schedules:
        counts = (block.rowptr.diff() - 1).clamp_(min=0) // _MAX_SEGMENT + 1
        row = torch.repeat_interleave(counts)
        rank = torch.arange(len(row), device=block.device) - (counts.cumsum(0) - counts)[row]
        ptr = torch.cat([block.rowptr[row] + rank * _MAX_SEGMENT, block.rowptr[-1:]])
        _schedules[block] = Schedule(ptr, row, *torch.where(counts > 1), *torch.where(counts == 1))
    return _schedules[block]
