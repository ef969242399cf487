from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch

import zoo
from zoo import Graph, InputError
from zoo.graph import Edges, Nodes, Relation, Split
from zoo.predictor import Predictor
from zoo.predictor.calibration import fit_temperature


@pytest.fixture(scope="module")
def fitted(make_table, read, train):
    table = make_table()
    graph = read(table)
    task, data, predictor = train(graph, ssda=True, epochs=40)
    return SimpleNamespace(table=table, graph=graph, task=task, data=data, predictor=predictor)


def test_predictions_have_the_users_ids_and_labels(fitted):
    predicted = fitted.predictor.predict(fitted.graph)
    assert list(predicted) == ["id", "label", "confidence"]
    assert list(predicted["id"]) == list(fitted.table["id"])
    assert (predicted["label"] == fitted.table["topic"]).mean() > 0.9
    assert predicted["confidence"].between(1 / 3, 1, inclusive="neither").all()


def test_a_new_row_is_classified_by_whatever_is_known_of_it(fitted):
    new = pd.DataFrame(
        [
            ("by words", "Cameras and pixels of Zanzibar", "Unseen Author", ""),
            ("by authors", "Wholly unseen", "text 1;text 2;Unseen Too", ""),
            ("by a new row", "", "", "by words"),
            ("by nothing", "", "", "no such id"),
        ],
        columns=["id", "title", "authors", "cites"],
    )
    predicted = fitted.predictor.predict(fitted.graph, new=new, explain=True)
    assert list(predicted["id"]) == list(new["id"])
    assert list(predicted["label"][:3]) == ["vision", "text", "vision"]
    assert predicted["confidence"].idxmin() == 3
    assert len(fitted.predictor.predict(fitted.graph)) == len(fitted.table)


def test_asking_about_no_node_gives_an_empty_table(fitted):
    assert fitted.predictor.predict(fitted.graph, nodes=[], explain=True).shape == (0, 5)


def test_several_labels_are_those_that_the_task_decides_on(make_table, read, train):
    graph = read(make_table(), label="tags", multilabel=True)
    task, data, predictor = train(graph, epochs=40)
    [batch] = data.predict_dataloader()
    flags = task.decide(task(batch)).bool().numpy()
    predicted = predictor.predict(graph, explain=True)
    classes = np.array(predictor.schema.classes)
    assert list(predicted["label"]) == ["; ".join(classes[row]) for row in flags]
    assert "graphs; theory" in set(predicted["label"])
    assert (predictor.decide(predictor.scores(graph)).to_numpy() == flags).all()


def test_order_labels_and_empty_relations_do_not_matter(papers, train):
    *_, predictor = train(papers, ssda=True, backbone="hgt")
    nodes = {name: replace(n, labels=None) for name, n in reversed(papers.nodes.items())}
    edges = {relation: e for relation, e in reversed(papers.edges.items()) if len(e)}
    expected = predictor.scores(papers)
    pd.testing.assert_frame_equal(predictor.scores(Graph(nodes, edges)), expected)
    pd.testing.assert_frame_equal(predictor.scores(papers.to_pyg()), expected)


@pytest.mark.parametrize("backbone", ["gat", "han", "magnn", "hgt"])
def test_a_graph_may_lack_whole_types(papers, train, backbone):
    *_, predictor = train(papers, ssda=True, backbone=backbone, perturbation_rate=0.0)
    alone = predictor.scores(Graph({"paper": papers.nodes["paper"]}))
    pd.testing.assert_frame_equal(alone, predictor.scores(Graph(papers.nodes)), atol=1e-5)


def test_pygs_unnamed_data_stands_for_the_only_type(papers, train):
    cites = Relation("paper", "cites", "paper")
    graph = Graph({"paper": papers.nodes["paper"]}, {cites: papers.edges[cites]})
    *_, predictor = train(graph)
    pd.testing.assert_frame_equal(predictor.scores(graph.to_pyg()), predictor.scores(graph))


def test_data_of_another_kind_is_refused(papers, train, fitted):
    *_, predictor = train(papers)
    paper, link = papers.nodes["paper"], Edges(np.array([[0], [1]]))
    for data, cause in [
        (Graph({"movie": paper}), "'movie' nodes"),
        (Graph({"author": Nodes(["a"])}), "no 'paper' nodes"),
        (Graph(papers.nodes, {("paper", "copies", "paper"): link}), "copies"),
        (Graph({"paper": replace(paper, x=paper.x[:, :7])}), "7 numbers"),
        (Graph({"paper": replace(paper, x=None)}), "reads the numbers"),
        (fitted.table, "not a DataFrame"),
    ]:
        with pytest.raises(InputError, match=cause):
            predictor.predict(data)
    with pytest.raises(InputError, match="'p999'"):
        predictor.predict(papers, nodes=["p1", "p999"])
    with pytest.raises(InputError, match="reads the text"):
        fitted.predictor.predict(Graph({fitted.graph.target: Nodes(["a"])}))


