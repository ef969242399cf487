"""LME-Prop with HGT: an LLM's keywords for a few anchors, spread to all texts."""

from recipes.core import Recipe, main
from recipes.core.spaces import KEYWORDS, LEARNING, PROPAGATION
from zoo.features import FeatureSettings
from zoo.tasks import ClassifierSettings, NodeClassifier

recipe = Recipe(
    "lme_prop",
    NodeClassifier,
    ClassifierSettings(backbone="hgt"),
    FeatureSettings("lme_prop"),
    space=PROPAGATION | KEYWORDS | LEARNING,
)

if __name__ == "__main__":
    main(recipe)
