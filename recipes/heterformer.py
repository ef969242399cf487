"""Heterformer: GraphFormers that also hears, and suggests, textless nodes such as authors."""

from dataclasses import replace

from datamodules.text.relations import FEWEST_LINKS, between_texts, with_text
from recipes.core import TextRecipe, main
from recipes.core.spaces import LANGUAGE_MODEL, NEIGHBOURS, TEXTLESS
from recipes.core.text.tasks import TASKS
from zoo.graph import Graph, Relation
from zoo.nn.nested.heterformer import HeterformerSettings
from zoo.tasks.heterformer import WITH_WARMUP


def around_texts(graph: Graph) -> list[Relation]:
    """The main relation between texts, and those between a text and a textless node."""
    written = set(with_text(graph))
    mixed = [
        each
        for each, edges in graph.edges.items()
        if (each.source in written) != (each.target in written) and len(edges) >= FEWEST_LINKS
    ]
    if mixed and not any({each.source, each.target} <= written for each in graph.edges):
        # The first relation's source is the type that the model is for.
        return sorted(mixed, key=lambda each: each.source not in written)
    return between_texts(graph) + mixed


recipe = TextRecipe(
    "heterformer",
    HeterformerSettings(),
    space=LANGUAGE_MODEL | NEIGHBOURS | TEXTLESS,
    relations=around_texts,
    tasks={
        name: replace(kind, module=WITH_WARMUP[kind.module])
        for name, kind in TASKS.items()
        if kind.module in WITH_WARMUP
    },
    paper={
        "model.readout": False,
        "model.inference_factor": 1,
        "model.max_tokens": 64,
        "trainer.patience": 3,
    },
)

if __name__ == "__main__":
    main(recipe)
