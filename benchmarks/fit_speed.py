"""Time a whole classify fit against a plain PyG script with the same architecture and epochs.

    python -m benchmarks.fit_speed

Both start from the same featurised graph and split, validate every epoch, keep the best weights
and test them. The script is timed with dense features, as PyG's examples have them, and with
sparse ones, which takes a little more care.
"""

import warnings
from copy import deepcopy
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from jsonargparse import auto_cli
from torch import Tensor, nn
from torch_geometric.nn import GATConv
from torch_geometric.utils import spmm, to_torch_csr_tensor, to_undirected

from benchmarks.comparison import print_header, print_row
from benchmarks.harness import seconds
from datamodules import NodeDataModule
from zoo.nn.topology import Topology
from zoo.ops import keep_freed_memory
from zoo.tasks import ClassifierSettings, NodeClassifier
from zoo.training import TrainerSettings, fit

SETTINGS = ClassifierSettings(backbone="gat")


class PlainGAT(nn.Module):
    """classify's default network in PyG, for graphs whose target type alone has features."""

    def __init__(self, width: int, num_classes: int) -> None:
        super().__init__()
        channels, heads, depth = SETTINGS.hidden_channels, SETTINGS.heads, SETTINGS.num_layers
        self.projection = nn.Parameter(nn.init.xavier_uniform_(torch.empty(width, channels)))
        self.convs = nn.ModuleList(
            GATConv(channels, channels // heads, heads) for _ in range(depth)
        )
        self.head = nn.Linear((depth + 1) * channels, num_classes)

    def forward(self, x: Tensor, edge_index: Tensor, fill: Tensor) -> Tensor:
        drop = partial(F.dropout, training=self.training)
        if x.layout == torch.strided:
            x = drop(x, SETTINGS.feature_dropout)
        else:
            values = drop(x.values(), SETTINGS.feature_dropout)
            x = torch.sparse_csr_tensor(x.crow_indices(), x.col_indices(), values, x.shape)
        h = x @ self.projection
        states = [torch.cat([h, F.normalize(spmm(fill, h), eps=0.01)]) if len(fill) else h]
        for conv in self.convs:
            states.append(states[-1] + F.elu(conv(drop(states[-1], SETTINGS.dropout), edge_index)))
        return self.head(drop(torch.cat(states, 1)[: len(x)], SETTINGS.dropout))


def fit_pyg(data: NodeDataModule, epochs: int, sparse: bool) -> float:
    """The script. Returns its test accuracy."""
    targets, topology = data.graph.nodes[data.graph.target], Topology.from_graph(data.graph)
    x, y = torch.from_numpy(targets.x.toarray()), torch.tensor(targets.labels.values).long()
    x = x.to_sparse_csr() if sparse else x
    edge_index = to_undirected(topology.links)
    to_featureless = edge_index[:, edge_index[0] >= len(x)] - torch.tensor([[len(x)], [0]])
    fill = to_torch_csr_tensor(to_featureless, size=(topology.num_nodes - len(x), len(x)))
    model = PlainGAT(x.shape[1], len(data.schema.classes))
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
