"""What ``--data`` names: a built-in set, a user's file or folder, or a graph in memory."""

import re
from pathlib import Path

from datamodules import DATASETS

IN_MEMORY = "in-memory"
"""Stands for a data set's name when a run is given the graph itself."""


def path_of(data: str) -> Path | None:
    """The absolute path of a user's data."""
    return None if data in DATASETS or data == IN_MEMORY else absolute(Path(data))


def absolute(path: Path) -> Path:
    """A path that holds in any working directory. A file that is a link keeps its name."""
    path = path.expanduser()
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def from_anywhere(data: str) -> str:
    """A name for the data that holds in any working directory."""
    return str(path_of(data) or data)


def short_name(data: str) -> str:
    """A part of a folder's name: ``~/My papers.csv.gz`` gives ``My-papers``."""
    if path := path_of(data):
        data = path.name if path.is_dir() else Path(path.name.removesuffix(".gz")).stem
    return slug(data) or "data"


def slug(name: str) -> str:
    """A name's letters and digits, few enough for a file's name."""
    return re.sub(r"\W+", "-", name)[:48].strip("-")


def lies_within(path: Path, place: Path) -> bool:
    """Whether one existing path is another, under any name, or is inside it."""
    return any(place.samefile(each) for each in (path, *path.resolve().parents))
