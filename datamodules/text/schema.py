"""What a DataModule tells a graph language model about its graph."""

from typing import Any

import numpy as np

from datamodules.text.relations import with_text
from zoo.graph.textual import TextGraph
from zoo.nn.nested.settings import TextSchema


def schema_of(training: TextGraph, target: str, seen: np.ndarray, **task: Any) -> TextSchema:
    """The graph's types and the nodes ``seen`` in training, beside the task's own fields."""
    types, written = training.graph.nodes, with_text(training.graph)
    return TextSchema(
        node_types=tuple(dict.fromkeys([target, *types])),
        textless=tuple(name for name in types if name not in written),
        seen=np.sort(training.hashes[np.unique(seen)]),
        **task,
    )
