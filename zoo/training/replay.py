"""Replaying a full-batch training step as a CUDA graph. This has never run on a GPU.

It follows "Whole-network capture" in torch's notes on CUDA graphs.
"""

from collections.abc import Callable
from functools import cache, partial

import torch
from lightning import Callback, LightningModule, Trainer
from torch import Tensor
from torch.optim import Optimizer

from zoo.errors import InputError
from zoo.nn.batch import NodeBatch
from zoo.tasks import NodeClassifier

WARM_UP_STEPS = 3
"""Ordinary steps that compile the kernels and build the caches and Adam's state."""

# These draw nothing on the host and have fixed shapes, so every step launches the same kernels.
_BACKBONES = ("mlp", "gcn", "gat", "sage", "hgt")


class ReplayedSteps(Callback):
    """Take a classifier's steps in Lightning's place: forward, backward, Adam and the average."""

    def __init__(self) -> None:
        self._captured: tuple[NodeBatch, Callable[[], Tensor]] | None = None

    def on_train_start(self, trainer: Trainer, task: LightningModule) -> None:
        # A subclass may run Python in each step, as SSDA does, which a replay would skip.
        if type(task) is not NodeClassifier or task.settings.backbone not in _BACKBONES:
            raise _refusal(f"a plain classifier whose backbone is one of {', '.join(_BACKBONES)}")
        task.automatic_optimization = False
        task.take_step = partial(self._take_step, task, trainer.optimizers[0])

    def on_train_end(self, trainer: Trainer, task: LightningModule) -> None:
        # Left to the garbage collector, the graph might be destroyed during a later capture.
        self._captured = None
        if isinstance(task, NodeClassifier):
            task.automatic_optimization, task.take_step = True, None

    def on_exception(self, trainer: Trainer, task: LightningModule, error: BaseException) -> None:
        self.on_train_end(trainer, task)

    def _take_step(self, task: NodeClassifier, optimizer: Optimizer, batch: NodeBatch) -> Tensor:
        def step() -> Tensor:
            loss = task.loss(batch)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            task.update_averages()
            return loss.detach()

        if self._captured is None:
            optimizer.zero_grad()
            self._captured = batch, CapturedStep(step, optimizer)
        if batch is not self._captured[0] or batch.graph.topology.piecewise:
            raise _refusal("the same whole graph in every step, as batches.mode full gives it")
        return self._captured[1]()


class CapturedStep:
    """Take one step a call: a few as they are written, and the rest by replaying a capture.

    Torch's CUDA generator advances with each replay, so dropout draws afresh.
    """

    def __init__(self, step: Callable[[], Tensor], optimizer: Optimizer) -> None:
        self._step, self._optimizer = step, optimizer
        self._warm_ups_left = WARM_UP_STEPS
        self._capture: tuple[torch.cuda.CUDAGraph, Tensor] | None = None

    def __call__(self) -> Tensor:
        if self._warm_ups_left:
            self._warm_ups_left -= 1
            return self._warm_up()
        graph, loss = self._capture = self._capture or self._record()
        graph.replay()
        return loss.clone()

    def _warm_up(self) -> Tensor:
        main, side = torch.cuda.current_stream(), _side_stream(torch.cuda.current_device())
        side.wait_stream(main)
        with torch.cuda.stream(side):
            loss = self._step()
        main.wait_stream(side)
        return loss

    def _record(self) -> tuple[torch.cuda.CUDAGraph, Tensor]:
        # Fused Adam counts its steps on the device anyway. With this flag it allows a capture,
        # but warns of any step outside one, so the flag must not reach a saved state.
        (group,), graph = self._optimizer.param_groups, torch.cuda.CUDAGraph()
        group["capturable"] = True
        with torch.cuda.graph(graph, stream=_side_stream(torch.cuda.current_device())):
            loss = self._step()
        group["capturable"] = False
        return graph, loss


@cache
def _side_stream(device: int) -> torch.cuda.Stream:
    """One for all fits, since cuBLAS keeps a workspace for each stream that it has seen."""
    return torch.cuda.Stream(device)


def _refusal(need: str) -> InputError:
    return InputError(f"trainer.cuda_graphs needs {need}. Set it to false.")
