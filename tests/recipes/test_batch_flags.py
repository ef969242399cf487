"""A whole run in mini-batches."""

import io

import pytest
from lightning import Callback
from rich.console import Console

from datamodules import batching
from recipes.classify import recipe
from recipes.core import configure, run


def test_a_run_says_that_it_samples_and_keeps_to_its_own_limit_of_epochs(papers, tmp_path):
    flags = {"mode": "sampled", "size": "20", "neighbors": "[3, 2]", "max_epochs": "2"}
    overrides = {f"batches.{name}": value for name, value in flags.items()}
    shown = Console(file=io.StringIO(), width=200)

    result = run(recipe, overrides | {"out": tmp_path / "run"}, graph=papers, console=shown)

    assert result.fits[0].epochs == 2
    assert "mini-batches of 20 nodes with [3, 2] neighbours" in shown.file.getvalue()
    rerun = configure(recipe, {"config": tmp_path / "run" / "config.yaml"})
    assert rerun.batches == configure(recipe, overrides).batches


class Interrupt(Callback):
    def on_train_epoch_start(self, trainer, task):
        if trainer.current_epoch == 22:
            raise KeyboardInterrupt


@pytest.mark.parametrize(("first", "later"), [(10**12, 10**3), (10**3, 10**12)])
def test_a_run_keeps_its_mode_when_it_goes_on_or_is_repeated_with_other_memory(
    papers, tmp_path, monkeypatch, first, later
):
    def fit(out, flags, **options):
        quiet = Console(quiet=True)
        return run(recipe, flags | {"out": tmp_path / out}, graph=papers, console=quiet, **options)

    flags = {"trainer.max_epochs": 25, "trainer.save_seconds": 0, "report": False}
    monkeypatch.setattr(batching, "total_memory", lambda device: first)
    whole = fit("whole", flags)
    with pytest.raises(KeyboardInterrupt):
        fit("broken", flags, callbacks=[Interrupt()])

    monkeypatch.setattr(batching, "total_memory", lambda device: later)
    resumed = fit("broken", flags)
    repeated = fit("again", {"config": tmp_path / "whole" / "config.yaml"})

    assert whole.fits[0].epochs == 25
    assert resumed.fits[0].history == repeated.fits[0].history == whole.fits[0].history
