from dataclasses import replace
from itertools import combinations
from math import log2
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from datamodules.text.holdout import TEST, TRAIN, VAL
from datamodules.text.links import LinkDataModule
from datamodules.text.relations import multiplex
from datamodules.text.settings import StepSettings, TaskSettings
from zoo import InputError
from zoo.graph import Edges, Graph, Labels, Nodes, Relation, Split, audit
from zoo.graph.partners import Partners
from zoo.graph.textual import Adjacency
from zoo.nn.nested.batches import Ranking, RankingBatch
from zoo.nn.nested.kinds import NETWORKS
from zoo.nn.nested.tokens import TextTokenizer
from zoo.tasks.links import LinkPredictor

CITES, BY = Relation("paper", "cites", "paper"), Relation("paper", "by", "author")


def links_of(graph, *relations, size=16, split="auto", seed=0, **task):
    settings = TaskSettings(relations=relations or None, **{"candidates": 20} | task)
    return LinkDataModule(graph, settings, StepSettings(size=size), split, seed)


def pairs(ends):
    return {frozenset(pair) for pair in np.transpose(ends).tolist()}


def with_edges(graph, relation, edges):
    return replace(graph, edges=graph.edges | {relation: edges})


def with_labels(graph, labels):
    papers = replace(graph.nodes["paper"], labels=labels)
    return replace(graph, nodes=graph.nodes | {"paper": papers})


@pytest.fixture
def make_task(make_encoder):
    def make(data, kind="graphformers"):
        settings = NETWORKS[kind].settings_type(encoder=make_encoder(), max_tokens=8)
        return LinkPredictor(data.schema, settings).eval()

    return make


@pytest.fixture
def score(make_task):
    """Scores given vectors, a row for each node, in place of a network's."""

    def scored(data, vectors, batch=None):
        task = make_task(data)
        task.network.embed = lambda graph, nodes, relation: torch.tensor(vectors[nodes]).float()
        found = task.evaluate(batch or data.rankings(TEST, 1000))
        return {name: value.item() for name, value in found.items()}

    return scored


@pytest.fixture
def spy(monkeypatch):
    """The pairs between which an edge was followed, and the texts that were read."""
    seen = SimpleNamespace(pairs=set(), texts=set())
    sample, tokenize = Adjacency.sample, TextTokenizer.__call__

    def sampling(self, nodes, *more):
        found = sample(self, nodes, *more)
        rows, places = np.nonzero(found.nodes >= 0)
        seen.pairs |= pairs([nodes[rows], found.nodes[rows, places]])
        return found

    def reading(self, texts):
        seen.texts |= set(texts)
        return tokenize(self, texts)

    monkeypatch.setattr(Adjacency, "sample", sampling)
    monkeypatch.setattr(TextTokenizer, "__call__", reading)
    return seen


def signed(graph):
    """Give each paper and edge a text of its own, and repeat the citations under another name."""
    graph = with_edges(graph, CITES._replace(name="answers"), Edges(graph.edges[CITES].index[::-1]))
    papers = graph.nodes["paper"]
    edges = {
        relation: Edges(own.index, [f"{relation.name} {n}" for n in range(len(own))])
        for relation, own in graph.edges.items()
    }
    return Graph(graph.nodes | {"paper": replace(papers, text=papers.ids)}, edges)


