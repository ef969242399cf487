"""Write a graph's features and keywords as files, for other tools."""

from collections.abc import Sequence

from recipes.core.cli import launch
from recipes.core.export import FEATURIZE, featurize


def main(arguments: Sequence[str] | None = None) -> None:
    """Featurise with some flags; by default, the process's."""
    launch(FEATURIZE, featurize, arguments)


if __name__ == "__main__":
    main()
