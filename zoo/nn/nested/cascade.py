"""The cascaded baseline: an ordinary graph network on texts that were encoded one by one."""

from typing import Literal, get_args

import torch
from torch import Tensor, nn

from zoo.errors import require_choice
from zoo.graph import Relation, Schema
from zoo.nn.backbones import BACKBONES
from zoo.nn.settings import EncoderSettings
from zoo.nn.topology import Topology

CascadeName = Literal["gcn", "gat", "sage"]
"""The backbones that need no node types or meta-paths, which a star lacks."""

_SPOKE = Relation("centre", "hears", "neighbour")


def require_cascade(kind: str | None) -> None:
    """Refuse an unknown backbone. None asks for no cascade."""
    if kind is not None:
        require_choice("cascade", kind, get_args(CascadeName))


class Cascade(nn.Module):
    """One residual layer of a backbone. It starts as the centre plus a mean of its star."""

    def __init__(self, kind: CascadeName, width: int) -> None:
        super().__init__()
        require_cascade(kind)
        settings = EncoderSettings(
            backbone=kind,
            hidden_channels=width,
            num_layers=1,
            heads=1 if width % 4 else 4,
            dropout=0,
            jumping_knowledge=False,
        )
        schema = Schema({"centre": width, "neighbour": width}, (_SPOKE,), ())
        self.backbone = BACKBONES[kind](schema, settings)
        # Random maps would scramble the pretrained space, which a short fit cannot rebuild.
        for name, weight in self.backbone.named_parameters():
            carries_messages = name.endswith("weight") and "root" not in name
            (nn.init.eye_ if carries_messages else nn.init.zeros_)(weight)

    def forward(self, centres: Tensor, neighbours: Tensor, present: Tensor) -> Tensor:
        """Centres ``[n, width]`` hear those of ``[n, k, width]`` that are present, if any."""
        x = torch.cat([centres.float(), neighbours[present].float()])
        with torch.autocast(x.device.type, enabled=False):
            return self.backbone(x, _stars(present), None, len(centres))


def _stars(present: Tensor) -> Topology:
    """Each centre has its own copy of a neighbour, so that batch mates change no degree."""
    owners = present.nonzero()[:, 0]
    numbers = torch.arange(len(present) + len(owners), device=present.device)
    return Topology(
        counts={"centre": len(present), "neighbour": len(owners)},
        keys=numbers,
        signatures=numbers,
        attributed=torch.ones_like(numbers, dtype=torch.bool),
        link_counts={_SPOKE: len(owners)},
        links=torch.stack([owners, numbers[len(present) :]]),
        mutual=torch.zeros_like(owners, dtype=torch.bool),
    )
