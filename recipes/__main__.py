"""``python -m recipes`` and ``tagzoo``: list what can be run and on what, or run it."""

import ast
import runpy
import sys
from pathlib import Path

from datamodules import DATASETS
from recipes._exits import short_errors
from zoo.errors import require_choice

TOOLS = ("featurize", "predict", "search")
"""The commands that are no recipes."""


def commands(*, tools: bool = False) -> dict[str, str]:
    """Each recipe's summary, or each tool's, from its source: importing it would import torch."""
    return {
        path.stem: str(ast.get_docstring(ast.parse(path.read_bytes()))).splitlines()[0]
        for path in sorted(Path(__file__).parent.glob("[!_]*.py"))
        if (path.stem in TOOLS) == tools
    }


def listing() -> str:
    """What can be run, and on what."""
    sections = {
        "Recipes": commands(),
        "Tools": commands(tools=True),
        "Data sets": {name: dataset.description for name, dataset in DATASETS.items()},
    }
    width = max(len(name) for entries in sections.values() for name in entries)
    lines = ["Usage: python -m recipes.NAME [--data NAME|PATH] [--help]   (or: tagzoo NAME ...)"]
    for title, entries in sections.items():
        lines += ["", title]
        lines += [f"  {name:{width}}  {text.rstrip('.')}" for name, text in entries.items()]
    return "\n".join(lines) + "\n"


def main() -> None:
    """Run the command that the first argument names, with the others; without one, list them."""
    if sys.argv[1:] in ([], ["-h"], ["--help"]):
        sys.stdout.write(listing())
        return
    name = sys.argv.pop(1)
    with short_errors():
        require_choice("command", name, [*commands(), *TOOLS])
        runpy.run_module(f"recipes.{name}", run_name="__main__")


if __name__ == "__main__":
    main()
