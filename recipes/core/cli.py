"""The command line of every recipe, and of the tools that share its flags."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from recipes._exits import short_errors
from recipes.core.command import Command
from recipes.core.parser import SettingsParser
from recipes.core.running import run
from recipes.core.workflow import AnyRecipe
from zoo.ops import keep_freed_memory


def main(recipe: AnyRecipe, arguments: Sequence[str] | None = None) -> None:
    """Run a recipe with some flags; by default, the process's."""
    launch(recipe, partial(run, recipe), arguments)


def launch(
    command: Command, work: Callable[[dict[str, Any]], object], arguments: Sequence[str] | None
) -> None:
    """Hand a command's work the flags that were given, by dotted name."""
    flags = sys.argv[1:] if arguments is None else arguments
    keep_freed_memory()  # Part of it works only before the first tensor is made.
    with short_errors():
        work(SettingsParser(command).parse_flags(flags))
