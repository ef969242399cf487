"""The tasks in a user's own Trainer."""

from dataclasses import replace

import lightning
import numpy as np
import pytest
import torch
from scipy.sparse import csr_array

from datamodules import NodeDataModule
from zoo import InputError
from zoo.tasks import SSDA, NodeClassifier
from zoo.training import TrainerSettings, fit

SMALL = {"hidden_channels": 16, "heads": 2}
TASKS = [NodeClassifier, SSDA]


def trainer(**options):
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    return lightning.Trainer(accelerator="cpu", **quiet | options)


def with_x(graph, x):
    return replace(graph, nodes=graph.nodes | {"paper": replace(graph.nodes["paper"], x=x)})


@pytest.mark.parametrize("kind", TASKS)
def test_a_lightning_checkpoint_brings_its_schema_and_settings(kind, papers, tmp_path):
    data, own = NodeDataModule(papers), trainer(max_epochs=3)
    task = kind(data.schema, SMALL | {"residual": False})
    own.fit(task, data)
    own.save_checkpoint(tmp_path / "model.ckpt")

    loaded = kind.load_from_checkpoint(tmp_path / "model.ckpt", weights_only=True)

    assert (loaded.schema, loaded.settings) == (task.schema, task.settings)
    torch.testing.assert_close(own.predict(loaded, data), own.predict(task, data))


def test_another_graph_is_taken_only_through_the_fitted_features(papers, make_papers):
    data, other = NodeDataModule(papers), make_papers(seed=1)
    task = NodeClassifier(data.schema, SMALL)
    trainer(max_epochs=60).fit(task, data)

    with pytest.raises(InputError, match=r"features=data\.pipeline"):
        trainer().predict(task, NodeDataModule(other))
    [scores] = trainer().predict(task, NodeDataModule(other, features=data.pipeline))

    assert (scores.argmax(1).numpy() == other.nodes["paper"].labels.values).mean() > 0.8


@pytest.mark.parametrize("kind", TASKS)
def test_a_fit_leaves_the_task_ready_to_predict_and_to_fit_again(kind, papers):
    data, settings = NodeDataModule(papers), TrainerSettings(max_epochs=3, accelerator="cpu")
    task, [batch], modes = kind(data.schema, SMALL), data.predict_dataloader(), []
    watch = lightning.pytorch.callbacks.LambdaCallback(
        on_train_batch_start=lambda *_: modes.append(task.network.training)
    )

    fit(task, data, settings)
    assert torch.equal(task(batch), task(batch))
    fit(task, data, settings, callbacks=[watch])

    assert modes == [True] * 3


def test_edge_strength_is_chosen_however_seldom_validation_runs(papers):
    data = NodeDataModule(papers)
    task = SSDA(data.schema, SMALL)

    trainer(max_epochs=14, check_val_every_n_epoch=7).fit(task, data)

    assert task.strength_chosen_at == 14


def test_added_links_do_not_pass_to_other_nodes_of_the_same_ids(papers):
    data = NodeDataModule(papers)
    task = SSDA(data.schema, SMALL | {"perturbation_rate": 0.5})
    trainer(max_epochs=2).fit(task, data)
    namesakes = with_x(papers, csr_array(np.roll(papers.nodes["paper"].x.toarray(), 1, axis=0)))

    def added_to_papers(module):
        [batch] = module.predict_dataloader()
        given = batch.graph.topology
        extended = task.network.rewiring.candidates.extend(given)
        return sum(
            extended.link_counts[r] - n for r, n in given.link_counts.items() if "paper" in r
        )

    assert added_to_papers(data) > 0
    assert added_to_papers(NodeDataModule(namesakes, features=data.pipeline)) == 0


@pytest.mark.parametrize(("balance", "rare_share"), [(0, 0.1), (0.5, 0.25), (1, 0.5)])
def test_class_balance_sets_a_rare_classs_share_of_the_loss(papers, balance, rare_share):
    data = NodeDataModule(papers)
    task, [everyone] = (
        NodeClassifier(data.schema, {"class_balance": balance}),
        data.predict_dataloader(),
    )
    batch = everyone.select(np.arange(10), np.array([0] * 9 + [2]))
    # Only the rare class's node is wrong, by a loss of 100.
    logits = torch.tensor([[100.0, 0, 0]] * 10)

    assert task.cross_entropy(logits, batch) == pytest.approx(100 * rare_share)