@pytest.mark.parametrize(("seed", "kind"), list(enumerate(NETWORKS)))
@torch.no_grad()
def test_no_stage_reads_what_it_predicts(seed, kind, make_text_graph, make_task, spy):
    graph = signed(make_text_graph(seed))
    data = links_of(graph, "cites", "by", size=64, seed=seed, unseen_share=0.2)
    task, whole, unseen = make_task(data, kind), data.whole, set(data.unseen.tolist())
    held_out = set().union(*(pairs(own[part]) for own in data.links for part in (VAL, TEST)))
    between = list(zip(map(frozenset, whole.ends.T.tolist()), whole.edge_texts, strict=True))
    at_unseen = {pair for pair, _ in between if pair & unseen}

    def assert_unread(barred, nodes=()):
        assert spy.texts
        assert bool(spy.pairs) == (kind not in ("metern", "edgeformer_e"))
        assert not spy.pairs & barred
        assert not spy.texts & {text for pair, text in between if pair in barred}
        assert not spy.texts & set(whole.texts[list(nodes)])
        spy.pairs.clear()
        spy.texts.clear()

    assert unseen
    for batch in data.train_dataloader():
        for own in batch.pairs:
            task.terms(batch._replace(pairs=[own]))
            targets = pairs(own.nodes[own.ends])
            assert not targets & held_out
            assert_unread(held_out | at_unseen | targets, unseen)
    task.evaluate(data.rankings(VAL, 1000))
    assert_unread(held_out | at_unseen, unseen)
    task.evaluate(data.rankings(TEST, 1000))
    assert not spy.pairs or spy.pairs & at_unseen
    assert_unread(held_out | {pair for pair in at_unseen if is_held_out(data, pair)})


def is_held_out(data, pair):
    return data.held_out.holds(np.array([min(pair)]), np.array([max(pair)]))[0]


def test_scores_do_not_depend_on_the_batch_size(make_text_graph, make_task):
    small, large = (links_of(make_text_graph(), size=size) for size in (2, 500))
    task = make_task(small)

    scores = [task.evaluate(data.rankings(TEST, 1000)) for data in (small, large)]

    assert scores[0] == scores[1]


@pytest.mark.parametrize("relation", ["cites", "same:author"])
def test_each_target_has_all_its_rivals_and_none_is_linked(relation, make_text_graph):
    data = links_of(make_text_graph(), relation, candidates=60, unseen_share=0)
    linked = pairs(np.hstack(data.links[0])) if relation == "cites" else sharing(data, BY, 0)

    [ranking] = data.rankings(TEST, 1000).rankings

    for source, (target, *rivals) in zip(ranking.queries, ranking.candidates, strict=True):
        assert {source, target} in linked
        assert len(set(rivals) - {source, -1}) == 59
        assert not any({source, rival} in linked for rival in rivals)


def test_scores_match_ranks_worked_by_hand(make_text_graph, score):
    data = links_of(make_text_graph())
    vectors = np.arange(len(data.whole), dtype=float)[:, None]  # A higher node scores higher.
    vectors[8] = vectors[7]
    candidates = np.array([[9, 3, 4], [5, 6, 9], [8, 7, 2], [2, -1, -1]])  # Ranks 1, 3, 2, 1.
    batch = RankingBatch(data.training, [Ranking(0, np.array([1, 1, 1, 50]), candidates)])

    scores = score(data, vectors, batch)

    assert scores["prec_at_1"] == 0.5
    assert scores["mrr"] == pytest.approx((1 + 1 / 3 + 1 / 2 + 1) / 4)
    assert scores["ndcg"] == pytest.approx((1 + 1 / 2 + 1 / log2(3) + 1) / 4)


def test_recall_counts_all_nodes_but_the_known_partners(make_text_graph, score):
    data = links_of(make_text_graph())
    vectors, everyone = np.arange(len(data.whole), dtype=float)[:, None], np.arange(120)
    # Above 69 stand 50 nodes, of which source 1 knows 119. The ranks are 50, 51, 100 and 101.
    links = np.array([[1, 2, 3, 4], [69, 69, 20, 19]])
    known = Partners.linked(np.c_[links, [119, 1]], len(data.whole))
    ranking = Ranking(0, links[0], links[1][:, None], everyone, known)

    scores = score(data, vectors, RankingBatch(data.training, [ranking]))

    assert (scores["recall_at_50"], scores["recall_at_100"]) == (0.25, 0.75)


