import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import load_npz

import datamodules
from recipes.core import featurize
from recipes.featurize import main
from zoo import InputError
from zoo.features import build
from zoo.graph.tables import TableSettings

TABLE = {"data": "papers.csv", "id": "DOI", "text": "Title"}


@pytest.fixture
def table(library):
    library.loc[:2, "DOI"] = ["@ada", "007", "题"]
    library.to_csv("papers.csv", index=False)
    return library


@pytest.fixture
def keywords(llm_server):
    return {"features": "keywords", "llm": "mock", "llm-url": llm_server.url}


def exported(folder="features"):
    """Each type's matrix as a frame, read as another tool would."""
    frames = {}
    for name, entry in json.loads(Path(folder, "features.json").read_text())["types"].items():
        path = Path(folder, entry["matrix"])
        x = load_npz(path).toarray() if path.suffix == ".npz" else np.load(path)
        ids, vocabulary = (
            json.loads(Path(folder, entry[kind]).read_text()) for kind in ("ids", "vocabulary")
        )
        assert list(x.shape) == entry["shape"] == [len(ids), sum(entry["widths"].values())]
        frames[name] = pd.DataFrame(x, ids, vocabulary)
    return frames


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob("[!.]*") if path.is_file()}


def test_a_table_without_labels_or_links_gives_a_matrix_and_keywords(table, keywords, read_csv):
    main([f"--{name}={value}" for name, value in (TABLE | keywords).items()])

    [frame] = exported().values()
    lists = read_csv("features/keywords.csv")
    assert list(frame.index) == list(table["DOI"])
    assert list(frame["comet"] > 0) == list(table["Title"].str.contains("comet"))
    assert list(lists) == ["id", "keywords"]
    assert ["comet" in cell.split("; ") for cell in lists["keywords"]] == list(frame["comet"] > 0)


@pytest.mark.parametrize(("numeric", "suffix"), [(False, ".npz"), (True, ".npy")])
def test_the_matrix_is_the_pipelines_and_the_config_makes_it_again(table, numeric, suffix):
    table.assign(Year=range(len(table))).to_csv("papers.csv", index=False)
    columns = {"numeric": ("Year",)} if numeric else {"text": ("Title",)}
    graph = build().fit_transform(
        datamodules.load("papers.csv", TableSettings(id="DOI", **columns))
    )
    x = graph.nodes[graph.target].x

    featurize({"data": "papers.csv", "id": "DOI"} | columns)
    featurize({"config": "features/featurize.yaml", "out": "again"})

    assert Path("features", graph.target + suffix).exists()
    for folder in ("features", "again"):
        assert np.array_equal(exported(folder)[graph.target], x if numeric else x.toarray())


def test_each_type_gets_its_own_files_whatever_it_is_called(keywords, read_csv):
    types = ["../a.b", "A b", "a/b", "..."]
    rows = [(f"n{n}", types[n % 4], f"kind{n % 4}x common") for n in range(12)]
    Path("graph").mkdir()
    pd.DataFrame(rows, columns=["id", "type", "text"]).to_csv("graph/nodes.csv", index=False)

    featurize({"data": "graph"} | keywords)

    frames = exported()
    assert {path.name for path in Path().iterdir()} == {"graph", "features"}
    assert [list(frames[name].index) for name in types] == [
        [f"n{n}" for n in range(first, 12, 4)] for first in range(4)
    ]
    assert len({name.casefold() for name in contents("features")}) == 4 * 3 + 3
    lists = read_csv("features/keywords.csv")
    assert set(zip(lists["id"], lists["type"], strict=True)) == {row[:2] for row in rows}


def test_only_overwrite_replaces_an_export_and_it_leaves_nothing_stale(table, keywords, llm_server):
    featurize(TABLE | keywords)
    Path("features/notes.txt").write_text("mine")
    before = contents("features")

    with pytest.raises(InputError, match="add --overwrite"):
        featurize(TABLE)
    llm_server.respond = lambda body: (401, {}, {})
    with pytest.raises(InputError, match="401"):
        featurize(TABLE | keywords | {"llm": "another", "overwrite": True})
    assert contents("features") == before

    featurize(TABLE | {"overwrite": True})
    assert contents("features").keys() == before.keys() - {"keywords.csv"}


@pytest.mark.parametrize("name", ["keywords.csv", "features.json", "featurize.yaml", "node.npz"])
def test_a_users_file_is_refused_before_the_llm_is_asked(table, keywords, llm_server, name):
    Path(name).write_text('"mine"')

    with pytest.raises(InputError, match=f"{name} is not from featurize"):
        featurize(TABLE | keywords | {"out": ".", "overwrite": True})

    assert (Path(name).read_text(), llm_server.requests) == ('"mine"', [])


@pytest.mark.parametrize(
    "data", [{"data": "features/keywords.csv", "text": "keywords"}, {"data": "features"}]
)
def test_an_export_that_has_become_the_data_is_not_replaced(table, keywords, data):
    featurize(TABLE | keywords)
    Path("features/graph.yaml").write_text("nodes: {paper: {file: keywords.csv, text: keywords}}")
    before = contents("features")

    with pytest.raises(InputError, match="is part of the data"):
        featurize(data | {"overwrite": True})

    assert contents("features") == before


def test_an_interrupted_export_is_finished_by_the_same_command(table, keywords, monkeypatch):
    def ctrl_c(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("recipes.core.export.save_npz", ctrl_c)
        with pytest.raises(KeyboardInterrupt):
            featurize(TABLE | keywords)

    featurize(TABLE | keywords)

    assert len(exported()["node"]) == len(table)


def test_a_recipes_own_flags_are_refused(capsys):
    with pytest.raises(SystemExit):
        main(["--monitor", "macro_f1"])

    assert "Unknown setting 'monitor'" in capsys.readouterr().err