def test_numeric_columns_in_another_order_are_refused(make_table, read, train):
    table = make_table().assign(year=range(90))
    *_, predictor = train(read(table, numeric=("pages", "year")))
    with pytest.raises(InputError, match="numeric columns"):
        predictor.predict(read(table, numeric=("year", "pages")))


def test_labelled_edges_are_predicted_old_and_new(make_table, train):
    table = make_table().assign(
        user=lambda rows: "u" + rows["pages"], item=lambda rows: rows["id"].str[2]
    )
    table = table[["user", "item", "title", "topic"]]
    graph = Graph.from_tables(
        table[:80], source="user", target="item", text=["title"], label="topic"
    )
    *_, predictor = train(graph, ssda=True)
    new = table[80:].drop(columns="topic").assign(item=["1", "unseen"] * 5)
    whole = predictor.scores(graph.with_rows(new))
    assert len(whole) == 90
    pd.testing.assert_frame_equal(predictor.scores(graph, new=new), whole[80:], atol=1e-5)


def test_torchs_random_state_is_left_alone(fitted, tmp_path):
    before = torch.get_rng_state()
    Predictor.from_fit(fitted.task, fitted.data).save(tmp_path)
    predictor = zoo.load(tmp_path)
    predictor.predict(fitted.graph, nodes=["001"], explain=True)
    predictor.suggested_edges(fitted.graph, 3)
    assert torch.equal(torch.get_rng_state(), before)


def test_suggestions_add_absent_links_and_drop_the_misplaced_one(make_table, read, train):
    table = make_table()
    # Without the filler words, the texts tell plainly that one citation crosses topics.
    table["title"] = table["title"].str.replace(r"filler\w", "", regex=True)
    table.loc[0, "cites"] = "001"
    table["authors"] = table["authors"].str.replace(r";anyone \d+", "", regex=True)
    graph = read(table)
    *_, predictor = train(graph, ssda=True, epochs=10, predictor_epochs=20)
    links = {
        (relation.name, graph.nodes[relation.source].ids[s], graph.nodes[relation.target].ids[t])
        for relation, edges in graph.edges.items()
        for s, t in edges.index.T
    }
    by_action = dict(list(predictor.suggested_edges(graph, 10).groupby("action")))
    added, dropped = (
        set(by_action[action][["relation", "source", "target"]].itertuples(index=False))
        for action in ("add", "drop")
    )
    assert len(added) == len(dropped) == 10
    assert not added & links
    assert dropped <= links
    assert ("000", "001") in {link[1:] for link in dropped}
    assert by_action["add"]["probability"].min() > by_action["drop"]["probability"].max()
    assert train(graph)[2].suggested_edges(graph, 10) is None


def test_calibration_reads_the_validation_labels_alone(fitted):
    data, target = fitted.data, fitted.graph.target

    def temperature(wrong, split=data.split):
        nodes = data.graph.nodes[target]
        values = nodes.labels.values.copy()
        values[wrong] = (values[wrong] + 1) % 3
        nodes = replace(nodes, labels=replace(nodes.labels, values=values))
        graph = replace(data.graph, nodes=data.graph.nodes | {target: nodes})
        other = SimpleNamespace(
            graph=graph, split=split, pipeline=data.pipeline, schema=data.schema
        )
        return Predictor.from_fit(fitted.task, other).temperature

    assert temperature(np.r_[data.split.train, data.split.test]) == fitted.predictor.temperature
    assert temperature(data.split.val[::2]) > fitted.predictor.temperature
    assert temperature([], Split(data.split.train, data.split.val[:0], data.split.test)) == 1


@pytest.mark.parametrize("multilabel", [False, True])
@pytest.mark.parametrize("distortion", [0.3, 4.0])
def test_calibration_undoes_a_known_distortion(distortion, multilabel):
    torch.manual_seed(0)
    logits = 2 * torch.randn(4000, 5)
    drawn = logits.sigmoid().bernoulli() if multilabel else logits.softmax(1).multinomial(1)[:, 0]
    assert fit_temperature(logits * distortion, drawn.long()) == pytest.approx(distortion, rel=0.06)


def test_a_flawless_validation_set_gives_confidence_in_step_with_its_size():
    def confidence(size):
        logits = torch.tensor([[3.0, 0.0]]).expand(size, 2)
        temperature = fit_temperature(logits, torch.zeros(size, dtype=torch.long))
        return (logits[0] / temperature).softmax(0)[0]

    assert 0.7 < confidence(2) < confidence(20) < 0.97 < confidence(200) < 0.999
