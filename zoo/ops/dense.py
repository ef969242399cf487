"""The dense projection."""

import torch
import torch.nn.functional as F
from torch import Tensor

# With fewer multiplications than this, setting oneDNN up costs more than it saves.
_MIN_WORK = 1 << 24


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Compute ``F.linear``, through oneDNN where that is the faster library.

    Torch multiplies float32 matrices with MKL, which leaves AVX-512 unused on AMD processors,
    but convolves with oneDNN, which uses it on any. A projection is a convolution of size one.
    """
    if not _suits_onednn(x, weight):
        return F.linear(x, weight, bias)
    image = x.reshape(1, 1, -1, x.shape[-1]).permute(0, 3, 1, 2)
    # Dilation does nothing to a kernel of size one, but without it one thread goes back to MKL.
    out = F.conv2d(image, weight.reshape(*weight.shape, 1, 1), bias, dilation=2)
    return out.permute(0, 2, 3, 1).reshape(*x.shape[:-1], len(weight))


def _suits_onednn(x: Tensor, weight: Tensor) -> bool:
    return (
        x.is_cpu
        and x.layout == torch.strided
        and x.dtype == torch.float32
        and x.numel() * len(weight) >= _MIN_WORK
        and not torch.is_autocast_enabled("cpu")
        and torch.backends.mkldnn.is_available()
        and torch.backends.cpu.get_cpu_capability() == "AVX512"
    )
