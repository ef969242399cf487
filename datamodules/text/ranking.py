"""The rivals among which a held-out link's target is ranked."""

import numpy as np

from zoo.graph.textual import PairSet

FEWEST_IN_POOL = 3
"""Times the number of candidates."""


def draw_candidates(
    links: np.ndarray, others: np.ndarray, known: PairSet, count: int, rng: np.random.Generator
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
        for size in (min(FEWEST_IN_POOL * count, len(pool)), len(pool)):
            drawn = pool[rng.choice(len(pool), size, replace=False)]
            drawn = drawn[np.sort(np.unique(drawn, return_index=True)[1])]
            rivals = drawn[(drawn != source) & ~known.holds(source, drawn)][: count - 1]
            if len(rivals) == count - 1:
                break
        candidates[row, 1 : 1 + len(rivals)] = rivals
    return candidates
