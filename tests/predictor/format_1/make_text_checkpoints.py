"""How the text_* folders were made. Once a release has shipped them, they are never made again.

To add a kind: python tests/predictor/format_1/make_text_checkpoints.py. It skips those that exist.
"""

from dataclasses import replace
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch
from rich.console import Console
from transformers import BertConfig, BertForMaskedLM, BertTokenizer

import datamodules
import zoo
from recipes.core import run
from zoo.nn.nested.trained import TextModel

HERE = Path(__file__).parent
DATA = HERE / "text_data"
TOPICS = {
    "birds": ["wing", "feather", "nest", "egg"],
    "cars": ["wheel", "engine", "road", "gear"],
    "stars": ["nebula", "orbit", "comet", "light"],
}
RUNS = {
    "graphformers": ("graphformers", {}),
    "graphformers_paper": (
        "graphformers",
        {"model.pooling": "cls", "model.temperature": None, "model.readout": False},
    ),
    "cascade_classify": ("graphformers", {"task.name": "classify", "model.cascade": "gat"}),
    "heterformer": ("heterformer", {"task.relations": ["cites", "by"]}),
    "edgeformer_e": ("edgeformer_e", {}),
    "edgeformer_n": ("edgeformer_n", {}),
    "metern": ("metern", {"task.relations": ["cites", "same:author"]}),
    "patton": ("patton", {}),
    "patton_retrieve": ("patton", {"task.name": "retrieve", "task.relations": ["by"]}),
}


def write_data(papers=60):
    rng, nodes, edges = np.random.default_rng(0), [], []
    for number in range(papers):
        topic = list(TOPICS)[own := number % 3]
        nodes.append((f"p{number}", "paper", " ".join(rng.choice(TOPICS[topic], 4)), topic))
        for other in rng.choice(papers // 3, 2, replace=False):
            edges.append((f"p{number}", f"p{3 * other + own}", "cites", "", ""))
        for other in rng.choice(4, 2, replace=False):
            edges.append((f"p{number}", f"a{3 * other + own}", "by", "", ""))
            verdict = rng.choice(["good", "bad"])
            text = f"{verdict} {rng.choice(TOPICS[topic])}"
            edges.append((f"r{3 * other + own}", f"p{number}", "reviews", text, verdict))
    nodes += [(f"{kind[0]}{n}", kind, "", "") for kind in ("author", "reader") for n in range(12)]
    DATA.mkdir()
    for name, rows, columns in (
        ("nodes", nodes, ["id", "type", "text", "label"]),
        ("edges", edges, ["source", "target", "relation", "text", "label"]),
    ):
        pd.DataFrame(rows, columns=columns).to_csv(DATA / f"{name}.csv", index=False)


def write_encoder(folder):
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "good", "bad", "a"]
    words += [word for own in TOPICS.values() for word in own] + [f"##{n}" for n in range(10)]
    sizes = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2}
    sizes |= {"vocab_size": len(words), "intermediate_size": 8, "max_position_embeddings": 16}
    torch.manual_seed(0)
    BertForMaskedLM(BertConfig(initializer_range=0.3, **sizes)).save_pretrained(folder)
    BertTokenizer({word: number for number, word in enumerate(words)}).save_pretrained(folder)


def write_checkpoint(folder, recipe, settings, encoder):
    graph = datamodules.load(str(DATA))
    tiny = {"model.encoder": str(encoder), "model.max_tokens": 8, "report": False}
    tiny |= {"trainer.max_epochs": 1, "batches.steps": 5, "batches.size": 8}
    tiny |= {"trainer.precision": "32-true", "out": encoder.parent / folder.name}
    # Large steps, so that weights which start at zero count in the answers.
    tiny |= {"model.new_learning_rate": 0.03}
    recipe = import_module(f"recipes.{recipe}").recipe
    model = TextModel.load(
        run(recipe, tiny | settings, graph=graph, console=Console(quiet=True)).folder
    )
    replace(model, settings=replace(model.settings, encoder="tiny")).save(folder / "checkpoint")
    predictor = zoo.load(folder)
    scores = predictor.predict(graph).select_dtypes("floating")
    np.savez_compressed(folder / "outputs.npz", vectors=predictor.embed(graph), scores=scores)


if __name__ == "__main__":
    if not DATA.exists():
        write_data()
    with TemporaryDirectory() as scratch:
        write_encoder(encoder := Path(scratch, "encoder"))
        for name, (recipe, settings) in RUNS.items():
            if not (folder := HERE / f"text_{name}").exists():
                write_checkpoint(folder, recipe, settings, encoder)
