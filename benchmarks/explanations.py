"""Whether removing what an explanation names lowers the score more than removing at random.

python -m benchmarks.explanations vispubdata
"""

import argparse
import re
import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import torch

import datamodules
from benchmarks.comparison import mean_and_error, print_header, print_row
from datamodules import NodeDataModule
from zoo.features.terms import count_terms
from zoo.graph import Edges, Graph, Nodes
from zoo.predictor import Explanation, Predictor
from zoo.tasks import SSDA, NodeClassifier
from zoo.training import TrainerSettings, fit

TASKS = {"classify": NodeClassifier, "ssda_gat": SSDA}
WORD = re.compile(r"[^\W_]+")

Neighbour = tuple[str, str]


def without_words(graph: Graph, row: int, words: Sequence[str]) -> Graph:
    """Cut every form of some words out of one node's text."""
    nodes, gone = graph.nodes[graph.target], set(count_terms(words)[1])
    texts = list(nodes.text)
    texts[row] = WORD.sub(lambda w: "" if gone & set(count_terms([w[0]])[1]) else w[0], texts[row])
    return replace(graph, nodes=graph.nodes | {graph.target: replace(nodes, text=texts)})


def without_links(graph: Graph, row: int, neighbours: Collection[Neighbour]) -> Graph:
    """Delete every edge between one node and some of its neighbours."""
    kept = {relation: np.ones(len(edges), bool) for relation, edges in graph.edges.items()}
    for relation, edge, neighbour in _edges_of(graph, row):
        kept[relation][edge] = neighbour not in neighbours
    edges = {r: Edges(edges.index[:, kept[r]]) for r, edges in graph.edges.items()}
    return replace(graph, edges=edges)


def removal_effects(
    predictor: Predictor, graph: Graph, explanations: Sequence[Explanation], known: Collection[str]
) -> pd.DataFrame:
    """Per node and kind, the fall in the predicted class's probability: named against random.

    Random words are drawn from those of the text that the model knows, as ``known`` terms.
    """
    rng, scores, nodes = (
        np.random.default_rng(0),
        predictor.scores(graph),
        graph.nodes[graph.target],
    )
    effects = []
    for explanation in explanations:
        row = scores.index.get_loc(explanation.id)
        words = _known_words(nodes, row, known)
        linked = sorted({neighbour for *_, neighbour in _edges_of(graph, row)})
        for kind, remove, named, pool in (
            ("words", without_words, list(explanation.words), words),
            ("neighbours", without_links, list(explanation.neighbours), linked),
        ):
            if 0 < len(named) < len(pool):
                drawn = [pool[place] for place in rng.choice(len(pool), len(named), replace=False)]
                label, before = scores.iloc[row].idxmax(), scores.iloc[row].max()
                after = (
                    predictor.scores(remove(graph, row, gone), nodes=[explanation.id])[label].item()
                    for gone in (named, drawn)
                )
                effects.append((kind, *(before - score for score in after)))
    return pd.DataFrame(effects, columns=["kind", "named", "random"])


def _known_words(nodes: Nodes, row: int, known: Collection[str]) -> list[str]:
    words = WORD.findall(nodes.text[row])
    by_term = {term: word for word in words for term in count_terms([word])[1] if term in known}
    return list(by_term.values())


def _edges_of(graph: Graph, row: int) -> Iterator[tuple[tuple[str, str, str], int, Neighbour]]:
    for relation, edges in graph.edges.items():
        ends = (relation.source, relation.target)
        for near, far in ((0, 1), (1, 0)):
            if ends[near] == graph.target:
                for edge in np.flatnonzero(edges.index[near] == row):
                    name = graph.nodes[ends[far]].ids[edges.index[far, edge]]
                    yield relation, edge, (ends[far], name)


def main() -> None:
    """Fit the default models, explain test nodes, and edit the data."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+", help="built-in data sets with text")
    parser.add_argument("--nodes", type=int, default=40, help="test nodes to edit")
    parser.add_argument("--count", type=int, default=3, help="words or neighbours to remove")
    parser.add_argument("--epochs", type=int, default=50)
    args = parser.parse_args()

    print_header(
        "Data", "Recipe", "Rows explained per s", "Removed", "Nodes", "Named", "Random", "Gap"
    )
    for name in args.data:
        graph = datamodules.load(name)
        data = NodeDataModule(graph)
        ids = [graph.nodes[graph.target].ids[row] for row in data.split.test]
        known = set(data.pipeline.state[graph.target]["tfidf"]["terms"])
        for recipe, kind in TASKS.items():
            torch.manual_seed(0)
            task = kind(data.schema)
            fit(task, data, TrainerSettings(max_epochs=args.epochs), test=False)
            predictor = Predictor.from_fit(task, data)
            predictor.predict(graph, nodes=ids[:1], explain=True)
            start = time.perf_counter()
            explanations = predictor.explain(graph, nodes=ids[:300], count=args.count)
            rate = f"{len(explanations) / (time.perf_counter() - start):.0f}"
            effects = removal_effects(predictor, graph, explanations[: args.nodes], known)
            for removed, falls in effects.groupby("kind"):
                named, drawn = (100 * falls[column].to_numpy() for column in ("named", "random"))
                points = map(mean_and_error, (named, drawn, named - drawn))
                print_row([name, recipe, rate, removed, len(falls), *points])


if __name__ == "__main__":
    main()
