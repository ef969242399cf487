"""METERN (Jin et al., 2023): one encoder, and a few prior tokens for each relation."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from zoo.errors import InputError, require_choice, require_within
from zoo.graph import Relation
from zoo.nn.nested.network import TextNetwork, View
from zoo.nn.nested.pretrained import Backbone, Start
from zoo.nn.nested.settings import TextSchema, TextSettings

LATE_POSITION = 63
"""Where a text of ordinary length ends."""
NOISE = 0.02
"""Priors that started equal would get equal gradients, and stay equal."""
OTHER_PLACE, NEVER = -4.0, -1e4
"""Added to the score of a prior token in another place, and of one that must not be chosen."""


@dataclass(frozen=True, kw_only=True)
class MeternSettings(TextSettings):
    """An encoder that reads a text differently for each relation, and how it learns."""

    kind = "metern"

    num_priors: int = 5
    """How many tokens each relation puts before a text; 0 gives one embedding for all relations."""
    relation_weights: tuple[str, ...] = ()
    """How much a relation's loss counts, as NAME=WEIGHT. The others count 1."""
    prior: str | None = None
    """With --init_from, use this relation's prior instead of learning a mixture of all."""
    freeze: bool = True
    """With --init_from and a new task or relation, keep the encoder and the priors as they are."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_within("num_priors", self.num_priors, 0, 64)
        for name, weight in self.weights.items():
            require_within(f"The weight of {name!r}", weight, 0)

    @property
    def weights(self) -> dict[str, float]:
        entries = [entry.rpartition("=") for entry in self.relation_weights]
        try:
            return {name: float(weight) for name, _, weight in entries}
        except ValueError as error:
            raise InputError(
                f"model.relation_weights is {list(self.relation_weights)}. Write each as "
                "NAME=WEIGHT, such as same:author=2."
            ) from error


class Metern(TextNetwork):
    """A relation's prior ``[m, width]`` goes before each text. No neighbour is read.

    Started from a checkpoint for another task or relation, it keeps that one's priors ``P`` and
    learns to select: each use's prior is ``softmax(Q Pᵀ + leanings) P``.

    Attributes:
        owners: The relations that the priors belong to, as the bytes of their JSON.
        queries: Q, ``[uses, m, width]``. It has no rows unless the network selects.
        leanings: ``[uses, m, relations, m]``.
    """

    settings_type = MeternSettings
    settings: MeternSettings
    owners: Tensor
    leanings: Tensor

    def __init__(self, schema: TextSchema, settings: MeternSettings, backbone: Backbone) -> None:
        super().__init__(schema, settings, backbone)
        shape = settings.num_priors, backbone.width
        self.priors = nn.Parameter(torch.zeros(max(1, len(schema.predicted)), *shape))
        self.queries = nn.Parameter(torch.zeros(0, *shape), requires_grad=False)
        self.register_buffer("leanings", torch.zeros(0))
        self.register_buffer("owners", _packed(schema.predicted))

    def encode(self, view: View, nodes: np.ndarray) -> Tensor:
        texts = self.read(view, view.graph.texts[nodes])
        prefix = self.prior(view.relation) if self.settings.num_priors else None
        return self.encoder(texts, prefix=prefix).vectors

    def prior(self, relation: int | None) -> Tensor:
        """The tokens for a relation of ``schema.predicted``; for None, the mean over them."""
        priors: Tensor = self.priors
        if len(self.queries):
            with torch.autocast(self.device.type, enabled=False):
                tokens = priors.flatten(0, 1)
                priors = (self.queries @ tokens.T + self.leanings.flatten(2)).softmax(2) @ tokens
        return priors.mean(0) if relation is None or len(priors) == 1 else priors[relation]

    def start_from(self, start: Start) -> None:
        own = dict(self.named_parameters(recurse=False)) | dict(self.named_buffers(recurse=False))
        shared = {name: weight for name, weight in start.weights.items() if name not in own}
        super().start_from(start._replace(weights=shared))
        if "priors" in start.weights:
            self._inherit(start.weights["priors"], _unpacked(start.weights["owners"]))
        elif self.settings.prior is not None:
            raise InputError(
                "model.prior picks a prior that an earlier run has learnt. Give a metern run with "
                "--init_from, or leave it out."
            )
        else:
            self._start_priors()

    @torch.no_grad()
    def _start_priors(self) -> None:
        """As the token that ends a text. That moves its vector less than zeros would."""
        encoder, backbone = self.encoder, self.backbone
        position = min(backbone.first_position + LATE_POSITION, backbone.positions - 1)
        token = (
            encoder.words.weight[self.tokenizer([""]).ids[-1]] + encoder.positions.weight[position]
        )
        if encoder.segments is not None:
            token = token + encoder.segments.weight[0]
        self.priors.normal_(std=NOISE).add_(encoder.norm(token))

    def _inherit(self, priors: Tensor, owners: list[Relation]) -> None:
        settings, predicted = self.settings, self.schema.predicted
        if priors.shape[1] != settings.num_priors:
            raise InputError(
                f"The run to start from has {priors.shape[1]} priors for each relation. Leave out "
                "model.num_priors."
            )
        if settings.prior is None and predicted and set(predicted) <= set(owners):
            self.priors.data = priors[[owners.index(each) for each in predicted]].float()
            return
        if settings.prior is not None:
            require_choice("prior", settings.prior, [each.name for each in owners])
        if settings.freeze and predicted and not settings.num_priors:
            raise InputError(
                "The run to start from has no priors to select among, so nothing would learn. "
                "Give --model.freeze false."
            )
        self.priors.data, self.owners = priors.float().clone(), _packed(owners)
        self.leanings = torch.stack([self._leanings(use, owners) for use in predicted or [None]])
        self.queries = nn.Parameter(torch.zeros(len(self.leanings), *priors.shape[1:]))
        self.encoder.requires_grad_(not settings.freeze)
        self.priors.requires_grad_(not settings.freeze)

    def _leanings(self, use: Relation | None, owners: list[Relation]) -> Tensor:
        """Each token starts near the mean of those in its place. With no leaning, all stay one."""
        count, name = self.settings.num_priors, self.settings.prior
        picked = [each == use if name is None else each.name == name for each in owners]
        elsewhere = 1 - torch.eye(count)[:, None].repeat(1, len(self.priors), 1)
        if not any(picked):
            return OTHER_PLACE * elsewhere
        return NEVER * (elsewhere + ~torch.tensor(picked)[:, None])

    def _load_from_state_dict(self, state: Mapping[str, Tensor], prefix: str, *more: Any) -> None:
        """These shapes depend on the run that this one started from, which no schema tells."""
        for name in ("priors", "queries", "leanings", "owners"):
            own, stored = getattr(self, name), state.get(prefix + name)
            if stored is not None and stored.shape != own.shape:
                own.data = own.new_zeros(stored.shape)
        super()._load_from_state_dict(state, prefix, *more)


def _packed(relations: Sequence[Relation]) -> Tensor:
    return torch.tensor(list(json.dumps(relations).encode()), dtype=torch.uint8)


def _unpacked(owners: Tensor) -> list[Relation]:
    return [Relation(*each) for each in json.loads(bytes(owners.tolist()))]
