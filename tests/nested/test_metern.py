from dataclasses import replace

import numpy as np
import pytest
import torch
from rich.console import Console

from datamodules.text.labelled import LabelledDataModule
from datamodules.text.links import LinkDataModule
from datamodules.text.settings import StepSettings, TaskSettings
from recipes.core import run
from recipes.metern import recipe
from zoo import InputError
from zoo.graph.textual import TextGraph
from zoo.nn.nested.metern import Metern, MeternSettings
from zoo.nn.nested.trained import TextModel
from zoo.tasks.metern import WeightedLinkPredictor
from zoo.tasks.text_classifier import TextClassifier
from zoo.training import TrainerSettings, fit

NODES = np.arange(1, 20)


@pytest.fixture(scope="module")
def graph(make_text_graph):
    return make_text_graph()


@pytest.fixture(scope="module")
def settings(make_encoder):
    return MeternSettings(encoder=make_encoder(), max_tokens=8, num_priors=3)


@pytest.fixture(scope="module")
def train(graph, settings, tmp_path_factory):
    def trained(overrides):
        out = tmp_path_factory.mktemp("metern")
        small = {"trainer.max_epochs": 1, "batches.steps": 4, "task.candidates": 20}
        small |= {"trainer.precision": "32-true", "report": False, "out": out}
        tiny = replace(recipe, model=replace(settings, new_learning_rate=0.1))
        run(tiny, small | overrides, graph=graph, console=Console(quiet=True))
        return out

    return trained


@pytest.fixture(scope="module")
def first_run(train):
    return train(
        {"task.relations": ["cites", "same:author"], "model.relation_weights": ["cites=2"]}
    )


@pytest.fixture(scope="module")
def first(first_run):
    return TextModel.load(first_run)


def restored(model):
    network = Metern(model.schema, model.settings, model.backbone)
    network.load_state_dict(model.start.weights)
    return network.eval()


def links_of(graph, *relations):
    return LinkDataModule(graph, TaskSettings(relations=relations), StepSettings(size=16))


def test_each_relation_has_its_own_vectors_and_none_takes_the_mean_prior(first, graph):
    network = restored(first)

    cites, authors = (network.embed(TextGraph(graph), NODES, relation) for relation in (0, 1))

    assert not torch.allclose(cites, authors, atol=1e-3)
    torch.testing.assert_close(network.prior(None), (network.prior(0) + network.prior(1)) / 2)


def test_without_priors_all_relations_share_the_plain_encoders_vectors(graph, settings):
    data = links_of(graph, "cites", "same:author")
    network = WeightedLinkPredictor(data.schema, replace(settings, num_priors=0)).network.eval()

    plain = network.finish(network.encoder(network.tokenizer(data.whole.texts[NODES])).vectors)

    for relation in (0, 1, None):
        torch.testing.assert_close(network.embed(data.whole, NODES, relation), plain)


def test_the_priors_start_nearly_unheard_by_a_real_encoder(graph):
    data = links_of(graph, "cites")
    network = WeightedLinkPredictor(data.schema, MeternSettings()).network.eval()

    plain = network.finish(network.encoder(network.tokenizer(data.whole.texts[NODES])).vectors)

    assert (network.embed(data.whole, NODES, 0) * plain).sum(1).mean() > 0.97


def test_weights_scale_each_relations_loss(first, graph, settings):
    data = links_of(graph, "cites", "same:author")
    batch = next(iter(data.train_dataloader()))

    def loss(*weights):
        weighted = replace(settings, relation_weights=weights)
        return WeightedLinkPredictor(data.schema, weighted, first.start).terms(batch)["links"]

    cites, authors = loss("same:author=0"), loss("cites=0")

    torch.testing.assert_close(loss("cites=3", "same:author=0.5"), 3 * cites + 0.5 * authors)


def test_known_relations_go_on_from_their_own_priors(first, graph, settings):
    task = WeightedLinkPredictor(links_of(graph, "same:author").schema, settings, first.start)

    torch.testing.assert_close(task.network.prior(0), restored(first).prior(1))
    assert task.network.priors.requires_grad


@pytest.mark.parametrize(
    "task",
    [
        {"task.name": "classify"},
        {"task.relations": ["co:cites"]},
        {"task.name": "retrieve"},
    ],
    ids=["classify", "links", "retrieve"],
)
def test_selecting_learns_only_the_queries_and_is_saved_whole(task, train, first_run, first):
    before, after = (
        restored(first),
        restored(TextModel.load(train(task | {"init_from": str(first_run)}))),
    )

    torch.testing.assert_close(
        after.encoder.state_dict(), before.encoder.state_dict(), rtol=0, atol=0
    )
    assert torch.equal(after.priors, before.priors)
    assert after.queries.any()
    assert not torch.allclose(after.prior(None), before.prior(None), atol=1e-3)
    assert not torch.allclose(*after.prior(None)[:2], atol=1e-3)


@pytest.mark.parametrize("freeze", [True, False])
def test_a_picked_prior_is_kept_unless_it_may_learn(freeze, first, graph, settings):
    data = LabelledDataModule(graph, TaskSettings(name="classify"))
    picking = replace(settings, prior="same:author", freeze=freeze)
    task = TextClassifier(data.schema, picking, first.start)

    fit(task, data, TrainerSettings(max_epochs=1), test=False)

    assert torch.equal(task.network.prior(None), restored(first).prior(1)) == freeze


@pytest.mark.parametrize(
    ("changes", "continues", "message"),
    [
        ({"relation_weights": ("cites",)}, False, "NAME=WEIGHT"),
        ({"relation_weights": ("cites=-1",)}, False, "out of range"),
        ({"relation_weights": ("cites=0",)}, False, "nothing would be learnt"),
        ({"relation_weights": ("cite=2",)}, False, "Did you mean 'cites'"),
        ({"prior": "cites"}, False, "--init_from"),
        ({"prior": "by"}, True, "Choose from: cites, same:author"),
        ({"num_priors": 4}, True, "has 3 priors"),
    ],
)
def test_bad_settings_are_refused(changes, continues, message, first, graph, settings):
    schema, start = links_of(graph, "cites").schema, first.start if continues else None

    with pytest.raises(InputError, match=message):
        WeightedLinkPredictor(schema, replace(settings, **changes), start)
