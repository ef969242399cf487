"""classify's default network in plain PyG, apart so that a peer need import nothing of ours."""

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.nn import GATConv
from torch_geometric.utils import spmm


class PlainGAT(nn.Module):
    """A residual GAT, for graphs whose target type alone has features."""

    def __init__(self, width: int, num_classes: int, settings: dict) -> None:
        super().__init__()
        channels, heads, depth = (settings[n] for n in ("hidden_channels", "heads", "num_layers"))
        self.dropout, self.feature_dropout = settings["dropout"], settings["feature_dropout"]
        self.projection = nn.Parameter(nn.init.xavier_uniform_(torch.empty(width, channels)))
        self.convs = nn.ModuleList(
            GATConv(channels, channels // heads, heads) for _ in range(depth)
        )
        self.head = nn.Linear((depth + 1) * channels, num_classes)

    def forward(self, x: Tensor, edge_index: Tensor, fill: Tensor) -> Tensor:
        drop = partial(F.dropout, training=self.training)
        if x.layout == torch.strided:
            x = drop(x, self.feature_dropout)
        else:
            values = drop(x.values(), self.feature_dropout)
            x = torch.sparse_csr_tensor(x.crow_indices(), x.col_indices(), values, x.shape)
        h = x @ self.projection
        states = [torch.cat([h, F.normalize(spmm(fill, h), eps=0.01)]) if len(fill) else h]
        for conv in self.convs:
            states.append(states[-1] + F.elu(conv(drop(states[-1], self.dropout), edge_index)))
        return self.head(drop(torch.cat(states, 1)[: len(x)], self.dropout))
