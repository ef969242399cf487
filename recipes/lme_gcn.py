"""LME on a GCN backbone: an LLM's keywords as features."""

from recipes.core import Recipe, main
from recipes.core.spaces import KEYWORDS, LEARNING
from zoo.features import FeatureSettings
from zoo.tasks import ClassifierSettings, NodeClassifier

recipe = Recipe(
    "lme_gcn",
    NodeClassifier,
    ClassifierSettings(backbone="gcn"),
    FeatureSettings("keywords"),
    space=KEYWORDS | LEARNING,
)

if __name__ == "__main__":
    main(recipe)
