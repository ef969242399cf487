"""The text-only baseline: logistic regression on the target nodes' own features."""

from collections.abc import Iterator
from itertools import cycle, islice
from math import ceil
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from sklearn.preprocessing import normalize
from torch import Tensor

from datamodules import NodeDataModule
from recipes.core.features import uses_llm
from recipes.core.recipe import RunSettings
from recipes.core.report.tally import Tally, as_flags
from recipes.core.results import majority_scores
from zoo.features.pipeline import join_blocks
from zoo.features.prop.featurizer import GraphFeaturizer
from zoo.features.tfidf import Tfidf
from zoo.features.workshop import OpenModels, Workshop
from zoo.graph import Labels, Matrix, Split
from zoo.nn.features import as_features, multiply

PENALTIES = (0.02, 0.2, 2.0)
"""Of the squared weights against the summed loss: scikit-learn's ``1 / C``."""
THRESHOLDS = (0.0, -0.4, -0.8, -1.2, -1.6)
"""Logits above which a multi-label model says yes. Rare labels need less than even odds."""
MIN_BATCHES, MAX_BATCH_SIZE = 8, 2048
MAX_EPOCHS, PATIENCE_STEPS = 50, 64
MAX_STEPS = 600
"""The step size has fallen to a twentieth by then. This bounds the time on any graph."""


class Linear(NamedTuple):
    """A linear model, and how its logits become labels."""

    weight: Tensor
    bias: Tensor
    threshold: float
    never_empty: bool


def text_only_scores(settings: RunSettings, data: NodeDataModule) -> dict[str, float]:
    """Test scores of a model that has the run's features and split, but sees no links.

    Validation chooses its penalty, epoch and threshold, by the score that selects the run's own
    model. Where the target nodes have no features of their own, it is the majority class.
    """
    labels, split = data.graph.nodes[data.graph.target].labels, data.split
    assert labels is not None
    x = _own_features(data)
    if x is None:
        return majority_scores(labels, split)
    if settings.features.raw and uses_llm(settings.features):
        x = normalize(x)  # The penalties suit rows of unit norm, which raw counts are far from.
    monitor = settings.monitor
    best_score, best = -1.0, None
    for penalty in PENALTIES:
        score, model = _fit(x, labels, split, penalty, monitor, data.seed)
        if score < best_score:
            break
        best_score, best = score, model
    assert best is not None
    logits = (multiply(x[split.test], best.weight) + best.bias).numpy()
    return _scores(logits, best, labels, split.test)


def _own_features(data: NodeDataModule) -> Matrix | None:
    """The target nodes' features, with plain TF-IDF for whatever has heard their neighbours."""
    target, pipeline = data.graph.target, data.pipeline
    nodes, parts = data.graph.nodes[target], pipeline.parts(target)
    spread = {name for name, (part, _) in parts.items() if isinstance(part, GraphFeaturizer)}
    if nodes.x is None or not (linked := spread | parts.keys() & {"links"}):
        return nodes.x
    own = np.flatnonzero([column.part not in linked for column in pipeline.columns(target)])
    blocks = [nodes.x[:, own]] if len(own) else []
    if spread and "tfidf" not in parts:
        words = Tfidf(pipeline.settings, Workshop(OpenModels())).fit_transform(data.graph, target)
        blocks += [words[1]] if words else []
    return join_blocks(blocks)


def _fit(
    x: Matrix, labels: Labels, split: Split, penalty: float, monitor: str, seed: int
) -> tuple[float, Linear]:
    """The best validation score under one penalty, and the model that had it."""
    never_empty = not labels.multilabel or bool(labels.values[split.train].any(axis=1).all())
    held_out = x[split.val]
    best_score, best_steps = -1.0, 0
    for steps, weight, bias in _epochs(x, labels, split.train, penalty, seed):
        logits = (multiply(held_out, weight) + bias).numpy()
        for threshold in THRESHOLDS if labels.multilabel else (np.inf,):
            model = Linear(weight, bias, threshold, never_empty)
            if (score := _scores(logits, model, labels, split.val)[monitor]) > best_score:
                best_score, best_steps, best = score, steps, model
        if steps - best_steps >= PATIENCE_STEPS:
            break
    return best_score, best


def _epochs(
    x: Matrix, labels: Labels, train: np.ndarray, penalty: float, seed: int
) -> Iterator[tuple[int, Tensor, Tensor]]:
    """After each pass of mini-batch Adam, the steps so far and a copy of the weights.

    With hundreds of classes, scikit-learn's solvers would take as long as the run's own fit.
    """
    count = min(max(MIN_BATCHES, ceil(len(train) / MAX_BATCH_SIZE)), len(train))
    parts = np.array_split(np.random.default_rng(seed).permutation(train), count)
    frequency = (labels.sizes(train) + 0.5) / (len(train) + 1)
    prior = torch.tensor(frequency, dtype=torch.float32)
    bias = (prior.logit() if labels.multilabel else prior.log()).requires_grad_()
    weight = torch.zeros(x.shape[1], len(bias), requires_grad=True)
    cross_entropy = F.binary_cross_entropy_with_logits if labels.multilabel else F.cross_entropy
    dtype = torch.float32 if labels.multilabel else torch.int64
    # This eps is one row's gradient. With less, a rare word moves as fast as a common one.
    optimizer = torch.optim.Adam([bias], lr=0.3, eps=0.2 / len(parts[0]), fused=True)
    optimizer.add_param_group({"params": [weight], "weight_decay": penalty / len(train)})
    schedule = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.995)
    last = min(MAX_EPOCHS * count, MAX_STEPS)
    for step, part in enumerate(islice(cycle(parts), last), 1):
        logits = multiply(as_features(x[part]), weight) + bias
        truth = torch.from_numpy(labels.values[part]).to(dtype)
        optimizer.zero_grad()
        (cross_entropy(logits, truth, reduction="sum") / len(part)).backward()
        optimizer.step()
        schedule.step()
        if step % count == 0 or step == last:
            yield step, weight.detach().clone(), bias.detach().clone()


def _scores(
    logits: np.ndarray, model: Linear, labels: Labels, rows: np.ndarray
) -> dict[str, float]:
    chosen = logits > model.threshold
    chosen[np.arange(len(rows)), logits.argmax(axis=1)] |= model.never_empty
    return Tally.of(as_flags(labels, rows), chosen).scores(labels.multilabel)
