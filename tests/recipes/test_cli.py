import json
import pickle
import signal
import time
from pathlib import Path

import pytest

from datamodules import DATASETS
from recipes.classify import recipe as classify
from recipes.core import main

# The command line on a pickled graph, since reading the embedded one would take most of the time.
ON_A_PICKLE = """
import pathlib, pickle, runpy
from recipes.core import running
running.load = lambda *args, **kwargs: pickle.loads(pathlib.Path("graph").read_bytes())
runpy.run_module("recipes.classify", run_name="__main__")
"""


def test_the_listing_imports_no_torch(python):
    process = python("-X", "importtime", "-m", "recipes")
    listing, imports = process.communicate()

    assert process.returncode == 0
    assert "datamodules" in imports
    assert "torch" not in imports
    assert all(f"  {name} " in listing for name in ("classify", "ssda_gat", *DATASETS))
    tools = listing.partition("Tools\n")[2].partition("\n\n")[0]
    assert [line.split()[0] for line in tools.splitlines()] == ["featurize", "predict", "search"]


def test_a_recipe_is_named_after_its_command(recipe, request):
    assert recipe.name == request.node.callspec.params["recipe"]


def test_help_shows_the_docstrings_and_the_recipes_defaults(recipe, capsys):
    with pytest.raises(SystemExit) as stop:
        main(recipe, ["--help"])

    shown = " ".join(capsys.readouterr().out.split())
    assert stop.value.code == 0
    assert "How nodes exchange messages." in shown
    assert "--llm.batch_size" in shown
    assert "--features.llm" not in shown
    assert "--label-map NAME [NAME ...]" in shown
    assert f"default: {recipe.model.backbone})" in shown


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--data imbd", "Did you mean 'imdb'?"),
        ("--features tfidf+words", "Unknown features 'words'"),
        ("--preset tesis", "Did you mean 'thesis'?"),
        ("--dropout 0.1", "Did you mean 'model.dropout'?"),
        ("--model gat", "Unknown setting 'model'"),
        ("--model.backbone gnn", "takes one of mlp, gcn"),
        ("--model.dropout 1.5", "dropout is 1.5, which is out of range"),
        ("--model.dropout nan", "dropout"),
        ("--model.dropout lots", "--model.dropout takes a number"),
        ("--batches.neighbors 5", "takes a list such as"),
        ("--llm-url http://localhost:8000/v1", "Name it with --llm"),
        ("--llm m --llm-url localhost:8000", "no http or https address"),
        ("--llm.precision int3", "--llm.precision takes one of auto"),
        ("--batch_size 4", "Did you mean 'llm.batch_size'?"),
        ("--seeds 0", "at least 1"),
        ("--seeds null", "takes a whole number"),
        ("--seeds", "expected one argument"),
        ("imdb", "Give each as --NAME VALUE"),
        ("--config none.yaml", "Cannot read none.yaml: No such file"),
        ("--trainer.accelerator tpu", "takes one of auto, cpu, cuda"),
        ("--trainer.accelerator cuda", "finds no CUDA GPU"),
        ("--data imdb", "is damaged"),
    ],
)
def test_bad_input_gets_one_line(flags, message, monkeypatch, capsys):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.setenv("TAGZOO_DATA", ".")
    Path("imdb").mkdir()
    Path("imdb/movie_metadata.csv").write_text("cut sho")

    with pytest.raises(SystemExit) as stop:
        main(classify, flags.split())

    printed = capsys.readouterr()
    [line] = printed.err.splitlines()
    assert message in line
    assert (stop.value.code, printed.out) == (2, "")
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["ssda_gta"], "Did you mean 'ssda_gat'?"), (["classify", "--seed", "3"], "mean 'seeds'?")],
)
def test_the_console_command_fails_without_a_traceback(python, arguments, message):
    process = python("-m", "recipes", *arguments)

    [line] = process.communicate()[1].splitlines()

    assert process.returncode == 2
    assert message in line


def wait_for_a_newer(state, process):
    def stamp():
        return state.stat().st_mtime_ns if state.exists() else None

    before = stamp()
    while stamp() == before:
        assert process.poll() is None, process.communicate()
        time.sleep(0.005)


def test_a_run_survives_every_kind_of_interruption(python, papers, monkeypatch, capsys):
    Path("graph").write_bytes(pickle.dumps(papers))
    monkeypatch.setattr("recipes.core.running.load", lambda *args, **kwargs: papers)
    flags = ["--model.hidden_channels=8", "--trainer.max_epochs=150", "--trainer.patience=null"]
    flags += ["--trainer.accelerator=cpu", "--trainer.save_seconds=0"]

    for cause, status, message in [
        (signal.SIGKILL, -signal.SIGKILL, ""),
        (signal.SIGTERM, -signal.SIGTERM, ""),
        (signal.SIGINT, 130, "Interrupted. Run the same command again to go on.\n"),
    ]:
        process = python("-c", ON_A_PICKLE, *flags, "--out=cut")
        wait_for_a_newer(Path("cut/seeds/0.ckpt"), process)
        process.send_signal(signal.SIGSTOP)
        with pytest.raises(SystemExit):
            main(classify, [*flags, "--out=cut"])
        assert "Another run is using cut" in capsys.readouterr().err
        process.send_signal(cause)
        process.send_signal(signal.SIGCONT)
        assert (process.communicate()[1], process.returncode) == (message, status)

    main(classify, [*flags, "--out=cut"])
    main(classify, [*flags, "--out=whole"])

    assert capsys.readouterr().out.count("seed 0: resuming after epoch") == 1
    fits = [json.loads(Path(out, "seeds/0.json").read_text()) for out in ("cut", "whole")]
    assert fits[0] | {"seconds": 0} == fits[1] | {"seconds": 0}


def test_the_default_command_needs_no_download_and_gives_no_warning(python):
    process = python(
        "-m", "recipes.ssda_gat", "--trainer.max_epochs=2", "--model.hidden_channels=8"
    )

    printed, errors = process.communicate()

    assert (errors, process.returncode) == ("", 0)
    assert "micro_f1" in printed
    assert Path("runs/ssda_gat-api-docs-1/metrics.json").exists()
