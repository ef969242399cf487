"""Dropout."""

from torch import Tensor

from zoo.ops.backends import backend_for


def dropout(x: Tensor, p: float, training: bool = True) -> Tensor:
    """Zero each element with probability ``p`` and scale the rest by ``1 / (1 - p)``.

    The mask is drawn from torch's global generator and does not depend on the number of threads.
    """
    if not 0 <= p <= 1:
        raise ValueError(f"the dropout rate must lie between 0 and 1, got {p}")
    return backend_for(x).dropout(x, p) if training and p > 0 else x
