"""What the benchmarks of text features share: fits and timings that are kept on disk."""

import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self
from unittest.mock import patch

import numpy as np
from scipy.sparse import csr_array

import datamodules
from benchmarks.harness import seconds
from datamodules import NodeDataModule
from recipes.classify import recipe
from recipes.core import RunSettings, configure, fit_seed
from recipes.core.features import with_pinned_models
from zoo.features import FeatureSettings, build
from zoo.features.keywords.extraction import extract
from zoo.graph import Graph, Matrix, Nodes
from zoo.ops import keep_freed_memory
from zoo.storage import cache_folder, fingerprint, write_atomically

GRID = tuple(
    {"model.feature_dropout": sparse, "model.dense_feature_dropout": dense}
    for sparse, dense in ((0.2, 0.0), (0.5, 0.1), (0.8, 0.3))
)


@dataclass(frozen=True)
class Study:
    """One graph, the settings that all its fits share, and the folder that keeps their results."""

    graph: Graph
    shared: dict[str, Any]
    seeds: int
    out: Path
    grid: tuple[dict[str, Any], ...] = GRID

    @classmethod
    def of(cls, data: str, llm: str | None, llm_url: str | None, seeds: int, out: Path) -> Self:
        keep_freed_memory()
        graph = datamodules.load(data).with_labelled_nodes()
        folder = out / graph.fingerprint()
        return cls(graph, {"llm.name": llm, "llm.url": llm_url}, seeds, folder)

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
            points = [point | {"model.backbone": backbone} for point in self.grid]
            keys = [{"features": matrices, "seed": seed, **point} for point in points]
            fits = map(self.kept, keys, (partial(fit, seed, point) for point in points))
            chosen.append(max(fits, key=lambda scores: scores[0]))
        validation, test = np.transpose(chosen)
        return validation, test

    def llm_seconds(self, asked: int) -> float:
        """For all texts' keywords, scaled up from a sample that is asked afresh."""
        asking = self.settings({"features": "keywords"}).features
        measure = partial(_llm_seconds, self.graph, asking, asked)
        return self.kept({"llm": repr(asking), "texts": asked}, measure)

    def other_seconds(self, features: FeatureSettings) -> float:
        """To featurise with nothing in the cache but the LLM's replies."""
        return self.kept({"other": repr(features)}, partial(_seconds, self.graph, features))


def kilobytes(graph: Graph) -> str:
    """The size of all features."""

    def size(x: Matrix) -> int:
        arrays = (x.data, x.indices, x.indptr) if isinstance(x, csr_array) else (x,)
        return sum(array.nbytes for array in arrays)

    return f"{sum(size(n.x) for n in graph.nodes.values() if n.x is not None) / 1000:,.0f}"


def _llm_seconds(graph: Graph, features: FeatureSettings, asked: int) -> float:
    """Ask afresh about a sample of the texts, and scale its time to all of them."""
    texts = sorted({text for nodes in graph.nodes.values() for text in _texts(nodes)})
    sample = [texts[row] for row in np.random.default_rng(0).permutation(len(texts))[:asked]]
    with fresh_cache(keep_replies=False):
        return extract(sample, features).seconds * len(texts) / len(sample)


def _seconds(graph: Graph, features: FeatureSettings) -> float:
    """Of all but the LLM, with the libraries imported beforehand."""
    few = _texts(graph.nodes[graph.target])[:50]
    with fresh_cache(keep_replies=True):
        build(features).fit(Graph({"few": Nodes(list(map(str, range(len(few)))), few)}))
    with fresh_cache(keep_replies=True):
        return seconds(lambda: build(features).fit(graph))


def _texts(nodes: Nodes) -> list[str]:
    return [] if nodes.text is None else list(filter(str.strip, nodes.text))


@contextmanager
def fresh_cache(*, keep_replies: bool) -> Iterator[None]:
    """Work with a cache that is empty, or holds a copy of the LLM replies."""
    with TemporaryDirectory() as folder:
        if keep_replies and (replies := cache_folder() / "replies").exists():
            shutil.copytree(replies, Path(folder, replies.name))
        with patch.dict(os.environ, TAGZOO_CACHE=folder):
            yield
