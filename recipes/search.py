"""Tune a recipe with Optuna, and save the winner as an ordinary run."""

import sys
from collections.abc import Sequence
from importlib import import_module

from recipes.__main__ import commands
from recipes._exits import short_errors
from zoo.errors import InputError, require_choice

USAGE = "python -m recipes.search RECIPE [--trials 50] [--NAME VALUE ...]"


def main(arguments: Sequence[str] | None = None) -> None:
    """Search with a recipe's name and some flags; by default, the process's."""
    name, *flags = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    recipes = commands()
    if name in ("-h", "--help"):
        print(f"Usage: {USAGE}\n\n{__doc__}\n\nRecipes: {', '.join(recipes)}")
        print("Put --help after a recipe's name for its space and all flags.")
        return
    with short_errors():
        if name.startswith("-"):
            raise InputError(f"Name the recipe first: {USAGE}")
        require_choice("recipe", name, recipes)
        # Importing torch takes seconds, which the messages above need not wait for.
        from recipes.core import tune
        from recipes.core.search.flags import SearchParser
        from zoo.ops import keep_freed_memory

        keep_freed_memory()
        recipe = import_module(f"recipes.{name}").recipe
        tune(recipe, SearchParser(recipe).parse_flags(flags))


if __name__ == "__main__":
    main()
