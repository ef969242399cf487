"""Scoring by a benchmark's own code."""

import sys
from importlib import import_module

import numpy as np


def ogb_scores(name: str, answers: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """Score class numbers ``[n]`` with the ``Evaluator`` of an ``ogbn-*`` set."""
    import_ogb_offline()
    from ogb.nodeproppred import Evaluator

    scores = Evaluator(name).eval({"y_true": truth[:, None], "y_pred": answers[:, None]})
    return {"accuracy": scores["acc"]}


def import_ogb_offline() -> None:
    """Importing ogb asks PyPI for its latest version, unless ``outdated`` cannot be imported."""
    loaded = sys.modules.get("outdated")
    sys.modules["outdated"] = None  # type: ignore[assignment]
    try:
        import_module("ogb")
    finally:
        del sys.modules["outdated"]
        if loaded:
            sys.modules["outdated"] = loaded
