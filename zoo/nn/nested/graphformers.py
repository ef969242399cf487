"""GraphFormers (Yang et al., NeurIPS 2021): each layer hears the neighbours' texts."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from zoo.errors import require_within
from zoo.nn.nested.aggregator import Aggregator
from zoo.nn.nested.encoder import TokenSource, Virtual
from zoo.nn.nested.network import TextNetwork, View
from zoo.nn.nested.pretrained import Backbone
from zoo.nn.nested.settings import TextSchema, TextSettings


@dataclass(frozen=True, kw_only=True)
class GraphFormersSettings(TextSettings):
    """An encoder that hears some neighbours' texts, and how it learns."""

    kind = "graphformers"

    num_neighbors: int = 5
    """How many neighbours with text a node hears; 0 gives the text-only baseline."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_within("num_neighbors", self.num_neighbors, 0, 256)


class GraphFormers(TextNetwork):
    """A centre's virtual token is ``Agg(c, {c} and its neighbours' c)``. Neighbours get none."""

    settings_type = GraphFormersSettings
    settings: GraphFormersSettings

    def __init__(
        self, schema: TextSchema, settings: GraphFormersSettings, backbone: Backbone
    ) -> None:
        super().__init__(schema, settings, backbone)
        self.aggregator = Aggregator(backbone.width, backbone.heads, settings.dropout)
        self.text_bias = nn.Parameter(torch.zeros(backbone.layers, 1, backbone.heads, 1))

    def encode(self, view: View, nodes: np.ndarray) -> Tensor:
        texts = self.read(view, view.graph.texts[nodes])
        return self.encoder(texts, self.sources(view, nodes)).vectors

    def sources(self, view: View, nodes: np.ndarray) -> list[TokenSource]:
        """Sample the nodes' neighbours, and encode each distinct one once."""
        if not self.settings.num_neighbors:
            return []
        neighbours = self._neighbours(view, nodes)
        known, summaries = view.memory.get("summaries") or self._summarise(view, neighbours)
        present = self.on_device(neighbours >= 0)
        heard = summaries[self.on_device(known.searchsorted(neighbours))].unbind(2)

        def source(layer: int, centres: Tensor) -> Virtual:
            token = self.aggregator.with_centre(centres, heard[layer - 1], present)
            return Virtual(token[:, None], self.text_bias[layer])

        return [source]

    def prepare(self, view: View, nodes: np.ndarray) -> None:
        if self.settings.num_neighbors:
            view.memory["summaries"] = self._summarise(view, self._neighbours(view, nodes))

    def _neighbours(self, view: View, nodes: np.ndarray) -> np.ndarray:
        return view.sample(view.graph.to_texts(), nodes, self.settings.num_neighbors).nodes

    def _summarise(self, view: View, neighbours: np.ndarray) -> tuple[np.ndarray, Tensor]:
        """The distinct neighbours, and a row for each. An empty place, -1, has the first."""
        known = np.union1d(neighbours, [-1])
        texts = view.graph.texts[known[1:]]
        shape = len(known), self.backbone.layers - 1, self.backbone.width
        summaries = torch.zeros(shape, device=self.device)
        for chunk in self.chunks(texts):
            summaries[chunk + 1] = self.encoder.summaries(self.read(view, texts[chunk])).float()
        return known, summaries
