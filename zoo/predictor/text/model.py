"""A trained graph language model, and its form in a checkpoint."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from zoo.errors import InputError
from zoo.graph import Layout, Relation
from zoo.nn.nested.kinds import NETWORKS
from zoo.nn.nested.pretrained import Backbone, Start
from zoo.nn.nested.settings import TextSchema, TextSettings
from zoo.storage.checkpoint import find_checkpoint, read_checkpoint, read_manifest, write_checkpoint

KEY = "language_model"
"""Only a graph language model's manifest has it."""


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

    @property
    def start(self) -> Start:
        """For a network that goes on from this one."""
        own = {
            n.removeprefix("network."): w
            for n, w in self.weights.items()
            if n.startswith("network.")
        }
        return Start(self.backbone, own, self.schema)

    def save(self, folder: Path) -> None:
        schema, backbone = asdict(self.schema), asdict(self.backbone)
        arrays = {f"weights.{name}": w.cpu().numpy() for name, w in self.weights.items()}
        arrays["seen"] = schema.pop("seen")
        arrays["tokenizer"] = np.frombuffer(backbone.pop("tokenizer").encode(), np.uint8)
        own = {"task": self.task, "kind": self.settings.kind, "settings": asdict(self.settings)}
        values = {
            "info": self.info,
            "layout": None if self.layout is None else self.layout.to_json(),
            KEY: own | {"schema": schema, "backbone": backbone},
        }
        write_checkpoint(folder, values, arrays)

    @classmethod
    def load(cls, folder: str | PathLike[str]) -> Self:
        """Open a checkpoint, or the one in a run's folder."""
        stored_settings(folder)
        values, arrays = read_checkpoint(find_checkpoint(folder))
        own, seen, tokenizer = values[KEY], arrays.pop("seen"), arrays.pop("tokenizer")
        schema = _with_tuples(own["schema"])
        schema["predicted"] = tuple(Relation(*each) for each in schema["predicted"])
        return cls(
            task=own["task"],
            schema=TextSchema(**schema, seen=seen),
            settings=NETWORKS[own["kind"]].settings_type(**_with_tuples(own["settings"])),
            backbone=Backbone(**own["backbone"], tokenizer=tokenizer.tobytes().decode()),
            weights={name.removeprefix("weights."): torch.tensor(a) for name, a in arrays.items()},
            layout=None if values["layout"] is None else Layout.from_json(values["layout"]),
            info=values["info"],
        )


def stored_settings(folder: str | PathLike[str]) -> tuple[dict[str, Any], str]:
    """A checkpoint's model settings and its weights' hash, without reading the weights."""
    manifest = read_manifest(find_checkpoint(folder))
    if KEY not in manifest:
        raise InputError(
            f"{folder} holds a node recipe's model. Give a run of a graph language model, such "
            "as graphformers."
        )
    return _with_tuples(manifest[KEY]["settings"]), manifest["weights_sha256"]


def _with_tuples(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: tuple(v) if isinstance(v, list) else v for name, v in values.items()}
