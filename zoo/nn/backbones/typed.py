"""The projection that the backbones with node types share."""

import torch
from torch import Tensor, nn

from zoo.ops import linear


class TypedLinear(nn.Module):
    """A square linear map per node type, initialised as ``nn.Linear`` is."""

    def __init__(self, num_types: int, channels: int) -> None:
        super().__init__()
        bound = channels**-0.5
        self.weight = nn.Parameter(torch.empty(num_types, channels, channels))
        self.bias = nn.Parameter(torch.empty(num_types, channels))
        for parameter in self.parameters():
            nn.init.uniform_(parameter, -bound, bound)

    def forward(self, x: Tensor, node_type: int) -> Tensor:
        return linear(x, self.weight[node_type], self.bias[node_type])
