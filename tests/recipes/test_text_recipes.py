import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from lightning import Callback
from rich.console import Console
from sklearn.metrics import f1_score

import datamodules
import zoo
from recipes import classify, graphformers
from recipes.core import run, tune
from recipes.predict import main as predict
from tests.recipes.test_report import MARKUP, Page
from zoo import InputError
from zoo.graph import Labels, Relation
from zoo.graph.textual import TextGraph

STORED = Path(__file__).parents[1] / "predictor" / "format_1"
DATA = str(STORED / "text_data")
QUIET = Console(quiet=True)
BRIEF = {"data": DATA, "report": False, "trainer.accelerator": "cpu", "trainer.save_seconds": 0}


class Watch(Callback):
    """Notes the epochs that were trained and the final task, and can press Ctrl-C in mid-step."""

    def __init__(self, interrupt=None):
        self.interrupt, self.epochs = interrupt, set()

    def on_before_optimizer_step(self, trainer, task, optimizer):
        self.epochs.add(trainer.current_epoch)
        if trainer.current_epoch == self.interrupt:
            raise KeyboardInterrupt

    def on_test_end(self, trainer, task):
        self.task = task


@pytest.fixture
def tiny(make_encoder):
    sizes = {"model.max_tokens": 12, "batches.size": 8, "batches.steps": 3, "trainer.max_epochs": 1}
    return BRIEF | sizes | {"model.encoder": make_encoder(), "trainer.precision": "32-true"}


@pytest.fixture
def new_rows():
    Path("new").mkdir()
    Path("new/nodes.csv").write_text("id,type,text,label\nn1,paper,wing nest,birds\nr99,reader,,\n")
    Path("new/edges.csv").write_text(
        "source,target,relation,text,label\nn1,p3,cites,,\nr99,n1,reviews,good wing,good\n"
    )
    return "new"


def test_a_run_is_complete_and_repeats_exactly(text_recipe, new_rows, read_csv):
    graph, watch, resumed = datamodules.load(DATA), Watch(), Watch()
    first = run(text_recipe, BRIEF | {"report": True, "out": "a"}, callbacks=[watch], console=QUIET)

    assert json.loads(Path("a/metrics.json").read_text()) == first.metrics
    sections = Page(Path("a/report.html")).sections
    predictor = zoo.load("a")
    own = {"classes", "mistakes"} if predictor.classifies else {"recommendations"}
    assert set(sections) == {"scores", "data", "training", "embeddings", "settings"} | own
    assert len(sections["scores"].rows("scores")) == len(first.metrics["test"])
    texts = TextGraph(predictor.conform(graph))
    trained = watch.task.eval().network.embed(texts, texts.numbers(predictor.schema.target))
    np.testing.assert_allclose(predictor.embed(graph), trained, atol=1e-5)
    assert set(read_csv("a/predictions.csv")["id"]) == set(predictor.embed(graph).index)

    again = {"config": "a/config.yaml", "out": "b", "report": False}
    with pytest.raises(KeyboardInterrupt):
        run(text_recipe, again, callbacks=[Watch(interrupt=1)], console=QUIET)
    second = run(text_recipe, again, callbacks=[resumed], console=QUIET)
    assert resumed.epochs == {1}
    assert replace(second.fits[0], seconds=0) == replace(first.fits[0], seconds=0)
    assert Path("b/predictions.csv").read_bytes() == Path("a/predictions.csv").read_bytes()

    predict(["a", "--new", new_rows, "--out", "new.csv", "--embeddings", "vectors.csv"])
    [new_id] = read_csv("vectors.csv")["id"]
    assert new_id in ("n1", "r99", "r99 -> n1")
    assert set(read_csv("new.csv")["id"]) == {new_id}


@pytest.mark.parametrize("multilabel", [False, True])
def test_a_classifiers_predictions_have_its_test_score(tiny, make_text_graph, read_csv, multilabel):
    graph = make_text_graph()
    papers = graph.nodes["paper"]
    if multilabel:
        flags = np.c_[np.eye(3, dtype=int)[papers.labels.values], np.arange(len(papers)) % 2]
        papers = replace(papers, labels=Labels((*papers.labels.classes, "odd"), flags))
        graph = replace(graph, nodes=graph.nodes | {"paper": papers})
    result = run(graphformers.recipe, tiny | {"task.name": "classify"}, graph=graph, console=QUIET)

    test = read_csv(result.folder / "predictions.csv").query("split == 'test'")
    truth, given = (
        [[name in cell for name in papers.labels.classes] for cell in test[column]]
        for column in ("given_label", "label")
    )
    assert f1_score(truth, given, average="micro") == pytest.approx(result.fits[0].test["micro_f1"])
    assert zoo.load(result.folder).temperature != 1


