"""Heterformer (Jin et al., KDD 2023): GraphFormers that also hears nodes without text."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from zoo.errors import InputError, require_within
from zoo.graph.textual import TextGraph
from zoo.nn.nested.graphformers import Circle, GraphFormers, GraphFormersSettings
from zoo.nn.nested.network import View
from zoo.nn.nested.pretrained import Backbone, Start
from zoo.nn.nested.settings import TextSchema
from zoo.nn.nested.table import NodeTable

TEXTLESS_SHARE = 0.7
"""What a textless neighbour weighs in the readout at first, beside one with text."""


@dataclass(frozen=True, kw_only=True)
class HeterformerSettings(GraphFormersSettings):
    """An encoder that hears some neighbours with text and some without, and how it learns."""

    kind = "heterformer"

    num_textless: int = 5
    """How many neighbours of each textless type a node hears."""
    id_channels: int = 64
    """Width of the vector that is learnt for each textless node."""
    id_warmup_epochs: int = 20
    """Passes that fit those vectors to the frozen encoder's, before the fit; 0 skips them."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_within("num_textless", self.num_textless, 0, 256)
        require_within("id_channels", self.id_channels, 1, 4096)
        require_within("id_warmup_epochs", self.id_warmup_epochs, 0)

    @property
    def has_neighbours(self) -> bool:
        return super().has_neighbours or self.num_textless > 0


class Heterformer(GraphFormers):
    """The second virtual token is ``Agg(c, {c} and the textless neighbours' e)``.

    A textless node has ``e`` in place of an encoded text, and the same readout or cascade.
    """

    settings_type = HeterformerSettings
    settings: HeterformerSettings
    warmed_up: Tensor

    def __init__(
        self, schema: TextSchema, settings: HeterformerSettings, backbone: Backbone
    ) -> None:
        if not schema.textless:
            raise InputError(
                "Heterformer hears nodes without text, such as authors, and this graph has no "
                "such type, labels to retrieve aside. Name a column of them with --links, or use "
                "graphformers."
            )
        super().__init__(schema, settings, backbone)
        self.table = NodeTable(schema, schema.textless, backbone.width, settings.id_channels)
        self.textless_bias = nn.Parameter(torch.zeros_like(self.text_bias))
        self.textless_gain = nn.Parameter(torch.tensor([TEXTLESS_SHARE]).log())
        self.register_buffer("warmed_up", torch.tensor([False]))

    def start_from(self, start: Start) -> None:
        super().start_from(self.table.matched(start, "table"))
        if self.warmed_up:
            fits = start.weights["table.vectors"].shape[1] == self.settings.id_channels
            knows_all = torch.isin(self.table.ids, start.weights["table.ids"]).all()
            self.warmed_up.fill_(fits and bool(knows_all))

    def encode(self, view: View, nodes: np.ndarray) -> Tensor:
        textless = self.is_textless(view.graph, nodes)
        if not textless.any():
            return super().encode(view, nodes)
        circles, own = self.circles(view, nodes), self.table(view.graph, nodes)
        if not textless.all():
            written = self.on_device(~textless)
            texts = self.read(view, view.graph.texts[nodes[~textless]])
            sources = self.token_sources([circle.of(written) for circle in circles])
            own = own.index_put((written,), self.encoder(texts, sources).vectors.float())
        return self.read_out(own, circles)

    def links_by_heart(self, graph: TextGraph) -> np.ndarray:
        return graph.ends[:, self.is_textless(graph, graph.ends).any(0)]

    def circles(self, view: View, nodes: np.ndarray) -> list[Circle]:
        circles, count = super().circles(view, nodes), self.settings.num_textless
        if not count:
            return circles
        by_type = (view.graph.to_type(name) for name in self.schema.textless)
        neighbours = np.hstack([view.sample(each, nodes, count).nodes for each in by_type])
        vectors, present = self.table(view.graph, neighbours), self.on_device(neighbours >= 0)
        layers = [vectors] * (self.backbone.layers - 1)
        return [*circles, Circle(present, layers, vectors, self.textless_bias, self.textless_gain)]

    def is_textless(self, graph: TextGraph, nodes: np.ndarray) -> np.ndarray:
        """Flag the nodes whose type has ids in place of texts."""
        return np.any([graph.is_of(name, nodes) for name in self.schema.textless], axis=0)
