"""Patton (Jin et al., ACL 2023): GraphFormers that can also guess masked words."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from zoo.errors import InputError, require_within
from zoo.nn.nested.graphformers import GraphFormers, GraphFormersSettings
from zoo.nn.nested.held import holding_weights
from zoo.nn.nested.mlm import Masking, WordHead, read_head
from zoo.nn.nested.network import View
from zoo.nn.nested.patton_files import read_part
from zoo.nn.nested.pretrained import Backbone, Start
from zoo.nn.nested.settings import TextSchema
from zoo.pretrained import pin


@dataclass(frozen=True, kw_only=True)
class PattonSettings(GraphFormersSettings):
    """An encoder that hears some neighbours' texts, and how it is pretrained."""

    kind = "patton"

    encoder: str = "distilbert/distilbert-base-uncased"
    """A BERT, RoBERTa or DistilBERT model with a head for masked words: a Hugging Face name or a
    folder, which may be one of Patton's own checkpoints."""
    link_weight: float = 1.0
    """Weight in pretraining of masked node prediction, the link loss; 0 turns it off."""
    mlm_weight: float = 1.0
    """Weight in pretraining of guessing masked words; 0 turns that off, and masks nothing."""
    mask_share: float = 0.15
    """The share of the tokens that pretraining corrupts."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_within("link_weight", self.link_weight, 0)
        require_within("mlm_weight", self.mlm_weight, 0)
        require_within("mask_share", self.mask_share, 0, 1, ends="()")
        if not (self.link_weight or self.mlm_weight):
            raise InputError("model.link_weight and model.mlm_weight are both 0. Raise either.")


class Patton(GraphFormers):
    """Only pretraining gives it the head ``mlm``, which is a third of DistilBERT's size."""

    settings_type = PattonSettings
    settings: PattonSettings
    mlm: WordHead

    def __init__(self, schema: TextSchema, settings: PattonSettings, backbone: Backbone) -> None:
        super().__init__(schema, settings, backbone)
        self.register_load_state_dict_pre_hook(_pass_over_unused_head)

    def start_from(self, start: Start) -> None:
        super().start_from(start)
        if start.schema is None:
            self._import_aggregator()

    def add_word_head(self, start: Start) -> None:
        """Take the head of the earlier run, of a Patton folder, or of the pretrained model."""
        if self.backbone.mask_token is None:
            raise InputError(
                f"{self.settings.encoder} has no mask token, which pretraining needs. Choose "
                "another model.encoder, or set model.mlm_weight to 0."
            )
        earlier = {n[len("mlm.") :]: w for n, w in start.weights.items() if n.startswith("mlm.")}
        weights = (
            earlier
            or read_part(self.settings.encoder, "mlm", WordHead.shapes(self.backbone))
            or read_head(pin(self.settings.encoder, self.settings.revision))
        )
        self.mlm = WordHead(self.backbone, weights)

    @holding_weights()
    def masked(
        self, view: View, nodes: np.ndarray, rng: np.random.Generator
    ) -> tuple[Tensor, Tensor, Tensor]:
        """One pass in which the nodes' and their neighbours' texts are corrupted.

        Returns:
            The nodes' vectors; scores ``[m, vocabulary]`` for their own chosen tokens; and those
            tokens ``[m]``.
        """
        masking = Masking(self.backbone, self.settings.mask_share, rng)
        texts = self.read(view, view.graph.texts[nodes])
        corrupted, places = masking.apply(texts)
        view = replace(view, corrupt=masking)
        vectors, states = self.encode_texts(view, nodes, corrupted, tokens=True)
        assert states is not None
        scores = self.mlm(states[places.to(self.device)])
        return self.finish(vectors), scores.float(), texts.ids[places].to(self.device)

    def _import_aggregator(self) -> None:
        shapes = {name: weight.shape for name, weight in self.aggregator.state_dict().items()}
        if not (weights := read_part(self.settings.encoder, "aggregator", shapes)):
            return
        if self.settings.pooling != "cls" or self.settings.readout:
            raise InputError(
                f"{self.settings.encoder} is one of Patton's checkpoints, whose vector is a text's "
                "first token alone. Add --model.pooling cls --model.readout false."
            )
        self.aggregator.load_state_dict(weights)
        torch.nn.init.zeros_(self.text_bias)  # Theirs have no such bias.


def _pass_over_unused_head(
    network: Patton, weights: dict[str, Tensor], prefix: str, *_: Any
) -> None:
    """A pretraining checkpoint also serves a network that only embeds."""
    if not hasattr(network, "mlm"):
        for name in [name for name in weights if name.startswith(f"{prefix}mlm.")]:
            del weights[name]
