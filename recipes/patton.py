"""Patton: pretraining on masked words and masked nodes, then few-shot tasks with --init_from."""

from dataclasses import replace

from datamodules.text.relations import given_pairs
from datamodules.text.settings import TaskSettings
from recipes.core import TextRecipe, main
from recipes.core.spaces import LANGUAGE_MODEL, NEIGHBOURS
from recipes.core.text.tasks import TASKS
from zoo.nn.nested.patton import PattonSettings
from zoo.tasks.patton import PattonClassifier

recipe = TextRecipe(
    "patton",
    PattonSettings(max_tokens=32),
    TaskSettings(name="pretrain"),
    space=LANGUAGE_MODEL | NEIGHBOURS,
    relations=given_pairs,
    tasks=TASKS | {"classify": replace(TASKS["classify"], module=PattonClassifier)},
    paper={
        "model.readout": False,
        "model.inference_factor": 1,
        "model.warmup_share": 0.1,
        "batches.size": 128,
        "task.candidates": 256,
        "trainer.max_epochs": 10,
    },
)

if __name__ == "__main__":
    main(recipe)