@pytest.mark.parametrize("relations", [("cites",), ("cites", "co:cites", "same:author")])
def test_training_and_validation_ignore_the_test_links(relations, make_text_graph):
    graph = make_text_graph()
    data, index = links_of(graph, *relations), graph.edges[CITES].index
    gone = pairs(data.links[0][TEST][:, 1:])
    kept = [frozenset(pair) not in gone for pair in index.T.tolist()]

    other = links_of(with_edges(graph, CITES, Edges(index[:, kept])), *relations)

    assert other.links[0][TEST].shape[1] == 1
    assert data.training.graph.fingerprint() == other.training.graph.fingerprint()
    for ours, theirs in zip(*(d.rankings(VAL, 1000).rankings for d in (data, other)), strict=True):
        np.testing.assert_array_equal(ours.candidates, theirs.candidates)
    for ours, theirs in zip(
        *(next(iter(d.train_dataloader())).pairs for d in (data, other)), strict=True
    ):
        np.testing.assert_array_equal(ours.rivals, theirs.rivals)


def test_a_given_split_stands_whole_and_takes_the_reverses_with_it(make_text_graph):
    graph = make_text_graph()
    index = graph.edges[CITES].index
    split = Split(np.arange(60, index.shape[1]), np.arange(30, 60), np.arange(30))
    graph = with_edges(graph, CITES, Edges(index, split=split))

    data = links_of(graph, "cites", "same:author", split="published", unseen_share=0.3)

    test, val = (
        {p for p in pairs(index[:, rows]) if len(p) == 2} for rows in (split.test, split.val)
    )
    assert pairs(data.links[0][TEST]) == test
    assert pairs(data.links[0][VAL]) == val - test
    assert not pairs(data.training.ends) & (val | test)
    assert pairs(links_of(graph, split="random").links[0][TEST]) != test
    with pytest.raises(InputError, match="carry no split"):
        links_of(make_text_graph(), split="published")


@pytest.mark.parametrize("size", [16, 18, 100])
def test_ranks_share_a_pass_and_resume_alike(size, make_text_graph):
    data = links_of(make_text_graph(), size=size)

    def steps(rank, *epochs):
        data.trainer = SimpleNamespace(world_size=2, global_rank=rank)
        loader = data.train_dataloader()
        for data.trainer.current_epoch in epochs:
            dealt = [pairs(own.nodes[own.ends]) for batch in loader for own in batch.pairs]
        return dealt

    first, second = steps(0, 0, 1), steps(1, 0, 1)

    assert len(first) == len(second)
    assert set().union(*first, *second) == pairs(data.links[0][TRAIN])
    assert sum(map(len, first + second)) == data.links[0][TRAIN].shape[1]
    assert steps(0, 1) == first != steps(0, 0)


def test_shots_cap_the_links_that_are_learnt_and_leave_the_test(make_text_graph):
    data, full = (links_of(make_text_graph(), shots=shots) for shots in (20, None))

    assert sum(batch.pairs[0].ends.shape[1] for batch in data.train_dataloader()) == 20
    assert pairs(data.links[0][TEST]) == pairs(full.links[0][TEST])


def sharing(data, relation, end):
    """All pairs at one end of a relation's training edges that have the same other end."""
    ends = data.training.numbered(relation, data.training.graph.edges[relation].index)
    ends = ends[:, ends[0] != ends[1]]
    groups = (set(ends[end, ends[1 - end] == node].tolist()) for node in set(ends[1 - end]))
    return {frozenset(pair) for group in groups for pair in combinations(group, 2)}


@pytest.mark.parametrize(
    ("name", "base", "end"),
    [("same:author", BY, 0), ("same:by", BY, 0), ("same:cites", CITES, 0), ("co:cites", CITES, 1)],
)
def test_derived_links_come_from_training_edges_alone(name, base, end, make_text_graph):
    data = links_of(make_text_graph(), name, "cites", "by", unseen_share=0.2)

    derived, possible = pairs(np.hstack(data.links[0])), sharing(data, base, end)

    assert data.schema.predicted[0] == Relation("paper", name, "paper")
    assert derived <= possible
    assert len(derived) > 0.8 * len(possible)
    assert not pairs(data.links[0][TEST]) & pairs(data.links[1][TRAIN])
    assert not pairs(data.links[0][TRAIN]) & pairs(data.links[1][TEST])


def shelved(shelves):
    count = len(shelves)
    books = Nodes(list(map(str, range(count))), ["wing"] * count)
    on = Edges(np.stack([np.arange(count), shelves]))
    return Graph({"book": books, "shelf": Nodes(["a", "b"])}, {("book", "on", "shelf"): on})


