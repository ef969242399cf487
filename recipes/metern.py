"""METERN: one language model that embeds a text differently for each relation."""

from dataclasses import replace

from optuna.distributions import IntDistribution

from datamodules.text.relations import multiplex
from datamodules.text.settings import StepSettings
from recipes.core import TextRecipe, main
from recipes.core.spaces import LANGUAGE_MODEL
from recipes.core.text.tasks import TASKS
from zoo.nn.nested.metern import MeternSettings
from zoo.tasks.metern import WeightedLinkPredictor

recipe = TextRecipe(
    "metern",
    MeternSettings(new_learning_rate=1e-2),
    batches=StepSettings(steps=100),  # A step reads a batch of every relation.
    space=LANGUAGE_MODEL | {"model.num_priors": IntDistribution(1, 8)},
    relations=multiplex,
    tasks=TASKS | {"links": replace(TASKS["links"], module=WeightedLinkPredictor)},
    paper={
        "model.learning_rate": 5e-5,
        "model.new_learning_rate": 5e-5,
        "model.warmup_share": 0.1,
        "batches.size": 128,
        "batches.steps": 1_000_000,
        "task.candidates": 256,
        "trainer.max_epochs": 40,
    },
)

if __name__ == "__main__":
    main(recipe)
