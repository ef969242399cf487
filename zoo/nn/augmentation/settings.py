"""The settings of SSDA's augmentations."""

from dataclasses import dataclass
from typing import Literal, get_args

from zoo.errors import require_choice, require_within
from zoo.nn.settings import EncoderSettings

FeatureGeneration = Literal["attention", "mean", "random"]


@dataclass(frozen=True, kw_only=True)
class AugmentationSettings(EncoderSettings):
    """How links are rewired and features are generated, masked and restored."""

    rewire: bool = True
    """Drop, add and weigh links by the edge predictor; false keeps the original topology."""
    perturbation_rate: float = 0.15
    """Expected drops and additions per step, as a share of each relation's links (rho)."""
    added_share: float = 0.15
    """The share of those changes that are additions."""
    interpolation: float | None = None
    """A fixed weight (alpha) of the predicted graph, as in GAug-O, in place of the budget."""
    edge_strength: float | None = None
    """Links weigh their predicted probability to this power; by default, validation chooses."""
    temperature: float = 0.5
    """Temperature of the straight-through link samples (tau)."""
    predictor_channels: int = 32
    """Width of the edge predictor's embeddings."""
    predictor_layers: int = 0
    """GCN layers of the edge predictor; with none, a wrong link cannot vouch for itself."""
    predictor_epochs: int = 20
    """Steps that pretrain the edge predictor."""
    rewiring_epochs: int = 10
    """Epochs between searches for links to add, and between choices of edge_strength."""
    feature_generation: FeatureGeneration = "attention"
    """How featureless nodes get features: from their neighbours, or as noise (an ablation)."""
    completion_heads: int = 1
    """Attention heads that generate those features."""
    second_pass: bool = False
    """Mask features in a pass of their own; by default, one masked pass serves both losses."""
    mask_rate: float = 0.1
    """Share of attributed nodes whose features are hidden and reconstructed."""
    remask_rate: float = 0.5
    """Share of embeddings hidden again in each view."""
    num_views: int = 3
    """Re-masked views decoded per step (K)."""
    cosine_exponent: float = 2.0
    """Power of the reconstruction's cosine error (gamma)."""
    max_reconstructed: int | None = 256
    """Nodes sampled per step for the reconstruction and latent losses; null takes all."""
    target_momentum: float = 0.99
    """Share of its weights that the target network keeps in each step."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("feature_generation", self.feature_generation, get_args(FeatureGeneration))
        for name in ("perturbation_rate", "added_share", "interpolation", "target_momentum"):
            require_within(name, getattr(self, name), 0, 1)
        for name in ("edge_strength", "predictor_layers", "predictor_epochs"):
            require_within(name, getattr(self, name), 0)
        for name in (
            "predictor_channels",
            "rewiring_epochs",
            "completion_heads",
            "num_views",
            "cosine_exponent",
            "max_reconstructed",
        ):
            require_within(name, getattr(self, name), 1)
        require_within("temperature", self.temperature, 0, ends="(]")
        require_within("mask_rate", self.mask_rate, 0, 1, ends="()")
        require_within("remask_rate", self.remask_rate, 0, 1, ends="[)")
