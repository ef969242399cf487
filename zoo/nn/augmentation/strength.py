"""How strongly to weigh links by the edge predictor, chosen on the validation nodes."""

import torch
import torch.nn.functional as F
from torch import Tensor

from zoo.nn.batch import NodeBatch
from zoo.nn.completion import fill
from zoo.ops import aggregate, edge_softmax

STRENGTHS = (0.0, 0.5, 1.0, 2.0, 4.0)
MAX_PROBE_NODES = 20_000
RIDGE = 1.0


def trust(logits: Tensor, strength: float | Tensor) -> Tensor:
    """Link weights ``q^strength``: 0 keeps the graph as it is given."""
    return (strength * F.logsigmoid(logits)).exp()


@torch.no_grad()
def choose_strength(
    sketch: dict[str, Tensor], logits: Tensor, train: NodeBatch, val: NodeBatch
) -> float:
    """The strength under which ridge regression on propagated features validates best.

    The regression has a closed form, so all strengths together cost less than a few epochs.
    """
    topology = train.graph.topology
    adjacency = topology.adjacency(loops=True)
    sample = torch.randperm(len(train.nodes), device=logits.device)[:MAX_PROBE_NODES]
    assert train.labels is not None
    assert val.labels is not None
    labels = torch.cat([train.labels[sample], val.labels])
    flags = labels if labels.ndim == 2 else F.one_hot(labels)
    known, wanted = flags.float().tensor_split([len(sample)])
    nodes = torch.cat([train.nodes[sample], val.nodes])

    # Each attributed type has columns of its own, since their sketches share no axes.
    x = torch.block_diag(
        *(sketch.get(name, logits.new_empty(n, 0)) for name, n in topology.counts.items())
    )

    def error(strength: float) -> float:
        weight = trust(logits, strength)
        even = weight.new_zeros(adjacency.block.num_edges, 1)
        shares = edge_softmax(adjacency.block, even, adjacency.weigh(weight))[:, 0]
        hops = [fill(x, topology, weight)]
        for _ in range(2):
            hops.append(aggregate(adjacency.block, shares, hops[-1]))
        inputs = torch.cat([F.normalize(hop[nodes]) for hop in hops], 1)
        seen, unseen = (inputs - inputs[: len(sample)].mean(0)).tensor_split([len(sample)])
        gram = seen.T @ seen + RIDGE * torch.eye(seen.shape[1], device=seen.device)
        fitted = unseen @ torch.linalg.solve(gram, seen.T @ known) + known.mean(0)
        return F.mse_loss(fitted.clamp(0, 1), wanted).item()

    return min(STRENGTHS, key=error)
