import csv
import re

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from zoo import InputError
from zoo.storage import write_csv

UNDO = r"^'(?='*(?:[\t\r]|\s*[-+=@\uff0b\uff0d\uff1d\uff20]))"  # As in docs/checkpoints.md.


def cells(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("dtype", [object, str, "category"])
@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "\uff1d1"])
def test_no_header_index_or_cell_starts_a_formula(text, dtype, tmp_path):
    frame = pd.DataFrame({text: [text]}, pd.Index([text], name="id")).astype(dtype)
    write_csv(frame, tmp_path / "out.csv")
    assert cells(tmp_path / "out.csv") == [["id", f"'{text}"], [f"'{text}", f"'{text}"]]


def test_ordinary_ids_and_numbers_are_unchanged(tmp_path):
    ids = ["007", "NA", "null", "1" * 23, "-5", "O'Neil", "'quoted", "图 Muñoz", 'a,"b"\nc']
    write_csv(pd.DataFrame({"id": ids, "score": -0.25}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    read = pd.read_csv(tmp_path / "out.csv", dtype={"id": str}, keep_default_na=False)
    assert read.to_dict("list") == {"id": ids, "score": [-0.25] * len(ids)}


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text("'=+-@ \t\r\n\",;1a", max_size=5), min_size=1, max_size=8))
def test_the_documented_pattern_restores_every_text(tmp_path_factory, texts):
    path = tmp_path_factory.getbasetemp() / "restored.csv"
    write_csv(pd.DataFrame({"id": texts}), path)
    assert [re.sub(UNDO, "", cell) for [cell] in cells(path)[1:]] == texts


def test_an_unwritable_path_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="Cannot write"):
        write_csv(pd.DataFrame({"id": ["a"]}), tmp_path / "file" / "out.csv")
