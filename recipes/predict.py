"""Predict with a trained model: for new rows, or for every node."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from recipes import core
from recipes._exits import short_errors
from zoo.errors import InputError


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"Cannot read the flags: {message}. See {self.prog} --help.")


def main(arguments: Sequence[str] | None = None) -> None:
    """Predict with some flags; by default, the process's."""
    parser = _Parser(prog="python -m recipes.predict", description=__doc__, allow_abbrev=False)
    parser.add_argument("run", metavar="RUN", help="A run's folder, or a checkpoint.")
    parser.add_argument(
        "--data",
        metavar="NAME|PATH",
        help="The graph, read with the model's own columns. By default, what it was trained on.",
    )
    parser.add_argument(
        "--llm-url",
        metavar="URL",
        help="The server to ask for new texts' keywords, if the model was fitted through one.",
    )
    for flag, text in {
        "--text-file": "For an OGB set, the papers' texts. By default, the file of the training.",
        "--new": "Rows to add to the graph and predict, with the columns of the data. Those that "
        "have labels are scored. By default, every node is predicted.",
        "--out": "A CSV file for the predictions. By default, they are printed.",
        "--scores": "A CSV file for each class's calibrated probability.",
        "--embeddings": "A CSV file for the embeddings.",
    }.items():
        parser.add_argument(flag, type=_path, metavar="PATH", help=text)
    ranking = parser.add_argument_group("for a graph language model")
    ranking.add_argument(
        "--top", type=int, metavar="K", help="How many links or label names for each node; 10."
    )
    for flag, text in {
        "--relation": "The learnt relation to recommend or embed for. By default, all.",
        "--node-type": "The type of the nodes to answer for, if not the one that the model is for.",
    }.items():
        ranking.add_argument(flag, metavar="NAME", help=text)
    for flag, text in {
        "--explain": "Add the words and the neighbours that counted most.",
        "--overwrite": "Replace output files that exist. Inputs are never replaced.",
    }.items():
        parser.add_argument(flag, action="store_true", help=text)
    with short_errors():
        flags = parser.parse_args(arguments)
        core.predict(**vars(flags))


def _path(text: str) -> Path:
    return Path(text).expanduser()


if __name__ == "__main__":
    main()
