"""The encoder's weights in the form that multiplies fastest, made once for many calls."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zoo.ops import linear
from zoo.ops.packed import can_pack, pack, packed_linear

Form = TypeVar("Form")

_forms: ContextVar[dict[Any, Any] | None] = ContextVar("forms", default=None)


@contextmanager
def holding_weights() -> Iterator[None]:
    """Promise that no weight changes inside this block, and that at most one backward follows."""
    outer = _forms.get()
    token = _forms.set({} if outer is None else outer)
    try:
        yield
    finally:
        _forms.reset(token)


def project(rows: Tensor, *layers: nn.Linear) -> Tensor:
    """The layers' outputs side by side, from one product."""
    device = rows.device.type
    mixed = torch.is_autocast_enabled(device)
    dtype = torch.get_autocast_dtype(device) if mixed else layers[0].weight.dtype
    weight, bias = _held((layers, dtype), lambda: _side_by_side(layers, dtype))
    return (packed_linear if weight.is_mkldnn else linear)(rows.to(dtype), weight, bias)


def look_up(table: nn.Embedding, ids: Tensor) -> Tensor:
    """Some rows of a large table, whose dense gradient is written once for all look-ups."""
    return F.embedding(ids, _held(table, lambda: _DenseGradient.apply(table.weight)), sparse=True)


def _held(key: Any, make: Callable[[], Form]) -> Form:
    if (forms := _forms.get()) is None:
        return make()
    if (key := (key, torch.is_grad_enabled())) not in forms:
        forms[key] = make()
    return forms[key]


def _side_by_side(layers: tuple[nn.Linear, ...], dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    weights = [layer.weight.to(dtype) for layer in layers]
    weight = torch.cat(weights) if len(weights) > 1 else weights[0]
    if not torch.is_grad_enabled() and can_pack(weight):
        weight = pack(weight)
    return weight, torch.cat([layer.bias for layer in layers]).to(dtype)


class _DenseGradient(torch.autograd.Function):
    """DDP and AdamW take no sparse gradients."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor) -> Tensor:
        return weight.view_as(weight)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return grad.to_dense()
