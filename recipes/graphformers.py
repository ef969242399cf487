"""GraphFormers: link prediction by a language model that hears each text's neighbours."""

from recipes.core import TextRecipe, main
from recipes.core.spaces import LANGUAGE_MODEL, NEIGHBOURS
from zoo.nn.nested.graphformers import GraphFormersSettings

recipe = TextRecipe(
    "graphformers",
    GraphFormersSettings(),
    space=LANGUAGE_MODEL | NEIGHBOURS,
    paper={"model.readout": False, "model.inference_factor": 1},
)

if __name__ == "__main__":
    main(recipe)
