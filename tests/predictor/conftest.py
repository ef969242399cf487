import numpy as np
import pandas as pd
import pytest
import torch

import datamodules
from datamodules import NodeDataModule
from zoo.graph.tables import TableSettings
from zoo.predictor import Predictor
from zoo.tasks import SSDA, NodeClassifier

TOPICS = {
    "graphs": ["Vertices", "Edges", "Cliques", "Colouring"],
    "text": ["Parsing", "Queries", "Grammars", "Tokens"],
    "vision": ["Pixels", "Cameras", "Shading", "Images"],
}
FILLERS = [f"filler{letter}" for letter in "abcdefghij"]


def invented_table(count=90, seed=0):
    """Papers whose words, pages, authors and references all hint at the topic."""
    rng, rows = np.random.default_rng(seed), []
    for number in range(count):
        topic = list(TOPICS)[number % 3]
        words = [*rng.choice(TOPICS[topic], 2), *rng.choice(FILLERS, 4)]
        authors = [f"{topic} {n}" for n in rng.choice(count // 6, 2, replace=False)]
        cited = 3 * rng.integers(count // 3) + number % 3
        rows.append(
            {
                "id": f"{number:03}",
                "title": "" if number % 11 == 5 else " ".join(rng.permutation(words)),
                "topic": topic,
                "tags": topic if number % 3 else f"{topic};theory",
                "authors": ";".join([*authors, f"anyone {rng.integers(count // 2)}"]),
                "cites": f"{cited:03}" if number % 2 else "",
                "pages": str(10 * (number % 3) + rng.integers(8)),
            }
        )
    return pd.DataFrame(rows)


@pytest.fixture(scope="session")
def make_table():
    return invented_table


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    def read_table(table, layout=None, **settings):
        path = tmp_path_factory.mktemp("table") / "papers.csv"
        table.to_csv(path, index=False)
        if layout:
            return datamodules.load(str(path), layout=layout)
        usual = {"id": "id", "text": ("title",), "label": "topic"}
        usual["links"] = ("authors", "cites:self")
        return datamodules.load(str(path), TableSettings(**usual | settings))

    return read_table


@pytest.fixture(scope="session")
def train():
    def train_briefly(graph, ssda=False, features="auto", epochs=3, **settings):
        """Step the task by hand, which is many times quicker than a Trainer."""
        data = NodeDataModule(graph, features)
        torch.manual_seed(0)
        settings = {"hidden_channels": 16, "heads": 2} | settings
        if ssda:
            settings = {"predictor_epochs": 2, "edge_strength": 1.0} | settings
        task = (SSDA if ssda else NodeClassifier)(data.schema, settings)
        task.log_dict = lambda *args, **kwargs: None
        [batch] = data.train_dataloader()
        if ssda:
            task.prepare(batch.graph)
        optimizer = task.configure_optimizers()
        for _ in range(epochs):
            task.training_step(batch).backward()
            optimizer.step()
            optimizer.zero_grad()
            task.update_averages()
        return task.eval(), data, Predictor.from_fit(task, data, info={"recipe": "test"})

    return train_briefly
