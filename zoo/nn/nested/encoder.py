"""The graph-nested encoder: a BERT whose later layers also attend to virtual tokens."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zoo.nn.nested.held import look_up, project
from zoo.nn.nested.pretrained import Backbone
from zoo.nn.nested.tokens import Packing, Texts
from zoo.ops import dropout

Pooling = Literal["mean", "cls"]

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": F.gelu,
    "gelu_tanh": partial(F.gelu, approximate="tanh"),
    "relu": F.relu,
}


class Virtual(NamedTuple):
    """Extra keys and values of one layer, without positions."""

    tokens: Tensor
    """``[texts, m, width]``."""
    bias: Tensor
    """Added to their attention scores, ``[texts or 1, heads or 1, m]``; -inf hides a token."""


TokenSource = Callable[[int, Tensor], Virtual]
"""From a layer's number, from 1 up, and the summaries ``[texts, width]`` that enter it."""


class Encoded(NamedTuple):
    """What the last layer gives."""

    vectors: Tensor
    """``[texts, width]``."""
    tokens: Tensor | None
    """A row for each token, if they were asked for."""


def attend(
    queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor | None, heads: int, rate: float
) -> Tensor:
    """Multi-head attention of ``[n, rows, width]``, with a bias ``[n, heads or 1, keys]``."""
    q, k, v = (each.unflatten(2, (heads, -1)).transpose(1, 2) for each in (queries, keys, values))
    mask = None if bias is None else bias[:, :, None].to(queries.dtype)
    if q.is_cpu and q.dtype == torch.bfloat16:
        # On short texts the fused kernel is slower than the plain products, and its backward
        # pass by five times.
        scores = (q * q.shape[3] ** -0.5) @ k.mT
        heard = F.dropout((scores if mask is None else scores.add_(mask)).softmax(3), rate) @ v
    else:
        heard = F.scaled_dot_product_attention(q, k, v, mask, rate)
    return heard.transpose(1, 2).flatten(2)


def hiding(shown: Tensor) -> Tensor:
    """The bias ``[n, 1, keys]`` that hides the keys whose flags ``[n, keys]`` are false."""
    return torch.where(shown, 0.0, -torch.inf)[:, None]


class _Blank:
    """Spares drawing random weights that the pretrained ones would replace."""

    def reset_parameters(self) -> None:
        for weight in self.parameters():  # type: ignore[attr-defined]
            nn.init.zeros_(weight)


class _Linear(_Blank, nn.Linear):
    pass


class _Embedding(_Blank, nn.Embedding):
    pass


class NestedLayer(nn.Module):
    """``A = LN(H + MHA(H, [Z; H]))``, then ``LN(A + FFN(A))``."""

    def __init__(self, backbone: Backbone, rate: float) -> None:
        super().__init__()
        width, inner = backbone.width, backbone.inner_width
        self.heads, self.rate, self.activation = backbone.heads, rate, backbone.activation
        self.query, self.key, self.value, self.merge = (_Linear(width, width) for _ in range(4))
        self.attention_norm = nn.LayerNorm(width, backbone.epsilon)
        self.widen, self.narrow = _Linear(width, inner), _Linear(inner, width)
        self.output_norm = nn.LayerNorm(width, backbone.epsilon)

    def forward(
        self, hidden: Tensor, packing: Packing, virtual: Virtual | None, only: Tensor | None = None
    ) -> Tensor:
        """The next states of all tokens, or of ``only`` one row for each text."""
        rows = hidden if only is None else only
        if only is None:
            together = packing.pad(project(hidden, self.query, self.key, self.value))
            queries, keys, values = together.chunk(3, 2)
        else:
            queries = project(only, self.query)[:, None]
            keys, values = packing.pad(project(hidden, self.key, self.value)).chunk(2, 2)
        bias = None if packing.is_even and virtual is None else hiding(packing.real)
        if virtual is not None:
            assert bias is not None
            more = project(virtual.tokens, self.query, self.key, self.value).chunk(3, 2)
            keys, values = torch.cat([more[1], keys], 1), torch.cat([more[2], values], 1)
            shape = packing.count, virtual.bias.shape[1], -1
            bias = torch.cat([virtual.bias.expand(shape), bias.expand(shape)], 2)
        heard = attend(queries, keys, values, bias, self.heads, self.rate * self.training)
        heard = project(packing.unpad(heard) if only is None else heard[:, 0], self.merge)
        rows = self.attention_norm(rows + dropout(heard, self.rate, self.training))
        change = project(ACTIVATIONS[self.activation](project(rows, self.widen)), self.narrow)
        return self.output_norm(rows + dropout(change, self.rate, self.training))


