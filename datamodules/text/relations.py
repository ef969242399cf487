"""Choosing the relations whose links a model learns."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from datamodules.text.derived import derived_links
from zoo.errors import InputError, require_choice
from zoo.graph import Edges, Graph, Relation
from zoo.graph.partners import DERIVATIONS, bases, memberships
from zoo.graph.textual import TextGraph

FEWEST_LINKS = 150
"""With fewer, a relation might have none left to validate or test on."""
MUTUAL_SHARE = 0.1
"""A relation is one-way if less than this share of its edges are returned."""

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
            "Name a column of them, as in --links References:self. Texts that share an author or "
            "the like can be learnt by heterformer, or with --task.relations same:COLUMN."
        )
    return [max(usable, key=lambda relation: len(graph.edges[relation]))]


def given_pairs(graph: Graph) -> list[Relation]:
    """In Patton's files the pairs to learn come split, beside more edges that are only context."""
    split = {name: own for name, own in graph.edges.items() if own.split and name.name == "links"}
    return between_texts(replace(graph, edges=split) if split else graph)


def around_texts(graph: Graph) -> list[Relation]:
    """The main relation between texts, and those between a text and a textless node."""
    written = set(with_text(graph))
    mixed = [
        each
        for each, edges in graph.edges.items()
        if (each.source in written) != (each.target in written) and len(edges) >= FEWEST_LINKS
    ]
    if mixed and not any({each.source, each.target} <= written for each in graph.edges):
        # The first relation's source is the type that the model is for.
        return sorted(mixed, key=lambda each: each.source not in written)
    return between_texts(graph) + mixed


def multiplex(graph: Graph) -> list[Relation]:
    """Every relation between texts, and the derived ones that say something else.

    Those are texts that share a textless neighbour and, as with citations, the targets that share
    a source of a one-way relation. A relation too small to be scored is passed over.
    """
    written, whole = with_text(graph), TextGraph(graph)
    direct = [each for each in graph.edges if {each.source, each.target} <= set(written)]
    names = [f"same:{name}" for name in graph.nodes if name not in written]
    names += [f"co:{each.name}" for each in direct if _is_one_way(graph, each)]
    links = {each: whole.numbered(each, graph.edges[each].index) for each in direct}
    for each in (each for name in names for each in _derived(graph, name, written)):
        links[each] = derived_links(memberships(whole, each), whole.hashes)
    usable = [each for each, ends in links.items() if len(distinct_links(ends)) >= FEWEST_LINKS]
    return usable or between_texts(graph)


def named(graph: Graph, names: Sequence[str]) -> list[Relation]:
    """The relations of these names. The graph's own go before derived ones."""
    found, written = [], with_text(graph)
    for name in dict.fromkeys(names):
        own = [each for each in graph.edges if each.name == name] or _derived(graph, name, written)
        if not own:
            listed = [each.name for each in graph.edges]
            derived = [f"{way}:{each}" for way in DERIVATIONS for each in (*listed, *graph.nodes)]
            possible = [each for each in derived if _derived(graph, each, written)]
            require_choice("relation", name, dict.fromkeys([*listed, *possible]))
        found += own
    return found


def distinct_links(ends: np.ndarray) -> np.ndarray:
    """The position of the first link between each two different nodes."""
    firsts = np.sort(np.unique((ends.min(0) << 32) | ends.max(0), return_index=True)[1])
    return firsts[ends[0, firsts] != ends[1, firsts]]


def _derived(graph: Graph, name: str, written: list[str]) -> list[Relation]:
    return [each for kind in written if bases(graph, each := Relation(kind, name, kind))]


def _is_one_way(graph: Graph, relation: Relation) -> bool:
    edges = graph.edges[relation]
    mutual = np.isin(Edges(edges.index[::-1]).pairs, edges.pairs).sum()
    return relation.source != relation.target or mutual < MUTUAL_SHARE * len(edges)
