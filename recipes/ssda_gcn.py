"""SSDA on a GCN backbone: learned rewiring and feature reconstruction."""

from recipes.core import Recipe, main
from zoo.tasks import SSDA, SSDASettings

recipe = Recipe("ssda_gcn", SSDA, SSDASettings(backbone="gcn"))

if __name__ == "__main__":
    main(recipe)
