import json
import shutil
from pathlib import Path

import pytest
from lightning import Callback
from sklearn.metrics import f1_score

import zoo
from recipes.classify import recipe as classify
from recipes.core import main, run

QUICK = ["--model.hidden_channels=8", "--trainer.max_epochs=5", "--trainer.accelerator=cpu"]
TINY = {"model.hidden_channels": 8, "trainer.max_epochs": 3, "trainer.accelerator": "cpu"}
COLUMNS = ["--id", "DOI", "--text", "Title", "--label", "Topic"]
COLUMNS += ["--links", "Authors", "References:self"]


def train(*flags):
    main(classify, [*QUICK, *flags])


def contents(folder):
    files = (path for path in Path(folder).rglob("[!.]*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


@pytest.fixture
def table(library):
    library.to_csv("papers.csv", index=False)
    return library


def test_a_table_gives_a_model_predictions_and_a_report(table, read_csv, capsys):
    table.loc[0, "References"] = "nowhere"
    table.to_csv("My papers [1].csv", index=False)

    train("--data", "My papers [1].csv", *COLUMNS)

    folder, printed = Path("runs/classify-My-papers-1-1"), " ".join(capsys.readouterr().out.split())
    for text in ("120 of 126 labelled (95.2%)", "birds (40)", "nowhere", "text only", "majority"):
        assert text in printed
    assert "birds" in (folder / "report.html").read_text()
    assert set(zoo.load(folder).schema.classes) == {"birds", "cars", "stars"}
    written = read_csv(folder / "predictions.csv")
    assert list(written) == ["id", "label", "confidence", "given_label", "split"]
    assert written[["id", "given_label"]].values.tolist() == table[["DOI", "Topic"]].values.tolist()
    assert written["split"].value_counts().to_dict() == {"train": 84, "test": 24, "val": 12, "": 6}
    test = written[written["split"] == "test"]
    reported = json.loads((folder / "metrics.json").read_text())["test"]["macro_f1"]["mean"]
    assert f1_score(test["given_label"], test["label"], average="macro") == pytest.approx(reported)


def test_config_yaml_reruns_a_table_from_another_folder(table, monkeypatch):
    table.columns = ["2020", "null", "no", "a b", "010"]
    table.to_csv("papers.csv", index=False)
    flags = ["--id", "2020", "--text", "null", "--label", "no", "--links", "a b", "010:self"]
    train("--data", "papers.csv", *flags, "--label-map", "cars=no", "--out", "first")
    first = Path("first").resolve()
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")

    main(classify, ["--config", str(first / "config.yaml")])

    second = Path("runs/classify-papers-1")
    for name in ("config.yaml", "predictions.csv"):
        assert (second / name).read_bytes() == (first / name).read_bytes()
    assert "no" in zoo.load(second).schema.classes


def test_a_folder_of_tables_needs_no_flags(table, read_csv):
    Path("my_graph").mkdir()
    nodes = table.rename(columns={"DOI": "id", "Title": "text", "Topic": "label"})
    nodes[["id", "text", "label"]].to_csv("my_graph/nodes.csv", index=False)
    edges = nodes.rename(columns={"id": "source", "References": "target"})
    edges[["source", "target"]].to_csv("my_graph/edges.csv", index=False)

    train("--data", "my_graph/", "--report", "false")

    assert len(read_csv("runs/classify-my_graph-1/predictions.csv")) == len(table)


def test_a_table_of_edges_has_its_edges_classified(table, read_csv):
    ends = ["--source", "Authors", "--target", "References"]

    train("--data", "papers.csv", *ends, "--text", "Title", "--label", "Topic", "--out", "out")

    assert list(read_csv("out/predictions.csv")["given_label"]) == list(table["Topic"])


def test_several_labels_are_written_by_name(table, read_csv):
    table.loc[:29, "Topic"] += "|old"
    table.to_csv("papers.csv", index=False)

    train("--data", "papers.csv", "--multilabel", *COLUMNS, "--out", "out")

    given = read_csv("out/predictions.csv")["given_label"]
    assert [set(cell.split("; ")) for cell in given] == [set(c.split("|")) for c in table["Topic"]]


def test_control_codes_never_reach_the_terminal(table, capsys):
    table["Topic"] = table["Topic"].replace("cars", "[bold]\x1b[2Jcars\u202e")
    table.loc[0, "References"] = "\x1b[31mred"
    table.to_csv("papers.csv", index=False)

    train("--data", "papers.csv", *COLUMNS, "--report=false", "--out", "\x1b[1m")
    with pytest.raises(SystemExit):
        train("--data", "papers.csv", *COLUMNS, "--seeds=2", "--out", "\x1b[1m")

    printed = capsys.readouterr()
    assert r"[bold]\x1b[2Jcars\u202e" in printed.out
    assert r"\x1b[1m holds a run" in printed.err
    assert not {"\x1b", "\u202e"} & set(printed.out + printed.err)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--data gone.csv --text Title --label Topic", "gone.csv"),
        ("--data papers.csv --text Titel --label Topic", "Titel"),
        ("--data papers.csv --text Title", "label"),
        ("--data papers.csv --text Title --label Topic --label DOI", "takes one name"),
        ("--data papers.csv --text --label Topic", "at least one argument"),
        ("--data papers.csv --text Paper --label Main topic", "with quotes"),
        ("--data papers.csv --text Title --label Topic --label-map cars", "cars"),
        ("--data papers.csv --text Title --label Topic --encoding klingon", "klingon"),
        ("--duplicates last", "--duplicates takes one of stop, first"),
        ("--monitor accuracy", "one of micro_f1, macro_f1"),
        ("--data in-memory", "Give --data"),
    ],
)
def test_bad_flags_for_a_table_get_one_line(table, flags, message, capsys):
    with pytest.raises(SystemExit) as stop:
        train(*flags.split())

    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert stop.value.code == 2
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    "step",
    [
        "zoo.storage.checkpoint.write_atomically",
        "recipes.core.folder.RunFolder.write_fit",
        "recipes.core.outputs.write_csv",
        "recipes.core.report.text_only_scores",
        "recipes.core.report.write_report",
        "recipes.core.folder.RunFolder.write_metrics",
    ],
)
def test_a_run_cut_short_at_any_step_ends_as_an_unbroken_one(papers, step, monkeypatch):
    def ctrl_c(*args, **kwargs):
        raise KeyboardInterrupt

    whole = run(classify, TINY | {"seeds": 2, "out": "whole"}, graph=papers)
    with monkeypatch.context() as patch:
        patch.setattr(step, ctrl_c)
        with pytest.raises(KeyboardInterrupt):
            run(classify, TINY | {"seeds": 2, "out": "cut"}, graph=papers)
    assert not Path("cut/metrics.json").exists()

    resumed = run(classify, TINY | {"seeds": 2, "out": "cut"}, graph=papers)

    assert resumed.text_only == whole.text_only
    assert contents("cut").keys() == contents("whole").keys()
    assert contents("cut/checkpoint") == contents("whole/checkpoint")
    assert contents("cut")["predictions.csv"] == contents("whole")["predictions.csv"]


