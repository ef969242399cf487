"""The graph's own numbers as features."""

import numpy as np
from scipy.sparse import csr_array, diags_array

from zoo.errors import InputError
from zoo.features.featurizer import Featurizer, Fitted, State
from zoo.features.weighting import inverse_document_frequency, scale_rows, weigh_counts
from zoo.graph import Graph, Matrix
from zoo.graph.rows import filled_rows


class Given(Featurizer):
    """A node type's ``x``, sparse if mostly zero, brought to rows of about unit norm.

    Sparse counts are weighted as in TF-IDF. Dense numbers are standardised. Other sparse numbers
    are scaled but not centred, which would fill them in.
    """

    needs = "numbers (x)"
    reads = "x"

    def fit_transform(self, graph: Graph, node_type: str) -> Fitted | None:
        x = graph.nodes[node_type].x
        if x is None or not (filled := filled_rows(x)).any():
            return None
        # Blank rows are missing data: they say nothing of how sparse or large the rest is.
        sparse = bool((x != 0).sum() < filled.sum() * x.shape[1] / 2)
        x = _convert(x, sparse)
        state: State = {"width": x.shape[1], "sparse": sparse}
        if not self.settings.raw:
            state |= _fit_sparse(x, filled) if sparse else _fit_dense(x[filled])
        return state, _normalise(x, state)

    def transform(self, graph: Graph, node_type: str, state: State) -> Matrix:
        nodes = graph.nodes[node_type]
        x = csr_array((len(nodes), state["width"])) if nodes.x is None else nodes.x
        if x.shape[1] != state["width"]:
            raise InputError(
                f"The {node_type!r} nodes have {x.shape[1]} numbers each, but the features were "
                f"fitted on {state['width']}. Give the same columns, or fit again."
            )
        return _normalise(_convert(x, state["sparse"]), state)

    def columns(self, node_type: str, state: State) -> list[str]:
        return [f"x[{number}]" for number in range(state["width"])]


def _convert(x: Matrix, sparse: bool) -> Matrix:
    """Copy to float64, in which large offsets such as timestamps can be centred."""
    if not sparse:
        return np.array(x.toarray() if isinstance(x, csr_array) else x, np.float64)
    converted = csr_array(x, dtype=np.float64, copy=True)
    converted.sum_duplicates()
    converted.eliminate_zeros()
    return converted


def _fit_sparse(x: csr_array, filled: np.ndarray) -> State:
    totals = x.sum(axis=0)
    # A column that outweighs all the others together is a measurement beside one-hot flags, such
    # as a price. Normalising the rows would erase both it and them.
    if x.data.min() > 0 and totals.max() <= totals.sum() / 2:
        return {"idf": inverse_document_frequency(x)}
    squares, entries = x.power(2).sum(axis=0), x.count_nonzero(axis=0)
    typical_square = np.divide(squares, entries, out=np.ones(x.shape[1]), where=entries > 0)
    return {"scale": 1 / np.sqrt(typical_square * x.nnz / filled.sum())}


def _fit_dense(x: np.ndarray) -> State:
    # A constant column is left uncentred, or an x of all ones would turn blank.
    mean = np.where(np.ptp(x, axis=0) > 0, x.mean(axis=0), 0)
    variance = np.square(x - mean).mean(axis=0)
    spread = np.sqrt(variance * np.count_nonzero(variance))
    return {"mean": mean, "scale": np.divide(1, spread, out=np.zeros_like(mean), where=spread > 0)}


def _normalise(x: Matrix, state: State) -> Matrix:
    if "idf" in state:
        return weigh_counts(x, state["idf"])
    if "mean" in state:
        standard = (x - state["mean"]) * state["scale"]
        # A row that equals the mean must not pass for a blank one.
        standard[~filled_rows(standard)] = np.finfo(np.float32).eps
        return scale_rows(standard, filled_rows(x).astype(float))
    if "scale" in state:
        x = (x @ diags_array(state["scale"])).sorted_indices()
    return x.astype(np.float32)
