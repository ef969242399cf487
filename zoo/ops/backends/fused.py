"""The four products in terms of one pass that gathers each message once."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor

from zoo.ops.backends.definition import TorchBackend
from zoo.ops.block import Block


class FusedBackend(TorchBackend, ABC):
    """A back end with a kernel for :meth:`products`."""

    @abstractmethod
    def products(
        self,
        block: Block,
        order: Tensor | None,
        x: Tensor,
        *,
        weight: Tensor | None = None,
        out: Tensor | None = None,
        own: Tensor | None = None,
        dot: Tensor | None = None,
    ) -> None:
        """Fill ``out`` with sums of ``weight · x[col]``, and ``dot`` with ``own[row] · x[col]``.

        Either pair may be omitted. Given an ``order``, entry ``k`` has its weight and its dot
        product at ``order[k]``, which lets a transpose work on its parent's values in place.
        """

    def aggregate(self, block: Block, weight: Tensor, x: Tensor) -> Tensor:
        out = x.new_empty(block.num_rows, *x.shape[1:])
        self.products(block, None, x, weight=weight, out=out)
        return out

    def aggregate_transposed(self, block: Block, weight: Tensor, x: Tensor) -> Tensor:
        out = x.new_empty(block.num_cols, *x.shape[1:])
        self.products(*block.transpose, x, weight=weight, out=out)
        return out

    def edge_dot(self, block: Block, q: Tensor, k: Tensor) -> Tensor:
        dot = q.new_empty(block.num_edges, *q.shape[1:-1])
        self.products(block, None, k, own=q, dot=dot)
        return dot

    def aggregate_backward(
        self, block: Block, weight: Tensor, x: Tensor, grad: Tensor
    ) -> tuple[Tensor, Tensor]:
        grad_weight, grad_x = torch.empty_like(weight), torch.empty_like(x)
        self.products(*block.transpose, grad, weight=weight, out=grad_x, own=x, dot=grad_weight)
        return grad_weight, grad_x
