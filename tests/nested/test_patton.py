import shutil
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import torch
from rich.console import Console
from transformers import AutoModel, AutoModelForMaskedLM

import zoo
from datamodules.text.links import LinkDataModule
from datamodules.text.negatives import NameIndex
from datamodules.text.retrieval import RetrievalDataModule
from datamodules.text.settings import TaskSettings
from recipes.core import run
from recipes.patton import recipe
from zoo.errors import InputError
from zoo.graph import Edges, Nodes, Relation
from zoo.graph.textual import TextGraph
from zoo.nn.nested.graphformers import GraphFormersSettings
from zoo.nn.nested.mlm import Masking
from zoo.nn.nested.network import View
from zoo.nn.nested.patton import PattonSettings
from zoo.nn.nested.pretrained import open_encoder
from zoo.nn.nested.settings import TextSchema
from zoo.nn.nested.tokens import Texts
from zoo.nn.nested.trained import TextModel
from zoo.nn.scores import retrieval_scores
from zoo.tasks.patton import PattonClassifier, PattonPretraining
from zoo.tasks.retrieval import LabelRetriever

PAPERS = TextSchema(("paper",))
TAGS = Relation("paper", "tags", "tag")


@pytest.fixture(scope="module")
def graph(make_text_graph):
    """Each paper is also tagged with the words of its text that are no numbers."""
    graph = make_text_graph()
    words = [[w for w in text.split() if w.isalpha()] for text in graph.nodes["paper"].text]
    names = sorted({word for own in words for word in own})
    ends = np.array([(n, names.index(word)) for n, own in enumerate(words) for word in own]).T
    return replace(
        graph, nodes=graph.nodes | {"tag": Nodes(names)}, edges=graph.edges | {TAGS: Edges(ends)}
    )


@pytest.fixture
def settings(make_encoder):
    return PattonSettings(encoder=make_encoder(), max_tokens=12)


@pytest.fixture
def fit(graph, make_encoder, tmp_path):
    def fit(name, recipe=recipe, **flags):
        flags = {key.replace("__", "."): value for key, value in flags.items()}
        small = {"trainer.max_epochs": 1, "batches.steps": 3, "trainer.precision": "32-true"}
        small |= {"model.encoder": make_encoder(), "model.max_tokens": 12, "report": False}
        chosen = small | {"out": tmp_path / name} | flags
        return run(recipe, chosen, graph=graph, console=Console(quiet=True)).fits[0]

    return fit


def test_masking_follows_its_shares_and_spares_the_special_tokens(make_encoder):
    backbone = open_encoder(make_encoder()).backbone
    texts = Texts(torch.full((40_000,), 9), torch.full((4000,), 10))

    corrupted, places = Masking(backbone, 0.15, np.random.default_rng(0)).apply(texts)

    assert (texts.ids == 9).all()
    assert set((places % 10).tolist()) == set(range(1, 9))
    assert len(places) / 32_000 == pytest.approx(0.15, abs=0.01)
    chosen = corrupted.ids[places]
    assert (chosen == backbone.mask_token).float().mean() == pytest.approx(0.8, abs=0.02)
    assert (chosen == 9).float().mean() == pytest.approx(0.1, abs=0.02)
    assert (corrupted.ids != 9).sum() == (chosen != 9).sum()


@pytest.mark.parametrize("family", ["bert", "roberta", "distilbert"])
def test_without_neighbours_it_guesses_words_as_the_stock_model_does(family, make_encoder, graph):
    settings = PattonSettings(
        encoder=make_encoder(family), max_tokens=12, num_neighbors=0, mask_share=0.9
    )
    network, view = PattonPretraining(PAPERS, settings).network, View(TextGraph(graph))
    texts = network.read(view, view.graph.texts[[5]])
    corrupted, places = Masking(network.backbone, 0.9, np.random.default_rng(0)).apply(texts)
    stock = AutoModelForMaskedLM.from_pretrained(settings.encoder)

    _, scores, tokens = network.masked(view, np.array([5]), np.random.default_rng(0))

    assert len(places)
    assert torch.equal(tokens, texts.ids[places])
    expected = stock(corrupted.ids[None]).logits[0, places]
    torch.testing.assert_close(scores, expected, atol=1e-4, rtol=1e-4)


