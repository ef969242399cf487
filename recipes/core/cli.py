"""The command line of every recipe."""

import sys
from collections.abc import Sequence

from recipes._exits import short_errors
from recipes.core.parser import SettingsParser
from recipes.core.recipe import Recipe
from recipes.core.running import run
from zoo.ops import keep_freed_memory


def main(recipe: Recipe, arguments: Sequence[str] | None = None) -> None:
    """Run a recipe with some flags; by default, the process's."""
    flags = sys.argv[1:] if arguments is None else arguments
    keep_freed_memory()  # Part of it works only before the first tensor is made.
    with short_errors():
        run(recipe, SettingsParser(recipe).parse_flags(flags))
