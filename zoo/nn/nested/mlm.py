"""Masked language modelling: hiding tokens, and the pretrained head that guesses them."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor, nn

from zoo.errors import InputError
from zoo.nn.nested.encoder import ACTIVATIONS
from zoo.nn.nested.pretrained import Backbone, loading_unreported, renamed
from zoo.nn.nested.tokens import Texts
from zoo.pretrained import Pretrained

HEAD_NAMES = {
    r"(?:cls\.)?predictions\.transform\.dense|vocab_transform|lm_head\.dense": "dense",
    r"(?:cls\.)?predictions\.transform\.LayerNorm|vocab_layer_norm|lm_head\.layer_norm": "norm",
    r"(?:cls\.)?predictions\.decoder|vocab_projector|lm_head\.decoder": "decoder",
}


class Masking:
    """Chooses a share of each text's tokens. 80% become the mask, 10% any token, and 10% stay."""

    def __init__(self, backbone: Backbone, share: float, rng: np.random.Generator) -> None:
        self.backbone, self.share, self.rng = backbone, share, rng

    def __call__(self, texts: Texts) -> Texts:
        return self.apply(texts)[0]

    def apply(self, texts: Texts) -> tuple[Texts, Tensor]:
        """The corrupted texts, and the places of the chosen tokens."""
        ids, lengths = texts.ids.numpy().copy(), texts.lengths.numpy()
        chosen, ends = self.rng.random(len(ids)) < self.share, lengths.cumsum()
        chosen[ends - lengths] = chosen[ends - 1] = False  # The two special tokens.
        places = np.flatnonzero(chosen)
        fate = self.rng.random(len(places))
        drawn = self.rng.integers(self.backbone.vocabulary, size=len(places))
        ids[places[fate < 0.8]] = self.backbone.mask_token
        ids[places[fate >= 0.9]] = drawn[fate >= 0.9]
        return Texts(torch.from_numpy(ids), texts.lengths), torch.from_numpy(places)


class WordHead(nn.Module):
    """From token states to scores of the vocabulary. It is not tied to the encoder's words."""

    def __init__(self, backbone: Backbone, weights: Mapping[str, Tensor]) -> None:
        super().__init__()
        self.activation = backbone.activation
        with torch.device("meta"):
            self.dense = nn.Linear(backbone.width, backbone.width)
            self.norm = nn.LayerNorm(backbone.width, backbone.epsilon)
            self.decoder = nn.Linear(backbone.width, backbone.vocabulary)
        self.load_state_dict({name: w.clone() for name, w in weights.items()}, assign=True)

    @staticmethod
    def shapes(backbone: Backbone) -> dict[str, tuple[int, ...]]:
        """Of the weights that it takes."""
        width, words = backbone.width, backbone.vocabulary
        weights = {"dense": (width, width), "norm": (width,), "decoder": (words, width)}
        biases = {f"{name}.bias": shape[:1] for name, shape in weights.items()}
        return {f"{name}.weight": shape for name, shape in weights.items()} | biases

    def forward(self, states: Tensor) -> Tensor:
        return self.decoder(self.norm(ACTIVATIONS[self.activation](self.dense(states))))


@lru_cache(1)  # Each seed and trial starts from it.
def read_head(source: Pretrained) -> dict[str, Tensor]:
    """The weights of a Hugging Face model's head, by the names of ``WordHead``."""
    from transformers import AutoModelForMaskedLM

    with loading_unreported():
        model, found = AutoModelForMaskedLM.from_pretrained(
            source.name,
            revision=source.hub_revision,
            trust_remote_code=False,
            dtype=torch.float32,
            output_loading_info=True,
        )
    if found["missing_keys"]:
        raise InputError(
            f"{source.name} has no head for masked words, which pretraining needs. Give "
            "model.encoder a model that has one, such as distilbert/distilbert-base-uncased, or "
            "set model.mlm_weight to 0."
        )
    return renamed(model.state_dict(), HEAD_NAMES)
