"""What all recipes share: one way to configure, one run and one command line."""

from recipes.core.cli import main
from recipes.core.configuration import configure
from recipes.core.recipe import Recipe, RunSettings
from recipes.core.results import Result
from recipes.core.running import fit_seed, run

__all__ = ["Recipe", "Result", "RunSettings", "configure", "fit_seed", "main", "run"]