def test_a_failed_report_keeps_the_model_and_can_be_made_later(papers, monkeypatch):
    class NoTraining(Callback):
        def on_fit_start(self, trainer, task):
            pytest.fail("The model was fitted again.")

    settings = TINY | {"out": "out"}
    with monkeypatch.context() as patch:
        patch.setattr("recipes.core.report.write_report", lambda *args, **kwargs: 1 / 0)
        with pytest.raises(ZeroDivisionError, match="--report false"):
            run(classify, settings, graph=papers)
    assert len(zoo.load("out").predict(papers)) == 90

    plain = run(classify, settings | {"report": False}, graph=papers, callbacks=[NoTraining()])
    assert (plain.text_only, Path("out/report.html").exists()) == ([], False)
    assert Path("out/metrics.json").exists()

    run(classify, settings, graph=papers, callbacks=[NoTraining()])
    assert Path("out/report.html").exists()


def test_overwrite_replaces_a_run_and_nothing_else(table):
    train("--data", "papers.csv", *COLUMNS, "--seeds=2", "--out=out")
    Path("out/notes.txt").write_text("mine")
    Path("out/seeds/notes.json").write_text("mine")
    before = contents("out")
    merged = ["--data", "papers.csv", *COLUMNS, "--label-map", "cars=birds", "--out=out"]

    for refused in ([], ["--overwrite", "--label-map", "stars=birds"]):
        with pytest.raises(SystemExit):
            train(*merged, *refused)
        assert contents("out") == before
    train(*merged, "--overwrite", "--report", "false")

    after = contents("out")
    assert after["notes.txt"] == after["seeds/notes.json"] == b"mine"
    assert not {"report.html", "seeds/1.json", "seeds/0.text_only.json"} & after.keys()
    assert b"cars" not in after["predictions.csv"]
    assert len(zoo.load("out").schema.classes) == 2


def test_overwrite_spares_the_runs_own_input(table, capsys):
    train("--data", "papers.csv", *COLUMNS, "--out=out", "--report=false")
    shutil.copy("papers.csv", "out/predictions.csv")
    before = contents("out")

    with pytest.raises(SystemExit):
        train("--data", "out/predictions.csv", *COLUMNS, "--out=out", "--overwrite")

    assert "would delete the data" in capsys.readouterr().err
    assert contents("out") == before


def test_a_copied_config_does_not_claim_the_files_beside_it(papers):
    first = run(classify, TINY | {"report": False}, graph=papers)
    shutil.copy(first.folder / "config.yaml", ".")
    Path("predictions.csv").write_text("mine")

    with pytest.raises(zoo.InputError, match=r"predictions\.csv is not from a run"):
        run(classify, {"config": "config.yaml", "out": ".", "overwrite": True}, graph=papers)


def test_columns_are_refused_beside_a_graph(papers):
    with pytest.raises(zoo.InputError, match="a graph was given"):
        run(classify, {"label_map": "a=b"}, graph=papers)
