"""A folder of the JSON Lines files that Patton's authors publish, as a graph with their split."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import xxhash

from datamodules.readers.patton_rows import PARTS, Example, read_examples
from zoo.errors import InputError
from zoo.graph import Edges, Graph, Labels, Nodes, Relation, Split
from zoo.graph.label_nodes import NEGATIVES


def read(folder: Path) -> Graph:
    """Each distinct text is a node, with a hash of it as its id.

    The relation ``neighbours`` joins a text to those listed with it. The task's pairs are
    ``links``; its classes, the nodes' labels; and its label names, nodes of the type ``label``.
    """
    parts, names = read_examples(folder)
    examples = [example for part in parts for example in part]
    if len(kinds := {example.kind for example in examples}) > 1:
        raise InputError(
            f"{folder} mixes files for {' and '.join(sorted(kinds))}. Give each task a folder."
        )
    sides = [side for example in examples for side in (example.query, example.key) if side]
    texts = _numbered(text for side in sides for text in (side.text, *side.neighbours))
    ids = [xxhash.xxh3_64_hexdigest(text.encode()) for text in texts]
    heard = dict.fromkeys((texts[s.text], texts[n]) for s in sides for n in s.neighbours)
    edges = {Relation("text", "neighbours", "text"): Edges(_index(heard))}
    findings = [f"Read as Patton's files for {examples[0].kind}. Equal texts are one node."]

    if kinds == {"links"}:
        pairs = _index((texts[e.query.text], texts[e.key.text]) for e in examples if e.key)
        rows = np.split(np.arange(len(examples)), np.cumsum(list(map(len, parts)))[:-1])
        edges = {Relation("text", "links", "text"): Edges(pairs, split=Split(*rows))} | edges
        findings.append("The files' own pairs are the relation links.")
        return Graph({"text": Nodes(ids, list(texts))}, edges, findings=tuple(findings))

    owned, split, repeats = _by_node(parts, texts)
    if repeats:
        findings.append(f"{repeats:,} rows repeat a text of a later part, and are left out.")
    if kinds == {"classification"}:
        labels, unclear = _classes(owned, len(texts))
        if unclear:
            findings.append(f"{unclear:,} texts have several classes, and keep the commonest.")
        nodes = {"text": Nodes(ids, list(texts), labels=labels, split=split)}
        return Graph(nodes, edges, findings=tuple(findings))

    labelled = _numbered([*names, *(n for e in examples for n in (*e.positives, *e.negatives))])
    if names and (unlisted := len(labelled) - len(set(names))):
        findings.append(f"{unlisted:,} label names are not in documents.txt, and are added.")
    for name, field in (("labels", "positives"), (NEGATIVES, "negatives")):
        ends = (
            (n, labelled[t]) for n, own in owned.items() for e in own for t in getattr(e, field)
        )
        edges[Relation("text", name, "label")] = Edges(_index(dict.fromkeys(ends)))
    nodes = {"text": Nodes(ids, list(texts), split=split), "label": Nodes(list(labelled))}
    return Graph(nodes, edges, findings=tuple(findings))


def _by_node(
    parts: list[list[Example]], texts: dict[str, int]
) -> tuple[dict[int, list[Example]], Split, int]:
    """A text belongs to the last part that asks about it, so that no test text is trained on."""
    homes = {texts[e.query.text]: number for number, part in enumerate(parts) for e in part}
    owned = defaultdict(list)
    for number, part in enumerate(parts):
        for example in part:
            if homes[node := texts[example.query.text]] == number:
                owned[node].append(example)
    rows = [[node for node in owned if homes[node] == number] for number in range(len(PARTS))]
    repeats = sum(map(len, parts)) - sum(map(len, owned.values()))
    return owned, Split(*(np.array(own, np.int64) for own in rows)), repeats


def _classes(owned: dict[int, list[Example]], count: int) -> tuple[Labels, int]:
    """Classes that are numbers keep their order, which an imported classifier relies on."""
    votes = {node: Counter(example.label for example in own) for node, own in owned.items()}
    found = {label for own in votes.values() for label in own}
    classes = _numbered(sorted(found, key=lambda name: (len(name) * name.isdecimal(), name)))
    values = np.full(count, -1)
    values[list(votes)] = [classes[own.most_common(1)[0][0]] for own in votes.values()]
    return Labels(tuple(classes), values), sum(len(own) > 1 for own in votes.values())


def _numbered(names: Iterable[str]) -> dict[str, int]:
    return {name: number for number, name in enumerate(dict.fromkeys(names))}


def _index(pairs: Iterable[tuple[int, int]]) -> np.ndarray:
    return np.array(list(pairs), np.int64).reshape(-1, 2).T
