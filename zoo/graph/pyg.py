"""Conversion from and to PyTorch Geometric. ``Graph`` imports this only when asked to convert."""

import warnings
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array, issparse
from torch import Tensor
from torch_geometric.data import Data, HeteroData
from torch_geometric.data.storage import BaseStorage

from zoo.errors import InputError, require_choice
from zoo.graph.graph import Graph
from zoo.graph.parts import Edges, Labels, Matrix, Nodes, Split
from zoo.graph.schema import Relation

HOMOGENEOUS = Relation("node", "to", "node")
"""The names that the nodes and edges of a ``Data`` get."""
MASKS = ("train_mask", "val_mask", "test_mask")
EDGE_NUMBERS = ("edge_weight", "edge_attr")
MAX_UNUSED_CLASSES = 1000
"""A sample of a graph may have more classes than nodes, but not many more."""


def from_pyg(data: Data | HeteroData, target: str | None) -> Graph:
    """Read the graph, with the labels and masks of the target type alone."""
    if isinstance(data, HeteroData):
        node_stores, edge_stores = dict(data.node_items()), dict(data.edge_items())
    elif isinstance(data, Data):
        node_stores = {HOMOGENEOUS.source: data.stores[0]}
        edge_stores = {HOMOGENEOUS: data.stores[0]}
    else:
        raise InputError(
            f"Expected PyG's Data or HeteroData, not a {type(data).__name__}. "
            "For a PyG data set, pass its graph: dataset[0]."
        )
    if any(name in store for store in edge_stores.values() for name in EDGE_NUMBERS):
        warnings.warn(
            "edge_weight and edge_attr are not read: every edge counts the same. Remove the edges "
            "that should not count, and delete those attributes to silence this.",
            stacklevel=3,
        )
    target = _choose_target(node_stores, target)
    edges = _without_reverses(
        {
            Relation(*key): _read_edges(store)
            for key, store in edge_stores.items()
            if any(name in store for name in ("edge_index", "adj_t", "adj"))
        }
    )
    # PyG needs no store for a type that has no attributes.
    for source, _, destination in edges:
        node_stores = node_stores | {t: {} for t in (source, destination) if t not in node_stores}
    nodes = {
        name: _read_nodes(store, _count_nodes(name, store, edges), is_target=name == target)
        for name, store in node_stores.items()
    }
    return Graph(nodes, edges)


def to_pyg(graph: Graph) -> Data | HeteroData:
    """Write the attributes that ``from_pyg`` reads."""
    nodes = {name: _write_nodes(nodes) for name, nodes in graph.nodes.items()}
    edges = {tuple(relation): _write_edges(edges) for relation, edges in graph.edges.items()}
    if len(nodes) == 1 and len(edges) <= 1:
        return Data(**nodes[graph.target], **next(iter(edges.values()), {}))
    return HeteroData(nodes | edges)


def _choose_target(stores: dict[str, BaseStorage], target: str | None) -> str | None:
    labelled = [name for name, store in stores.items() if "y" in store]
    if target is not None:
        require_choice("labelled node type", target, labelled)
        return target
    candidates = [name for name in labelled if "train_mask" in stores[name]] or labelled
    if len(candidates) > 1:
        raise InputError(
            f"Several node types have labels: {', '.join(candidates)}. "
            f"Choose one, as in Graph.from_pyg(data, target={candidates[0]!r})."
        )
    return next(iter(candidates), None)


def _count_nodes(name: str, store: BaseStorage, edges: dict[Relation, Edges]) -> int:
    """Count as PyG does, except that labels and texts count too, and that no warning is given."""
    if "num_nodes" in store:
        return int(store["num_nodes"])
    for key in ("x", "ids", "text", "train_mask", "y"):
        if key in store:
            value = store[key]
            # A single y is a label of the whole graph, which _read_labels refuses.
            if key != "y" or np.shape(value)[:1] > (1,):
                return value.shape[0] if hasattr(value, "shape") else len(value)
    ends = [
        int(relation_edges.index[side].max(initial=-1))
        for relation, relation_edges in edges.items()
        for side, end in enumerate((relation.source, relation.target))
        if end == name
    ]
    return max(ends, default=-1) + 1


