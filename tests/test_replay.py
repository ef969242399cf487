"""What replaying a step as a CUDA graph relies on, and, given a GPU, the replay itself."""

from dataclasses import replace

import pytest
import torch
from lightning import Callback
from torch.utils._python_dispatch import TorchDispatchMode

from datamodules import NodeDataModule
from datamodules.batching import BatchSettings
from zoo import InputError
from zoo.ops import use_backend
from zoo.tasks import SSDA, NodeClassifier
from zoo.training import TrainerSettings, fit, replay

BACKBONES = ["mlp", "gcn", "gat", "sage", "hgt"]
ON_CPU = TrainerSettings(max_epochs=6, accelerator="cpu", save_seconds=0)
NO_DROPOUT = {"dropout": 0, "feature_dropout": 0}

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
aten = torch.ops.aten


class Recorder(TorchDispatchMode):
    """Notes each operation with its shapes, and those that would make a GPU and its host meet."""

    def __init__(self):
        super().__init__()
        self.calls, self.syncs = [], []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        self.calls.append((operation, [a.shape for a in args if isinstance(a, torch.Tensor)]))
        if operation.overloadpacket in (aten.index, aten.index_put, aten.index_put_):
            waits = any(index is not None and index.dtype == torch.bool for index in args[1])
        else:
            reads = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
            waits = reads & set(operation.tags) or operation is aten.lift_fresh.default
        if waits:
            self.syncs.append(operation)
        return operation(*args, **kwargs or {})


def fitted(data, settings=ON_CPU, model=None, task=NodeClassifier, **options):
    torch.manual_seed(0)
    task = task(data.schema, {"hidden_channels": 16} | (model or {}))
    return task, fit(task, data, settings, **options)


@pytest.fixture
def recorded_steps(monkeypatch):
    """Stands in for the capture: runs each step on the CPU, under a recorder of its own."""
    recorders = []

    def capture(step, optimizer):
        def run():
            recorders.append(Recorder())
            with recorders[-1]:
                return step()

        return run

    monkeypatch.setattr(replay, "CapturedStep", capture)
    return recorders


@pytest.mark.parametrize(
    "read",
    [
        lambda x: x.sum().item(),
        lambda x: bool(x.any()),
        lambda x: x[x > 0],
        lambda x: x.nonzero(),
        lambda x: x.unique(),
        lambda x: x + torch.tensor([1.0]),
    ],
)
def test_the_recorder_notices_a_sync(read):
    x = torch.ones(3)
    with Recorder() as recorder:
        read(x)
    assert recorder.syncs


@pytest.mark.parametrize(
    ("backbone", "multilabel"), [*((name, False) for name in BACKBONES), ("gat", True)]
)
def test_after_the_first_all_steps_are_alike_and_free_of_syncs(
    make_papers, recorded_steps, backbone, multilabel
):
    data = NodeDataModule(make_papers(multilabel=multilabel))
    # The CPU's own kernels seed dropout on the host; on a GPU it is torch's, as here.
    with use_backend("torch"):
        fitted(data, model={"backbone": backbone}, callbacks=[replay.ReplayedSteps()], test=False)

    _, second, *later = recorded_steps
    assert second.syncs == []
    assert len(later) == 4
    assert all(step.calls == second.calls for step in later)


def test_steps_taken_in_lightnings_place_train_and_resume_alike(papers, recorded_steps, tmp_path):
    class Interrupt(Callback):
        def on_train_epoch_start(self, trainer, task):
            if trainer.current_epoch == 4:
                raise TimeoutError

    data, state = NodeDataModule(papers), tmp_path / "state.ckpt"
    ordinary, expected = fitted(data)
    with pytest.raises(TimeoutError):
        fitted(data, callbacks=[replay.ReplayedSteps(), Interrupt()], state_file=state)
    task, result = fitted(data, callbacks=[replay.ReplayedSteps()], state_file=state)

    assert len(recorded_steps) == ON_CPU.max_epochs
    assert (result.history, result.test) == (expected.history, expected.test)
    torch.testing.assert_close(task.state_dict(), ordinary.state_dict(), rtol=0, atol=0)
    assert task.automatic_optimization
    assert task.take_step is None


@pytest.mark.parametrize(
    ("task", "backbone", "batches"),
    [
        (SSDA, "gat", BatchSettings()),
        (NodeClassifier, "han", BatchSettings()),
        (NodeClassifier, "gat", BatchSettings(mode="sampled", size=16)),
    ],
)
def test_steps_that_vary_are_refused(papers, task, backbone, batches):
    data = NodeDataModule(papers, batches=batches)
    with pytest.raises(InputError, match="cuda_graphs needs"):
        fitted(data, ON_CPU, {"backbone": backbone}, task, callbacks=[replay.ReplayedSteps()])


def test_cuda_graphs_are_refused_on_a_cpu():
    with pytest.raises(InputError, match="cuda_graphs needs one CUDA GPU"):
        replace(ON_CPU, cuda_graphs=True)


@needs_cuda
@pytest.mark.parametrize("backbone", BACKBONES)
def test_replayed_training_equals_eager_training(papers, backbone):
    data, model = NodeDataModule(papers), {"backbone": backbone} | NO_DROPOUT
    eager, replayed = (
        fitted(data, TrainerSettings(max_epochs=10, cuda_graphs=flag), model)[1].history
        for flag in (False, True)
    )
    for name in ("train/loss", "val/loss"):
        expected = pytest.approx([epoch[name] for epoch in eager], rel=1e-2, abs=1e-4)
        assert [epoch[name] for epoch in replayed] == expected


@needs_cuda
def test_dropout_draws_afresh_in_each_replay(papers):
    settings = TrainerSettings(max_epochs=10, cuda_graphs=True)
    _, result = fitted(NodeDataModule(papers), settings, {"learning_rate": 1e-12})
    losses = torch.tensor([epoch["train/loss"] for epoch in result.history])
    assert losses[replay.WARM_UP_STEPS :].std() > 1e-3
