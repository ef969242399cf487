"""SSDA on a GCN backbone: learned rewiring and feature reconstruction."""

from recipes.core import Recipe, main
from recipes.core.spaces import AUGMENTATION, LEARNING
from zoo.tasks import SSDA, SSDASettings

recipe = Recipe("ssda_gcn", SSDA, SSDASettings(backbone="gcn"), space=AUGMENTATION | LEARNING)

if __name__ == "__main__":
    main(recipe)