def _read_nodes(store: BaseStorage, count: int, is_target: bool) -> Nodes:
    labels = _read_labels(store["y"], store.get("classes"), count) if is_target else None
    return Nodes(
        ids=list(map(str, _as_list(store["ids"]) if "ids" in store else range(count))),
        text=_as_list(store["text"]) if "text" in store else None,
        x=_read_numbers(store["x"]) if "x" in store else None,
        labels=labels,
        split=_read_split(store, count) if is_target and "train_mask" in store else None,
    )


def _read_numbers(x: Any) -> Matrix:
    numbers = _as_matrix(x)
    return numbers[:, None] if numbers.ndim == 1 else numbers


def _read_labels(y: Any, classes: Any, count: int) -> Labels:
    values = _as_matrix(y)
    values = values.toarray() if isinstance(values, csr_array) else values
    if values.shape[:1] != (count,):
        raise InputError(
            f"y has shape {values.shape}, but there are {count} nodes. Give one label for each "
            "node, or -1 for none; labels of whole graphs are not supported."
        )
    if values.shape[1:] == (1,):
        values = values[:, 0]
    if values.dtype.kind not in "biuf":
        raise InputError("y must hold class numbers. Number the classes, and name them in classes.")
    # PyG's users mark a missing label with -1, with torch's ignore_index of -100, or with NaN.
    missing = np.isnan(values) | (values < 0)
    given = values[~np.isnan(values)]
    if not np.isfinite(given).all() or (given != np.round(given)).any():
        raise InputError(
            "y holds numbers that are not whole, as regression targets do. "
            "Only classification is supported: bin them into classes."
        )
    values = np.where(missing, -1, values.astype(np.float64)).astype(np.int64)
    if classes is None:
        classes = range(values.shape[1] if values.ndim == 2 else values.max(initial=-1) + 1)
        if values.ndim == 1 and len(classes) > count + MAX_UNUSED_CLASSES:
            raise InputError(
                f"y reaches {len(classes) - 1:,} on {count:,} nodes, so it cannot hold class "
                "numbers. Number the classes from 0; regression is not supported."
            )
    return Labels(tuple(map(str, _as_list(classes))), values)


def _read_split(store: BaseStorage, count: int) -> Split:
    """Read the masks. Without a test mask, the test set is whatever the others leave."""
    train, val, test = (_read_mask(store, name, count) for name in MASKS)
    if "test_mask" not in store:
        test = np.setdiff1d(np.arange(count), np.concatenate([train, val]))
    return Split(train, val, test)


def _read_mask(store: BaseStorage, name: str, count: int) -> np.ndarray:
    if name not in store:
        return np.empty(0, np.int64)
    mask = _as_matrix(store[name])
    if mask.shape[:1] != (count,) or not np.isin(mask, (0, 1)).all():
        raise InputError(
            f"{name} must hold True or False for each of the {count} nodes. "
            "torch_geometric.utils.index_to_mask makes such a mask from positions."
        )
    # WikiCS, Actor and others hold one split in each column.
    return np.flatnonzero(mask.reshape(count, -1)[:, 0])


def _read_edges(store: BaseStorage) -> Edges:
    if "edge_index" in store:
        index = _as_matrix(store["edge_index"])
    elif "adj_t" in store:
        index = np.array(_as_matrix(store["adj_t"]).nonzero())[::-1]
    else:
        index = np.array(_as_matrix(store["adj"]).nonzero())
    # torch.empty(2, 0) is a common way to write "no edges", and holds floats.
    if not index.size:
        index = np.empty((2, 0), np.int64)
    elif index.dtype.kind in "iu":
        index = index.astype(np.int64)
    labels = None
    # Link-prediction transforms also set edge_label, but for other edges than these.
    if "edge_label" in store and "edge_classes" in store:
        labels = _read_labels(store["edge_label"], store["edge_classes"], index.shape[-1])
    return Edges(index, _as_list(store["edge_text"]) if "edge_text" in store else None, labels)


