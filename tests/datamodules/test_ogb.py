import gzip
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import datamodules
from datamodules.evaluators import import_ogb_offline
from recipes import classify, featurize, predict
from recipes.core import run
from zoo import InputError
from zoo.graph import audit

ROOT = Path(datamodules.__file__).parents[1]
REAL_FILES = Path(os.environ.get("TAGZOO_DATA") or ROOT.parent / "shared/data") / "ogbn-arxiv"
QUICK = {"trainer.max_epochs": 3, "trainer.accelerator": "cpu", "model.hidden_channels": 16}


@pytest.fixture
def with_text(ogb, tmp_path):
    """Loads ogbn-mag with a text file of some content."""
    ogb.install("mag")

    def with_text(content):
        (tmp_path / "texts").write_bytes(content)
        return datamodules.load("ogbn-mag", text_file=tmp_path / "texts")

    return with_text


def expected_texts(ogb):
    return [f"{title}\nOn {number}." for number, title in enumerate(ogb.titles)]


@pytest.mark.parametrize("name", ["arxiv", "mag"])
def test_the_graph_is_the_one_that_ogbs_own_reader_finds(ogb, data_folder, name):
    folder = data_folder / f"ogbn-{name}"
    ogb.install(name)
    from_archive = datamodules.load(f"ogbn-{name}")
    (folder / f"{name}.zip").unlink()
    for member, content in ogb.members(name).items():
        (folder / member).parent.mkdir(parents=True, exist_ok=True)
        (folder / member).write_bytes(content)
    import_ogb_offline()
    from ogb.io import read_graph_raw

    if name == "mag":
        [theirs] = read_graph_raw.read_csv_heterograph_raw(folder / "raw")
        x, edges = theirs["node_feat_dict"]["paper"], theirs["edge_index_dict"]
        sizes = theirs["num_nodes_dict"]
    else:
        [theirs] = read_graph_raw.read_csv_graph_raw(folder / "raw")
        x, edges = theirs["node_feat"], {("paper", "cites", "paper"): theirs["edge_index"]}
        sizes = {"paper": theirs["num_nodes"]}

    for graph in (from_archive, datamodules.load(f"ogbn-{name}")):
        papers = graph.nodes[graph.target]
        assert {node_type: len(nodes) for node_type, nodes in graph.nodes.items()} == sizes
        assert papers.ids == ogb.ids
        np.testing.assert_array_equal(papers.labels.values, ogb.labels)
        np.testing.assert_array_equal(papers.x, x, strict=True)
        np.testing.assert_equal({tuple(r): e.index for r, e in graph.edges.items()}, edges)


@pytest.mark.parametrize("split", ["auto", "published"])
@pytest.mark.parametrize("name", ["arxiv", "mag"])
def test_every_seed_gets_the_official_split(ogb, name, split):
    ogb.install(name)

    data = datamodules.NodeDataModule(f"ogbn-{name}", "given", split, seed=3)

    np.testing.assert_equal(list(vars(data.split).values()), ogb.split)


def test_arxivs_texts_are_joined_by_id_and_odd_counts_are_noted(ogb):
    ogb.install("arxiv")

    graph = datamodules.load("ogbn-arxiv")

    assert graph.nodes["paper"].text == expected_texts(ogb)
    assert "it has 60 paper nodes instead of 169,343" in graph.findings[0]
    assert graph.findings[1] == "titleabs.tsv.gz gives text to 60 of 60 paper nodes (100.0%)."


@pytest.mark.skipif(not (REAL_FILES / "mapping").exists(), reason="ogbn-arxiv is not at hand")
def test_arxivs_real_ids_and_labels_pass_the_check_and_altered_ones_do_not(ogb, data_folder):
    def packed(line, count):
        return gzip.compress(line * count, 1)

    def positions(rows):
        return gzip.compress("\n".join(map(str, rows)).encode(), 1)

    members = {str(p.relative_to(REAL_FILES)): p.read_bytes() for p in REAL_FILES.glob("*/*.gz")}
    years = np.loadtxt(REAL_FILES / "raw/node_year.csv.gz")
    for name, held in {"train": years < 2018, "valid": years == 2018, "test": years > 2018}.items():
        members[f"split/time/{name}.csv.gz"] = positions(np.flatnonzero(held))
    members["raw/edge.csv.gz"] = packed(b"0,1\n", 1_166_243)
    members["raw/node-feat.csv.gz"] = packed(b"0.5\n", 169_343)
    ids = pd.read_csv(REAL_FILES / "mapping/nodeidx2paperid.csv.gz")["paper id"]
    ogb.texts = "".join(f"{number}\tPaper {number}\n" for number in sorted(ids)).encode()

    ogb.install("arxiv", members)
    graph = datamodules.load("ogbn-arxiv")
    ogb.install("arxiv", members | {"raw/node-label.csv.gz": packed(b"1\n", 169_343)})
    altered = datamodules.load("ogbn-arxiv")

    assert graph.nodes["paper"].text == [f"Paper {number}" for number in ids]
    assert len(graph.findings) == 1
    assert "not the known ones" in altered.findings[0]


