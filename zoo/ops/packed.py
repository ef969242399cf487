"""Frozen linear layers in the layout that the CPU multiplies fastest."""

import torch
from torch import Tensor, nn


class PackedLinear(nn.Module):
    """A linear layer whose weight oneDNN has rearranged once, instead of on every call."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        # The operators that torch.compile uses for frozen weights, without its minutes of work.
        self.packed = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), 256)
        self.bias = layer.bias

    def forward(self, x: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(x, self.packed, self.bias, "none", [], "")


def pack_linear_layers(model: nn.Module) -> None:
    """Replace the bfloat16 linear layers on the CPU, for inference only."""
    if not (torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()):
        return
    for name, layer in model.named_children():
        if type(layer) is nn.Linear and layer.weight.is_cpu:
            if layer.weight.dtype == torch.bfloat16:
                setattr(model, name, PackedLinear(layer))
        else:
            pack_linear_layers(layer)
