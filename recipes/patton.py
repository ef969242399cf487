"""Patton: pretraining on masked words and masked nodes, then few-shot tasks with --init_from."""

from dataclasses import replace

from datamodules.text.relations import between_texts
from datamodules.text.settings import TaskSettings
from recipes.core import TextRecipe, main
from recipes.core.spaces import LANGUAGE_MODEL, NEIGHBOURS
from recipes.core.text.tasks import TASKS
from zoo.graph import Graph, Relation
from zoo.nn.nested.patton import PattonSettings
from zoo.tasks.patton import PattonClassifier


def _given_pairs(graph: Graph) -> list[Relation]:
    """In Patton's files the pairs to learn come split, beside more edges that are only context."""
    split = {name: own for name, own in graph.edges.items() if own.split and name.name == "links"}
    return between_texts(replace(graph, edges=split) if split else graph)


recipe = TextRecipe(
    "patton",
    PattonSettings(max_tokens=32),
    TaskSettings(name="pretrain"),
    space=LANGUAGE_MODEL | NEIGHBOURS,
    relations=_given_pairs,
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
