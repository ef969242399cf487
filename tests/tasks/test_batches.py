"""Mini-batches and inference in pieces, against the whole graph."""

from dataclasses import replace

import lightning
import numpy as np
import pytest
import torch

from datamodules import BatchSettings, NodeDataModule, batching
from datamodules.loaders import OneBatch
from zoo import InputError
from zoo.graph import Edges, Graph, Nodes, Relation
from zoo.nn.backbones import BACKBONES, base
from zoo.predictor import Predictor
from zoo.tasks import SSDA, NodeClassifier
from zoo.training import TrainerSettings, fit

SMALL = {"hidden_channels": 16, "heads": 2, "max_instances": 6, "feature_dropout": 0.2}
NO_DROPOUT = {"dropout": 0, "feature_dropout": 0}
AUGMENTED = {"predictor_epochs": 2, "edge_strength": 1.0, "perturbation_rate": 0.5}
CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(base, "PIECE_MESSAGES", (200, 200))


def served(graph, mode="sampled", **batches):
    return NodeDataModule(graph, batches=BatchSettings(mode=mode, **{"size": 16} | batches))


def built(kind, data, **settings):
    torch.manual_seed(0)
    task = kind(data.schema, SMALL | (AUGMENTED if kind is SSDA else {}) | settings)
    task.log_dict = lambda *args, **kwargs: None
    return task


def stepped(task, data):
    """One epoch by hand, which is many times quicker than a Trainer."""
    optimizer = task.configure_optimizers()
    for batch in data.train_dataloader():
        task.training_step(batch).backward()
        optimizer.step()
        optimizer.zero_grad()
        task.update_averages()
    return task.eval()


@torch.no_grad()
def logits(task, data):
    return task(*data.predict_dataloader())


def gradients(task, batches):
    task.zero_grad()
    for batch in batches:
        (task.loss(batch) / len(batches)).backward()
    return {name: p.grad.clone() for name, p in task.named_parameters() if p.grad is not None}


def assert_same_gradients(ours, theirs):
    for name in ours | theirs:
        zero = torch.zeros_like((ours | theirs)[name])
        torch.testing.assert_close(ours.get(name, zero), theirs.get(name, zero), msg=name)


@pytest.mark.parametrize("kind", [NodeClassifier, SSDA])
@pytest.mark.parametrize("backbone", BACKBONES)
def test_inference_in_pieces_equals_the_full_batch(papers, backbone, kind):
    data, full = served(papers), served(papers, "full")
    task = stepped(built(kind, data, backbone=backbone), data)

    expected = logits(task, full)

    torch.testing.assert_close(logits(task, data), expected, atol=1e-5, rtol=0)
    [some] = data.val_dataloader()
    torch.testing.assert_close(task(some), expected[some.nodes], atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    "settings",
    [
        {"backbone": "han", "residual": False, "jumping_knowledge": False},
        {"backbone": "magnn", "residual": False, "metapaths": ("paper-author", "author-lab")},
        {"backbone": "hgt", "residual": False, "num_layers": 3},
        {"backbone": "gcn", "predictor_layers": 1, "second_pass": True},
        {"backbone": "han", "predictor_layers": 1, "feature_generation": "random"},
        {"backbone": "gat", "rewire": False, "completion_weight": 0, "num_layers": 1},
    ],
)
def test_other_shapes_of_model_are_batched_alike(papers, settings):
    data = served(papers)
    task = stepped(built(SSDA, data, **settings), data)

    torch.testing.assert_close(logits(task, data), logits(task, served(papers, "full")))


@pytest.mark.parametrize("mode", ["sampled", "recomputed"])
@pytest.mark.parametrize("backbone", BACKBONES)
def test_batches_that_hear_everyone_give_the_full_batchs_gradient(papers, backbone, mode):
    data = served(papers, mode, neighbors=(1000,), size=25)
    # Attention across several paths is estimated from the nodes at hand, so it would differ.
    paths = ("paper-author-paper", "author-paper") if backbone in ("han", "magnn") else None
    task = built(NodeClassifier, data, backbone=backbone, metapaths=paths, **NO_DROPOUT)

    ours = gradients(task, list(data.train_dataloader()))

    assert_same_gradients(ours, gradients(task, list(served(papers, "full").train_dataloader())))


def test_ssda_recomputes_to_the_full_batchs_gradient(papers):
    found = []
    for mode in ("full", "recomputed"):
        data = served(papers, mode)
        found.append(gradients(built(SSDA, data, backbone="hgt"), list(data.train_dataloader())))

    assert_same_gradients(*found)


@pytest.mark.parametrize(
    ("kind", "backbone", "multilabel"),
    [(NodeClassifier, "hgt", False), (NodeClassifier, "han", True), (SSDA, "gat", False)],
)
def test_mini_batches_learn_the_planted_topics(make_papers, kind, backbone, multilabel):
    graph = make_papers(multilabel=multilabel)
    data = served(graph, neighbors=(2, 2))
    torch.manual_seed(0)
    task = kind(data.schema, SMALL | {"backbone": backbone})

    result = fit(task, data, TrainerSettings(max_epochs=12, accelerator="cpu"))

    assert result.test["micro_f1"] > 0.8
    scores = Predictor.from_fit(task, data).scores(graph).to_numpy()
    assert (scores.argmax(1) == logits(task, data).argmax(1).numpy()).all()


@pytest.mark.parametrize("backbone", ["gcn", "magnn", "hgt"])
def test_mini_batches_train_in_bfloat16(papers, backbone):
    data = served(papers)
    settings = TrainerSettings(max_epochs=3, accelerator="cpu", precision="bf16-mixed")
    torch.manual_seed(0)

    history = fit(SSDA(data.schema, SMALL | {"backbone": backbone}), data, settings).history

    assert history[-1]["val/loss"] < history[0]["val/loss"]


