"""Choosing the relations whose links a model learns."""

from collections.abc import Callable, Sequence

from zoo.errors import InputError, require_choice
from zoo.graph import Graph, Relation

Choice = Callable[[Graph], list[Relation]]
"""A recipe's own choice of relations, or its refusal of the graph."""


def with_text(graph: Graph) -> list[str]:
    """The node types of which some node has text."""
    return [name for name, nodes in graph.nodes.items() if any(map(str.strip, nodes.text or ()))]


def between_texts(graph: Graph) -> list[Relation]:
    """The relation with the most edges among those whose two ends have text."""
    written = set(with_text(graph))
    if not written:
        raise InputError(
            "This recipe reads the nodes' texts, and no node has any. "
            + (
                graph.why_no_text
                or "Name their columns with --text; for texts on edges, use edgeformer_n."
            )
        )
    usable = [each for each in graph.edges if {each.source, each.target} <= written]
    if not usable:
        raise InputError(
            "This recipe learns from links between nodes that have text, and the graph has none. "
            "Name a column of them, as in --links References:self."
        )
    return [max(usable, key=lambda relation: len(graph.edges[relation]))]


def named(graph: Graph, names: Sequence[str]) -> list[Relation]:
    """The relations of these names."""
    for name in names:
        require_choice("relation", name, dict.fromkeys(each.name for each in graph.edges))
    return [each for name in dict.fromkeys(names) for each in graph.edges if each.name == name]
