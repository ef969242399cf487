"""What all graph language models are built from: their settings, and the graph's schema."""

from dataclasses import dataclass, field
from typing import ClassVar, get_args

import numpy as np

from zoo.errors import require_choice, require_within
from zoo.graph import Relation
from zoo.nn.nested.encoder import Pooling


@dataclass(frozen=True, eq=False)
class TextSchema:
    """What a graph language model must know about a graph before it sees one."""

    node_types: tuple[str, ...]
    """The type that the model is for comes first."""
    textless: tuple[str, ...] = ()
    """The types that have no text at all."""
    predicted: tuple[Relation, ...] = ()
    """The relations whose links are learnt."""
    classes: tuple[str, ...] = ()
    multilabel: bool = False
    seen: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint64))
    """The sorted ``TextGraph.hashes`` of the nodes that have an edge in training."""

    @property
    def target(self) -> str:
        return self.node_types[0]


@dataclass(frozen=True, kw_only=True)
class TextSettings:
    """An encoder and how it learns."""

    kind: ClassVar[str]
    """Names the network, in ``NETWORKS`` and in checkpoints."""

    encoder: str = "sentence-transformers/all-MiniLM-L6-v2"
    """A BERT, RoBERTa or DistilBERT model: a Hugging Face name or a folder."""
    revision: str | None = None
    """Its branch, tag or commit."""
    max_tokens: int = 64
    """How much of a text is read. Time grows in proportion."""
    pooling: Pooling = "mean"
    """What stands for a text: the mean of its tokens, or its first, as in the papers."""
    temperature: float | None = 0.05
    """Scores are cosines divided by this; null gives the papers' plain dot products."""
    dropout: float = 0.0
    """Share of hidden values and attention weights dropped in training."""
    learning_rate: float = 1e-4
    """AdamW's largest step for the pretrained weights."""
    new_learning_rate: float = 1e-3
    """The same for the weights that the graph adds."""
    weight_decay: float = 1e-3
    """AdamW's decay of the matrices."""
    warmup_share: float | None = 0.1
    """The rates rise for this share of the steps, then fall to zero; null keeps them constant."""
    class_balance: float = 0.5
    """In classifying, a node weighs its class's size to minus this power; 1 counts all alike."""

    def __post_init__(self) -> None:
        require_choice("pooling", self.pooling, get_args(Pooling))
        require_within("max_tokens", self.max_tokens, 3, 8192)
        require_within("temperature", self.temperature, 0, ends="(]")
        require_within("dropout", self.dropout, 0, 1, ends="[)")
        require_within("learning_rate", self.learning_rate, 0)
        require_within("new_learning_rate", self.new_learning_rate, 0)
        require_within("class_balance", self.class_balance, 0, 1)
        require_within("weight_decay", self.weight_decay, 0)
        require_within("warmup_share", self.warmup_share, 0, 1, ends="[)")
