"""Time sbert against sentence-transformers, and tfidf against scikit-learn with NLTK's stemmer.

    python -m benchmarks.text_features

Each side runs in turn, with its model loaded beforehand. Ours starts from an empty cache every
time, and its time includes filling it. NLTK comes with the extra ``benchmarks``.
"""

import os
import re
import statistics
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
from jsonargparse import auto_cli
from nltk.stem import PorterStemmer
from rich.console import Console
from sentence_transformers import SentenceTransformer
from sklearn.feature_extraction.text import TfidfVectorizer

import datamodules
from benchmarks.comparison import print_header, print_row
from benchmarks.harness import seconds
from zoo.features import FeatureSettings, build
from zoo.features.terms import STOP_WORDS
from zoo.graph import Graph, Nodes
from zoo.progress import showing_on

WORD = re.compile(r"\b\w\w+\b")


def as_graph(texts: list[str]) -> Graph:
    """Nodes with these texts."""
    return Graph({"text": Nodes(list(map(str, range(len(texts)))), texts)}, {})


def peer_tfidf(texts: list[str], memoised: bool) -> None:
    """The same stop words and limits as ours."""
    stem = cache(PorterStemmer().stem) if memoised else PorterStemmer().stem

    def terms(text: str) -> list[str]:
        return [stem(word) for word in WORD.findall(text.lower()) if word not in STOP_WORDS]

    limits = {"max_features": FeatureSettings.max_terms, "min_df": FeatureSettings.min_documents}
    TfidfVectorizer(analyzer=terms, dtype=np.float32, **limits).fit_transform(texts)


def race(name: str, count: int, runners: dict[str, Callable[[], object]], repeats: int) -> None:
    """Print a row for each runner, with its median time as a multiple of the first one's."""
    times: dict[str, list[float]] = {label: [] for label in runners}
    for _ in range(repeats):
        os.environ["TAGZOO_CACHE"] = tempfile.mkdtemp(dir=Path(os.environ["TAGZOO_CACHE"]))
        for label, runner in runners.items():
            times[label].append(seconds(runner))
    medians = {label: statistics.median(taken) for label, taken in times.items()}
    ours = next(iter(medians.values()))
    for label, taken in medians.items():
        print_row(
            [name, count, label, f"{taken:.3f}", f"{count / taken:,.0f}", f"{taken / ours:.2f}"]
        )


def race_tfidf(texts: list[str], repeats: int) -> None:
    """Fit and transform."""
    graph = as_graph(texts)
    runners = {
        "ours": lambda: build("tfidf").fit_transform(graph),
        "TfidfVectorizer, NLTK": lambda: peer_tfidf(texts, memoised=False),
        "TfidfVectorizer, NLTK memoised": lambda: peer_tfidf(texts, memoised=True),
    }
    race("tfidf", len(texts), runners, repeats)


def race_sbert(texts: list[str], model: str, repeats: int) -> float:
    """Embed, and give the least cosine between the two sides."""
    pipeline = build(FeatureSettings("sbert", embedding_model=model)).fit(as_graph(["Fit."]))
    pipeline.transform(as_graph([f"Load the model. {text}" for text in texts[:8]]))
    peer, graph, results = SentenceTransformer(model), as_graph(texts), {}
    peer.encode(texts[:8])
    runners = {
        "ours": lambda: results.update(ours=pipeline.transform(graph).nodes["text"].x),
        "ours, from the cache": lambda: pipeline.transform(graph),
        "SentenceTransformer.encode": lambda: results.update(peer=peer.encode(texts)),
    }
    race("sbert", len(texts), runners, repeats)
    lengths = np.prod([np.linalg.norm(x, axis=1) for x in results.values()], axis=0)
    return float(((results["ours"] * results["peer"]).sum(1) / lengths).min())


def main(
    data: str = "citeseer",
    embedded: int = 600,
    model: str = FeatureSettings.embedding_model,
    repeats: int = 3,
) -> None:
    """Print the table.

    Args:
        data: A data set or path, whose distinct texts are used.
        embedded: How many of them sbert is timed on.
        model: A sentence-transformers model.
        repeats: Turns of each side.
    """
    graph = datamodules.load(data).with_labelled_nodes()
    texts = [text for text in dict.fromkeys(graph.nodes[graph.target].text) if text.strip()]
    print_header("Features", "Texts", "By", "Seconds", "Texts per second", "Time over ours")
    with tempfile.TemporaryDirectory() as scratch, showing_on(Console(quiet=True)):
        os.environ["TAGZOO_CACHE"] = scratch
        race_tfidf(texts, repeats)
        cosine = race_sbert(texts[:embedded], model, repeats)
    print(f"\nThe least cosine between the two embeddings of a text is {cosine:.5f}.")


if __name__ == "__main__":
    auto_cli(main)
