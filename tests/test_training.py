import logging
import math
import signal

import pytest
import torch
from lightning import Callback, LightningModule
from rich.console import Console

from datamodules import NodeDataModule
from zoo import InputError
from zoo.storage import write_atomically
from zoo.tasks import ClassifierSettings, NodeClassifier
from zoo.training import DivergenceError, ProgressReport, TrainerSettings, fit, progress

pytestmark = pytest.mark.filterwarnings("error")

SHORT = TrainerSettings(max_epochs=8, accelerator="cpu", save_seconds=0)


class Scripted(LightningModule):
    """Logs the given validation results, and tests as the number of epochs in its weights."""

    monitor = "val/score"

    def __init__(self, scores, losses=None, mode="max"):
        super().__init__()
        self.scores, self.losses, self.mode = scores, losses or [1.0] * len(scores), mode
        self.weight = torch.nn.Parameter(torch.zeros(()))
        self.register_buffer("epochs", torch.zeros(()))
        self.tests = 0

    def training_step(self, batch):
        self.epochs += 1
        self.log("train/loss", 0.5, batch_size=1)
        return self.weight.square()

    def validation_step(self, batch):
        self.log("val/score", float(self.scores[self.current_epoch]), batch_size=1)
        self.log("val/loss", float(self.losses[self.current_epoch]), batch_size=1)

    def test_step(self, batch):
        self.tests += 1
        self.log("test/epochs", self.epochs, batch_size=1)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


class Scheduled(NodeClassifier):
    """Has a schedule, draws random numbers when it starts, and changes weights between epochs."""

    def configure_optimizers(self):
        optimizer = super().configure_optimizers()
        cosine = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, self.trainer.max_epochs)
        return [optimizer], [cosine]

    def on_train_start(self):
        torch.rand(3)

    def on_train_epoch_end(self):
        self.network.head.bias.data += 0.01 * torch.randn_like(self.network.head.bias)


def calling(action, hook, epoch):
    def call(self, trainer, *args, **kwargs):
        if trainer.current_epoch == epoch:
            action()

    return type("Calling", (Callback,), {hook: call})()


def ctrl_c():
    raise KeyboardInterrupt


@pytest.fixture
def data(papers):
    return NodeDataModule(papers)


def classifier(data, kind=NodeClassifier, **settings):
    torch.manual_seed(0)
    return kind(data.schema, ClassifierSettings(hidden_channels=8, **settings))


@pytest.mark.parametrize(
    ("scores", "losses", "mode", "best", "epochs"),
    [
        ([1, 3, 2, 2, 9], None, "max", 2, 4),
        ([3, 1, 2, 2, 0], None, "min", 2, 4),
        ([1, 1, 1, 1, 1], None, "max", 1, 3),
        ([1, 1, 1, 1, 0], [4, 3, 2, 3, 1], "max", 3, 5),
    ],
)
def test_the_best_epoch_is_tested_once(data, scores, losses, mode, best, epochs):
    task = Scripted(scores, losses, mode)

    result = fit(task, data, TrainerSettings(max_epochs=5, patience=2))

    assert (result.best_epoch, result.epochs) == (best, epochs)
    assert result.val["score"] == scores[best - 1]
    assert [epoch["val/score"] for epoch in result.history] == scores[:epochs]
    assert result.test == {"epochs": best}
    assert task.tests == 1


def test_the_monitor_setting_overrules_the_tasks(data, monkeypatch, capsys):
    class TwoScores(Scripted):
        def validation_step(self, batch):
            super().validation_step(batch)
            self.log("val/macro_f1", [0.1, 0.2, 0.9, 0.3][self.current_epoch], batch_size=1)

    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0)
    settings = TrainerSettings(max_epochs=4, monitor="macro_f1")

    result = fit(TwoScores([1, 2, 3, 4], mode="min"), data, settings, callbacks=[ProgressReport()])

    assert result.best_epoch == 3
    assert "val/macro_f1 0.900" in capsys.readouterr().out


def test_a_fit_can_leave_out_early_stopping_and_the_test(data):
    task = Scripted([3, 2, 1])

    result = fit(task, data, TrainerSettings(max_epochs=3, patience=None), test=False)

    assert (result.epochs, result.test, task.tests, task.epochs) == (3, {}, 0, 1)