@pytest.mark.parametrize(
    ("member", "content", "cause"),
    [
        ("raw/node-feat", None, "node-feat.csv.gz: it is missing"),
        ("raw/node-feat", b"0.5\n", r"shape \(1, 1\)"),
        ("raw/edge", b"0,1\n", "1 of 57 edges"),
        ("raw/edge", b"0,1,2\n" * 57, "3 columns instead of 2"),
        ("raw/edge", b"0,60\n" * 57, "position 60"),
        ("raw/node-label", b"nan\n" * 60, "node-label.csv.gz: could not convert"),
        ("split/time/test", b"1\n1\n", "more than once"),
        ("mapping/nodeidx2paperid", b"node idx,paper id\n1,5\n0,6\n", "line 2 is out of order"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_faulty_member_is_refused_with_the_archives_name(ogb, member, content, cause):
    ogb.install("arxiv", {f"{member}.csv.gz": content and gzip.compress(content)})

    with pytest.raises(InputError, match=f"arxiv.zip is damaged or incomplete .*{cause}"):
        datamodules.load("ogbn-arxiv")


def test_an_archive_that_is_cut_short_is_reported_and_kept(ogb, data_folder):
    ogb.install("mag")
    path = data_folder / "ogbn-mag/mag.zip"
    path.write_bytes(half := path.read_bytes()[:5000])

    with pytest.raises(InputError, match=r"mag\.zip is damaged"):
        datamodules.load("ogbn-mag")
    assert path.read_bytes() == half


@pytest.mark.parametrize(
    "form", ["plain", "gzip", "tar", "zip", "windows", "utf-16", "spreadsheet", "float ids"]
)
def test_a_text_file_reads_alike_in_every_form(ogb, with_text, zipped, form):
    rows = [line.split("\t") for line in ogb.texts.decode().splitlines()]
    table = pd.DataFrame(rows, columns=["mag id", "title", "abstract"])
    content = {
        "plain": ogb.texts,
        "gzip": gzip.compress(ogb.texts),
        "tar": ogb.tarred(ogb.texts),
        "zip": zipped({"a/": "", "a/texts.tsv": ogb.texts, "__MACOSX/a/._texts.tsv": "-"}),
        "windows": ogb.texts.decode().replace("\n", "\r\n").encode("utf-8-sig"),
        "utf-16": ogb.texts.decode().encode("utf-16"),
        "spreadsheet": table.to_csv(sep="\t", index=False).encode(),
        "float ids": table.astype({"mag id": float}).to_csv(sep="\t", index=False).encode(),
    }[form]

    assert with_text(content).nodes["paper"].text == expected_texts(ogb)


def test_coverage_counts_papers_with_words_and_what_was_left_out(ogb, with_text):
    first, second, third = ogb.ids[:3]
    lines = [f"{second}\t\t", f'{second}\t"Open quote\tB', "7\tStranger", f"{third}\t \t"]
    lines += [f"{first}\tOne", f"{first}\tOne", "", f"{first}\tAnother"]

    graph = with_text("\n".join(lines).encode())

    assert graph.nodes["paper"].text == ["One", '"Open quote\nB', *[""] * 58]
    assert graph.findings[-1] == (
        "texts gives text to 2 of 60 paper nodes (3.3%). Left out: 1 line with no such node's "
        "id. Left out: 1 later text for an id that had one."
    )
    assert "OGB publishes no text" not in " ".join(audit(graph))


def test_quoted_cells_keep_their_line_breaks_and_tabs(ogb, with_text):
    rows = [(ogb.ids[0], 'Two\n"lines"', "A\tB\n\nC"), (ogb.ids[1], "Next", "")]

    graph = with_text(pd.DataFrame(rows).to_csv(sep="\t", index=False, header=False).encode())

    assert graph.nodes["paper"].text[:2] == ['Two\n"lines"\nA\tB\n\nC', "Next"]


def test_unusable_text_files_are_refused(ogb, with_text, zipped):
    for content, message in [
        (b"", "0 of 60"),
        (b"0\tBy position\n1\tToo\n", f"starts with '0.*such as '{ogb.ids[0]}'"),
        (ogb.texts.replace(b"\t", b","), "separated by tabs"),
        (ogb.texts.replace(b"\n", b"\tvenue\n"), "has 4 columns"),
        (ogb.texts.decode().encode("cp1252"), "not UTF-8"),
        (gzip.compress(ogb.texts)[:-20], "Cannot read"),
        (ogb.tarred(ogb.texts)[:-100], "Cannot read"),
        (zipped({"idx_title.tsv": ogb.texts, "idx_abs.tsv": ogb.texts}), "holds 2 files"),
    ]:
        with pytest.raises(InputError, match=message):
            with_text(content)


def test_a_misplaced_text_file_is_refused_before_any_download(ogb, tmp_path):
    with pytest.raises(InputError, match="There is no file"):
        datamodules.load("ogbn-mag", text_file=tmp_path / "absent.tsv")
    with pytest.raises(InputError, match="applies to ogbn-arxiv and ogbn-mag, not to api-docs"):
        datamodules.load("api-docs", text_file=__file__)


def test_mag_without_text_has_given_features_and_text_features_say_why_not(ogb):
    ogb.install("mag")

    assert datamodules.NodeDataModule("ogbn-mag").schema.widths["paper"] == 128
    with pytest.raises(InputError, match=r"'tfidf' need .*OGB publishes no text.*--text-file"):
        datamodules.NodeDataModule("ogbn-mag", "tfidf+given")


def test_a_run_is_scored_by_ogbs_evaluator_and_remembers_its_text_file(ogb, tmp_path, monkeypatch):
    ogb.install("mag")
    monkeypatch.chdir(tmp_path)
    Path("texts.tsv").write_bytes(ogb.texts)
    data = {"data": "ogbn-mag", "text-file": "texts.tsv", "features": "tfidf"}
    run(classify.recipe, QUICK | data | {"seeds": 2, "out": "run"})
    monkeypatch.chdir("run")
    predict.main([".", "--out", "../again.csv"])
    rerun = run(classify.recipe, {"config": "config.yaml", "out": "../rerun", "report": False})

    metrics, written = json.loads(Path("metrics.json").read_text()), pd.read_csv("predictions.csv")
    for stage in ("val", "test"):
        scores, rows = metrics[stage], written[written.split == stage]
        right = rows.label == rows.given_label
        assert scores["accuracy"]["values"][0] == pytest.approx(right.mean())
        assert scores["accuracy"]["values"] == pytest.approx(scores["micro_f1"]["values"])
        assert rerun.metrics[stage] == scores
    pd.testing.assert_frame_equal(pd.read_csv("../again.csv"), written.iloc[:, :3])


def test_featurize_takes_a_text_file(ogb, tmp_path):
    ogb.install("mag")
    (tmp_path / "texts.tsv").write_bytes(ogb.texts)

    flags = ["--data", "ogbn-mag", "--text-file", tmp_path / "texts.tsv", "--out", tmp_path / "out"]
    featurize.main(list(map(str, flags)))

    assert "bird" in json.loads((tmp_path / "out/paper.vocabulary.json").read_text())


def test_importing_ogb_does_not_check_its_version(tmp_path):
    # Stands in for the package that would ask PyPI.
    (tmp_path / "outdated.py").write_text("def check_outdated(*_): print('asked')")
    script = (
        "import sys\n"
        "from datamodules.evaluators import import_ogb_offline\n"
        "assert 'ogb' not in sys.modules\n"
        "import_ogb_offline()\n"
        "import outdated\n"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (tmp_path, ROOT)))}

    def output(script):
        return subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)

    assert output(script) == ""
    assert output("import ogb") == "asked\n"
