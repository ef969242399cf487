"""Edgeformer-E: classify edges by their texts and their two ends."""

from dataclasses import replace

from datamodules.text.settings import TaskSettings
from recipes.core import TextRecipe, main
from recipes.core.spaces import TEXT_CLASSIFIER
from recipes.core.text.recipe import TRAINER
from recipes.core.text.tasks import EDGE_LABELS
from zoo.nn.nested.edgeformers import EdgeformerESettings

recipe = TextRecipe(
    "edgeformer_e",
    EdgeformerESettings(),
    TaskSettings(name="classify"),
    replace(TRAINER, monitor="macro_f1"),
    space=TEXT_CLASSIFIER,
    tasks={"classify": EDGE_LABELS},
    paper={
        "model.max_tokens": 64,
        "model.shortcut": False,
        "model.class_balance": 0.0,
        "trainer.patience": 3,
    },
)

if __name__ == "__main__":
    main(recipe)
