"""The settings of a node encoder."""

from dataclasses import dataclass
from typing import Literal, get_args

from zoo.errors import InputError, require_choice, require_within

BackboneName = Literal["mlp", "gcn", "gat", "sage", "han", "magnn", "hgt"]


@dataclass(frozen=True, kw_only=True)
class EncoderSettings:
    """The shape of the network that turns features and links into embeddings."""

    backbone: BackboneName = "gat"
    """How nodes exchange messages."""
    hidden_channels: int = 128
    """Width of every layer."""
    num_layers: int = 2
    """Rounds of message passing."""
    heads: int = 4
    """Attention heads of gat, han, magnn and hgt; must divide hidden_channels."""
    dropout: float = 0.5
    """Share of hidden values dropped in training."""
    feature_dropout: float = 0.8
    """Share of sparse input features, such as words, dropped in training."""
    dense_feature_dropout: float = 0.1
    """The same for dense ones, which are fewer and each say more."""
    residual: bool = True
    """Add each layer's input to its output."""
    jumping_knowledge: bool = True
    """Classify from all layers' outputs, not the last alone."""
    metapaths: tuple[str, ...] | None = None
    """Meta-paths of han and magnn, such as movie-actor-movie; by default, from the schema."""
    max_instances: int = 32
    """Most instances sampled per node and meta-path."""

    def __post_init__(self) -> None:
        require_choice("backbone", self.backbone, get_args(BackboneName))
        limits = {"hidden_channels": 8192, "num_layers": 64, "heads": 256, "max_instances": 100_000}
        for name, most in limits.items():
            require_within(name, getattr(self, name), 1, most)
        if self.metapaths is not None and self.backbone not in ("han", "magnn"):
            raise InputError(f"{self.backbone} reads no metapaths. Use the backbone han or magnn.")
        for name in ("dropout", "feature_dropout", "dense_feature_dropout"):
            require_within(name, getattr(self, name), 0, 1, ends="[)")
        if self.backbone not in ("mlp", "gcn", "sage") and self.hidden_channels % self.heads:
            raise InputError(
                f"{self.heads} heads cannot share {self.hidden_channels} hidden_channels equally. "
                "Make hidden_channels a multiple of heads."
            )
