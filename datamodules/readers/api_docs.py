"""The embedded graph: the documentation of the installed SciPy and scikit-learn."""

import gc
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile

import numpy as np

from datamodules.readers.public_api import Definition, public_definitions
from zoo.graph import Edges, Graph, Labels, Nodes, Relation

LIBRARIES = {"scipy": "scipy", "scikit-learn": "sklearn"}
MIN_CLASS_SIZE = 15
"""Smaller subpackages are left out: they would often have no node in a validation set."""

# A qualified name spells out the subpackage, and only one of the libraries has a user guide.
_GIVES_SUBPACKAGE = re.compile(
    r"\b(?:scipy|sklearn)\.\w+(?:(?:\.\w+)*\.(?=\w))?"
    r"|\b(?:scipy|sklearn|scikit-learn)\b(?:'s)?"
    r"|(?:read more in the )?user guide\.?",
    re.IGNORECASE,
)
_GIVES_DEFAULT = re.compile(
    r"default|optional|required|omitted|\bun(?:specified|set)\b"
    r"|\b(?:if|when)(?: \w+){0,3} (?:given|provided|specified|supplied|passed)\b",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"(?<=[.!?]) ")


@contextmanager
def _without_cycle_collection() -> Iterator[None]:
    """Syntax trees hold no cycles, yet set off collections that double the time to read them."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_without_cycle_collection()
def read() -> Graph:
    """Read documents, labelled by subpackage, with their "See Also" links and their parameters."""
    found = [
        definition
        for project, package in LIBRARIES.items()
        for definition in public_definitions(project, package)
        if _hide_subpackages(definition.docstring.opening)
    ]
    # Back ends and masked-array variants repeat a public name, with less documentation.
    fullest = {_public_name(d): d for d in sorted(found, key=lambda d: len(d.docstring.sections))}
    found = [fullest[name] for name in sorted(fullest)]
    sizes = Counter(map(_subpackage, found))
    documents = [d for d in found if sizes[_subpackage(d)] >= MIN_CLASS_SIZE]
    classes, values = np.unique([_subpackage(d) for d in documents], return_inverse=True)
    parameters, takes = _parameters(documents)
    return Graph(
        nodes={
            "document": Nodes(
                ids=[_public_name(d) for d in documents],
                text=[_hide_subpackages(d.docstring.opening) for d in documents],
                labels=Labels(tuple(classes.tolist()), values),
            ),
            "parameter": parameters,
        },
        edges={
            Relation("document", "see_also", "document"): _see_also(documents),
            Relation("document", "takes", "parameter"): takes,
        },
    )


def _subpackage(definition: Definition) -> str:
    return ".".join(definition.module[:2])


def _public_name(definition: Definition) -> str:
    public = takewhile(lambda part: not part.startswith("_"), definition.module)
    return ".".join([*public, definition.name])


def _hide_subpackages(text: str) -> str:
    return " ".join(_GIVES_SUBPACKAGE.sub("", text).split())


def _see_also(documents: list[Definition]) -> Edges:
    """Link each name that fits one document, or else one in the referrer's own module."""
    by_name = defaultdict(list)
    for position, document in enumerate(documents):
        by_name[document.name].append(position)
    pairs = set()
    for source, document in enumerate(documents):
        for reference in document.docstring.see_also():
            fitting = [
                position
                for position in by_name[reference.rpartition(".")[2]]
                if f".{_public_name(documents[position])}".endswith(f".{reference}")
            ]
            beside = [p for p in fitting if documents[p].module == document.module]
            if len(targets := beside or fitting) == 1 and targets[0] != source:
                pairs.add((source, targets[0]))
    return Edges(np.array(sorted(pairs), np.int64).reshape(-1, 2).T)


def _parameters(documents: list[Definition]) -> tuple[Nodes, Edges]:
    """Link documents to their described parameters, labelled by whether they have a default."""
    sources, names, texts, optional = [], [], [], []
    for source, document in enumerate(documents):
        descriptions = document.docstring.parameters()
        for name, has_default in document.has_default.items():
            sentences = _SENTENCE_END.split(_hide_subpackages(descriptions.get(name, "")))
            if text := " ".join(s for s in sentences if not _GIVES_DEFAULT.search(s)):
                sources.append(source)
                names.append(name)
                texts.append(text)
                optional.append(has_default)
    ids, targets = np.unique(names, return_inverse=True)
    labels = Labels(("required", "optional"), np.array(optional, np.int64))
    return Nodes(ids.tolist()), Edges(np.array([sources, targets]), texts, labels)
