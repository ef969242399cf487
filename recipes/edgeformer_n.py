"""Edgeformer-N: link prediction by node vectors that are made from the edges' texts."""

from optuna.distributions import FloatDistribution

from datamodules.text.edges import along_texts
from recipes.core import TextRecipe, main
from recipes.core.spaces import LANGUAGE_MODEL
from recipes.core.text.tasks import FROM_EDGE_TEXTS
from zoo.nn.nested.edgeformers import EdgeformerNSettings

recipe = TextRecipe(
    "edgeformer_n",
    EdgeformerNSettings(),
    space=LANGUAGE_MODEL | {"model.temperature": FloatDistribution(0.05, 0.5, log=True)},
    relations=along_texts,
    tasks=FROM_EDGE_TEXTS,
    paper={
        "model.max_tokens": 64,
        "model.shortcut": False,
        "model.edge_vector": "slot",
        "trainer.patience": 3,
    },
)

if __name__ == "__main__":
    main(recipe)
