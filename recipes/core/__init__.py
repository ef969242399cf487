"""What all commands share: one way to configure, one run and one command line."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from recipes.core.cli import main
    from recipes.core.configuration import configure
    from recipes.core.export import featurize
    from recipes.core.prediction import predict
    from recipes.core.recipe import Recipe, RunSettings
    from recipes.core.results import Result
    from recipes.core.running import fit_seed, run
    from recipes.core.search.searching import tune
    from recipes.core.terminal import printable
    from recipes.core.text.recipe import TextRecipe

__all__ = [
    "Recipe",
    "Result",
    "RunSettings",
    "TextRecipe",
    "configure",
    "featurize",
    "fit_seed",
    "main",
    "predict",
    "printable",
    "run",
    "tune",
]

# Imported on first use, so that each command waits only for the libraries that it needs.
_MODULES = {
    "Recipe": "recipe",
    "Result": "results",
    "RunSettings": "recipe",
    "TextRecipe": "text.recipe",
    "configure": "configuration",
    "featurize": "export",
    "fit_seed": "running",
    "main": "cli",
    "predict": "prediction",
    "printable": "terminal",
    "run": "running",
    "tune": "search.searching",
}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return resolve_name(f"{__name__}.{_MODULES[name]}:{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
