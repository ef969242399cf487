"""LME on a GraphSAGE backbone: an LLM's keywords as features."""

from recipes.core import Recipe, main
from zoo.features import FeatureSettings
from zoo.tasks import ClassifierSettings, NodeClassifier

recipe = Recipe(
    "lme_sage", NodeClassifier, ClassifierSettings(backbone="sage"), FeatureSettings("keywords")
)

if __name__ == "__main__":
    main(recipe)
