"""METERN's objective: several relations' links at once, each with its weight."""

from torch import Tensor

from zoo.errors import InputError, require_choice
from zoo.nn.nested.batches import Pairs
from zoo.nn.nested.metern import MeternSettings
from zoo.nn.nested.pretrained import Start
from zoo.nn.nested.settings import TextSchema
from zoo.tasks.links import LinkPredictor


class WeightedLinkPredictor(LinkPredictor):
    """``loss = Σ w_r loss_r``. The weights are fixed, and validation counts relations alike."""

    def __init__(
        self, schema: TextSchema, settings: MeternSettings, start: Start | None = None
    ) -> None:
        names = [relation.name for relation in schema.predicted]
        for name in settings.weights:
            require_choice("relation in model.relation_weights", name, names)
        weights = [settings.weights.get(name, 1.0) for name in names]
        if not any(weights):
            raise InputError("Every relation's weight is 0, so nothing would be learnt. Raise one.")
        super().__init__(schema, settings, start)
        self._weights = weights

    def link_loss(self, vectors: Tensor, pairs: Pairs) -> Tensor:
        return self._weights[pairs.relation] * super().link_loss(vectors, pairs)
