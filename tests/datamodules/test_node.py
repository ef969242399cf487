import warnings
from dataclasses import replace

import numpy as np
import pytest
import torch
from lightning import LightningModule, Trainer

from datamodules import NodeDataModule
from zoo import InputError
from zoo.features import FeatureSettings
from zoo.graph import Labels, Split


def with_papers(graph, **fields):
    return replace(graph, nodes=graph.nodes | {"paper": replace(graph.nodes["paper"], **fields)})


def with_labels(graph, values):
    return with_papers(graph, labels=Labels(("a", "b", "c"), np.array(values)))


def parts(split):
    return [split.train.tolist(), split.val.tolist(), split.test.tolist()]


@pytest.mark.parametrize("seed", range(3))
def test_the_random_split_cuts_a_seeded_permutation_of_the_labelled_nodes(papers, seed):
    values = np.where(np.arange(90) % 4, np.arange(90) % 3, -1)
    order = np.flatnonzero(values >= 0)[np.random.default_rng(seed).permutation(67)].tolist()

    split = NodeDataModule(with_labels(papers, values), seed=seed).split

    assert parts(split) == [order[:46], order[46:53], order[53:]]


def test_a_graphs_own_split_is_respected_unless_a_random_one_is_asked_for(papers):
    own = Split(np.arange(10), np.arange(10, 20), np.arange(20, 30))
    graph = with_papers(papers, split=own)

    for data in (graph, graph.to_pyg()):
        assert parts(NodeDataModule(data, seed=4).split) == parts(own)
    assert parts(NodeDataModule(graph, split="published").split) == parts(own)
    assert parts(NodeDataModule(graph, split="random").split) == parts(NodeDataModule(papers).split)


def test_a_given_split_loses_its_unlabelled_nodes_and_gains_a_validation_set(papers):
    graph = with_labels(papers, [-1] * 10 + [0, 1] * 40)
    graph = with_papers(graph, split=Split(np.arange(5, 60), np.arange(0), np.arange(60, 90)))

    train, val, test = parts(NodeDataModule(graph).split)

    assert len(val) == 10
    assert sorted(train + val) == list(range(10, 60))
    assert test == list(range(60, 90))


@pytest.mark.parametrize("multilabel", [False, True])
def test_each_stage_gets_one_batch_with_its_own_labels_alone(make_papers, multilabel):
    graph = make_papers(multilabel=multilabel)
    data = NodeDataModule(graph)
    loaders = (data.train_dataloader(), data.val_dataloader(), data.test_dataloader())

    for [batch], nodes in zip(loaders, parts(data.split), strict=True):
        assert batch.nodes.tolist() == nodes
        assert batch.labels.tolist() == graph.nodes["paper"].labels.values[nodes].tolist()
    [batch] = data.predict_dataloader()
    assert batch.nodes.tolist() == list(range(90))
    assert batch.labels is None


def test_another_seed_shares_the_features_and_the_tensors(papers):
    first = NodeDataModule(papers)
    before = parts(first.split)

    second = first.with_seed(1)

    assert parts(second.split) == parts(NodeDataModule(papers, seed=1).split) != before
    assert parts(first.split) == before
    assert second.graph is first.graph
    [[ours], [theirs]] = first.train_dataloader(), second.train_dataloader()
    assert ours.graph is theirs.graph


def test_features_take_a_name_or_settings(papers):
    raw = NodeDataModule(papers, FeatureSettings(raw=True))

    assert raw.graph.nodes["paper"].x.max() == 1
    assert NodeDataModule(papers, "links").schema.widths["author"] > 0


def test_it_works_in_a_plain_trainer_without_warnings_about_the_data(papers):
    class Prior(LightningModule):
        def __init__(self):
            super().__init__()
            self.logits = torch.nn.Parameter(torch.zeros(3))
            self.sizes = []

        def training_step(self, batch):
            self.sizes.append(len(batch.nodes))
            return -self.logits.log_softmax(0)[batch.labels].mean()

        validation_step = test_step = training_step

        def predict_step(self, batch):
            return batch.nodes

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    model, data = Prior(), NodeDataModule(papers)
    trainer = Trainer(max_epochs=2, accelerator="cpu", barebones=True)

    with warnings.catch_warnings():
        warnings.filterwarnings("error", message=".*(dataloader|workers|__len__)")
        trainer.fit(model, data)
        trainer.test(model, data)
        [predicted] = trainer.predict(model, data)

    train, val, test = map(len, parts(data.split))
    assert model.sizes == [train, val, train, val, test]
    assert len(predicted) == 90
    assert data.with_seed(1).trainer is None


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([-1] * 90, "No node has a label"),
        ([1] * 50 + [-1] * 40, "at least two classes"),
        ([[1, 0, 1]] * 90, "at least two classes"),
        ([0, 1, 2] + [-1] * 87, "3 labelled nodes are too few"),
    ],
)
def test_labels_that_cannot_be_learnt_are_refused(papers, values, message):
    with pytest.raises(InputError, match=message):
        NodeDataModule(with_labels(papers, values))


def test_the_number_of_labels_that_the_message_asks_for_is_enough(papers):
    for count in range(10, 30):
        values = np.where(np.arange(90) < count, np.arange(90) % 3, -1)
        assert all(parts(NodeDataModule(with_labels(papers, values)).split))


def test_other_bad_input_is_refused(papers):
    untested = with_papers(papers, split=Split(np.arange(80), np.arange(80, 90), np.arange(0)))
    for arguments, message in [
        ({"data": with_papers(papers, labels=None)}, "No node has a label"),
        ({"data": untested}, "no labelled node in its test set"),
        ({"data": papers, "split": "published"}, "carries no split"),
        ({"data": papers, "split": "publshed"}, "Did you mean 'published'"),
        ({"data": papers, "seed": -1}, "0 or more"),
        ({"data": [papers]}, "not a list"),
    ]:
        with pytest.raises(InputError, match=message):
            NodeDataModule(**arguments)
