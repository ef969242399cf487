"""SSDA on a HAN backbone: learned rewiring and feature reconstruction."""

from recipes.core import Recipe, main
from zoo.tasks import SSDA, SSDASettings

recipe = Recipe("ssda_han", SSDA, SSDASettings(backbone="han"))

if __name__ == "__main__":
    main(recipe)
