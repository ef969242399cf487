"""Restoring masked features from their nodes' surroundings (GraphMAE2; thesis Eq. 3.2)."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from zoo.graph import Schema
from zoo.nn.augmentation.settings import AugmentationSettings
from zoo.nn.features import Projection, StoredFeatures, multiply, row_norms, take_rows
from zoo.nn.layers import GATLayer, glorot
from zoo.nn.network import View
from zoo.nn.topology import Topology

CODE_CHANNELS = 64


class MultiViewReconstruction(nn.Module):
    """Hide embeddings afresh in each view, decode with a GAT, and compare by cosine."""

    def __init__(self, schema: Schema, in_channels: int, settings: AugmentationSettings) -> None:
        super().__init__()
        self.settings = settings
        self.to_code = nn.Linear(in_channels, CODE_CHANNELS, bias=False)
        # From zero, a wholly re-masked neighbourhood would decode to a row with no direction.
        self.token = glorot(1, CODE_CHANNELS)
        self.decoder = GATLayer(CODE_CHANNELS, CODE_CHANNELS)
        # Used transposed: it maps a decoded row to its type's features.
        self.to_features = Projection(schema, CODE_CHANNELS)

    def forward(
        self,
        hidden: Tensor,
        rows: Tensor,
        features: Mapping[str, StoredFeatures],
        view: View,
        embedded: Tensor | None = None,
    ) -> Tensor:
        """The mean of ``(1 - cos)^exponent`` over the views and over the nodes in ``rows``.

        Args:
            embedded: The sorted nodes whose embeddings ``hidden`` holds; by default, all.
        """
        if not len(rows):
            return hidden.new_zeros(())
        settings, topology = self.settings, view.topology
        nodes, around = topology.heard_by(rows, loops=True)
        assert nodes is not None
        if embedded is not None:
            nodes = torch.searchsorted(embedded, nodes)
        block, entry_weight = around.block, around.weigh(view.weight)
        code = self.to_code(hidden.index_select(0, nodes))
        views = []
        for _ in range(settings.num_views):
            remasked = (
                torch.rand(len(hidden), 1, device=hidden.device)[nodes] < settings.remask_rate
            )
            views.append(self.decoder(torch.where(remasked, self.token, code), block, entry_weight))
        cosine = self._cosine(torch.stack(views), rows, features, topology)
        return (1 - cosine).clamp_min(0).pow(settings.cosine_exponent).mean()

    def _cosine(
        self,
        decoded: Tensor,
        rows: Tensor,
        features: Mapping[str, StoredFeatures],
        topology: Topology,
    ) -> Tensor:
        """``cos(x, W d)`` as ``(x W)·d / (|x| sqrt(d WᵀW d))``, never as wide as the features."""
        cosines = []
        for (name, span), weight in zip(
            topology.node_spans.items(), self.to_features.weights, strict=True
        ):
            own = ((rows >= span.start) & (rows < span.stop)).nonzero()[:, 0]
            if len(own):
                x, d = (
                    take_rows(features[name], rows[own] - span.start),
                    decoded.index_select(1, own),
                )
                squared_lengths = (d @ (weight.T @ weight) * d).sum(2).clamp_min(1e-4)
                products = (multiply(x, weight) * d).sum(2)
                cosines.append(products * squared_lengths.rsqrt() / row_norms(x))
        return torch.cat(cosines, 1)
