"""Heterformer: GraphFormers that also hears, and suggests, textless nodes such as authors."""

from dataclasses import replace

from datamodules.text.relations import around_texts
from recipes.core import TextRecipe, main
from recipes.core.spaces import LANGUAGE_MODEL, NEIGHBOURS, TEXTLESS
from recipes.core.text.tasks import TASKS
from zoo.nn.nested.heterformer import HeterformerSettings
from zoo.tasks.heterformer import WITH_WARMUP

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
