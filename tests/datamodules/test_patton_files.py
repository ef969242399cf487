import json

import numpy as np
import pytest

from datamodules import load
from datamodules.text.links import LinkDataModule
from datamodules.text.retrieval import RetrievalDataModule
from datamodules.text.settings import TaskSettings
from recipes.patton import recipe
from zoo.errors import InputError
from zoo.graph import Relation
from zoo.graph.tables import TableSettings


def write(folder, **files):
    for name, rows in files.items():
        lines = [row if isinstance(row, str) else json.dumps(row) for row in rows]
        (folder / name.replace("_", ".")).write_text("\n".join(lines) + "\n", encoding="utf-8")
    return folder


def query(text, *neighbours, **more):
    return {"q_text": text, "q_n_text": [*neighbours, ""]} | more


def link(first, second, *neighbours):
    return query(first, *neighbours, k_text=second, k_n_text=[""])


def named(*names):
    return [{"k_text": name, "k_n_text": [""]} for name in names]


def pairs(graph, name):
    [(relation, edges)] = [each for each in graph.edges.items() if each[0].name == name]
    ends = (graph.nodes[end] for end in (relation.source, relation.target))
    sources, targets = (nodes.text or nodes.ids for nodes in ends)
    return [(sources[a], targets[b]) for a, b in edges.index.T]


def parts(graph):
    nodes = graph.nodes["text"]
    return [[nodes.text[n] for n in rows] for rows in vars(nodes.split).values()]


@pytest.fixture
def links(tmp_path):
    return write(
        tmp_path,
        train_text_jsonl=[link("a", "b", "c", "d", "e"), link("b", "c", "e", "d")],
        val_text_jsonl=[link("c", "a")],
        test_text_jsonl=[link("d", "a", "a", "e")],
    )


def test_pairs_keep_their_split_and_a_held_out_one_is_no_neighbour(links):
    graph = load(links)
    assert pairs(graph, "links") == [("a", "b"), ("b", "c"), ("c", "a"), ("d", "a")]
    assert graph.nodes["text"].text == ["a", "c", "d", "e", "b"]

    data = LinkDataModule(graph, choose=recipe.relations)

    assert data.schema.predicted == (Relation("text", "links", "text"),)
    assert [part.shape[1] for part in data.links[0]] == [2, 1, 1]
    heard = pairs(data.training.graph, "neighbours")
    assert heard == [("a", "e"), ("b", "e"), ("b", "d"), ("d", "e")]


def test_token_ids_are_told_by_their_type_and_need_their_vocabulary(tmp_path):
    row = {"q_text": [2, 3, 4], "q_n_text": [[4], []], "k_text": "[2]", "k_n_text": []}
    write(tmp_path, train_text_jsonl=[row], val_jsonl=[row], test_jsonl=[row])
    with pytest.raises(InputError, match=r"Copy the vocab\.txt"):
        load(tmp_path)

    write(tmp_path, vocab_txt=["[PAD]", "[UNK]", "nest", "##ing", "bird"])
    assert load(tmp_path).nodes["text"].text == ["nesting bird", "bird", "[2]"]

    write(tmp_path, test_jsonl=[row | {"q_text": [99]}])
    with pytest.raises(InputError, match=r"test\.jsonl, row 1: '99' is no token id"):
        load(tmp_path)


def test_classes_keep_their_numbers_and_no_test_text_is_trained_on(tmp_path):
    write(
        tmp_path,
        train_jsonl=[query("a", "n", label=10), query("b", label=2), query("d", label=2)],
        val_jsonl=[query("c", label=2)],
        test_jsonl=[query("d", "n", label=10)],
    )
    graph = load(tmp_path)
    labels = graph.nodes["text"].labels

    assert parts(graph) == [["a", "b"], ["c"], ["d"]]
    assert labels.classes == ("2", "10")
    found = dict(zip(graph.nodes["text"].text, labels.values, strict=True))
    assert found == {"a": 1, "n": -1, "b": 0, "c": 0, "d": 1}
    assert any("1 rows repeat" in finding for finding in graph.findings)


def test_retrieval_tests_on_the_trec_files_and_trains_on_the_given_negatives(tmp_path):
    write(
        tmp_path,
        train_16_jsonl=[query("a", positives=named("birds"), negatives=named("cars"))],
        val_16_jsonl=[query("b", positives=named("cars"), negatives=named("stars"))],
        test_node_text_jsonl=[{"id": 7, "text": "c", "n_text": ["a", ""]}],
        documents_txt=["1\tbirds", "2\tcars", "3\tstars", "4\tsmall birds"],
        test_truth_trec=["7 0 3 1", "7\t0\t4\t1", "7 0 1 0"],
    )
    graph = load(tmp_path)
    assert parts(graph) == [["a"], ["b"], ["c"]]
    assert pairs(graph, "labels")[2:] == [("c", "stars"), ("c", "small birds")]

    data = RetrievalDataModule(graph, TaskSettings(name="rerank"))
    [step], [val] = data.train_dataloader(), data.val_dataloader()

    assert data.training.texts[step.labels].tolist() == ["birds", "cars"]
    assert np.array_equal(val.candidates.toarray(), [[0, 1, 1, 0]])

    write(tmp_path, documents_txt=["3\te\u0301toiles", "4\tbirds", "5\t\u00e9toiles", "1\tcars"])
    graph = load(tmp_path)
    assert graph.nodes["label"].ids == ["\u00e9toiles", "birds", "cars", "stars"]
    assert "1 label names are not in documents.txt" in graph.findings[-1]
    with pytest.raises(InputError, match="line 1 is incomplete"):
        load(write(tmp_path, documents_txt=["Labels\t"]))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"train_8_jsonl": [link("a", "b")]}, r"one train\*.jsonl, and has train.8.jsonl, train"),
        ({"val_text_jsonl": [query("a")]}, "val.text.jsonl, row 1 has no 'k_text'"),
        ({"val_text_jsonl": [link(None, "a")]}, "row 1: None is no text"),
        ({"val_text_jsonl": [link("a", "b") | {"q_n_text": "c"}]}, "q_n_text is no list"),
        ({"val_text_jsonl": [query("a", label=1)]}, "mixes files for classification and links"),
        ({"val_text_jsonl": ["{"]}, "line 1 is no JSON"),
    ],
)
def test_odd_files_are_refused_by_name(links, files, message):
    with pytest.raises(InputError, match=message):
        load(write(links, **files))


def test_column_flags_are_refused_and_our_own_tables_go_first(links):
    with pytest.raises(InputError, match="Leave out --id"):
        load(links, TableSettings(id="q_text"))
    write(links, nodes_csv=["id,text", "x,own"])
    assert [list(nodes.text) for nodes in load(links).nodes.values()] == [["own"]]