def test_a_diverged_fit_says_when_and_what_to_do(data):
    with pytest.raises(DivergenceError, match=r"val/loss is nan in epoch 2.*learning_rate"):
        fit(Scripted([1, 2, 3], [1, math.nan, 1]), data, SHORT)


def test_a_fit_is_silent_and_leaves_nothing_behind(data, tmp_path, monkeypatch, capfd, caplog):
    monkeypatch.chdir(tmp_path)
    logger = logging.getLogger("lightning.pytorch")
    monkeypatch.setattr(logger, "handlers", [caplog.handler])
    level = logger.level

    fit(classifier(data), data, SHORT)

    assert capfd.readouterr() == ("", "")
    assert not caplog.records
    assert not list(tmp_path.iterdir())
    assert logger.level == level


def test_mixed_precision_learns(data):
    settings = TrainerSettings(max_epochs=30, accelerator="cpu", precision="bf16-mixed")

    assert fit(classifier(data), data, settings).test["micro_f1"] > 0.8


@pytest.mark.parametrize(
    ("hook", "epoch"),
    [
        ("on_train_epoch_start", 0),
        ("on_before_optimizer_step", 3),
        ("on_train_batch_end", 3),
        ("on_validation_end", 7),
        ("on_test_start", 8),
    ],
)
def test_a_fit_resumed_after_ctrl_c_equals_an_uninterrupted_one(data, tmp_path, hook, epoch):
    whole = classifier(data, Scheduled)
    expected = fit(whole, data, SHORT)
    state, interruption = tmp_path / "state.ckpt", calling(ctrl_c, hook, epoch)
    on_ctrl_c = signal.getsignal(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        fit(classifier(data, Scheduled), data, SHORT, state_file=state, callbacks=[interruption])
    assert signal.getsignal(signal.SIGINT) is on_ctrl_c

    task = classifier(data, Scheduled)
    repeated = calling(pytest.fail, "on_train_epoch_start", epoch - 1)
    resumed = fit(task, data, SHORT, state_file=state, callbacks=[repeated])

    assert (resumed.history, resumed.test) == (expected.history, expected.test)
    torch.testing.assert_close(task.state_dict(), whole.state_dict(), rtol=0, atol=0)


def test_a_fit_that_stopped_early_stops_there_again_when_resumed(data, tmp_path):
    settings = TrainerSettings(max_epochs=5, patience=2, save_seconds=0)

    for _ in range(2):
        result = fit(Scripted([3, 2, 1, 9, 9]), data, settings, state_file=tmp_path / "state.ckpt")

        assert (result.epochs, result.test) == (3, {"epochs": 1})


@pytest.mark.parametrize("kept", [0, 10, 2000])
def test_a_truncated_state_is_refused(data, tmp_path, kept):
    state = tmp_path / "state.ckpt"
    fit(classifier(data), data, SHORT, state_file=state)
    state.write_bytes(state.read_bytes()[:kept])

    with pytest.raises(InputError, match=r"state\.ckpt cannot be read\. Delete it"):
        fit(classifier(data), data, SHORT, state_file=state)


def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    def disk_full(descriptor):
        raise OSError(28, "No space left on device")

    write_atomically(tmp_path / "file", b"old")
    monkeypatch.setattr("os.fsync", disk_full)

    with pytest.raises(InputError, match="No space left"):
        write_atomically(tmp_path / "file", b"new")

    assert (tmp_path / "file").read_bytes() == b"old"


def test_progress_is_plain_lines_off_a_terminal(data, monkeypatch, capsys):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0)
    report = ProgressReport("[/b]", Console(force_terminal=False))

    fit(Scripted([1, 2]), data, TrainerSettings(max_epochs=2), callbacks=[report])

    assert capsys.readouterr().out.splitlines() == [
        "[/b]: epoch 1/2  train/loss 0.500  val/score 1.000",
        "[/b]: epoch 2/2  train/loss 0.500  val/score 2.000",
    ]


def test_the_bar_gives_the_cursor_back_after_an_error(data, capsys):
    terminal = Console(force_terminal=True, force_interactive=True, _environ={}, width=100)

    with pytest.raises(DivergenceError):
        fit(Scripted([1, math.nan]), data, SHORT, callbacks=[ProgressReport("[/b]", terminal)])

    shown = capsys.readouterr().out
    assert "[/b]" in shown
    assert "epoch 1/8" in shown
    assert shown.rindex("\x1b[?25h") > shown.rindex("\x1b[?25l")
