"""A fixed, low-rank view of the features."""

import numpy as np
import torch
import torch.nn.functional as F
from sklearn.utils.extmath import randomized_svd
from torch import Tensor, nn

from zoo.graph import Schema
from zoo.nn.batch import GraphTensors
from zoo.nn.features import Projection, as_matrix, multiply

MAX_FITTED_ROWS = 20_000


class FeatureSketch(nn.Module):
    """Each type's features along their leading singular vectors, centred and of unit length.

    What is learned from so few numbers per node cannot memorise single links, which an edge
    predictor must not do if it is to tell wrong links from right ones.
    """

    centres: Tensor

    def __init__(self, schema: Schema, rank: int) -> None:
        super().__init__()
        self.projection = Projection(schema, rank).requires_grad_(False)
        self.register_buffer("centres", torch.zeros(len(schema.widths), rank))

    def fit(self, graph: GraphTensors) -> None:
        spans = graph.topology.node_spans.items()
        for (name, span), basis, centre in zip(
            spans, self.projection.weights, self.centres, strict=True
        ):
            rows = graph.topology.attributed[span].nonzero()[:, 0].cpu()
            if len(rows):
                sample = rows[torch.randperm(len(rows))[:MAX_FITTED_ROWS]].numpy()
                x = as_matrix(graph.features[name])[sample]
                axes = randomized_svd(x, min(len(centre), *x.shape), n_iter=3, random_state=0)[2]
                axes = np.pad(axes, [(0, len(centre) - len(axes)), (0, 0)])
                basis.copy_(torch.from_numpy(axes.T))
                centre.copy_(torch.from_numpy(axes @ x.mean(0)))

    def forward(self, graph: GraphTensors) -> dict[str, Tensor]:
        """Rows ``[nodes, rank]`` for each attributed type, zero for a node without features."""
        sketch, topology = {}, graph.topology
        for (name, span), basis, centre in zip(
            topology.node_spans.items(), self.projection.weights, self.centres, strict=True
        ):
            if len(basis):
                rows = F.normalize(multiply(graph.features[name], basis) - centre)
                sketch[name] = rows * topology.attributed[span, None]
        return sketch
