"""The links that SSDA's edge predictor would add and drop."""

import numpy as np
import pandas as pd
import torch

from zoo.nn.augmentation.network import AugmentedNetwork
from zoo.predictor.indexed import Layer


@torch.no_grad()
def suggest_edges(network: AugmentedNetwork, graph: Layer, count: int) -> pd.DataFrame:
    """The likeliest of the model's added links, then the least likely of the given ones."""
    given, view = graph.tensors.topology, network.view_of(graph.tensors)
    extended = view.topology
    probability = network.rewiring.predictor(view.z, extended).double().sigmoid().numpy()
    relations, is_added = np.empty(extended.num_links, object), np.ones(extended.num_links, bool)
    for relation, span in extended.link_spans.items():
        relations[span] = relation.name
        is_added[span][: given.link_counts[relation]] = False
    rising = probability.argsort(kind="stable")
    chosen = np.concatenate(
        [rising[is_added[rising]][::-1][:count], rising[~is_added[rising]][:count]]
    )
    ids = np.array([name for nodes in graph.raw.nodes.values() for name in nodes.ids], object)
    types = np.repeat(np.array(list(given.counts), object), list(given.counts.values()))
    ends = extended.links.numpy()[:, chosen]
    (sources, targets), (source_types, target_types) = ids[ends], types[ends]
    return pd.DataFrame(
        {
            "action": np.where(is_added[chosen], "add", "drop"),
            "relation": relations[chosen],
            "source": sources,
            "target": targets,
            "source_type": source_types,
            "target_type": target_types,
            "probability": probability[chosen],
        }
    )
