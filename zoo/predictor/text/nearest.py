"""Each node's best candidates, without ever holding all pairs' scores."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

SCORES_AT_ONCE = 1 << 23

Barred = Callable[[slice], tuple[np.ndarray, np.ndarray]]
"""For some of the queries, the rows and columns of the scores that may not be chosen."""


def best_candidates(
    queries: Tensor, candidates: Tensor, count: int, barred: Barred | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The scores and positions ``[queries, count or fewer]``, best first; -inf is no candidate."""
    count = min(count, len(candidates))
    scores = torch.empty(len(queries), count)
    places = torch.empty(len(queries), count, dtype=torch.long)
    step = max(1, SCORES_AT_ONCE // max(1, len(candidates)))
    for start in range(0, len(queries), step):
        part = slice(start, start + step)
        products = queries[part] @ candidates.T
        if barred:
            products.numpy()[barred(part)] = -np.inf
        scores[part], places[part] = products.topk(count)
    return scores.numpy(), places.numpy()
