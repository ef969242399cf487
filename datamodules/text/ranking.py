"""The rivals among which a held-out link's target is ranked."""

import numpy as np

from zoo.graph.partners import Partners

FEWEST_IN_POOL = 3
"""Times the number of candidates."""


def draw_candidates(
    links: np.ndarray, others: np.ndarray, known: Partners, count: int, rng: np.random.Generator
) -> np.ndarray:
    """For each link, its target and then ``count - 1`` distinct nodes with no link to its source.

    As in the papers, rivals are the other links' targets, so that popularity alone ranks nothing
    first. Where those are few, some of ``others`` join them.
    """
    lacking = FEWEST_IN_POOL * count - len(np.unique(links[1]))
    extra = rng.permutation(np.setdiff1d(others, links[1]))[: max(0, lacking)]
    pool = rng.permutation(np.r_[links[1], extra])
    candidates = np.full((links.shape[1], count), -1)
    candidates[:, 0] = links[1]
    for row, source in enumerate(links[0]):
        barred = np.r_[source, known.of(links[0, row : row + 1]).indices]
        drawn = np.empty(0, np.int64)
        size = FEWEST_IN_POOL * (count + len(barred))
        for among in (pool, others):
            drawn = np.r_[
                drawn, among[rng.choice(len(among), min(size, len(among)), replace=False)]
            ]
            drawn = drawn[np.sort(np.unique(drawn, return_index=True)[1])]
            rivals = drawn[~np.isin(drawn, barred)][: count - 1]
            if len(rivals) == count - 1:
                break
        candidates[row, 1 : 1 + len(rivals)] = rivals
    return candidates
