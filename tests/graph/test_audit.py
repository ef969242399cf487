"""What the audit tells of a table, and the limits on its size."""

import numpy as np
import pandas as pd
import pytest

from zoo import InputError
from zoo.graph import Graph, Split, audit

ROWS = range(40)
CLEAN = {
    "id": [f"p{row}" for row in ROWS],
    "text": [f"text {row}" for row in ROWS],
    "label": ["x", "y"] * 20,
    "by": [f"author {row // 4}" for row in ROWS],
}
SPLIT = Split(np.arange(28), np.arange(28, 32), np.arange(32, 40))


def findings(**changed):
    table = pd.DataFrame(CLEAN | changed)
    return audit(Graph.from_tables(table, id="id", text="text", label="label", links="by"), SPLIT)


def last(column, *values):
    return {column: [*CLEAN[column][: -len(values)], *values]}


def test_a_clean_table_has_no_findings():
    assert findings() == []


@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        (last("text", " ", None), "The text is empty in 2 of 40 'node' nodes, such as 'p38'"),
        (last("text", "text 0"), "1 of 8 test texts also occur in training"),
        (last("label", "z"), "fewer than 10 labelled nodes in 1 of 3 classes, such as 'z'"),
        (last("label", "z"), "Training lacks 1 class with 1 test node"),
        (last("label", "X"), "2 labels differ from another only in case"),
        (last("label", "N/A"), "The labels include 'N/A'"),
        (last("by", "Author 0"), "2 'by' values differ from another only in case"),
        (last("by", ""), "No link touches 1 of 40"),
        ({"by": [f"shelf {row % 4}" for row in ROWS]}, "'by' gives the label away"),
    ],
)
def test_what_is_odd_is_counted(changed, expected):
    assert expected in "\n".join(findings(**changed))


def test_values_that_no_rows_share_give_nothing_away():
    assert findings(by=[f"author {row}" for row in ROWS]) == []


def test_control_characters_are_spelled_out():
    told = "".join(findings(**last("label", "\x1b[2Jz")))
    assert "\\x1b[2Jz" in told
    assert told.isprintable()


@pytest.mark.parametrize(
    ("tables", "limit"),
    [
        (pd.DataFrame(np.zeros((1, 20_001))), "20,000 columns"),
        (pd.DataFrame(index=range(20_000_001)), "20,000,000 rows"),
        (pd.DataFrame({"label": [f"c{n}" for n in range(10_001)]}), "10,000 classes"),
        ({"nodes": pd.DataFrame({"id": range(201), "type": range(201)})}, "200 types"),
    ],
)
def test_input_past_a_limit_is_refused(tables, limit):
    with pytest.raises(InputError, match=f"limit of {limit}"):
        Graph.from_tables(tables)
