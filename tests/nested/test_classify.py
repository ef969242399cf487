from dataclasses import replace

import numpy as np
import pytest
import torch
from lightning import Callback
from rich.console import Console

from datamodules.splits import draw_split
from datamodules.text.labelled import LabelledDataModule
from datamodules.text.settings import StepSettings, TaskSettings
from recipes.core import configure, run
from recipes.graphformers import recipe
from zoo.errors import InputError
from zoo.graph import Labels
from zoo.nn.nested.graphformers import GraphFormersSettings
from zoo.tasks.text_classifier import TextClassifier
from zoo.training import TrainerSettings, fit


def relabelled(graph, labels):
    return replace(
        graph, nodes=graph.nodes | {"paper": replace(graph.nodes["paper"], labels=labels)}
    )


@pytest.fixture
def graph(make_text_graph):
    return make_text_graph()


@pytest.fixture
def several(graph):
    labels = graph.nodes["paper"].labels
    flags = (labels.values[:, None] != np.arange(3)).astype(np.int64)
    return relabelled(graph, Labels(labels.classes, flags))


@pytest.fixture
def train(make_encoder):
    def train(graph, epochs=1, options=None, **settings):
        data = LabelledDataModule(graph, batches=StepSettings(steps=2))
        torch.manual_seed(0)
        model = GraphFormersSettings(encoder=make_encoder(), max_tokens=12, **settings)
        task = TextClassifier(data.schema, model)
        trainer = TrainerSettings(max_epochs=epochs, accelerator="cpu", save_seconds=0)
        return task, fit(task, data, trainer, **options or {})

    return train


def test_the_head_starts_fitted(graph, train):
    _, result = train(graph, learning_rate=0, new_learning_rate=0)
    assert result.test["micro_f1"] > 0.7


def test_several_labels_get_a_threshold_and_beat_naming_all(several, train):
    task, result = train(several)
    assert result.test["micro_f1"] > 0.85  # Naming every class scores 0.8.
    assert task.decide(torch.full((2, 3), -50.0)).sum(1).tolist() == [1, 1]


def test_held_out_labels_change_no_weight(graph, train):
    labels, split = graph.nodes["paper"].labels, draw_split(graph, "auto", 0)
    values = (labels.values + 1) % 3
    values[split.train] = labels.values[split.train]
    (ours, right), (theirs, wrong) = (
        train(graph),
        train(relabelled(graph, replace(labels, values=values))),
    )
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), rtol=0, atol=0)
    assert right.test["micro_f1"] > wrong.test["micro_f1"]


def test_a_resumed_fit_keeps_its_head(graph, train, tmp_path):
    class Stop(Callback):
        def on_train_epoch_start(self, trainer, task):
            if trainer.current_epoch:
                raise InterruptedError

    saving = {"state_file": tmp_path / "state.ckpt"}
    with pytest.raises(InterruptedError):
        train(graph, 2, saving | {"callbacks": [Stop()]})
    assert saving["state_file"].exists()
    assert train(graph, 2, saving)[1].history == train(graph, 2)[1].history


@pytest.mark.parametrize("seed", range(3))
def test_shots_thin_training_and_validation_but_not_the_test(graph, several, seed):
    task, whole = TaskSettings(name="classify", shots=2), draw_split(graph, "auto", seed)
    one, many = (LabelledDataModule(each, task).with_seed(seed) for each in (graph, several))
    for data in (one, many):
        assert np.array_equal(data.split.test, whole.test)
        assert set(data.split.train) < set(whole.train)
        assert set(data.split.val) < set(whole.val)
    assert one.labels.sizes(one.split.train).tolist() == [2, 2, 2]
    assert np.array_equal(one.labels.sizes(one.split.val), one.labels.sizes(whole.val).clip(max=2))
    assert many.labels.sizes(many.split.train).min() >= 2
    assert len(many.split.train) <= 6


def test_no_seed_is_tested_on_labels_that_its_start_has_learnt(graph, make_encoder, tmp_path):
    flags = {"task.name": "classify", "model.encoder": make_encoder(), "trainer.max_epochs": 1}
    run(recipe, flags | {"out": tmp_path / "first"}, graph=graph, console=Console(quiet=True))
    settings = configure(recipe, flags | {"init_from": str(tmp_path / "first")})
    later = recipe.workflow.data(settings, graph, {}).with_seed(1)
    assert not set(later.split.test) & set(draw_split(graph, "auto", 0).train)


def test_a_graph_without_texts_is_refused(papers, tmp_path):
    with pytest.raises(InputError, match="no node has any"):
        run(recipe, {"task.name": "classify", "out": tmp_path}, graph=papers)
