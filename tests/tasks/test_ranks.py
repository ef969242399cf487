"""Two processes under a user's own Trainer."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import lightning
import pytest
import torch

from datamodules import BatchSettings, NodeDataModule
from zoo.tasks import SSDA, NodeClassifier

SMALL = {"hidden_channels": 16, "heads": 2}
CASES = {
    "plain": (NodeClassifier, SMALL | {"dropout": 0, "feature_dropout": 0}, "full"),
    "full": (SSDA, SMALL | {"backbone": "han", "rewiring_epochs": 1}, "full"),
    "sampled": (SSDA, SMALL | {"backbone": "han", "rewiring_epochs": 1}, "sampled"),
}


def trainer(devices):
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    return lightning.Trainer(accelerator="cpu", devices=devices, max_epochs=2, **quiet)


def built(case, graph, seed=0):
    kind, settings, mode = CASES[case]
    data = NodeDataModule(graph, batches=BatchSettings(mode=mode, size=15))
    torch.manual_seed(seed)
    return kind(data.schema, settings), data


def run_as_a_rank(folder):
    graph = pickle.loads((folder / "graph").read_bytes())
    for case in CASES:
        own = trainer(devices=2)
        task, data = built(case, graph, seed=own.global_rank)
        own.fit(task, data)
        found = {
            "nodes": [batch.nodes.tolist() for batch in data.train_dataloader()],
            "scores": own.validate(task, data, verbose=False),
            "state": task.state_dict(),
        }
        torch.save(found, folder / f"{case}{own.global_rank}")


def test_ranks_share_the_nodes_and_agree_with_each_other_and_one_process(papers, tmp_path):
    (tmp_path / "graph").write_bytes(pickle.dumps(papers))
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}

    subprocess.run([sys.executable, __file__, tmp_path], env=env, check=True, timeout=300)

    for case in CASES:
        first, second = (torch.load(tmp_path / f"{case}{rank}") for rank in range(2))
        task, data = built(case, papers)
        dealt = [node for batch in first["nodes"] + second["nodes"] for node in batch]
        assert sorted(dealt) == sorted(data.split.train)
        assert len(first["nodes"]) == len(second["nodes"])
        torch.testing.assert_close(first["state"], second["state"], rtol=0, atol=0)
        if case == "plain":
            trainer(devices=1).fit(task, data)
            torch.testing.assert_close(first["state"], task.state_dict(), rtol=0, atol=1e-4)
        task.load_state_dict(first["state"])
        [alone] = trainer(devices=1).validate(task, data, verbose=False)
        assert first["scores"] == second["scores"] == [pytest.approx(alone)]


if __name__ == "__main__":
    run_as_a_rank(Path(sys.argv[1]))
