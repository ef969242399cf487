import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Dense

from zoo import InputError
from zoo.features import FeatureSettings, build
from zoo.graph import Graph, Nodes

MODEL = FeatureSettings().embedding_model
TEXTS = [
    "Attention over citation graphs",
    "parsing " * 400,
    "图神经网络 and café",
    "cat.png",
    "A survey of cameras, shading and the geometry of images, with applications to robots. " * 3,
    "Attention over citation graphs",
]


def table(texts):
    return Graph({"row": Nodes([str(row) for row in range(len(texts))], texts)}, {})


def cosines(ours, theirs):
    return (ours * theirs).sum(1) / np.linalg.norm(theirs, axis=1)


@pytest.fixture(scope="module")
def peer():
    return SentenceTransformer(MODEL, device="cpu")


def test_rows_match_sentence_transformers_and_blank_ones_are_zero(peer, empty_cache):
    rng, pipeline = np.random.default_rng(0), build("sbert")
    words = TEXTS[4].split()
    texts = [*TEXTS, *(" ".join(rng.choice(words, rng.integers(1, 30))) for _ in range(70))]
    random_state = torch.get_rng_state()

    x = pipeline.fit_transform(table([" \n", "lone \ud800", *texts])).nodes["row"].x

    assert torch.equal(torch.get_rng_state(), random_state)
    assert x.dtype == np.float32
    np.testing.assert_allclose(np.linalg.norm(x, axis=1), [0] + [1] * 77, atol=1e-3)
    assert cosines(x[2:], peer.encode(texts)).min() >= 0.999
    [note] = pipeline.account.notes
    assert note.startswith("1 of 77 row texts")
    assert len(pipeline.columns("row")) == x.shape[1] == 384
    assert not pipeline.transform(Graph({"row": Nodes(["textless"])}, {})).nodes["row"].x.any()


def test_a_folders_own_prompt_and_modules_are_used_and_its_content_is_pinned(peer, tmp_path):
    torch.manual_seed(0)
    model = SentenceTransformer(
        modules=[peer[0], peer[1], Dense(384, 16)],
        prompts={"passage": "About cooking: "},
        default_prompt_name="passage",
    )
    model.save(str(tmp_path), create_model_card=False)
    pipeline = build(FeatureSettings("sbert", embedding_model=str(tmp_path)))

    x = pipeline.fit_transform(table(TEXTS)).nodes["row"].x

    assert cosines(x, model.encode(TEXTS)).min() >= 0.999
    (tmp_path / "modules.json").write_text("[]")
    with pytest.raises(InputError, match="not the revision"):
        pipeline.transform(table(["Something new"]))


def test_a_model_that_does_not_load_is_refused(tmp_path):
    (tmp_path / "config.json").write_text("{}")
    with pytest.raises(InputError, match="Cannot load"):
        build(FeatureSettings("sbert", embedding_model=str(tmp_path))).fit(table(TEXTS))


WITHOUT_A_MODEL = """
import pickle, sys
pipeline, graph, x = pickle.load(sys.stdin.buffer)
assert (pipeline.transform(graph).nodes["row"].x == x).all()
assert len(pipeline.account.notes) == 1
assert not {"transformers", "sentence_transformers", "huggingface_hub"} & set(sys.modules)
"""


def test_cached_texts_need_no_model_and_a_pickle_holds_none():
    pipeline, graph = build("sbert").fit(table(["one"])), table([*TEXTS, "Not yet cached"])
    x = pipeline.transform(graph).nodes["row"].x
    pickled = pickle.dumps((pipeline, graph, x))
    assert len(pickled) < 100_000
    subprocess.run([sys.executable, "-c", WITHOUT_A_MODEL], input=pickled, check=True)
