"""Every graph language model, by the ``kind`` of its settings."""

from zoo.nn.nested.edgeformers import EdgeformerE, EdgeformerN
from zoo.nn.nested.graphformers import GraphFormers
from zoo.nn.nested.heterformer import Heterformer
from zoo.nn.nested.metern import Metern
from zoo.nn.nested.network import TextNetwork
from zoo.nn.nested.patton import Patton

NETWORKS: dict[str, type[TextNetwork]] = {
    network.settings_type.kind: network
    for network in (
        GraphFormers,
        Heterformer,
        EdgeformerE,
        EdgeformerN,
        Metern,
        Patton,
    )
}
