"""The ranges from which recipes make up their search spaces."""

from typing import Any

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

Space = dict[str, BaseDistribution]
"""By the flags' dotted names."""

LEARNING: Space = {
    "model.learning_rate": FloatDistribution(1e-3, 3e-2, log=True),
    "model.weight_decay": FloatDistribution(1e-6, 3e-3, log=True),
    "model.dropout": FloatDistribution(0, 0.8),
    "model.feature_dropout": FloatDistribution(0.2, 0.9),
    "model.dense_feature_dropout": FloatDistribution(0, 0.5),
    "model.hidden_channels": CategoricalDistribution([64, 128, 256]),
    "model.num_layers": IntDistribution(1, 4),
    "model.class_balance": FloatDistribution(0, 1),
}

AUGMENTATION: Space = {
    "model.perturbation_rate": FloatDistribution(0, 0.5),
    "model.completion_weight": FloatDistribution(0.1, 0.9),
    "model.num_views": IntDistribution(1, 5),
}

KEYWORDS: Space = {"features.num_keywords": CategoricalDistribution([5, 10, 20, 30])}

PROPAGATION: Space = {
    "features.anchor_ratio": CategoricalDistribution([0.01, 0.02, 0.05, 0.1, 0.2]),
    "features.num_neighbors": CategoricalDistribution([1, 3, 5, 10]),
}

LANGUAGE_MODEL: Space = {
    "model.learning_rate": FloatDistribution(1e-5, 3e-4, log=True),
    "model.new_learning_rate": FloatDistribution(1e-4, 3e-2, log=True),
    "model.temperature": FloatDistribution(0.02, 0.2, log=True),
    "model.dropout": CategoricalDistribution([0.0, 0.1]),
}

TEXT_CLASSIFIER: Space = {
    name: each for name, each in LANGUAGE_MODEL.items() if name != "model.temperature"
} | {"model.class_balance": LEARNING["model.class_balance"]}

NEIGHBOURS: Space = {"model.num_neighbors": IntDistribution(2, 8)}

TEXTLESS: Space = {
    "model.num_textless": IntDistribution(2, 8),
    "model.id_channels": CategoricalDistribution([32, 64, 128]),
}


def largest(space: Space, name: str) -> int:
    """The highest value of a whole-numbered setting, or 0 if it is not searched."""
    return max(extremes(space[name])) if name in space else 0


def extremes(distribution: BaseDistribution) -> list[Any]:
    """A range's two ends, or all choices."""
    if isinstance(distribution, CategoricalDistribution):
        return list(distribution.choices)
    assert isinstance(distribution, FloatDistribution | IntDistribution)
    return [distribution.low, distribution.high]
