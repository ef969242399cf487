"""Frozen linear layers in the layout that the CPU multiplies fastest."""

import torch
from torch import Tensor, nn


def can_pack(weight: Tensor) -> bool:
    """Whether it is in bfloat16, on a CPU whose oneDNN multiplies that."""
    return (
        weight.is_cpu
        and weight.dtype == torch.bfloat16
        and torch.backends.mkldnn.is_available()
        and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )


def pack(weight: Tensor) -> Tensor:
    """A weight for ``packed_linear``."""
    # The operators that torch.compile uses for frozen weights, without its minutes of work.
    return torch.ops.mkldnn._reorder_linear_weight(weight.detach(), 256)


def packed_linear(x: Tensor, packed: Tensor, bias: Tensor | None) -> Tensor:
    """``F.linear``, without gradients."""
    return torch.ops.mkldnn._linear_pointwise(x, packed, bias, "none", [], "")


class PackedLinear(nn.Module):
    """A linear layer whose weight oneDNN has rearranged once, instead of on every call."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.packed = pack(layer.weight)
        self.bias = layer.bias

    def forward(self, x: Tensor) -> Tensor:
        return packed_linear(x, self.packed, self.bias)


def pack_linear_layers(model: nn.Module) -> None:
    """Replace the bfloat16 linear layers on the CPU, for inference only."""
    for name, layer in model.named_children():
        if type(layer) is nn.Linear and can_pack(layer.weight):
            setattr(model, name, PackedLinear(layer))
        else:
            pack_linear_layers(layer)