class NestedEncoder(nn.Module):
    """Without token sources or a prefix, it is the pretrained model.

    Args:
        pooling: What stands for a text, between the layers and after them.
    """

    def __init__(self, backbone: Backbone, pooling: Pooling, rate: float) -> None:
        super().__init__()
        self.backbone, self.pooling, self.rate = backbone, pooling, rate
        self.words = _Embedding(backbone.vocabulary, backbone.width)
        self.positions = _Embedding(backbone.positions, backbone.width)
        self.segments = _Embedding(backbone.segments, backbone.width) if backbone.segments else None
        self.norm = nn.LayerNorm(backbone.width, backbone.epsilon)
        self.layers = nn.ModuleList(NestedLayer(backbone, rate) for _ in range(backbone.layers))

    def forward(
        self,
        texts: Texts,
        sources: Sequence[TokenSource] = (),
        *,
        prefix: Tensor | None = None,
        slot: int | None = None,
        tokens: bool = False,
    ) -> Encoded:
        """Encode one or more texts.

        Args:
            prefix: Rows ``[m, width]`` that go before every text, and through all layers with it.
            slot: Give the last layer's output for this virtual token, instead of pooling.
            tokens: Also give every token's state.
        """
        hidden, packing, skip = self._embed(texts, prefix)
        for number, layer in enumerate(self.layers):
            virtual = None
            if number and sources:
                summaries = self._pool(hidden, packing, skip)
                virtual = _joined([source(number, summaries) for source in sources], len(texts))
            if layer is self.layers[-1] and not tokens:
                if slot is not None and virtual is not None:
                    return Encoded(layer(hidden, packing, virtual, virtual.tokens[:, slot]), None)
                if self.pooling == "cls":
                    return Encoded(
                        layer(hidden, packing, virtual, packing.first(hidden, skip)), None
                    )
            hidden = layer(hidden, packing, virtual)
        return Encoded(
            self._pool(hidden, packing, skip), hidden[: packing.total] if tokens else None
        )

    def summaries(self, texts: Texts, *, final: bool = False) -> Tensor:
        """What plain texts offer a centre's layers from 1 up: ``[texts, layers - 1, width]``.

        They depend on the text alone. The last layer runs only to append the ``final`` vector.
        """
        hidden, packing, _ = self._embed(texts, None)
        found = [hidden.new_empty(len(texts), 0, self.backbone.width)]
        layers = self.layers if final else self.layers[:-1]
        for layer in layers:
            if layer is layers[-1] and self.pooling == "cls":
                found.append(layer(hidden, packing, None, packing.first(hidden))[:, None])
            else:
                hidden = layer(hidden, packing, None)
                found.append(self._pool(hidden, packing, 0)[:, None])
        return torch.cat(found, 1)

    def _embed(self, texts: Texts, prefix: Tensor | None) -> tuple[Tensor, Packing, int]:
        device = self.words.weight.device
        packing = Packing(texts.lengths, device)
        hidden = look_up(self.words, F.pad(texts.ids, (0, packing.spare)).to(device))
        hidden = hidden + self.positions(packing.positions + self.backbone.first_position)
        if self.segments is not None:
            hidden = hidden + self.segments.weight[0]
        hidden = dropout(self.norm(hidden), self.rate, self.training)
        if prefix is None:
            return hidden, packing, 0
        padded = torch.cat([prefix.expand(len(texts), -1, -1), packing.pad(hidden)], 1)
        packing = Packing(texts.lengths + len(prefix), device)
        return packing.unpad(padded), packing, len(prefix)

    def _pool(self, hidden: Tensor, packing: Packing, skip: int) -> Tensor:
        return packing.first(hidden, skip) if self.pooling == "cls" else packing.mean(hidden, skip)


def _joined(parts: list[Virtual], count: int) -> Virtual:
    heads = max(part.bias.shape[1] for part in parts)
    biases = [part.bias.expand(count, heads, -1) for part in parts]
    return Virtual(torch.cat([part.tokens.float() for part in parts], 1), torch.cat(biases, 2))
