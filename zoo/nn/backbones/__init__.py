"""The backbones, by name."""

from zoo.nn.backbones.base import Backbone
from zoo.nn.backbones.untyped import GAT, GCN, MLP, SAGE

BACKBONES: dict[str, type[Backbone]] = {"mlp": MLP, "gcn": GCN, "gat": GAT, "sage": SAGE}

__all__ = ["BACKBONES", "Backbone"]
