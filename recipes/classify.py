"""Node classification with any backbone and no augmentation: the baseline."""

from recipes.core import Recipe, main
from zoo.tasks import ClassifierSettings, NodeClassifier

recipe = Recipe("classify", NodeClassifier, ClassifierSettings())

if __name__ == "__main__":
    main(recipe)