def test_neighbours_are_corrupted_too(settings, graph, monkeypatch):
    network = PattonPretraining(PAPERS, replace(settings, mask_share=0.9)).network
    read, real = [], network.read
    monkeypatch.setattr(network, "read", lambda *given: read.append(real(*given)) or read[-1])

    network.masked(View(TextGraph(graph)), np.array([5]), np.random.default_rng(0))

    assert (read[-1].ids == network.backbone.mask_token).any()
    assert len(read[-1]) > 1


@pytest.mark.parametrize(
    ("switch", "terms", "selecting"),
    [
        ({}, {"links", "words"}, ["mrr", "word_mrr"]),
        ({"mlm_weight": 0}, {"links"}, ["mrr"]),
        ({"link_weight": 0, "num_neighbors": 0}, {"words"}, ["word_mrr"]),
    ],
)
def test_a_loss_that_is_off_neither_trains_nor_selects(switch, terms, selecting, settings, graph):
    data = LinkDataModule(graph)
    task = PattonPretraining(data.schema, replace(settings, **switch))
    [held_out] = data.val_dataloader()

    assert set(task.terms(next(iter(data.train_dataloader())))) == terms
    with torch.no_grad():
        scores, again = task.eval().evaluate(held_out), task.evaluate(held_out)
    assert scores["joint_mrr"] == pytest.approx(np.mean([scores[name] for name in selecting]))
    assert scores == again


def test_what_cannot_be_pretrained_is_refused(settings, tmp_path):
    folder = shutil.copytree(settings.encoder, tmp_path / "headless")
    AutoModel.from_pretrained(settings.encoder).save_pretrained(folder)
    headless = replace(settings, encoder=str(folder))

    with pytest.raises(InputError, match="headless has no head for masked words"):
        PattonPretraining(PAPERS, headless)
    PattonPretraining(PAPERS, replace(headless, mlm_weight=0))
    with pytest.raises(InputError, match="both 0"):
        replace(settings, mlm_weight=0, link_weight=0)
    with pytest.raises(InputError, match=r"Run recipes\.patton"):
        PattonPretraining(PAPERS, GraphFormersSettings(encoder=settings.encoder))


def test_every_task_goes_on_from_a_pretraining_run(fit, graph, tmp_path):
    fit("pretrained", model__learning_rate=1e-2)
    before = TextModel.load(tmp_path / "pretrained").weights
    assert len(zoo.load(tmp_path / "pretrained").embed(graph)) == 120
    still = {"model__learning_rate": 0.0, "model__new_learning_rate": 0.0}

    for task in ("classify", "retrieve", "rerank", "links", "pretrain"):
        fit(task, task__name=task, task__shots=4, init_from=str(tmp_path / "pretrained"), **still)
        after = TextModel.load(tmp_path / task).weights
        assert ("network.mlm.decoder.weight" in after) == (task == "pretrain")
        assert all(torch.equal(after[name], before[name]) for name in after.keys() & before.keys())


def test_retrieval_learns_to_find_a_papers_tags(fit):
    flags = {"task__name": "retrieve", "task__relations": ["tags"], "model__num_neighbors": 0}
    untrained = fit("untrained", model__learning_rate=0.0, **flags)
    trained = fit(
        "trained", model__learning_rate=3e-3, trainer__max_epochs=5, batches__steps=9, **flags
    )
    assert trained.val["ndcg"] > untrained.val["ndcg"] + 0.1


