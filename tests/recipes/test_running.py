import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from lightning import Callback
from sklearn.metrics import f1_score

from datamodules import NodeDataModule
from recipes.classify import recipe as classify
from recipes.core import run
from zoo import Graph, InputError
from zoo.graph import Labels, Nodes
from zoo.training import DivergenceError

# Importing PyG calls torch.jit.script.
pytestmark = pytest.mark.filterwarnings("error", "ignore:`torch.jit.script` is deprecated")

TINY = {
    "model.hidden_channels": 16,
    "trainer.max_epochs": 4,
    "trainer.accelerator": "cpu",
    "trainer.save_seconds": 0,
    "report": False,
}


class Watch(Callback):
    """Notes each epoch and the final predictions, and can press Ctrl-C in mid-step."""

    def __init__(self, interrupt=None):
        self.interrupt, self.epochs = interrupt, []

    def on_before_optimizer_step(self, trainer, task, optimizer):
        self.epochs.append((trainer.datamodule.seed, trainer.current_epoch))
        if self.epochs[-1] == self.interrupt:
            raise KeyboardInterrupt

    def on_test_end(self, trainer, task):
        [everything] = trainer.datamodule.predict_dataloader()
        self.predictions = task.predict_step(everything)


def outcome(result):
    return [replace(fit, seconds=0) for fit in result.fits]


def relabelled(graph, labels):
    return replace(
        graph, nodes=graph.nodes | {"paper": replace(graph.nodes["paper"], labels=labels)}
    )


def interrupted(recipe, overrides, graph, at):
    with pytest.raises(KeyboardInterrupt):
        run(recipe, overrides, graph=graph, callbacks=[Watch(interrupt=at)])


def test_config_yaml_reruns_the_run_exactly(recipe, graph):
    first = run(recipe, TINY | {"preset": "thesis", "seeds": 2}, graph=graph)

    second = run(recipe, {"config": first.folder / "config.yaml"}, graph=graph)

    assert second.folder != first.folder
    assert outcome(second) == outcome(first)
    assert first.fits[0].history != first.fits[1].history


def test_shuffling_test_labels_changes_no_prediction(recipe, graph):
    labels, test = graph.nodes["paper"].labels, NodeDataModule(graph).split.test
    values = labels.values.copy()
    values[test] = np.random.default_rng(0).permutation(values[test])
    honest, shuffled = Watch(), Watch()

    first = run(recipe, TINY, graph=graph, callbacks=[honest])
    other_graph = relabelled(graph, replace(labels, values=values))
    second = run(recipe, TINY, graph=other_graph, callbacks=[shuffled])

    assert torch.equal(honest.predictions, shuffled.predictions)
    assert first.fits[0].test != second.fits[0].test


def test_an_interrupted_run_goes_on_to_the_same_result(recipe, graph):
    overrides, watch = TINY | {"seeds": 2}, Watch()
    expected = run(recipe, overrides, graph=graph)
    interrupted(recipe, overrides, graph, at=(1, 2))

    resumed = run(recipe, overrides, graph=graph, callbacks=[watch])

    assert resumed.folder == Path(f"runs/{recipe.name}-in-memory-2")
    assert watch.epochs == [(1, 2), (1, 3)]
    assert outcome(resumed) == outcome(expected)
    assert not list(resumed.folder.rglob("*.ckpt"))


def test_metrics_json_has_the_documented_shape(papers):
    result = run(classify, TINY | {"seeds": 2, "out": "a/b"}, graph=papers)

    metrics = json.loads(Path("a/b/metrics.json").read_text())

    assert list(metrics) == ["recipe", "data", "seeds", "val", "test", "seconds"]
    assert (metrics["recipe"], metrics["seeds"]) == ("classify", [0, 1])
    assert list(metrics["seconds"]) == ["features", "fit"]
    for stage in ("val", "test"):
        assert list(metrics[stage]) == ["micro_f1", "macro_f1"]
        values = [getattr(fit, stage)["macro_f1"] for fit in result.fits]
        assert metrics[stage]["macro_f1"] == {
            "mean": pytest.approx(np.mean(values)),
            "std": pytest.approx(np.std(values)),
            "values": values,
        }


@pytest.mark.parametrize("multilabel", [False, True])
def test_the_majority_class_scores_as_in_scikit_learn(make_papers, multilabel):
    graph = make_papers(multilabel=multilabel)
    split, values = NodeDataModule(graph).split, graph.nodes["paper"].labels.values
    flags = values if multilabel else np.eye(3, dtype=int)[values]
    answer = np.eye(3, dtype=int)[[flags[split.train].sum(0).argmax()] * len(split.test)]

    [majority] = run(classify, TINY, graph=graph).majority

    for average in ("micro", "macro"):
        expected = f1_score(flags[split.test], answer, average=average)
        assert majority[f"{average}_f1"] == pytest.approx(expected)


