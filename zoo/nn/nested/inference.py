"""Running a trained network over many nodes, as quickly as stays accurate."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from zoo.graph import Graph, Nodes
from zoo.graph.textual import TextGraph
from zoo.hardware import quickest_dtype
from zoo.nn.nested.edgeformers import Edgeformer
from zoo.nn.nested.network import TextNetwork
from zoo.progress import counting

MANY_NODES = 256
"""Fewer than this are embedded in float32, since the trial of 16 bits would cost the gain."""
TRIAL_NODES = 8
MOST_DISTANCE = 1e-2
"""The cosine distance from float32 within which 16 bits are used."""


class Embedder:
    """Gives float32 vectors on the CPU, wherever the network runs.

    Args:
        exact: Never compute in 16 bits.
    """

    def __init__(self, network: TextNetwork, device: torch.device, exact: bool = False) -> None:
        self.network = network.to(device)
        self._quickest = torch.float32 if exact else quickest_dtype(device)

    def __call__(self, graph: TextGraph, nodes: np.ndarray, relation: int | None = None) -> Tensor:
        dtype = self._quickest if len(nodes) >= MANY_NODES else torch.float32
        if dtype != torch.float32:
            tried = nodes[:: len(nodes) // TRIAL_NODES]
            quick, exact = (self._embed(graph, tried, relation, d) for d in (dtype, torch.float32))
            if not (F.cosine_similarity(quick, exact) >= 1 - MOST_DISTANCE).all():
                dtype = self._quickest = torch.float32
        with (
            counting("embeddings", len(nodes)) as advance,
            self.network.register_forward_hook(lambda _, __, vectors: advance(len(vectors))),
        ):
            vectors = self._embed(graph, nodes, relation, dtype)
        if dtype != torch.float32 and not vectors.isfinite().all():  # float16 can overflow.
            return self._embed(graph, nodes, relation, torch.float32)
        return vectors

    def alone(self, texts: Sequence[str]) -> Tensor:
        """Each text's vector as a node without links."""
        network, schema = self.network, self.network.schema
        if isinstance(network, Edgeformer):  # It reads no node's own text, so its encoder does.
            vectors = torch.empty(len(texts), network.backbone.width)
            for chunk in network.chunks(np.array(texts, object)):
                tokens = network.tokenizer([texts[number] for number in chunk])
                vectors[chunk] = network.encoder(tokens).vectors.cpu()
            return vectors
        written = [name for name in schema.node_types if name not in schema.textless]
        graph = TextGraph(Graph({written[0]: Nodes(list(map(str, range(len(texts)))), texts)}))
        return self(graph, np.arange(len(texts)))

    def _embed(
        self, graph: TextGraph, nodes: np.ndarray, relation: int | None, dtype: torch.dtype
    ) -> Tensor:
        with torch.autocast(self.network.device.type, dtype, enabled=dtype != torch.float32):
            return self.network.embed(graph, nodes, relation).cpu()