@pytest.mark.parametrize("name", ["graphformers", "heterformer", "metern"])
def test_other_networks_retrieve_too(name, fit):
    other = import_module(f"recipes.{name}").recipe
    done = fit(name, other, task__name="retrieve", task__relations=["tags"])
    assert done.test["recall_at_50"] == 1
    assert 0 < done.test["mrr"] < 1


def test_shots_cap_the_training_links_and_leave_the_rest(graph):
    whole, few = (LinkDataModule(graph, TaskSettings(shots=shots)) for shots in (None, 8))
    assert sum(step.pairs[0].ends.shape[1] for step in few.train_dataloader()) == 8
    assert np.array_equal(few.links[0][2], whole.links[0][2])


def test_retrieval_scores_match_a_worked_example():
    scores = torch.tensor([[4.0, 3, 2, 1], [1, 1, 1, 0]])
    right = torch.tensor([[0, 1, 0, 1], [1, 0, 0, 0]]).bool()

    found = {name: own.tolist() for name, own in retrieval_scores(scores, right, (2,)).items()}

    ndcg = (1 / np.log2(3) + 1 / np.log2(5)) / (1 + 1 / np.log2(3))
    assert found == {
        "prec_at_1": [0, 0],
        "mrr": pytest.approx([1 / 2, 1 / 3]),
        "ndcg": pytest.approx([ndcg, 0.5]),
        "recall_at_2": [0.5, 0],
    }


def test_hard_negatives_share_words_with_the_text_and_are_never_right():
    names = ["engines", "volume rendering", "rendering volume data", "flow", "volume", "the"]
    index, rng = NameIndex(names), np.random.default_rng(0)
    text, right = "Data for rendering of flows: volume rendering", np.array([3])

    assert index.closest(text, right, 3, rng, quoted=False).tolist() == [2, 1, 4]
    assert index.closest(text, right, 3, rng, quoted=True).tolist() == [1, 4, 2]
    assert sorted(index.closest("", right, 9, rng, quoted=True)) == [0, 1, 2, 4, 5]
    assert len(NameIndex(["1", "2"]).closest(text, np.array([0]), 9, rng, quoted=True)) == 1


def test_labels_are_never_input_and_held_out_ones_never_train(graph):
    task = TaskSettings(name="retrieve", relations=("tags",), shots=3)
    data = RetrievalDataModule(graph, task)
    tags = data.training.numbers("tag")
    assert not np.isin(data.training.ends, tags).any()
    assert np.bincount(data.pairs[1]).max() == 3

    ends = graph.edges[TAGS].index.copy()
    held_out = ~np.isin(ends[0], data.split.train)
    ends[1, held_out] = np.random.default_rng(0).permutation(ends[1, held_out])
    other = RetrievalDataModule(replace(graph, edges=graph.edges | {TAGS: Edges(ends)}), task)

    for step, same in zip(data.train_dataloader(), other.train_dataloader(), strict=True):
        assert all(map(np.array_equal, step[1:], same[1:]))
        right = data.right[step.nodes][:, step.labels - tags[0]].toarray()
        assert np.array_equal((right & step.allowed).nonzero()[1], step.answers)


def test_reranking_scores_only_the_candidates(settings, graph):
    task = TaskSettings(name="rerank", relations=("tags",), candidates=4)
    data = RetrievalDataModule(graph, task)
    [batch] = data.val_dataloader()
    retriever = LabelRetriever(data.schema, settings).eval()
    nodes, labels = (retriever.network.embed(batch.graph, n, 0) for n in batch[1:3])
    shown, right = batch.candidates.toarray(), batch.right.toarray()
    best = np.where(shown, (nodes @ labels.T).numpy(), -np.inf).argmax(1)

    assert shown.sum(1).max() == 4
    assert set((shown & right).sum(1)) == {1, 2}
    expected = right[np.arange(len(best)), best].mean()
    assert retriever.evaluate(batch)["prec_at_1"] == pytest.approx(expected)


