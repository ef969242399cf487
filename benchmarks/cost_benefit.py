"""What each text feature scores and costs, and how many keywords are enough (Tables 4.2-4.5).

    python -m benchmarks.cost_benefit --llm HuggingFaceTB/SmolLM2-360M-Instruct
    python -m benchmarks.cost_benefit --llm HuggingFaceTB/SmolLM2-360M-Instruct --parts [costs]

Only costs needs a quiet machine. An interrupted run goes on where it stopped. Delete --out after
changing the code.
"""

import json
import os
import shutil
import statistics
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal
from unittest.mock import patch

import numpy as np
from jsonargparse import auto_cli
from scipy.sparse import csr_array

import datamodules
from benchmarks.comparison import gain_cells, mean_and_error, print_header, print_row
from benchmarks.harness import seconds
from datamodules import NodeDataModule
from recipes.classify import recipe
from recipes.core import RunSettings, configure, fit_seed
from recipes.core.features import uses_llm, with_pinned_models
from zoo.features import FeatureSettings, build
from zoo.features.keywords.extraction import extract
from zoo.graph import Graph, Matrix, Nodes
from zoo.ops import keep_freed_memory
from zoo.storage import cache_folder, fingerprint, write_atomically

Part = Literal["accuracy", "sweep", "costs"]

PIPELINES = ("tfidf", "keywords", "keywords_dense", "sbert", "tfidf+sbert", "tfidf+keywords")
GRID = [
    {"model.feature_dropout": sparse, "model.dense_feature_dropout": dense}
    for sparse, dense in ((0.2, 0.0), (0.5, 0.1), (0.8, 0.3))
]
TIMED_EPOCHS, TIMED_FITS = 30, 3


@dataclass(frozen=True)
class Study:
    """One graph, the settings that all its fits share, and the folder that keeps their results."""

    graph: Graph
    shared: dict[str, Any]
    seeds: int
    out: Path

    def settings(self, overrides: dict[str, Any]) -> RunSettings:
        settings = configure(recipe, self.shared | overrides)
        return replace(settings, features=with_pinned_models(settings.features))

    def data(self, overrides: dict[str, Any]) -> NodeDataModule:
        return NodeDataModule(self.graph, self.settings(overrides).features)

    def kept(self, key: dict[str, Any], measure: Callable[[], Any]) -> Any:
        """Measure something, unless the folder holds it."""
        path = self.out / f"{fingerprint(key)}.json"
        if not path.exists():
            write_atomically(path, json.dumps({"key": key, "value": measure()}).encode())
        return json.loads(path.read_bytes())["value"]

    def tuned(self, data: NodeDataModule, backbone: str) -> tuple[np.ndarray, np.ndarray]:
        """Validation and test micro-F1 in percent, by seed.

        Each split chooses from the grid for itself: others' validation nodes are its test nodes.
        """
        matrices = fingerprint({name: nodes.x for name, nodes in data.graph.nodes.items()})

        def fit(seed: int, overrides: dict[str, Any]) -> list[float]:
            settings = configure(recipe, self.shared | overrides)
            _, result = fit_seed(recipe, settings, data.with_seed(seed))
            return [100 * result.val["micro_f1"], 100 * result.test["micro_f1"]]

        chosen = []
        for seed in range(self.seeds):
            points = [point | {"model.backbone": backbone} for point in GRID]
            keys = [{"features": matrices, "seed": seed, **point} for point in points]
            fits = map(self.kept, keys, (partial(fit, seed, point) for point in points))
            chosen.append(max(fits, key=lambda scores: scores[0]))
        validation, test = np.transpose(chosen)
        return validation, test


def accuracy(study: Study, pipelines: tuple[str, ...], backbones: tuple[str, ...]) -> None:
    """Print each pipeline's micro-F1 on each backbone."""
    print_header("Features", "Backbone", "Validation", "Test", "Against tfidf", "By split")
    tfidf = study.data({"features": "tfidf"})
    for name in pipelines:
        data = study.data({"features": name})
        for backbone in backbones:
            print_row([name, backbone, *_score_cells(study, data, tfidf, backbone)])


def sweep(study: Study, counts: tuple[int, ...]) -> None:
    """Print GAT's micro-F1 by the number of keywords."""
    print_header("K", "Keywords a text", "kB", "Validation", "Test", "Against tfidf", "By split")
    tfidf = study.data({"features": "tfidf"})
    # Largest first, since a grounded list holds every shorter one.
    for count in sorted(counts, reverse=True):
        data = study.data({"features": "keywords", "features.num_keywords": count})
        found = np.mean([len(each) for lists in data.pipeline.keywords.values() for each in lists])
        cells = _score_cells(study, data, tfidf, "gat")
        print_row([count, f"{found:.1f}", _kilobytes(data.graph), *cells])