def test_a_hub_gives_few_links_and_yet_no_false_rivals():
    data = links_of(shelved(np.arange(4000) % 2), "same:shelf")

    [step], [ranking] = next(iter(data.train_dataloader())).pairs, data.rankings(VAL, 20).rankings

    assert 4000 < np.hstack(data.links[0]).shape[1] <= 4 * 4000
    assert (ranking.candidates[:, 1:] % 2 != ranking.queries[:, None] % 2).all()
    assert (step.rivals == (step.nodes[step.ends][..., None] % 2 != step.nodes % 2)).all()


def test_a_neighbour_that_everyone_has_joins_nobody():
    with pytest.raises(InputError, match="'same:shelf' has 0 links"):
        links_of(shelved(np.zeros(300, int)), "same:shelf")


def test_relations_are_chosen_by_name_or_by_what_makes_sense(make_text_graph):
    graph = make_text_graph()
    index = graph.edges[CITES].index
    one_way = with_edges(graph, CITES, Edges(np.sort(index, axis=0)))
    own = with_edges(graph, CITES._replace(name="same:author"), Edges(index))

    assert [each.name for each in multiplex(graph)] == ["cites", "same:author", "same:reader"]
    assert multiplex(one_way)[-1].name == "co:cites"
    assert pairs(links_of(own, "same:author").links[0][TEST]) <= pairs(index)
    with pytest.raises(InputError, match="Did you mean 'same:author'"):
        links_of(graph, "same:autor")


def by_topic(data):
    return np.eye(3)[np.arange(len(data.whole)) % 3]


def test_probes_tell_telling_vectors_from_noise(make_text_graph, score):
    data = links_of(make_text_graph(), unseen_share=0.2)
    names = [f"{use}ductive_{mean}_f1" for use in ("trans", "in") for mean in ("micro", "macro")]

    telling = score(data, by_topic(data))
    noise = score(data, np.random.default_rng(0).normal(size=(len(data.whole), 200)))

    assert [telling[name] for name in (*names, "nmi", "ari", "recall_at_50")] == [1] * 7
    assert max(noise[name] for name in (*names, "nmi", "ari")) < 0.6


def test_probes_survive_tiny_classes_and_several_labels(make_text_graph, score):
    topics = np.arange(120) % 3
    rare = Labels(tuple("abcdef"), np.r_[3, 4, -1, topics[3:]])
    flags = np.c_[np.eye(3, dtype=int)[topics], topics == 0, np.zeros(120, int)]

    for labels in (rare, Labels(tuple("abcde"), flags)):
        data = links_of(with_labels(make_text_graph(), labels), unseen_share=0.2)
        scores = score(data, by_topic(data))

        assert min(scores["transductive_micro_f1"], scores["inductive_micro_f1"]) > 0.85
        assert scores["nmi"] > 0.85


def test_nodes_are_kept_out_only_for_a_probe_that_will_use_them(make_text_graph, score):
    graph = make_text_graph()
    alike = with_labels(graph, Labels(("a", "b"), np.zeros(120, int)))
    unprobed = links_of(graph, unseen_share=0.2, probes=False)

    for data in (unprobed, links_of(alike, unseen_share=0.2), links_of(graph, unseen_share=0.02)):
        assert not len(data.unseen)
        assert "inductive_micro_f1" not in score(data, by_topic(data))
    assert set(score(unprobed, by_topic(unprobed))) == {"loss", "prec_at_1", "mrr", "ndcg"}


def test_relations_of_one_name_keep_their_own_scores(make_text_graph, score):
    graph = make_text_graph()
    data = links_of(with_edges(graph, BY._replace(name="cites"), graph.edges[BY]), "cites")

    scores = score(data, by_topic(data))

    each = scores["paper cites paper/mrr"], scores["paper cites author/mrr"]
    assert scores["mrr"] == pytest.approx(np.mean(each))


def test_the_audit_says_who_reads_edge_texts(make_text_graph):
    assert any("used only by the Edgeformers" in line for line in audit(make_text_graph()))
