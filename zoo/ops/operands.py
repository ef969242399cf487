"""Checks and conversions that let kernels trust their operands."""

from functools import reduce

import torch
from torch import Tensor

from zoo.ops.block import Block


def prepare(block: Block, name: str, tensor: Tensor, *shape: int) -> Tensor:
    """Return ``tensor`` contiguous, having checked its shape and that it is beside the block."""
    if tensor.shape != shape:
        raise ValueError(
            f"{name} must have shape {list(shape)} on {block}, got {list(tensor.shape)}"
        )
    if tensor.device != block.device:
        raise ValueError(f"{name} is on {tensor.device} but the block is on {block.device}")
    return tensor.contiguous()


def check_ndim(name: str, tensor: Tensor, *allowed: int) -> None:
    """Raise unless ``tensor`` has one of the allowed numbers of dimensions."""
    if tensor.ndim not in allowed:
        choices = " or ".join(map(str, allowed))
        raise ValueError(f"{name} must have {choices} dimensions, got shape {list(tensor.shape)}")


def dtypes(*tensors: Tensor | None) -> tuple[torch.dtype, torch.dtype]:
    """Return the dtype of an op's result and the one it computes in, which is at least float32."""
    result = reduce(torch.promote_types, (t.dtype for t in tensors if t is not None))
    if not result.is_floating_point:
        raise ValueError(f"expected floating-point operands, got {result}")
    return result, torch.promote_types(result, torch.float32)
