"""The backbones, by name."""

from zoo.nn.backbones.base import Backbone
from zoo.nn.backbones.han import HAN
from zoo.nn.backbones.hgt import HGT
from zoo.nn.backbones.magnn import MAGNN
from zoo.nn.backbones.untyped import GAT, GCN, MLP, SAGE

BACKBONES: dict[str, type[Backbone]] = {
    "mlp": MLP,
    "gcn": GCN,
    "gat": GAT,
    "sage": SAGE,
    "han": HAN,
    "magnn": MAGNN,
    "hgt": HGT,
}

__all__ = ["BACKBONES", "Backbone"]