def test_a_finished_folder_is_shown_again_and_left_alone(papers):
    first, watch = run(classify, TINY | {"out": "out"}, graph=papers), Watch()
    written = Path("out/metrics.json").stat().st_mtime_ns

    second = run(classify, TINY | {"out": "out"}, graph=papers, callbacks=[watch])

    assert (second.fits, watch.epochs) == (first.fits, [])
    assert Path("out/metrics.json").stat().st_mtime_ns == written


def test_a_folder_is_not_resumed_with_other_settings_or_data(papers, make_papers):
    interrupted(classify, TINY | {"out": "out"}, papers, at=(0, 2))
    files = {path: path.read_bytes() for path in Path("out").rglob("*.*")}

    with pytest.raises(InputError, match=r"other settings or data \(seeds: 1\)"):
        run(classify, TINY | {"out": "out", "seeds": 2}, graph=papers)
    with pytest.raises(InputError, match=r"other settings or data \(graph: "):
        run(classify, TINY | {"out": "out"}, graph=make_papers(seed=1))

    assert files == {path: path.read_bytes() for path in Path("out").rglob("*.*")}


def test_overwrite_goes_on_from_its_own_interruption_but_repeats_a_finished_run(papers):
    overrides, resumed, repeated = TINY | {"out": "out", "overwrite": True}, Watch(), Watch()
    interrupted(classify, overrides, papers, at=(0, 2))

    run(classify, overrides, graph=papers, callbacks=[resumed])
    run(classify, overrides, graph=papers, callbacks=[repeated])

    assert (len(resumed.epochs), len(repeated.epochs)) == (2, 4)


def test_without_out_other_settings_get_another_folder(papers):
    interrupted(classify, TINY, papers, at=(0, 2))

    assert run(classify, TINY | {"seeds": 2}, graph=papers).folder.name == "classify-in-memory-2"
    assert run(classify, TINY, graph=papers).folder.name == "classify-in-memory-1"


def test_without_out_a_run_in_progress_is_left_alone(papers):
    class StartAnother(Callback):
        def on_train_end(self, trainer, task):
            self.result = run(classify, TINY, graph=papers)

    other = StartAnother()

    assert run(classify, TINY, graph=papers, callbacks=[other]).folder != other.result.folder


@pytest.mark.parametrize(
    "name", ["config.yaml", "metrics.json", "predictions.csv", "report.html", "checkpoint"]
)
@pytest.mark.parametrize("overwrite", [False, True])
def test_a_users_own_files_are_not_overwritten(papers, name, overwrite):
    Path(name).write_text("mine")

    with pytest.raises(InputError, match="Give another --out"):
        run(classify, TINY | {"out": ".", "overwrite": overwrite}, graph=papers)

    assert Path(name).read_text() == "mine"


def test_an_unwritable_folder_is_refused(papers):
    Path("file").touch()

    with pytest.raises(InputError, match=r"Cannot write to the folder.*Give another --out"):
        run(classify, TINY | {"out": "file/out"}, graph=papers)


def test_a_run_that_failed_at_once_leaves_its_folder_to_the_corrected_one(papers):
    with pytest.raises(DivergenceError):
        run(classify, TINY | {"out": "out", "model.learning_rate": 1e30}, graph=papers)

    assert run(classify, TINY | {"out": "out"}, graph=papers).folder == Path("out")


@pytest.mark.parametrize(
    ("labels", "message"),
    [(None, "No node has a label"), (Labels(("a", "b"), np.zeros(90, int)), "at least two")],
)
def test_a_graph_with_nothing_to_learn_is_refused(papers, labels, message):
    with pytest.raises(InputError, match=message):
        run(classify, TINY, graph=relabelled(papers, labels))


def test_a_recipe_runs_on_pyg_data(papers):
    result = run(classify, TINY | {"trainer.max_epochs": 30}, graph=papers.to_pyg())

    assert result.metrics["test"]["micro_f1"]["mean"] > 0.8


def test_what_was_read_is_printed_as_plain_text(papers, capsys):
    paper = papers.nodes["paper"]
    graph = Graph({"[/b]:smile:": Nodes(paper.ids, x=paper.x, labels=paper.labels)})

    run(classify, TINY | {"out": "[red]"}, graph=graph)

    printed = capsys.readouterr().out
    for text in ("90 [/b]:smile:", "3 classes", "18 test", "majority", "are in [red]"):
        assert text in printed
