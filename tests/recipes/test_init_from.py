"""No run is scored on what the run that it starts from has learnt."""

import pickle
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lightning import Trainer
from rich.console import Console

import zoo
from datamodules.text.links import LinkDataModule
from datamodules.text.settings import StepSettings
from recipes.core import configure, predict, run
from zoo import Graph, InputError
from zoo.nn.nested.graphformers import GraphFormersSettings
from zoo.predictor import TextPredictor
from zoo.tasks.links import LinkPredictor

COLUMNS = {"id": "DOI", "text": "Title", "label": "Topic", "links": ["Authors", "References:self"]}


@pytest.fixture
def fit(library, make_encoder):
    def fit(name, out, table=library, columns=COLUMNS, **flags):
        small = {"trainer.max_epochs": 1, "batches.steps": 1, "report": False, "out": out}
        small |= {"model.encoder": make_encoder(), "model.max_tokens": 8}
        recipe, graph = import_module(f"recipes.{name}").recipe, Graph.from_tables(table, **columns)
        return run(recipe, small | flags, graph=graph, console=Console(quiet=True))

    return fit


def ids_in(out, part):
    frame = pd.read_csv(f"{out}/predictions.csv")
    return set(frame.id[frame.split == part])


def test_learnt_labels_stay_out_of_the_test_whatever_changes(fit, library):
    fit("graphformers", "first", task="classify")
    links = fit("graphformers", "links", init_from="first")
    learnt = ids_in("first", "train")
    moved = library.sample(frac=1, random_state=1)
    tables = {
        "reordered": moved,
        "renamed": moved.assign(DOI="x" + moved.DOI, References="x" + moved.References),
        "reworded": moved.assign(Title=moved.Title + " model"),
    }

    for name, table in tables.items():
        fit("graphformers", name, table, task="classify", init_from="links")
        held_out = {each.lstrip("x") for part in ("val", "test") for each in ids_in(name, part)}
        assert held_out
        assert not held_out & learnt
    fit("graphformers", "same", task="classify", init_from="links")
    assert ids_in("same", "test") == ids_in("first", "test")
    assert "recall_at_50" in links.metrics["test"]
    assert "nmi" not in links.metrics["test"]


@pytest.mark.parametrize("task", ["links", "retrieve"])
def test_links_that_id_vectors_have_learnt_are_refused_even_through_another_run(fit, task):
    fit("heterformer", "first", task="classify")
    fit("graphformers", "second", init_from="first")
    flags = {"task": task, "task.relations": ["Authors"], "init_from": "second"}

    with pytest.raises(InputError, match="start from has learnt"):
        fit("heterformer" if task == "links" else "graphformers", "third", **flags)


def test_a_start_keeps_its_own_held_out_links_for_every_seed(fit, library):
    fit("graphformers", "first")
    recipe, graph = import_module("recipes.metern").recipe, Graph.from_tables(library, **COLUMNS)
    settings = configure(recipe, {"init_from": "first", "task.relations": ["References"]})

    later = recipe.workflow.data(settings, graph, {}).with_seed(3)

    for ours, theirs in zip(later.links[0], LinkDataModule(graph).links[0], strict=True):
        assert np.array_equal(ours, theirs)
    with pytest.raises(InputError, match="The preset paper sets"):
        configure(recipe, {"init_from": "first", "preset": "paper"})


def test_a_split_of_the_rows_is_not_taken_for_one_of_the_links(library):
    library.assign(Year=2000 + library.index % 9).to_csv("papers.csv", index=False)
    flags = COLUMNS | {"data": "papers.csv", "split_by": "Year"}

    with pytest.raises(InputError, match="holds out links"):
        run(import_module("recipes.graphformers").recipe, flags, console=Console(quiet=True))


def test_a_model_from_ones_own_trainer_saves_and_needs_no_column_of_links(library, make_encoder):
    graph = Graph.from_tables(library, **COLUMNS)
    data = LinkDataModule(graph, batches=StepSettings(steps=2))
    task = LinkPredictor(data.schema, GraphFormersSettings(encoder=make_encoder(), max_tokens=8))
    Trainer(max_epochs=1, logger=False, enable_checkpointing=False, accelerator="cpu").fit(
        task, data
    )
    new = pd.DataFrame({"DOI": ["new"], "Title": ["comet orbit"], "Authors": ["Author 2"]})

    TextPredictor.from_fit(task, data).save("mine")

    loaded = zoo.load("mine")
    expected = task.network.eval().embed(data.whole, data.whole.numbers(graph.target))
    np.testing.assert_allclose(loaded.embed(graph), expected, atol=1e-5)
    recommended = loaded.predict(graph, new=new.assign(References=""))
    assert loaded.predict(graph, new=new).equals(recommended)
    library.to_csv("papers.csv", index=False)
    new.to_csv("new.csv", index=False)
    predict("mine", data="papers.csv", new=Path("new.csv"), out=Path("out.csv"))
    assert list(pd.read_csv("out.csv").target) == list(recommended.target)


def test_a_recipe_holds_nothing_from_its_own_file(text_recipe):
    """Run as a command, that file is __main__, which other processes cannot import."""
    assert f"recipes.{text_recipe.name}".encode() not in pickle.dumps(text_recipe)
