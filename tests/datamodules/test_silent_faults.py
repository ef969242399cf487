"""Tables that would give a wrong graph or a flattering score without a word."""

import numpy as np
import pandas as pd
import pytest

from datamodules import NodeDataModule, load
from zoo import Graph, InputError
from zoo.graph import audit
from zoo.graph.tables import TableSettings


def rows(count=30):
    return [[f"p{n}", f"some words {n % 5}", "ab"[n % 2]] for n in range(count)]


def saved(path, table, delimiter=","):
    lines = map(delimiter.join, [["id", "text", "label"], *table])
    path.write_text("\n".join(lines), "utf-8")
    return path


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("closing_row", [4, 9])
def test_stray_quotes_do_not_swallow_the_rows_between_them(tmp_path, delimiter, closing_row):
    table = rows()
    table[3][1], table[closing_row][1] = '"so good he said', 'a screen of 27"'

    with pytest.raises(InputError, match=r"row 4: the quotation mark"):
        load(saved(tmp_path / "papers.csv", table, delimiter))


def test_quoted_prose_with_commas_on_every_line_is_one_cell(tmp_path):
    prose, table = "First, this.\nThen, that, and more.\nLast, all.", rows()
    table[3][1] = f'"{prose}"'

    nodes = load(saved(tmp_path / "papers.csv", table)).nodes["node"]

    assert (len(nodes), nodes.text[3]) == (30, prose)


def test_both_directions_of_a_labelled_edge_fall_in_one_part_of_the_split():
    pairs = [(f"u{n}", f"u{n + 1}", "ab"[n % 2]) for n in range(60)]
    both = pd.DataFrame([*pairs, *((b, a, y) for a, b, y in pairs)], columns=["s", "t", "y"])

    split = NodeDataModule(Graph.from_tables(both, source="s:u", target="t:u", label="y")).split

    for part in (split.train, split.val, split.test):
        assert len(part) == 2 * len(np.unique(part % 60)) > 0


@pytest.mark.parametrize(
    ("columns", "warned"),
    [
        ({"text": ["text", "copy"]}, True),
        ({"numeric": ["size", "code"]}, True),
        ({"numeric": ["size", "serial"]}, False),
    ],
)
def test_a_text_or_numeric_copy_of_the_label_is_reported(columns, warned):
    frame = pd.DataFrame(rows(), columns=["id", "text", "label"])
    frame = frame.assign(
        copy=frame.label, code=frame.index % 2, size=frame.index % 3, serial=frame.index
    )

    findings = audit(Graph.from_tables(frame, **columns))

    assert any("gives the label away" in finding for finding in findings) == warned


def test_a_file_of_mixed_encodings_is_refused(tmp_path):
    path = saved(tmp_path / "papers.csv", [["first", "words", "café"], *rows()])
    path.write_bytes(path.read_bytes() + "\nlast,more words,café".encode("cp1252"))

    with pytest.raises(InputError, match="mixes encodings: line 2"):
        load(path)


@pytest.mark.parametrize("links", ["cites:self", "cites:Self"])
def test_ids_that_pandas_saved_as_floats_still_link(tmp_path, links):
    frame = pd.DataFrame({"id": [1, 2, 3], "text": "words", "cites": [None, 1, 2]})
    frame.to_csv(tmp_path / "papers.csv", index=False)

    graph = load(tmp_path / "papers.csv", TableSettings(links=[links]))

    assert graph.edges["node", "cites", "node"].index.tolist() == [[1, 2], [0, 1]]


def test_a_misnamed_table_of_edges_is_not_passed_over(tmp_path):
    saved(tmp_path / "nodes.csv", rows())
    (tmp_path / "edge.csv").write_text("source,target\np0,p1\n")

    with pytest.raises(InputError, match=r"edge\.csv but no table called edges"):
        load(tmp_path)


def test_new_rows_without_ids_each_become_a_node_even_if_identical():
    graph = Graph.from_tables(pd.DataFrame({"text": ["one", "two"], "label": ["a", "b"]}))

    added = graph.addition(pd.DataFrame({"text": ["same", "same", "other"]})).nodes["node"]

    assert (added.ids, added.text) == (["3", "4", "5"], ["same", "same", "other"])


def test_merging_two_spellings_of_a_name_is_reported():
    frame = pd.DataFrame({"text": ["one", "two"], "author": ["Mu\u00f1oz", "Mun\u0303oz"]})

    graph = Graph.from_tables(frame, links=["author"])

    assert graph.nodes["author"].ids == ["Mu\u00f1oz"]
    assert any("1 value of 'author' merged" in finding for finding in audit(graph))


@pytest.mark.parametrize("other", ["graphs.", "\uff47raphs"])
def test_a_label_with_a_full_stop_or_wide_letters_is_reported(other):
    graph = Graph.from_tables(pd.DataFrame({"text": ["one", "two"], "label": ["graphs", other]}))

    assert any(finding.startswith("2 labels differ") for finding in audit(graph))


def test_a_mapping_file_may_be_named_in_capitals(tmp_path):
    saved(tmp_path / "papers.csv", rows())
    (tmp_path / "GRAPH.YAML").write_text("nodes: {paper: {file: papers.csv}}")

    assert len(load(tmp_path / "GRAPH.YAML").nodes["paper"]) == 30