@pytest.mark.parametrize("task", ["retrieve", "rerank"])
def test_a_retrieval_run_lists_and_reports_label_names(tiny, read_csv, task):
    run(graphformers.recipe, tiny | {"task.name": task, "report": True, "out": "a"}, console=QUIET)
    first = read_csv("a/predictions.csv").query("id == 'p0'")
    assert sorted(first["label"]) == ["birds", "cars", "stars"]
    shown = Page(Path("a/report.html")).sections["recommendations"].rows("recommendations")
    assert [len(ranked.all("div", "id")) for _, ranked in shown] == [3] * 8


def test_users_text_stays_text_in_the_report_and_the_table(tiny, make_text_graph):
    graph, name, console = make_text_graph(), f"[/b]\x1b{MARKUP}", Console(record=True, width=200)
    papers = graph.nodes["paper"]
    papers = replace(
        papers,
        ids=[f"{MARKUP}{each}" for each in papers.ids],
        text=[f"{each} {MARKUP}" for each in papers.text],
        labels=None,
    )
    cites = graph.edges[Relation("paper", "cites", "paper")]
    edges = graph.edges | {Relation("paper", name, "paper"): cites}
    graph = replace(graph, nodes=graph.nodes | {"paper": papers}, edges=edges)
    chosen = {"task.relations": ["cites", name], "report": True, "out": "out"}

    run(graphformers.recipe, tiny | chosen, graph=graph, console=console)

    page = Page(Path("out/report.html"))
    assert not page.root.all("script") + page.root.all("img")
    assert MARKUP in page.sections["recommendations"].text
    assert f"[/b]\\x1b{MARKUP}/mrr" in console.export_text()


def test_the_command_ranks_as_asked_and_refuses_the_rest(new_rows, read_csv, capsys):
    model, data = str(STORED / "text_heterformer"), ["--data", DATA]
    predict([model, *data, "--new", new_rows, "--relation", "by", "--top", "2", "--out", "by.csv"])
    found = read_csv("by.csv")
    assert list(found["id"]) == ["n1", "n1"]
    assert set(found["target"]) < set(datamodules.load(DATA).nodes["author"].ids)

    for run_folder, flags in [
        (model, ["--explain"]),
        (model, ["--scores", "scores.csv"]),
        (str(STORED / "ssda_gat"), ["--top", "3"]),
    ]:
        with pytest.raises(SystemExit) as stopped:
            predict([run_folder, *data, *flags])
        assert f"does not offer {flags[0]}" in capsys.readouterr().err + str(stopped.value)


def test_a_node_recipe_learns_from_a_runs_features(new_rows, read_csv):
    features = {"features": "tfidf+encoder", "features.encoder": str(STORED / "text_graphformers")}
    run(classify.recipe, BRIEF | features | {"trainer.max_epochs": 3, "out": "out"}, console=QUIET)
    assert yaml.safe_load(Path("out/config.yaml").read_text())["features"]["encoder_revision"]
    predict(["out", "--new", new_rows, "--out", "new.csv", "--explain"])
    assert list(read_csv("new.csv")["id"]) == ["n1"]


def test_a_run_that_started_from_a_classifier_gives_no_features(tiny):
    run(graphformers.recipe, tiny | {"task.name": "classify", "out": "a"}, console=QUIET)
    run(graphformers.recipe, tiny | {"init_from": "a", "out": "b"}, console=QUIET)
    with pytest.raises(InputError, match="learnt from labels"):
        run(classify.recipe, BRIEF | {"features": "encoder", "features.encoder": "b"})


def test_a_search_ends_in_an_ordinary_run(tiny):
    tuned = tune(graphformers.recipe, tiny | {"trials": 2, "report": True}, console=QUIET)
    assert [trial.state for trial in tuned.study.trials] == ["COMPLETE"] * 2
    assert tuned.result.fits[0].val["mrr"] == pytest.approx(tuned.study.winner.score)
    assert "search" in Page(tuned.result.folder / "report.html").sections


class KeepWeights(Callback):
    def on_test_end(self, trainer, task):
        torch.save(task.state_dict(), f"rank{trainer.global_rank}.pt")


def test_two_processes_train_one_model(tiny, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    chosen = tiny | {"trainer.devices": 2, "out": "out"}
    run(graphformers.recipe, chosen, callbacks=[KeepWeights()], console=QUIET)
    torch.testing.assert_close(torch.load("rank0.pt"), torch.load("rank1.pt"), rtol=0, atol=0)
    assert len(pd.read_csv("out/predictions.csv")) == 10 * len(
        zoo.load("out").embed(datamodules.load(DATA))
    )
