"""What a user should know about a graph before trusting a score on it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from zoo.graph.graph import Graph
from zoo.graph.parts import Labels, Nodes, Split
from zoo.graph.tables.names import plain
from zoo.graph.wording import MISSING_MARKS, counted, examples, quoted

TINY_CLASS = 10
GIVEAWAY = 0.95
"""The share of links that must lead to nodes of one class for a relation to give the label away."""


def audit(graph: Graph, split: Split | None = None) -> list[str]:
    """Say what was decided in reading and what is odd, in one plain sentence each.

    Args:
        split: Positions among the nodes to classify. Default: their own split, if they have one.
    """
    graph = graph.with_labelled_nodes()
    target = graph.nodes[graph.target]
    findings = [*graph.findings, *filter(None, [graph.why_no_text])]
    for name, nodes in graph.nodes.items():
        findings += _contents(name, nodes)
    for name in graph.layout.entities if graph.layout else ():
        findings += _spellings(f"{quoted(name)} values", graph.nodes[name].ids)
    findings += _edges(graph)
    if target.labels is not None:
        findings += _classes(target.labels)
        findings += _giveaways(graph, target.labels)
        findings += _label_copies(target, target.labels)
        if split := split or target.split:
            findings += _overlap(target, target.labels, split)
    return findings


def _contents(name: str, nodes: Nodes) -> Iterator[str]:
    subject = f"of {len(nodes):,} {quoted(name)} nodes"
    if nodes.text is not None:
        empty = [nodes.ids[row] for row, text in enumerate(nodes.text) if not text.strip()]
        if empty:
            yield f"The text is empty in {len(empty):,} {subject}, such as {examples(empty)}."
    if nodes.numeric is not None:
        missing = np.isnan(nodes.numeric)
        if rows := int(missing.any(axis=1).sum()):
            yield f"A number is missing, and flagged as such, in {rows:,} {subject}."


def _spellings(subject: str, names: Iterable[str]) -> Iterator[str]:
    spellings = defaultdict(list)
    for name in names:
        spellings[plain(name).rstrip(".")].append(name)
    if alike := [names for names in spellings.values() if len(names) > 1]:
        yield (
            f"{sum(map(len, alike)):,} {subject} differ from another only in case, spacing or a "
            f"final full stop, and were kept apart, such as {examples(alike[0])}."
        )
    if marks := [names[0] for key, names in spellings.items() if key in MISSING_MARKS]:
        yield f"The {subject} include {examples(marks)}. If that means no value, empty those cells."


def _edges(graph: Graph) -> Iterator[str]:
    linked = np.zeros(len(graph.nodes[graph.target]), bool)
    for relation, edges in graph.edges.items():
        name = quoted(relation.name)
        if edges.text is not None:
            yield f"The text on the {len(edges):,} {name} edges is used only by the Edgeformers."
        if edges.numeric is not None:
            yield f"The numbers on the {len(edges):,} {name} edges are not used."
        if not len(edges):
            yield f"{name} gives no links."
        if relation.source == relation.target and (loops := np.equal(*edges.index).sum()):
            yield f"{name} has {counted(loops, 'link')} from a node to itself."
        for end, positions in zip((relation.source, relation.target), edges.index, strict=True):
            linked[positions if end == graph.target else []] = True
    if not graph.edges:
        yield "The graph has no links, so each node is judged alone. --links adds some."
    elif alone := int((~linked).sum()):
        yield f"No link touches {alone:,} of {len(linked):,} {quoted(graph.target)} nodes."


def _classes(labels: Labels) -> Iterator[str]:
    sizes = labels.sizes()
    if tiny := [labels.classes[c] for c in np.flatnonzero((sizes > 0) & (sizes < TINY_CLASS))]:
        yield (
            f"There are fewer than {TINY_CLASS} labelled nodes in {len(tiny):,} of "
            f"{len(sizes):,} classes, such as {examples(tiny)}; --label-map can merge classes."
        )
    yield from _spellings("labels", labels.classes)


def _giveaways(graph: Graph, labels: Labels) -> Iterator[str]:
    """Find relations whose far ends each collect labelled nodes of a single class."""
    if not len(labels.labelled):
        return
    classes = labels.values
    if labels.multilabel:
        classes = np.full(len(classes), -1)
        packed = np.packbits(labels.values[labels.labelled].astype(bool), axis=1)
        classes[labels.labelled] = np.unique(packed, axis=0, return_inverse=True)[1]
    for relation, edges in graph.edges.items():
        if (relation.source == graph.target) == (relation.target == graph.target):
            continue
        index = edges.index if relation.source == graph.target else edges.index[::-1]
        own, far = index[:, classes[index[0]] >= 0]
        # A far end with one labelled node agrees with itself, which shows nothing.
        own, far = own[shared := np.bincount(far)[far] > 1], far[shared]
        covered = len(np.unique(own))
        if covered < max(len(labels.labelled) / 2, TINY_CLASS):
            continue
        _, pair, sizes = np.unique(
            far * (classes.max() + 1) + classes[own], return_inverse=True, return_counts=True
        )
        agreement = np.mean((sizes[pair] - 1) / (np.bincount(far)[far] - 1))
        chance = np.square(np.bincount(classes[own]) / len(own)).sum()
        if agreement - chance > GIVEAWAY * (1 - chance):
            yield (
                f"{quoted(relation.name)} gives the label away: nodes that share a value of it "
                f"have the same label {agreement:.0%} of the time, which covers {covered:,} "
                "labelled nodes. Leave it out, unless it is known before the label is."
            )


def _label_copies(nodes: Nodes, labels: Labels) -> Iterator[str]:
    """Find text cells that are the label, and numeric columns that code it."""
    rows = labels.labelled
    if labels.multilabel or len(rows) < TINY_CLASS:
        return
    classes = labels.values[rows]
    if (text := nodes.text) is not None:
        pairs = zip(rows.tolist(), classes.tolist(), strict=True)
        copies = [nodes.ids[r] for r, c in pairs if f"\n{labels.classes[c]}\n" in f"\n{text[r]}\n"]
        if len(copies) > len(rows) / 20:
            yield (
                f"A text column gives the label away: it equals the label in {len(copies):,} of "
                f"{len(rows):,} labelled nodes, such as {examples(copies)}. Leave it out of --text."
            )
    for place, column in enumerate(() if nodes.numeric is None else nodes.numeric[rows].T):
        codes = np.unique(column, return_inverse=True)[1]
        pairings = len(np.unique(codes * len(labels.classes) + classes))
        if 1 < pairings == codes.max() + 1 <= len(rows) / 5:
            yield (
                f"Column {place + 1} of --numeric gives the label away: each of its values goes "
                "with one class. Leave it out, unless it is known before the label is."
            )


def _overlap(nodes: Nodes, labels: Labels, split: Split) -> Iterator[str]:
    if (text := nodes.text) is not None:
        seen = {text[row] for row in split.train.tolist()} - {""}
        if twins := [nodes.ids[row] for row in split.test.tolist() if text[row] in seen]:
            yield (
                f"{len(twins):,} of {len(split.test):,} test texts also occur in training, such as "
                f"those of {examples(twins)}, which flatters the score; --group can prevent it."
            )
    trained, tested = labels.sizes(split.train), labels.sizes(split.test)
    if len(unseen := np.flatnonzero((tested > 0) & (trained == 0))):
        yield (
            f"Training lacks {counted(len(unseen), 'class', 'classes')} with "
            f"{counted(tested[unseen].sum(), 'test node')}, such as "
            f"{examples(labels.classes[c] for c in unseen)}; --label-map can merge classes."
        )