def _without_reverses(edges: dict[Relation, Edges]) -> dict[Relation, Edges]:
    """Drop each relation that only mirrors an earlier one, since models add reverses."""
    kept: dict[Relation, Edges] = {}
    for relation, candidate in edges.items():
        bare = candidate.text is None and candidate.labels is None
        if not (bare and any(_mirrors(relation, candidate, *other) for other in kept.items())):
            kept[relation] = candidate
    return kept


def _mirrors(relation: Relation, edges: Edges, other: Relation, other_edges: Edges) -> bool:
    if (relation.source, relation.target) != (other.target, other.source):
        return False
    ours, theirs = edges.index[::-1], other_edges.index
    return (
        ours.shape == theirs.shape
        and ours.size > 0
        and np.array_equal(ours[:, np.lexsort(ours)], theirs[:, np.lexsort(theirs)])
    )


def _as_list(values: Any) -> list[Any]:
    return values.tolist() if hasattr(values, "tolist") else list(values)


def _as_matrix(value: Any) -> Matrix:
    """Copy a tensor of any layout, or a NumPy or SciPy array, to NumPy or CSR."""
    if issparse(value):
        return csr_array(value, copy=True)
    if hasattr(value, "to_torch_sparse_coo_tensor"):  # torch_sparse's SparseTensor
        value = value.to_torch_sparse_coo_tensor()
    if not isinstance(value, Tensor):
        return np.array(value)
    if value.layout != torch.strided:
        entries = value.to_sparse_coo().coalesce()
        positions = tuple(_as_matrix(entries.indices()))
        return csr_array((_as_matrix(entries.values()), positions), tuple(value.shape))
    # NumPy lacks bfloat16 and SciPy float16. A subclass such as EdgeIndex refuses numpy().
    narrow = value.dtype in (torch.float16, torch.bfloat16)
    plain = torch.empty(value.shape, dtype=torch.float32 if narrow else value.dtype)
    return plain.copy_(value.detach()).numpy()


def _write_nodes(nodes: Nodes) -> dict[str, Any]:
    attributes: dict[str, Any] = {"num_nodes": len(nodes), "ids": list(nodes.ids)}
    if nodes.text is not None:
        attributes["text"] = list(nodes.text)
    if nodes.x is not None:
        attributes["x"] = _write_numbers(nodes.x)
    if nodes.labels is not None:
        attributes["y"] = torch.tensor(nodes.labels.values, dtype=torch.long)
        attributes["classes"] = list(nodes.labels.classes)
    if nodes.split is not None:
        parts = (nodes.split.train, nodes.split.val, nodes.split.test)
        for name, part in zip(MASKS, parts, strict=True):
            attributes[name] = torch.from_numpy(np.isin(np.arange(len(nodes)), part))
    return attributes


def _write_numbers(x: Matrix) -> Tensor:
    if not isinstance(x, csr_array):
        return torch.from_numpy(x.astype(np.float32))
    entries = x.tocoo()
    positions = torch.tensor(np.array(entries.coords))
    return torch.sparse_coo_tensor(
        positions, entries.data, x.shape, dtype=torch.float32, check_invariants=True
    ).coalesce()


def _write_edges(edges: Edges) -> dict[str, Any]:
    attributes: dict[str, Any] = {"edge_index": torch.from_numpy(edges.index.astype(np.int64, "C"))}
    if edges.text is not None:
        attributes["edge_text"] = list(edges.text)
    if edges.labels is not None:
        attributes["edge_label"] = torch.tensor(edges.labels.values, dtype=torch.long)
        attributes["edge_classes"] = list(edges.labels.classes)
    return attributes