def costs(study: Study, pipelines: tuple[str, ...], backbones: tuple[str, ...], asked: int) -> None:
    """Print the seconds to featurise with no cache, the bytes, and the time of an epoch."""
    print_header("Features", "LLM s", "Other s", "kB", *(f"{name} epoch ms" for name in backbones))
    modules = {name: study.data({"features": name}) for name in pipelines}
    key = {"features": [data.schema.features for data in modules.values()], "on": backbones}
    epochs = study.kept(key, lambda: _epoch_seconds(study, modules, backbones))
    for name, data in modules.items():
        features, llm = study.settings({"features": name}).features, 0.0
        if uses_llm(features):
            asking = study.settings({"features": "keywords"}).features
            measure = partial(_llm_seconds, study.graph, asking, asked)
            llm = study.kept({"llm": repr(asking), "texts": asked}, measure)
        other = study.kept({"other": repr(features)}, partial(_seconds, study.graph, features))
        times = (f"{1000 * statistics.median(epochs[name][each]):.1f}" for each in backbones)
        print_row([name, f"{llm:,.0f}", f"{other:,.2f}", _kilobytes(data.graph), *times])


def _score_cells(
    study: Study, data: NodeDataModule, baseline: NodeDataModule, backbone: str
) -> list[str]:
    validation, test = study.tuned(data, backbone)
    gain = gain_cells(test, study.tuned(baseline, backbone)[1])
    return [mean_and_error(validation), mean_and_error(test), *gain]


def _kilobytes(graph: Graph) -> str:
    def size(x: Matrix) -> int:
        arrays = (x.data, x.indices, x.indptr) if isinstance(x, csr_array) else (x,)
        return sum(array.nbytes for array in arrays)

    return f"{sum(size(n.x) for n in graph.nodes.values() if n.x is not None) / 1000:,.0f}"


def _epoch_seconds(
    study: Study, modules: dict[str, NodeDataModule], backbones: tuple[str, ...]
) -> dict[str, dict[str, list[float]]]:
    """Of training and validating, with the pipelines in turns."""
    times: dict[str, dict[str, list[float]]] = {name: {} for name in modules}
    for backbone in backbones * TIMED_FITS:
        fixed = {"trainer.max_epochs": TIMED_EPOCHS, "trainer.patience": None}
        settings = configure(recipe, study.shared | fixed | {"model.backbone": backbone})
        for name, data in modules.items():
            _, fit = fit_seed(recipe, settings, data, test=False)
            times[name].setdefault(backbone, []).append(fit.seconds / fit.epochs)
    return times


def _llm_seconds(graph: Graph, features: FeatureSettings, asked: int) -> float:
    """Ask afresh about a sample of the texts, and scale its time to all of them."""
    texts = sorted({text for nodes in graph.nodes.values() for text in _texts(nodes)})
    sample = [texts[row] for row in np.random.default_rng(0).permutation(len(texts))[:asked]]
    with _fresh_cache(keep_replies=False):
        return extract(sample, features).seconds * len(texts) / len(sample)


def _seconds(graph: Graph, features: FeatureSettings) -> float:
    """Of all but the LLM, with the libraries imported beforehand."""
    few = _texts(graph.nodes[graph.target])[:50]
    with _fresh_cache(keep_replies=True):
        build(features).fit(Graph({"few": Nodes(list(map(str, range(len(few)))), few)}))
    with _fresh_cache(keep_replies=True):
        return seconds(lambda: build(features).fit(graph))


def _texts(nodes: Nodes) -> list[str]:
    return [] if nodes.text is None else list(filter(str.strip, nodes.text))


@contextmanager
def _fresh_cache(*, keep_replies: bool) -> Iterator[None]:
    with TemporaryDirectory() as folder:
        if keep_replies and (replies := cache_folder() / "replies").exists():
            shutil.copytree(replies, Path(folder, replies.name))
        with patch.dict(os.environ, TAGZOO_CACHE=folder):
            yield


def main(
    data: str = "citeseer",
    llm: str | None = None,
    llm_url: str | None = None,
    parts: tuple[Part, ...] = ("accuracy", "sweep"),
    pipelines: tuple[str, ...] = PIPELINES,
    backbones: tuple[str, ...] = ("gcn", "gat", "sage"),
    counts: tuple[int, ...] = (5, 10, 15, 20, 25, 30),
    seeds: int = 5,
    timed_texts: int = 256,
    out: Path = Path("runs/benchmarks/cost_benefit"),
) -> None:
    """Print a table for each part. Scores are means with their standard errors.

    Args:
        counts: The values of K that sweep tries.
        timed_texts: How many texts costs puts to the LLM afresh. Its time is scaled up from them.
    """
    keep_freed_memory()
    graph = datamodules.load(data).with_labelled_nodes()
    folder = out / fingerprint({"nodes": graph.nodes, "edges": graph.edges})
    study = Study(graph, {"llm.name": llm, "llm.url": llm_url}, seeds, folder)
    tables = {
        "accuracy": partial(accuracy, study, pipelines, backbones),
        "sweep": partial(sweep, study, counts),
        "costs": partial(costs, study, pipelines, backbones, timed_texts),
    }
    for part in parts:
        tables[part]()
        print()


if __name__ == "__main__":
    auto_cli(main)
