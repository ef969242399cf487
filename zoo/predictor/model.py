"""All that prediction needs, and its form in a checkpoint. docs/checkpoints.md has the format."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from zoo.errors import require_choice
from zoo.features import FeatureSettings, Pipeline
from zoo.features.pipeline import FEATURIZERS
from zoo.graph import Layout, Schema
from zoo.llm.settings import LLMSettings
from zoo.nn.augmentation.network import AugmentedNetwork
from zoo.nn.augmentation.settings import AugmentationSettings
from zoo.nn.network import NodeNetwork
from zoo.nn.settings import EncoderSettings
from zoo.storage.checkpoint import from_stored, read_checkpoint, restoring, write_checkpoint

SETTINGS: dict[str, type[EncoderSettings]] = {
    "classifier": EncoderSettings,
    "ssda": AugmentationSettings,
}
"""By the kind of network that a checkpoint names."""

LATER_SETTINGS: dict[str, Any] = {
    "num_keywords": 20,
    "decoding": "auto",
    "prompt": "default",
    "document_noun": "text",
    "max_characters": 6000,
    "max_failures": 0,
    "max_keyword_terms": 3000,
    "keyword_unit": "word",
    "embedding_model": "sentence-transformers/all-MiniLM-L6-v2",
    "embedding_revision": None,
    "anchor_ratio": 0.1,
    "anchor_choice": "pagerank",
    "anchor_terms": "keywords",
    "num_neighbors": 5,
    "prop_structure": True,
    "prop_semantic": True,
    "prop_gate": True,
    "prop_width": 128,
    "prop_output": "terms",
    "prop_start": "svd",
    "prop_queries": "rotating",
    "prop_epochs": 50,
    "prop_patience": 10,
    "prop_learning_rate": 1e-3,
    "glance_hops": 2,
    "encoder": None,
    "encoder_revision": None,
}
"""For each setting that older checkpoints lack, the value that gives their behaviour.

Defaults never stand in, since a change to one would alter old models.
"""

LOCAL_SETTINGS: dict[str, Any] = {"llm": LLMSettings(), "embedding_device": "auto"}
"""Feature settings that a checkpoint neither holds nor may set, with their values after loading.

They say where and how models run, and a stranger's checkpoint must not choose where texts are sent.
The fitted state names the models themselves.
"""


@dataclass(frozen=True, eq=False)
class Model:
    """A network in evaluation mode on the CPU, with what goes before and after it."""

    schema: Schema
    layout: Layout | None
    pipeline: Pipeline
    network: NodeNetwork
    temperature: float
    threshold: float
    labels_never_empty: bool
    info: dict[str, Any]

    def save(self, folder: Path) -> None:
        settings = self.network.encoder.settings
        kind = "ssda" if isinstance(self.network, AugmentedNetwork) else "classifier"
        state, arrays = _split_state(self.pipeline)
        arrays |= {f"network.{name}": w.numpy() for name, w in self.network.state_dict().items()}
        features = {
            k: v for k, v in asdict(self.pipeline.settings).items() if k not in LOCAL_SETTINGS
        }
        values = {
            "info": self.info,
            "schema": self.schema.to_json(),
            "layout": None if self.layout is None else self.layout.to_json(),
            "network": {
                "kind": kind,
                "settings": {f.name: getattr(settings, f.name) for f in fields(SETTINGS[kind])},
            },
            "output": {
                "temperature": self.temperature,
                "threshold": self.threshold,
                "labels_never_empty": self.labels_never_empty,
            },
            "features": {"settings": features, "state": state},
        }
        write_checkpoint(folder, values, arrays)

    @classmethod
    def load(cls, folder: Path) -> Self:
        values, arrays = read_checkpoint(folder)
        with restoring(folder):
            return cls._restore(values, arrays)

    @classmethod
    def _restore(cls, values: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        schema, network, features = (values[key] for key in ("schema", "network", "features"))
        schema = Schema.from_json(schema)
        require_choice("kind of network", network["kind"], SETTINGS)
        settings = from_stored(SETTINGS[network["kind"]], network["settings"], LATER_SETTINGS)
        weights = {name: torch.tensor(a) for name, a in _under("network.", arrays).items()}
        state = _join_state(features["state"], arrays)
        layout = None if values["layout"] is None else Layout.from_json(values["layout"])
        chosen = from_stored(FeatureSettings, features["settings"] | LOCAL_SETTINGS, LATER_SETTINGS)
        return cls(
            schema=schema,
            layout=layout,
            pipeline=Pipeline(chosen, state, layout),
            network=frozen_network(schema, settings, weights),
            temperature=values["output"]["temperature"],
            threshold=values["output"]["threshold"],
            labels_never_empty=values["output"]["labels_never_empty"],
            info=values["info"],
        )


def frozen_network(
    schema: Schema, settings: EncoderSettings, weights: Mapping[str, Tensor]
) -> NodeNetwork:
    """Build a network that holds a copy of the weights, leaving torch's random state alone."""
    with torch.random.fork_rng(devices=[]), torch.inference_mode(False):
        if isinstance(settings, AugmentationSettings):
            network: NodeNetwork = AugmentedNetwork(schema, settings)
        else:
            network = NodeNetwork(schema, settings)
        network.load_state_dict(weights)
    return network.requires_grad_(False).eval()


def _split_state(pipeline: Pipeline) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Part the fitted features into JSON values and arrays, which name their type by number."""
    plain: dict[str, Any] = {}
    arrays = {}
    for number, (node_type, parts) in enumerate((pipeline.state or {}).items()):
        plain[node_type] = {name: {} for name in parts}
        for name, state in parts.items():
            for key, value in state.items():
                if isinstance(value, np.ndarray):
                    # The null keeps the key's place, on which the features' fingerprint depends.
                    arrays[f"features.{number}.{name}.{key}"], value = value, None
                plain[node_type][name][key] = value
    return plain, arrays


def _join_state(plain: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> dict[str, Any]:
    joined: dict[str, Any] = {node_type: {} for node_type in plain}
    for number, (node_type, parts) in enumerate(plain.items()):
        for name, state in parts.items():
            require_choice("features", name, FEATURIZERS)
            joined[node_type][name] = state | _under(f"features.{number}.{name}.", arrays)
    return joined


def _under(prefix: str, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}
