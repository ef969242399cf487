"""A table's numeric columns as features."""

import numpy as np

from zoo.errors import InputError
from zoo.features.featurizer import Featurizer, Fitted, State
from zoo.graph import Graph, Layout

MOST_DEVIATIONS = 10
"""Beyond this, one stray value would drown out its row's text and its neighbours."""


class Numeric(Featurizer):
    """Each numeric column standardised, followed by a flag for each that is missing."""

    needs = "numeric columns"
    reads = "numeric"

    def fit_transform(self, graph: Graph, node_type: str) -> Fitted | None:
        numeric = graph.nodes[node_type].numeric
        if numeric is None or np.isnan(numeric).all():
            return None
        train = self.workshop.train
        own_rows = train is not None and node_type == graph.target
        known = np.ma.masked_invalid(numeric[train] if own_rows else numeric)
        # Rounding gives a constant column a tiny deviation, which must not be blown up.
        varies = (known.max(axis=0) > known.min(axis=0)).filled(False)
        deviation = known.std(axis=0).filled(0)
        scale = np.divide(1, deviation, out=np.zeros(len(varies)), where=varies & (deviation > 0))
        state = {"mean": known.mean(axis=0).filled(0), "scale": scale}
        return state, self.transform(graph, node_type, state)

    def transform(self, graph: Graph, node_type: str, state: State) -> np.ndarray:
        nodes, width = graph.nodes[node_type], len(state["mean"])
        numeric = np.full((len(nodes), width), np.nan) if nodes.numeric is None else nodes.numeric
        if numeric.shape[1] != width:
            raise InputError(
                f"The {node_type!r} nodes have {numeric.shape[1]} numeric columns, but the "
                f"features were fitted on {width}. Give the same columns, or fit again."
            )
        missing = np.isnan(numeric)
        standard = np.where(missing, 0, (numeric - state["mean"]) * state["scale"])
        x = np.hstack([standard.clip(-MOST_DEVIATIONS, MOST_DEVIATIONS), missing]) / np.sqrt(width)
        # A row that equals the mean must not pass for a blank one.
        x[~x.any(axis=1), 0] = np.finfo(np.float32).eps
        return x.astype(np.float32)

    def columns(self, node_type: str, state: State) -> list[str]:
        numbered = [f"numeric[{number}]" for number in range(len(state["mean"]))]
        measured = numeric_columns(self.workshop.layout, node_type) or numbered
        return [*measured, *(f"{name} missing" for name in measured)]


def numeric_columns(layout: Layout | None, node_type: str) -> list[str]:
    """The names of a type's numeric columns, if a layout gives them."""
    tables = [table for table in layout.tables.values() if table.settings.numeric] if layout else []
    # A folder's table holds several types, and an edge table's rows may have been renamed.
    own = [table for table in tables if table.kind == node_type] or tables
    return list(own[0].settings.numeric) if len(own) == 1 else []