def test_a_predictor_answers_for_a_large_graph_in_pieces_as_it_would_at_once(papers, monkeypatch):
    data = served(papers)
    predictor = Predictor.from_fit(stepped(built(SSDA, data, backbone="han"), data), data)
    expected = predictor.scores(papers)

    monkeypatch.setattr(base, "LARGE_GRAPH", 0)
    monkeypatch.delattr(base.Backbone, "_at_once")

    np.testing.assert_allclose(predictor.scores(papers), expected, atol=1e-5)
    np.testing.assert_allclose(
        predictor.scores(papers, nodes=["p7", "p2"]), expected.iloc[[7, 2]], atol=1e-5
    )


AWKWARD = {
    "no relations": lambda graph: replace(graph, edges={}),
    "no features": lambda graph: replace(
        graph, nodes={name: replace(nodes, x=None) for name, nodes in graph.nodes.items()}
    ),
    "an empty type": lambda graph: Graph(
        graph.nodes | {"prize": Nodes([])},
        graph.edges | {Relation("prize", "for", "paper"): Edges(np.empty((2, 0), np.int64))},
    ),
}


@pytest.mark.parametrize("backbone", ["gcn", "hgt", "magnn"])
@pytest.mark.parametrize("change", AWKWARD)
def test_awkward_graphs_train_in_mini_batches(papers, change, backbone):
    graph = AWKWARD[change](papers)
    data = served(graph, size=32)

    task = stepped(built(SSDA, data, backbone=backbone), data)

    torch.testing.assert_close(logits(task, data), logits(task, served(graph, "full")))


def test_after_mini_batches_evaluation_drops_as_many_links_as_the_budget_says(papers):
    data = served(papers)
    task = stepped(built(SSDA, data, edge_strength=0, added_share=0, learning_rate=0.002), data)

    view = task.network.view_of(data.tensors)

    assert (1 - view.weight).mean().item() == pytest.approx(0.5, rel=0.03)


@pytest.mark.parametrize("kind", [NodeClassifier, SSDA])
def test_an_interrupted_fit_goes_on_to_the_same_weights(papers, kind, tmp_path):
    def fitted(state_file, callbacks=()):
        data = served(papers, neighbors=(2,))
        torch.manual_seed(0)
        task = kind(data.schema, SMALL)
        settings = TrainerSettings(max_epochs=4, accelerator="cpu", save_seconds=0)
        return fit(task, data, settings, state_file=state_file, callbacks=callbacks).history

    def interrupt(trainer, *_):
        if trainer.global_step == 10:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fitted(
            tmp_path / "state",
            [lightning.pytorch.callbacks.LambdaCallback(on_train_batch_start=interrupt)],
        )

    assert fitted(tmp_path / "state") == fitted(None)


@pytest.mark.parametrize("multilabel", [False, True])
def test_scores_over_several_batches_equal_those_over_one(make_papers, multilabel):
    data = NodeDataModule(make_papers(multilabel=multilabel))
    [train], [test] = data.train_dataloader(), data.test_dataloader()
    pieces = np.split(np.arange(len(test.nodes)), [2, 7])
    several = [test.select(test.nodes[p].numpy(), test.labels[p].numpy()) for p in pieces]
    found = []
    for loader in (OneBatch(test), torch.utils.data.DataLoader(several, batch_size=None)):
        torch.manual_seed(0)
        task = NodeClassifier(data.schema, SMALL)
        quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
        trainer = lightning.Trainer(accelerator="cpu", max_epochs=1, **quiet)
        trainer.fit(task, OneBatch(train), loader)
        found.append(trainer.callback_metrics | {"threshold": task.threshold})

    assert 0 < found[0]["val/macro_f1"] < 1
    torch.testing.assert_close(*found)


def test_each_epoch_deals_all_training_nodes_anew(papers):
    data = served(papers)
    loader = data.train_dataloader()

    first, second = ([batch.nodes.tolist() for batch in loader] for _ in range(2))

    assert first != second
    assert len(first) == len(loader) == 4
    assert sorted(np.concatenate(first)) == sorted(data.split.train)


@pytest.mark.parametrize("dense", [False, True])
def test_mini_batches_read_their_features_from_disk(papers, dense, empty_cache):
    own = papers.nodes["paper"]
    own = replace(own, x=own.x.toarray() + 0.1) if dense else own
    graph = replace(papers, nodes=papers.nodes | {"paper": own})
    data = served(graph)

    task = stepped(built(NodeClassifier, data), data)

    x = data.graph.nodes["paper"].x
    assert all(isinstance(a, np.memmap) for a in ([x] if dense else [x.data, x.indices]))
    assert data.tensors.features["paper"] is x
    assert not list(empty_cache.iterdir())
    torch.testing.assert_close(logits(task, data), logits(task, served(graph, "full")))


def test_mini_batches_switch_on_when_memory_is_short(papers, monkeypatch):
    data = NodeDataModule(papers)
    model = NodeClassifier(data.schema).settings
    assert (data.plan(model, CPU), data.mode) == ("", "full")

    monkeypatch.setattr(batching, "total_memory", lambda device: 10**6)

    assert "mini-batches" in data.plan(model, CPU)
    assert data.mode == "sampled"
    assert served(papers, "full").plan(model, CPU) == ""


@pytest.mark.parametrize(
    "bad", [{"mode": "some"}, {"size": 0}, {"neighbors": ()}, {"neighbors": (3, 0)}]
)
def test_a_bad_setting_is_refused_by_name(bad):
    with pytest.raises(InputError, match=f"batches.{next(iter(bad))}"):
        BatchSettings(**bad)
