"""SSDA on a HAN backbone: learned rewiring and feature reconstruction."""

from recipes.core import Recipe, main
from recipes.core.spaces import AUGMENTATION, LEARNING
from zoo.tasks import SSDA, SSDASettings

recipe = Recipe("ssda_han", SSDA, SSDASettings(backbone="han"), space=AUGMENTATION | LEARNING)

if __name__ == "__main__":
    main(recipe)
