"""The settings of a fit."""

from dataclasses import dataclass
from typing import Literal, get_args

import torch

from zoo.errors import InputError, require_choice, require_within
from zoo.hardware import quickest_dtype
from zoo.training.distributed import DeviceSettings

Accelerator = Literal["auto", "cpu", "cuda"]
Monitor = Literal[
    "micro_f1", "macro_f1", "prec_at_1", "mrr", "ndcg", "recall_at_50", "joint_mrr", "loss"
]
Precision = Literal["auto", "32-true", "bf16-mixed"]


@dataclass(frozen=True, kw_only=True)
class TrainerSettings(DeviceSettings):
    """How long and where to train."""

    max_epochs: int = 200
    """The most epochs to train for."""
    patience: int | None = 50
    """Stop after this many epochs without a better validation result; null never stops early."""
    monitor: Monitor | None = None
    """The validation score or loss that chooses the best epoch; null leaves it to the task."""
    accelerator: Accelerator = "auto"
    """Where to train. auto takes a CUDA GPU if there is one."""
    precision: Precision = "32-true"
    """bf16-mixed runs the dense layers in bfloat16; auto does where the hardware has it."""
    save_seconds: float = 10.0
    """Seconds between saves of the state that an interrupted run goes on from."""
    cuda_graphs: bool = False
    """Replay a plain classifier's full-batch step as a CUDA graph. It has never run on a GPU."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_within("max_epochs", self.max_epochs, 1)
        require_within("patience", self.patience, 1)
        require_within("save_seconds", self.save_seconds, 0)
        if self.monitor is not None:
            require_choice("monitor", self.monitor, get_args(Monitor))
        require_choice("precision", self.precision, get_args(Precision))
        require_choice("accelerator", self.accelerator, get_args(Accelerator))
        if self.accelerator == "cuda" and not torch.cuda.is_available():
            raise InputError(
                "The accelerator is cuda, but PyTorch finds no CUDA GPU here. Use the accelerator "
                "cpu, or check the driver and that PyTorch is a CUDA build."
            )
        if self.device_type == "cuda" and self.devices > (found := torch.cuda.device_count()):
            raise InputError(
                f"trainer.devices is {self.devices}, but PyTorch finds only {found} CUDA GPUs "
                "here. Use fewer devices or the accelerator cpu, or check CUDA_VISIBLE_DEVICES."
            )
        setup = self.device_type, self.devices * self.num_nodes, self.precision
        if self.cuda_graphs and setup != ("cuda", 1, "32-true"):
            raise InputError(
                "trainer.cuda_graphs needs one CUDA GPU and the precision 32-true. Set it to false."
            )

    @property
    def device_type(self) -> str:
        """The accelerator, with auto decided. Lightning's auto would also take MPS or a TPU."""
        if self.accelerator == "auto":
            return "cuda" if torch.cuda.is_available() else "cpu"
        return self.accelerator

    @property
    def decided_precision(self) -> Literal["32-true", "bf16-mixed"]:
        if self.precision != "auto":
            return self.precision
        native = quickest_dtype(torch.device(self.device_type)) == torch.bfloat16
        return "bf16-mixed" if native else "32-true"
