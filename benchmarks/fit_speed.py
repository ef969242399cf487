"""Time a whole classify fit against a plain PyG script with the same architecture and epochs.

    python -m benchmarks.fit_speed

Both start from the same featurised graph and split, validate every epoch, keep the best weights
and test them. The script is timed with dense features, as PyG's examples have them, and with
sparse ones, which takes a little more care.
"""

import warnings
from copy import deepcopy
from dataclasses import asdict
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from jsonargparse import auto_cli
from torch import Tensor
from torch_geometric.utils import to_torch_csr_tensor, to_undirected

from benchmarks.comparison import print_header, print_row
from benchmarks.harness import seconds
from benchmarks.plain_gat import PlainGAT
from datamodules import NodeDataModule
from zoo.nn.topology import Topology
from zoo.ops import keep_freed_memory
from zoo.tasks import ClassifierSettings, NodeClassifier
from zoo.training import TrainerSettings, fit

SETTINGS = ClassifierSettings(backbone="gat")


def pyg_inputs(data: NodeDataModule, sparse: bool) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The three arguments of a ``PlainGAT``, and the labels."""
    targets, topology = data.graph.nodes[data.graph.target], Topology.from_graph(data.graph)
    x, y = torch.from_numpy(targets.x.toarray()), torch.tensor(targets.labels.values).long()
    edge_index = to_undirected(topology.links)
    to_featureless = edge_index[:, edge_index[0] >= len(x)] - torch.tensor([[len(x)], [0]])
    fill = to_torch_csr_tensor(to_featureless, size=(topology.num_nodes - len(x), len(x)))
    return x.to_sparse_csr() if sparse else x, edge_index, fill, y


def fit_pyg(data: NodeDataModule, epochs: int, sparse: bool) -> float:
    """The script. Returns its test accuracy."""
    x, edge_index, fill, y = pyg_inputs(data, sparse)
    model = PlainGAT(x.shape[1], len(data.schema.classes), asdict(SETTINGS))
    optimizer = torch.optim.Adam(
        model.parameters(), SETTINGS.learning_rate, weight_decay=SETTINGS.weight_decay, fused=True
    )

    @torch.no_grad()
    def accuracy(nodes: np.ndarray) -> float:
        return (model.eval()(x, edge_index, fill).argmax(1) == y)[nodes].float().mean().item()

    best, best_weights = -1.0, {}
    for _ in range(epochs):
        optimizer.zero_grad()
        logits = model.train()(x, edge_index, fill)
        F.cross_entropy(logits[data.split.train], y[data.split.train]).backward()
        optimizer.step()
        if (score := accuracy(data.split.val)) > best:
            best, best_weights = score, deepcopy(model.state_dict())
    model.load_state_dict(best_weights)
    return accuracy(data.split.test)


def fit_ours(data: NodeDataModule, epochs: int) -> float:
    """The fit that the recipe runs. Returns its test accuracy."""
    settings = TrainerSettings(max_epochs=epochs, patience=None, accelerator="cpu")
    return fit(NodeClassifier(data.schema, SETTINGS), data, settings).test["micro_f1"]


def main(data: tuple[str, ...] = ("imdb", "flickr"), epochs: int = 50) -> None:
    """Print each contender's seconds and test accuracy."""
    keep_freed_memory()
    warnings.filterwarnings("ignore", "Sparse (CSR tensor support|invariant checks)")
    contenders = {
        "tagzoo": fit_ours,
        "PyG, sparse features": partial(fit_pyg, sparse=True),
        "PyG, dense features": partial(fit_pyg, sparse=False),
    }
    print_header("Data", "Contender", "Seconds", "Times ours", "Test micro-F1")
    for name in data:
        module, times, results = NodeDataModule(name, "given"), [], []
        for title, contender in contenders.items():
            contender(module, 1)
            torch.manual_seed(0)
            times.append(seconds(lambda: results.append(contender(module, epochs))))  # noqa: B023
            cells = times[-1], times[-1] / times[0], 100 * results[-1]
            print_row([name, title, *(f"{value:.1f}" for value in cells)])


if __name__ == "__main__":
    auto_cli(main)
