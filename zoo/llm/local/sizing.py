"""What the hardware can hold, and so which model to run and how."""

import psutil
import torch

from zoo.hardware import quickest_dtype, total_memory
from zoo.llm.settings import Precision

GIB = 1 << 30

CPU_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
GPU_MODEL = "Qwen/Qwen3-4B-Instruct-2507"

WEIGHTS_SHARE = 0.7
"""The most of a device's memory that weights may take before they are quantised."""


def default_model(device: torch.device) -> str:
    """An ungated model under the Apache licence that the device runs at a useful rate."""
    return GPU_MODEL if device.type == "cuda" and total_memory(device) > 5 * GIB else CPU_MODEL


def choose_format(
    wish: Precision, parameters: int, device: torch.device
) -> tuple[torch.dtype, bool]:
    """The type to compute in, and whether the weights are held in 4 bits."""
    if wish not in ("auto", "nf4"):
        return getattr(torch, wish), False
    dtype = quickest_dtype(device)
    too_large = parameters * dtype.itemsize > WEIGHTS_SHARE * total_memory(device)
    return dtype, wish == "nf4" or too_large


def memory_for_replies(device: torch.device) -> int:
    """Bytes for the keys and values of the replies in hand, once the weights are loaded."""
    if device.type == "cuda":
        torch.cuda.empty_cache()
        return int(0.6 * torch.cuda.mem_get_info(device)[0])
    return min(4 * GIB, psutil.virtual_memory().available // 3, total_memory(device) // 6)
