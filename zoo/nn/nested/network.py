"""What every graph language model offers: a vector for any node of a graph."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zoo.errors import InputError
from zoo.graph.textual import Adjacency, Neighbours, PairSet, TextGraph
from zoo.nn.nested.encoder import NestedEncoder
from zoo.nn.nested.held import holding_weights
from zoo.nn.nested.pretrained import Backbone, Start
from zoo.nn.nested.settings import TextSchema, TextSettings
from zoo.nn.nested.tokens import Texts, TextTokenizer

CHUNK_TOKENS = {"cpu": 2048, "cuda": 65_536}
"""A CPU is quickest while a layer's activations fit its cache; a GPU, when it is kept full."""


@dataclass(frozen=True, eq=False)
class View:
    """How one pass sees a graph. By default it sees all of it, and always the same neighbours."""

    graph: TextGraph
    relation: int | None = None
    """The place in ``schema.predicted`` of the relation that the vectors are for."""
    hidden: PairSet | None = None
    """The pairs that are being predicted, between which no edge is followed."""
    rng: np.random.Generator | None = None
    corrupt: Callable[[Texts], Texts] | None = None
    """Changes all tokens that the pass reads."""
    memory: dict[Any, Any] = field(default_factory=dict)
    """What ``prepare`` worked out for the chunks of one ``embed``."""

    def sample(self, adjacency: Adjacency, nodes: np.ndarray, count: int) -> Neighbours:
        return adjacency.sample(nodes, count, self.hidden, self.rng)


class TextNetwork(nn.Module, ABC):
    """The encoder, and the token sources that a subclass gives it."""

    settings_type: ClassVar[type[TextSettings]]

    def __init__(self, schema: TextSchema, settings: TextSettings, backbone: Backbone) -> None:
        super().__init__()
        if settings.max_tokens > (most := backbone.positions - backbone.first_position):
            raise InputError(f"This encoder reads at most {most} tokens. Lower model.max_tokens.")
        self.schema, self.settings, self.backbone = schema, settings, backbone
        self.tokenizer = TextTokenizer(backbone.tokenizer, settings.max_tokens)
        self.encoder = NestedEncoder(backbone, settings.pooling, settings.dropout)

    @property
    def device(self) -> torch.device:
        return self.encoder.words.weight.device

    @property
    def texts_per_node(self) -> int:
        """How many texts ``encode`` reads for a node once ``prepare`` has run."""
        return 1

    @abstractmethod
    def encode(self, view: View, nodes: np.ndarray) -> Tensor:
        """The vectors ``[n, width]`` of one or more distinct nodes, before any scaling."""

    def prepare(self, view: View, nodes: np.ndarray) -> None:
        """Put in ``view.memory`` what several chunks of these nodes would each compute."""

    def links_by_heart(self, graph: TextGraph) -> np.ndarray:
        """The pairs ``[2, n]`` that vectors kept by id may give away, though no task asked."""
        return graph.ends[:, :0]

    def start_from(self, start: Start) -> None:
        """Take the weights that have this network's names and shapes."""
        own = self.state_dict()
        shared = {n: w for n, w in start.weights.items() if n in own and own[n].shape == w.shape}
        if lacking := [n for n in own if n.startswith("encoder.") and n not in shared]:
            raise InputError(f"The model has no weights for {lacking[0]}. Give a whole model.")
        self.load_state_dict(shared, strict=False)

    @holding_weights()
    def forward(self, view: View, nodes: np.ndarray) -> Tensor:
        """Vectors whose dot products, through ``scale``, score links."""
        return self.finish(self.encode(view, nodes))

    def finish(self, vectors: Tensor) -> Tensor:
        return F.normalize(vectors.float()) if self.settings.temperature else vectors.float()

    @property
    def scale(self) -> float:
        return 1 / (self.settings.temperature or 1)

    @torch.no_grad()
    @holding_weights()
    def embed(self, graph: TextGraph, nodes: np.ndarray, relation: int | None = None) -> Tensor:
        """The vectors of any number of nodes, which do not depend on which others are asked for."""
        view, (distinct, places) = View(graph, relation), np.unique(nodes, return_inverse=True)
        vectors = torch.empty(len(distinct), self.backbone.width, device=self.device)
        self.prepare(view, distinct)
        for chunk in self.chunks(graph.texts[distinct], self.texts_per_node):
            vectors[chunk] = self(view, distinct[chunk])
        return vectors[places]

    def read(self, view: View, texts: np.ndarray) -> Texts:
        """Some texts' tokens, as this pass sees them."""
        tokens = self.tokenizer(texts.tolist())
        return view.corrupt(tokens) if view.corrupt else tokens

    def chunks(self, texts: np.ndarray, weight: int = 1) -> Iterator[np.ndarray]:
        """The texts' positions, in groups of like length that suit the device."""
        order = np.argsort(list(map(len, texts)), kind="stable")
        size = max(1, CHUNK_TOKENS[self.device.type] // (self.settings.max_tokens * weight))
        return (order[start : start + size] for start in range(0, len(order), size))

    def on_device(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(self.device)
