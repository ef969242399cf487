"""The splits of IMDB and DBLP in Fu et al., MAGNN (WWW 2020)."""

import numpy as np
from sklearn.model_selection import train_test_split

from zoo.graph import Nodes, Split

SEED = 1566911444
PART_SIZE = 400


def read_split(nodes: Nodes) -> Split:
    """Redraw the split: 400 nodes validate, 400 train, and the rest test."""
    rest, val = train_test_split(np.arange(len(nodes)), test_size=PART_SIZE, random_state=SEED)
    train, test = train_test_split(rest, test_size=len(rest) - PART_SIZE, random_state=SEED)
    return Split(np.sort(train), np.sort(val), np.sort(test))
