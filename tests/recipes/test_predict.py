import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer

from recipes.classify import recipe as classify
from recipes.core import run
from recipes.predict import main

SETTINGS = {
    "id": "DOI",
    "text": "Title",
    "label": "Topic",
    "links": ["Authors", "References:self"],
    "model.hidden_channels": 32,
    "trainer.max_epochs": 40,
    "trainer.accelerator": "cpu",
    "report": False,
}


@pytest.fixture(scope="module")
def trained(make_library, tmp_path_factory):
    """A run whose first papers, one of each topic, also cite papers that are yet to come."""
    folder, table = tmp_path_factory.mktemp("trained"), make_library()
    for row in range(6):
        table.loc[row, "References"] += f";awaited-{table.loc[row, 'Topic']}"
    table.to_csv(folder / "papers.csv", index=False)
    run(classify, SETTINGS | {"data": str(folder / "papers.csv"), "out": folder / "run"})
    return folder / "run"


def write_new(*rows, columns=("DOI", "Title", "Authors", "References")):
    pd.DataFrame(rows, columns=columns).to_csv("new.csv", index=False)


def predict(folder, flags=""):
    main([str(folder), *flags.split()])


def test_without_flags_every_node_is_printed_as_the_run_predicted_it(trained, read_csv, capsys):
    predict(trained)

    header, *rows = (line.split() for line in capsys.readouterr().out.splitlines())
    expected = read_csv(trained / "predictions.csv")
    assert header == ["id", "label", "confidence"]
    assert [row[:2] for row in rows] == expected[["id", "label"]].values.tolist()


def test_a_fresh_process_predicts_and_explains_without_the_training_code(trained, python, read_csv):
    write_new(["007", "wing feather zeppelin", "Nobody", ""], ["NA", "nebula orbit", "", "gone"])
    flags = ["--new", "new.csv", "--out", "out.csv", "--explain"]

    process = python("-X", "importtime", "-m", "recipes.predict", str(trained), *flags)
    printed, imports = process.communicate()

    assert process.returncode == 0, imports
    assert "gone" in printed
    assert not {"recipes.core.running", "jsonargparse", "torch_geometric"} & set(imports.split())
    out = read_csv("out.csv")
    assert out[["id", "label"]].values.tolist() == [["007", "birds"], ["NA", "stars"]]
    assert "feather" in out["words"][0]


def test_links_reach_new_rows_from_old_rows_and_from_each_other(trained, read_csv):
    topics = {"birds": "wing feather nest", "cars": "wheel engine brake", "stars": "nebula orbit"}
    write_new(
        *([f"awaited-{topic}", "", "", ""] for topic in topics),
        *([f"follower-{topic}", "", "", f"leader-{topic}"] for topic in topics),
        *([f"leader-{topic}", words, "", ""] for topic, words in topics.items()),
    )

    predict(trained, "--new new.csv --out out.csv --explain")

    out = read_csv("out.csv").set_index("id")
    assert list(out["label"]) == [*topics] * 3
    assert set(out.loc["awaited-cars", "neighbours"].split("; ")) <= {"p1", "p4"}
    assert out.loc["follower-stars", "neighbours"] == "leader-stars"


@pytest.mark.parametrize("multilabel", [False, True])
def test_labelled_rows_are_scored_and_unseen_classes_counted(library, multilabel, read_csv, capsys):
    old, new = library[:100].copy(), library[100:].copy()
    new.loc[100:102, "Topic"] = "boats"
    new.loc[103:106, "Topic"] = "cars|stars" if multilabel else "cars"
    old.loc[:9, "Topic"] = "cars|birds" if multilabel else "cars"
    old.loc[10:29, "Topic"] = "cars"
    old.to_csv("old.csv", index=False)
    new.to_csv("new.csv", index=False)
    run(classify, SETTINGS | {"data": "old.csv", "multilabel": multilabel, "out": "run"})
    capsys.readouterr()

    predict("run", "--new new.csv --out out.csv")

    printed = " ".join(capsys.readouterr().out.split())
    labelled = (new["Topic"] != "").to_numpy()
    flags = MultiLabelBinarizer(classes=["birds", "boats", "cars", "stars"]).fit_transform
    truth = flags(new["Topic"][labelled].str.split("|"))
    answers = {"model": read_csv("out.csv")["label"][labelled].str.split("; ")}
    for name, answer in (answers | {"majority": [["cars"]] * 20}).items():
        expected = [100 * f1_score(truth, flags(answer), average=a) for a in ("micro", "macro")]
        shown = re.search(rf"{name} micro_f1 (\S+) macro_f1 (\S+)", printed).groups()
        assert list(map(float, shown)) == pytest.approx(expected, abs=0.051)  # One decimal.
    assert "labelled 20 of them" in printed
    assert "never saw, counted as missed: boats (3)" in printed


