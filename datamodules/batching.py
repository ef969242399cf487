"""Whether a fit reads the whole graph at each step, or mini-batches."""

from dataclasses import dataclass
from typing import Literal, get_args

import torch

from zoo.errors import InputError, require_choice, require_within
from zoo.hardware import total_memory
from zoo.nn.memory import Footprint

Mode = Literal["full", "recomputed", "sampled"]
ModeChoice = Literal["auto", "full", "recomputed", "sampled"]

USABLE_SHARE = 0.8
"""Of a device's memory. The rest allows for the estimate's error."""


@dataclass(frozen=True, kw_only=True)
class BatchSettings:
    """How much of the graph a training step reads."""

    mode: ModeChoice = "auto"
    """full reads the whole graph; recomputed does so in less memory and more time; sampled reads
    mini-batches. auto takes the first that fits, but recomputed only on a GPU."""
    size: int = 512
    """Training nodes in a mini-batch, on each device."""
    neighbors: tuple[int, ...] = (5, 2)
    """Neighbours sampled per relation, or instances per meta-path, at each hop. The last number
    serves all further hops."""
    max_epochs: int | None = None
    """The most epochs in mini-batches, unless trainer.max_epochs is lower. By default 20, or as
    many as make trainer.max_epochs steps."""
    patience: int | None = None
    """The same for trainer.patience, unless that is null. By default 3, or as many epochs as make
    trainer.patience steps."""

    def __post_init__(self) -> None:
        require_choice("batches.mode", self.mode, get_args(ModeChoice))
        for name in ("size", "max_epochs", "patience"):
            require_within(f"batches.{name}", getattr(self, name), 1)
        object.__setattr__(self, "neighbors", tuple(self.neighbors))
        if not self.neighbors:
            raise InputError("batches.neighbors is empty. Give a number per hop, such as [10, 5].")
        for count in self.neighbors:
            require_within("batches.neighbors", count, 1, 10**9)


def choose_mode(footprint: Footprint, device: torch.device, processes: int) -> tuple[Mode, str]:
    """The first mode that fits, and why, if it is not the full batch.

    Args:
        processes: How many train on this machine. On a CPU they share its memory.
    """
    on_cpu = device.type == "cpu"
    memory = total_memory(device) / (processes if on_cpu else 1)
    if footprint.full <= USABLE_SHARE * memory:
        return "full", ""
    reason = f"a full batch would take about {footprint.full / 1e9:.1f} of {memory / 1e9:.1f} GB"
    fits = not on_cpu and footprint.recomputed <= USABLE_SHARE * memory
    return "recomputed" if fits else "sampled", reason
