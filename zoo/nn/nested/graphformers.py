"""GraphFormers (Yang et al., NeurIPS 2021): each layer hears the neighbours' texts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zoo.errors import InputError, require_within
from zoo.nn.nested.aggregator import Aggregator
from zoo.nn.nested.cascade import Cascade, CascadeName, require_cascade
from zoo.nn.nested.encoder import Encoded, TokenSource, Virtual
from zoo.nn.nested.network import TextNetwork, View
from zoo.nn.nested.pretrained import Backbone
from zoo.nn.nested.settings import TextSchema, TextSettings
from zoo.nn.nested.tokens import Texts


@dataclass(frozen=True, kw_only=True)
class GraphFormersSettings(TextSettings):
    """An encoder that hears some neighbours' texts, and how it learns."""

    kind = "graphformers"

    num_neighbors: int = 5
    """How many neighbours with text a node hears; 0 gives the text-only baseline."""
    inference_factor: int = 3
    """Outside training, a node hears this many times as many. A whole graph costs little more."""
    readout: bool = True
    """Add the neighbours' own vectors to the encoder's output; the papers do not."""
    cascade: CascadeName | None = None
    """The other baseline: encode each text alone, then apply one layer of this backbone."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_within("num_neighbors", self.num_neighbors, 0, 256)
        require_within("inference_factor", self.inference_factor, 1, 16)
        require_cascade(self.cascade)
        if self.cascade and not self.has_neighbours:
            raise InputError("A cascade needs neighbours. Raise model.num_neighbors above 0.")

    @property
    def has_neighbours(self) -> bool:
        return self.num_neighbors > 0


class Circle(NamedTuple):
    """Some centres' neighbours of one sort, which share a virtual token."""

    present: Tensor
    """``[centres, k]``."""
    layers: Sequence[Tensor]
    """What they offer each layer from 1 up, ``[centres, k, width]``."""
    vectors: Tensor | None
    """Their own vectors, of the same shape, if the readout or a cascade needs them."""
    bias: Tensor
    """Of the attention to their token, ``[layers, 1, heads, 1]``."""
    gain: Tensor
    """The logarithm of their weight in the readout."""

    def of(self, centres: Tensor) -> "Circle":
        """Only some centres' part."""
        vectors = None if self.vectors is None else self.vectors[centres]
        layers = [layer[centres] for layer in self.layers]
        return self._replace(present=self.present[centres], layers=layers, vectors=vectors)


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
        self.text_gain = nn.Parameter(torch.zeros(1))
        self.cascade = Cascade(settings.cascade, backbone.width) if settings.cascade else None

    def encode(self, view: View, nodes: np.ndarray) -> Tensor:
        return self.encode_texts(view, nodes, self.read(view, view.graph.texts[nodes])).vectors

    def encode_texts(
        self, view: View, nodes: np.ndarray, texts: Texts, *, tokens: bool = False
    ) -> Encoded:
        """The whole network, for a caller that has read the nodes' texts or needs their tokens."""
        circles = self.circles(view, nodes)
        encoded = self.encoder(texts, self.token_sources(circles), tokens=tokens)
        return encoded._replace(vectors=self.read_out(encoded.vectors, circles))

    def circles(self, view: View, nodes: np.ndarray) -> list[Circle]:
        """Sample the nodes' neighbours, and encode each distinct one once."""
        if not self.settings.num_neighbors:
            return []
        neighbours = self._neighbours(view, nodes)
        known, states = view.memory.get("summaries") or self._summarise(view, neighbours)
        heard = states[self.on_device(known.searchsorted(neighbours))].unbind(2)
        vectors = heard[-1] if self._needs_vectors else None
        present = self.on_device(neighbours >= 0)
        return [Circle(present, heard, vectors, self.text_bias, self.text_gain)]

    def read_out(self, own: Tensor, circles: list[Circle]) -> Tensor:
        """Join the centres' vectors with their neighbours'."""
        if not (circles and self._needs_vectors):
            return own
        vectors = [circle.vectors.float() for circle in circles if circle.vectors is not None]
        if self.cascade:
            present = torch.cat([circle.present for circle in circles], 1)
            return self.cascade(own, torch.cat(vectors, 1), present)
        own = own.float()
        length = own.norm(dim=1, keepdim=True)
        for circle, theirs in zip(circles, vectors, strict=True):
            total = (F.normalize(theirs, dim=2) * circle.present[:, :, None]).sum(1)
            count = circle.present.sum(1, keepdim=True).clamp(min=1)
            own = own + circle.gain.exp() * length * total / count.sqrt()
        return own

    def prepare(self, view: View, nodes: np.ndarray) -> None:
        if self.settings.num_neighbors:
            view.memory["summaries"] = self._summarise(view, self._neighbours(view, nodes))

    @property
    def _needs_vectors(self) -> bool:
        return bool(self.settings.readout or self.cascade)

    def token_sources(self, circles: list[Circle]) -> list[TokenSource]:
        def source_of(circle: Circle) -> TokenSource:
            def source(layer: int, centres: Tensor) -> Virtual:
                heard = circle.layers[layer - 1]
                token = self.aggregator.with_centre(centres, heard, circle.present)
                return Virtual(token[:, None], circle.bias[layer])

            return source

        return [] if self.cascade else list(map(source_of, circles))

    def _neighbours(self, view: View, nodes: np.ndarray) -> np.ndarray:
        count = self.settings.num_neighbors * (1 if view.rng else self.settings.inference_factor)
        return view.sample(view.graph.to_texts(), nodes, count).nodes

    def _summarise(self, view: View, neighbours: np.ndarray) -> tuple[np.ndarray, Tensor]:
        """The distinct neighbours, and a row for each. An empty place, -1, has the first."""
        known = np.union1d(neighbours, [-1])
        texts = view.graph.texts[known[1:]]
        depth = 1 if self.cascade else self.backbone.layers - 1 + self.settings.readout
        states = torch.zeros(len(known), depth, self.backbone.width, device=self.device)
        for chunk in self.chunks(texts):
            states[chunk + 1] = self._states(self.read(view, texts[chunk])).float()
        return known, states

    def _states(self, texts: Texts) -> Tensor:
        """Plain texts' summaries for the layers, then their vectors, as far as each is needed."""
        if self.cascade:
            return self.encoder(texts).vectors[:, None]
        return self.encoder.summaries(texts, final=self.settings.readout)