def test_scores_and_embeddings_are_written_by_id(trained, read_csv):
    write_new(["a", "wing", "", ""], ["b", "wheel", "", "a"])

    predict(trained, "--new new.csv --out o.csv --scores s.csv --embeddings e.csv")

    out, scores, embeddings = (read_csv(f"{name}.csv").set_index("id") for name in "ose")
    assert list(out.index) == list(scores.index) == list(embeddings.index) == ["a", "b"]
    assert list(scores.astype(float).idxmax(axis=1)) == list(out["label"])
    np.testing.assert_allclose(scores.astype(float).sum(axis=1), 1)
    assert embeddings.astype(float).diff().abs().loc["b"].sum() > 0


def test_printed_ids_stay_text(trained, capsys):
    write_new(["[red]\x1b[2Ja", "wing", "", "\x1b[1mgone"])

    predict(trained, "--new new.csv")

    printed = capsys.readouterr()
    assert r"[red]\x1b[2Ja" in printed.out
    assert "\x1b" not in printed.out + printed.err


def test_an_earlier_file_is_replaced_only_when_asked(trained, read_csv):
    Path("out.csv").write_text("mine")

    with pytest.raises(SystemExit):
        predict(trained, "--scores scores.csv --out out.csv")
    assert (Path("out.csv").read_text(), Path("scores.csv").exists()) == ("mine", False)

    predict(trained, "--out out.csv --overwrite")
    assert len(read_csv("out.csv")) == 126


def test_moved_data_is_asked_for(library, capsys):
    library.to_csv("papers.csv", index=False)
    run(classify, SETTINGS | {"data": "papers.csv", "out": "run", "trainer.max_epochs": 1})
    Path("papers.csv").rename("moved.csv")

    with pytest.raises(SystemExit):
        predict("run")
    assert "not there now. Give --data" in capsys.readouterr().err

    library.drop(columns="Topic").to_csv("moved.csv", index=False)
    predict("run", "--data moved.csv")
    assert len(capsys.readouterr().out.splitlines()) == 1 + len(library)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "required: RUN"),
        ("nowhere", "no checkpoint in nowhere"),
        ("damaged", "is damaged"),
        ("run --text Title", "unrecognized arguments"),
        ("run --new gone.csv", "gone.csv"),
        ("run --new empty.csv", "empty.csv"),
        ("run --new other.csv", "other.csv"),
        ("run --data other.csv", "other.csv"),
        ("run --new papers.csv", "p0"),
        ("run --out out.xlsx", "ends in .csv"),
        ("run --out a.csv --scores ./a.csv", "both name"),
        ("run --out other.csv/a.csv", "Cannot write"),
        ("run --new new.csv --out new.csv --overwrite", "part of the data"),
        ("run --data papers.csv --embeddings link.csv --overwrite", "part of the data"),
        ("run --data . --out other.csv --overwrite", "part of the data"),
    ],
)
def test_bad_input_gets_one_line_and_changes_no_file(trained, flags, message, capsys):
    for name in ("run", "damaged"):
        shutil.copytree(trained, name)
    next(Path("damaged").rglob("*.safetensors")).write_bytes(b"cut")
    shutil.copy(trained.parent / "papers.csv", ".")
    Path("link.csv").symlink_to("papers.csv")
    Path("empty.csv").touch()
    Path("other.csv").write_text("name,price\nlamp,3\n")
    write_new(["a", "wing", "", ""])
    before = {path: path.read_bytes() for path in Path().glob("*.*")}

    with pytest.raises(SystemExit) as stop:
        main(flags.split())

    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert stop.value.code == 2
    assert before == {path: path.read_bytes() for path in Path().glob("*.*")}