def test_labels_cannot_come_from_nodes_with_text(graph):
    with pytest.raises(InputError, match=r"cannot come from 'cites'.*: by, tags"):
        RetrievalDataModule(graph, TaskSettings(name="retrieve", relations=("cites",)))


@pytest.fixture
def published(settings, tmp_path):
    """A folder in the authors' layout, its settings, and the weights that are its own."""
    folder = shutil.copytree(settings.encoder, tmp_path / "patton")
    (folder / "model.safetensors").unlink()
    stock, generator = AutoModelForMaskedLM.from_pretrained(settings.encoder), torch.Generator()

    def drawn(*shape):
        return torch.randn(shape, generator=generator)

    own = {f"{part}.weight": drawn(32, 32) for part in ("query", "key", "value")}
    own |= {f"{part}.bias": drawn(32) for part in ("query", "key", "value")}
    encoder = {f"bert.{name}": w for name, w in stock.bert.state_dict().items()}
    encoder |= {f"bert.encoder.graph_attention.{name}": w for name, w in own.items()}
    encoder["bert.embeddings.position_ids"] = torch.arange(80)[None]
    head = {name: drawn(*w.shape) for name, w in stock.cls.state_dict().items()}
    head["predictions.bias"] = head["predictions.decoder.bias"]
    classifier = {"linear.weight": drawn(3, 32), "linear.bias": drawn(3)}
    files = {"pytorch_model.bin": encoder, "mlm_head.pt": head, "classifier.pt": classifier}
    for name, weights in files.items():
        torch.save(weights, folder / name)
    paper = replace(settings, encoder=str(folder), pooling="cls", readout=False, temperature=None)
    stock.cls.load_state_dict(head)
    return paper, own, stock.cls, classifier


def test_a_published_checkpoint_brings_its_aggregator_and_both_heads(published):
    settings, aggregator, word_head, classifier = published
    network, states = PattonPretraining(PAPERS, settings).network, torch.eye(32)
    task = PattonClassifier(replace(PAPERS, classes=("0", "1", "2")), settings)

    torch.testing.assert_close(dict(network.aggregator.state_dict()), aggregator)
    assert not network.text_bias.any()
    torch.testing.assert_close(network.mlm(states), word_head(states))
    torch.testing.assert_close(task.head.weight, classifier["linear.weight"])
    assert task.head_started


def test_a_published_checkpoint_that_would_be_misread_is_refused(published):
    settings = published[0]
    with pytest.raises(InputError, match=r"Add --model\.pooling cls"):
        PattonPretraining(PAPERS, replace(settings, pooling="mean"))
    with pytest.raises(InputError, match="classes numbered 0 to 2"):
        PattonClassifier(replace(PAPERS, classes=("a", "b", "c")), settings)
    with pytest.raises(InputError, match=r"no head\.weight of the shape \(2, 32\)"):
        PattonClassifier(replace(PAPERS, classes=("0", "1")), settings)
    torch.save(torch.nn.Linear(2, 2), Path(settings.encoder) / "mlm_head.pt")
    with pytest.raises(InputError, match="holds more than named tensors"):
        PattonPretraining(PAPERS, settings)


@pytest.mark.parametrize(
    ("name", "relation"), [("heterformer", "cites"), ("metern", "same:tag"), ("metern", "cites")]
)
def test_retrieval_refuses_a_start_that_has_read_its_answers(fit, tmp_path, name, relation):
    other = import_module(f"recipes.{name}").recipe
    fit("links", other, task__relations=[relation], task__probes=False)
    flags = {"task__name": "retrieve", "task__relations": ["tags"]}

    def retrieve():
        return fit("retrieve", other, init_from=str(tmp_path / "links"), **flags)

    if (name, relation) == ("metern", "cites"):
        retrieve()
        assert (tmp_path / "retrieve" / "metrics.json").exists()
    else:
        with pytest.raises(InputError, match="has learnt the answers"):
            retrieve()
