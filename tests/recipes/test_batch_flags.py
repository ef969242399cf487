"""A whole run in mini-batches."""

import io

from rich.console import Console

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
