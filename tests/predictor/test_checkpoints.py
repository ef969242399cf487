import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import datamodules
import zoo
from zoo import InputError
from zoo.nn.backbones import BACKBONES
from zoo.storage.checkpoint import read_checkpoint, write_checkpoint

FORMAT_1 = Path(__file__).parent / "format_1"
KEPT = FORMAT_1 / "ssda_gat"


@pytest.mark.parametrize("ssda", [False, True])
@pytest.mark.parametrize(
    ("backbone", "features", "table"),
    [
        *((name, "auto", {}) for name in BACKBONES),
        ("gat", "links", {}),
        ("gcn", "auto", {"numeric": ("pages",), "text": ()}),
        ("sage", "tfidf+links", {"numeric": ("pages",)}),
        ("han", "tfidf", {"label": "tags", "multilabel": True}),
    ],
)
def test_a_checkpoint_scores_like_the_trained_model(
    make_table, read, train, tmp_path, backbone, features, table, ssda
):
    graph = read(make_table(), **table)
    task, data, predictor = train(graph, ssda, features, backbone=backbone)
    predictor.save(tmp_path / "checkpoint")

    loaded = zoo.load(tmp_path)

    [batch] = data.predict_dataloader()
    with torch.no_grad():
        logits = task(batch) / predictor.temperature
    expected = logits.sigmoid() if data.schema.multilabel else logits.softmax(1)
    unlabelled = read(make_table().drop(columns=["topic", "tags"]), loaded.layout)
    np.testing.assert_allclose(loaded.scores(unlabelled), expected, rtol=0, atol=1e-5)
    assert (loaded.schema, loaded.layout) == (data.schema, graph.layout)
    assert loaded.info == {"recipe": "test"}


def test_a_graphs_own_numbers_survive_a_checkpoint(papers, train, tmp_path):
    task, data, predictor = train(papers, ssda=True, feature_generation="random")
    predictor.save(tmp_path)
    [batch] = data.predict_dataloader()
    expected = (task(batch) / predictor.temperature).softmax(1).detach()
    np.testing.assert_allclose(zoo.load(tmp_path).scores(papers), expected, rtol=0, atol=1e-5)


@pytest.mark.parametrize("name", sorted(path.parent.name for path in FORMAT_1.glob("*/*.json")))
def test_format_1_still_gives_its_scores(name):
    """Never remake these files. A new setting needs its entry in LATER_SETTINGS."""
    predictor = zoo.load(FORMAT_1 / name)
    graph = datamodules.load(str(FORMAT_1 / "papers.csv"), layout=predictor.layout)
    expected = pd.read_csv(FORMAT_1 / name / "scores.csv", dtype={"id": str}).set_index("id")
    pd.testing.assert_frame_equal(predictor.scores(graph), expected, rtol=0, atol=1e-5)


def test_saving_a_loaded_checkpoint_keeps_its_weights(tmp_path):
    zoo.load(KEPT).save(tmp_path)
    np.testing.assert_equal(read_checkpoint(tmp_path)[1], read_checkpoint(KEPT)[1])


@pytest.mark.parametrize("pattern", ["*.json", "*.safetensors"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: b"[]",
        lambda content: content[: len(content) // 2],
        lambda content: content.replace(b"output", b"outpvt").replace(b"\0\0\0\0", b"\0\0\0\1"),
        lambda content: content.replace(b"vision", b"fision").replace(b"head.", b"heap."),
    ],
)
def test_damage_is_refused(tmp_path, pattern, damage):
    [path] = shutil.copytree(KEPT, tmp_path / "copy").glob(pattern)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match="is damaged"):
        zoo.load(path.parent)


def test_missing_files_are_refused(tmp_path):
    for nothing in (tmp_path, tmp_path / "absent", FORMAT_1 / "papers.csv"):
        with pytest.raises(InputError, match="no checkpoint"):
            zoo.load(nothing)
    shutil.copy(KEPT / "checkpoint.json", tmp_path)
    with pytest.raises(InputError, match="safetensors is missing"):
        zoo.load(tmp_path)


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "checkpoint.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match=r"format 2.*Upgrade"):
        zoo.load(tmp_path)


@pytest.mark.parametrize(
    ("change", "refusal"),
    [
        (lambda settings: settings.update(warp=9), r"newer release.*'warp'"),
        (lambda settings: settings.update(backbone="future"), r"newer release.*'future'"),
        (lambda settings: settings.update(hidden_channels=12), "do not fit together"),
        (lambda settings: settings.pop("residual"), "do not fit together"),
    ],
)
def test_settings_are_never_guessed(tmp_path, change, refusal):
    values, arrays = read_checkpoint(KEPT)
    change(values["network"]["settings"])
    write_checkpoint(tmp_path, values, arrays)
    with pytest.raises(InputError, match=refusal):
        zoo.load(tmp_path)


def test_reformatted_json_is_no_damage(tmp_path):
    path = shutil.copytree(KEPT, tmp_path / "copy") / "checkpoint.json"
    path.write_text(json.dumps(json.loads(path.read_text()), indent=4), newline="\r\n")
    assert zoo.load(path.parent).schema == zoo.load(KEPT).schema


DIE_AT_STEP = """
import os, sys
from pathlib import Path
import numpy as np
from zoo.storage.checkpoint import write_checkpoint

steps = iter(range(99))
def die(event, args):
    if event in ("os.rename", "os.remove") and next(steps) == int(sys.argv[2]):
        os._exit(9)
sys.dont_write_bytecode = True
sys.addaudithook(die)
write_checkpoint(Path(sys.argv[1]), {"version": 2}, {"w": np.full(3, 2)})
"""


@pytest.mark.parametrize(("step", "version"), [(0, 1), (1, 1), (2, 2)])
def test_dying_while_replacing_leaves_a_whole_checkpoint(tmp_path, step, version):
    write_checkpoint(tmp_path, {"version": 1}, {"w": np.full(3, 1)})
    assert subprocess.call([sys.executable, "-c", DIE_AT_STEP, tmp_path, str(step)]) == 9
    values, arrays = read_checkpoint(tmp_path)
    assert values["version"] == arrays["w"][0] == version

    write_checkpoint(tmp_path, {"version": 3}, {"w": np.full(3, 3)})
    assert sorted(path.suffix for path in tmp_path.iterdir()) == [".json", ".safetensors"]


def test_importing_zoo_leaves_torch_out():
    code = "import sys, zoo; zoo.load; sys.exit('torch' in sys.modules)"
    assert subprocess.call([sys.executable, "-c", code]) == 0
