"""Which classes the model gets right, and which it takes for each other."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from recipes.core.report.evidence import Classified, Section
from recipes.core.report.tally import Tally

MAX_MATRIX, MAX_ROWS, MAX_PAIRS = 30, 500, 5


def classes(run: Classified) -> Section:
    """Scores by class, under a confusion matrix or, with several labels a node, the worst swaps."""
    truth, chosen, _ = run.test
    names, tally = run.labels.classes, Tally.of(truth, chosen)
    # Sparse, since the classes squared may be far more than the mistakes.
    swaps = csr_array(truth & ~chosen, dtype=np.int64).T @ csr_array(chosen & ~truth)
    order = np.argsort(-tally.actual, stable=True)
    order = order[(tally.actual + tally.predicted)[order] > 0]
    rivals, f1 = swaps.argmax(axis=1), tally.f1
    rows = [
        {
            "name": names[n],
            "actual": tally.actual[n],
            "predicted": tally.predicted[n],
            "right": tally.right[n],
            "f1": f1[n],
            "rival": names[rivals[n]],
            "swapped": swaps[n, rivals[n]],
        }
        for n in order[:MAX_ROWS]
    ]
    values: dict[str, Any] = {"rows": rows, "tested": len(order)}
    if run.labels.multilabel:
        values |= {"outcomes": _outcomes(truth, chosen), "pairs": _pairs(swaps, names)}
    else:
        values["matrix"] = _matrix(truth.argmax(axis=1), chosen.argmax(axis=1), order, len(names))
    return Section("classes", "Classes", values)


def _matrix(truth: np.ndarray, chosen: np.ndarray, order: np.ndarray, size: int) -> list[list[int]]:
    """Counts for the largest classes; the rest share a last row and column."""
    side = min(len(order), MAX_MATRIX)
    place = np.zeros(size, np.int64)
    place[order] = np.minimum(np.arange(len(order)), side - 1)
    cells = np.bincount(side * place[truth] + place[chosen], minlength=side**2)
    return cells.reshape(side, side).tolist()


def _outcomes(truth: np.ndarray, chosen: np.ndarray) -> dict[str, int]:
    missing, extra = (truth & ~chosen).any(axis=1), (chosen & ~truth).any(axis=1)
    return {
        "Exactly right": (~missing & ~extra).sum(),
        "Some labels missed": (missing & ~extra).sum(),
        "Wrong labels added": (~missing & extra).sum(),
        "Both kinds of error": (missing & extra).sum(),
    }


def _pairs(swaps: csr_array, names: tuple[str, ...]) -> list[tuple[str, str, int]]:
    cells = swaps.tocoo()
    worst = np.argsort(-cells.data, stable=True)[:MAX_PAIRS]
    return [(names[cells.row[n]], names[cells.col[n]], cells.data[n]) for n in worst]
