"""A trained graph language model, and its form in a checkpoint."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from zoo.errors import InputError, require_choice
from zoo.graph import Layout, Relation
from zoo.graph.learnt import Learnt
from zoo.nn.nested.kinds import NETWORKS
from zoo.nn.nested.network import TextNetwork
from zoo.nn.nested.pretrained import Backbone, Start
from zoo.nn.nested.settings import TextSchema, TextSettings
from zoo.storage.checkpoint import (
    find_checkpoint,
    from_stored,
    read_checkpoint,
    read_manifest,
    restoring,
    write_checkpoint,
)

KEY = "language_model"
"""Only a graph language model's manifest has it."""

TASKS = ("links", "pretrain", "classify", "retrieve", "rerank")
"""What a model may have been trained for."""

LATER_SETTINGS: dict[str, Any] = {}
"""For each setting that older checkpoints lack, the value that gives their behaviour."""


@dataclass(frozen=True, eq=False)
class TextModel:
    """It holds the tokenizer and all weights, so it needs no download."""

    task: str
    schema: TextSchema
    settings: TextSettings
    backbone: Backbone
    weights: Mapping[str, Tensor]
    """The task's: ``network.*``, and any head's."""
    layout: Layout | None
    info: dict[str, Any]
    learnt: Learnt
    """In this run, or in those that it started from."""
    temperature: float = 1.0
    """What calibration divides a classifier's logits by."""

    @property
    def retrieves(self) -> bool:
        """Whether it ranks the names ``schema.classes``, under ``schema.predicted[0]``."""
        return self.task in ("retrieve", "rerank")

    @property
    def start(self) -> Start:
        """For a network that goes on from this one."""
        own = {
            n.removeprefix("network."): w
            for n, w in self.weights.items()
            if n.startswith("network.")
        }
        return Start(self.backbone, own, self.schema)

    def frozen_network(self) -> TextNetwork:
        """Build the network on the CPU, leaving torch's random state alone."""
        with torch.random.fork_rng(devices=[]), torch.inference_mode(False):
            network = NETWORKS[self.settings.kind](self.schema, self.settings, self.backbone)
            network.load_state_dict(self.start.weights)
        return network.requires_grad_(False).eval()

    def save(self, folder: Path) -> None:
        schema, backbone = asdict(self.schema), asdict(self.backbone)
        arrays = {f"weights.{name}": w.cpu().numpy() for name, w in self.weights.items()}
        arrays["seen"] = schema.pop("seen")
        arrays |= {"learnt.labelled": self.learnt.labelled, "learnt.links": self.learnt.links}
        arrays["tokenizer"] = np.frombuffer(backbone.pop("tokenizer").encode(), np.uint8)
        own: dict[str, Any] = {"task": self.task, "kind": self.settings.kind}
        own |= {"settings": asdict(self.settings), "schema": schema, "backbone": backbone}
        own |= {"saw_labels": self.learnt.saw_labels, "temperature": self.temperature}
        values = {
            "info": self.info,
            "layout": None if self.layout is None else self.layout.to_json(),
            KEY: own,
        }
        write_checkpoint(folder, values, arrays)

    @classmethod
    def load(cls, folder: str | PathLike[str]) -> Self:
        """Open a checkpoint, or the one in a run's folder."""
        _manifest(folder)
        values, arrays = read_checkpoint(found := find_checkpoint(folder))
        with restoring(found):
            return cls._restore(values, arrays)

    @classmethod
    def _restore(cls, values: Mapping[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        own, seen, tokenizer = values[KEY], arrays.pop("seen"), arrays.pop("tokenizer")
        learnt = Learnt(
            arrays.pop("learnt.labelled"), arrays.pop("learnt.links"), own["saw_labels"]
        )
        require_choice("kind of network", own["kind"], NETWORKS)
        require_choice("task", own["task"], TASKS)
        predicted = [Relation(*each) for each in own["schema"]["predicted"]]
        schema = own["schema"] | {"predicted": predicted, "seen": seen}
        backbone = own["backbone"] | {"tokenizer": tokenizer.tobytes().decode()}
        settings_type = NETWORKS[own["kind"]].settings_type
        return cls(
            task=own["task"],
            schema=from_stored(TextSchema, schema, LATER_SETTINGS),
            settings=from_stored(settings_type, own["settings"], LATER_SETTINGS),
            backbone=from_stored(Backbone, backbone, LATER_SETTINGS),
            weights={name.removeprefix("weights."): torch.tensor(a) for name, a in arrays.items()},
            layout=None if values["layout"] is None else Layout.from_json(values["layout"]),
            info=values["info"],
            learnt=learnt,
            temperature=own["temperature"],
        )


def holds_text_model(folder: str | PathLike[str]) -> bool:
    """Whether a checkpoint, or the one in a run's folder, is a graph language model's."""
    return KEY in read_manifest(find_checkpoint(folder))


def saw_labels(folder: str | PathLike[str]) -> bool:
    """A checkpoint's ``learnt.saw_labels``, without reading the weights."""
    return _manifest(folder)[KEY]["saw_labels"]


def stored_settings(folder: str | PathLike[str]) -> tuple[dict[str, Any], str]:
    """A checkpoint's model settings and its weights' hash, without reading the weights."""
    manifest = _manifest(folder)
    stored = manifest[KEY]["settings"]
    settings = {name: tuple(v) if isinstance(v, list) else v for name, v in stored.items()}
    return settings, manifest["weights_sha256"]


def _manifest(folder: str | PathLike[str]) -> dict[str, Any]:
    manifest = read_manifest(find_checkpoint(folder))
    if KEY not in manifest:
        raise InputError(
            f"{folder} holds a node recipe's model. Give a run of a graph language model, such "
            "as graphformers."
        )
    return manifest
