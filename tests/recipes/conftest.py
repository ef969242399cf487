import os
import subprocess
import sys
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import recipes
from recipes.__main__ import commands
from recipes.core import Recipe, TextRecipe
from recipes.core.features import uses_llm
from zoo.llm import LLMSettings


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


RECIPES = {name: import_module(f"recipes.{name}").recipe for name in commands()}


@pytest.fixture(params=[name for name in RECIPES if isinstance(RECIPES[name], TextRecipe)])
def text_recipe(request, make_encoder):
    """Every graph language model, on a tiny encoder and for a few steps."""
    recipe = RECIPES[request.param]
    return replace(
        recipe,
        model=replace(recipe.model, encoder=make_encoder(), max_tokens=12),
        trainer=replace(recipe.trainer, max_epochs=2, precision="32-true"),
        batches=replace(recipe.batches, size=16, steps=3),
    )


@pytest.fixture(params=[name for name in RECIPES if isinstance(RECIPES[name], Recipe)])
def recipe(request):
    """Every node recipe. One that needs an LLM asks the mock server."""
    recipe = RECIPES[request.param]
    if not uses_llm(recipe.features):
        return recipe
    llm = LLMSettings("mock", request.getfixturevalue("llm_server").url)
    return replace(recipe, features=replace(recipe.features, llm=llm))


@pytest.fixture
def graph(recipe, papers):
    """The planted papers, with their features spelt as words for a recipe that reads text."""
    if not uses_llm(recipe.features):
        return papers
    nodes = papers.nodes["paper"]
    text = [" ".join(f"word{n}x" for n in np.flatnonzero(row)) for row in nodes.x.toarray()]
    return replace(papers, nodes=papers.nodes | {"paper": replace(nodes, text=text, x=None)})


@pytest.fixture(scope="session")
def make_library():
    """A table of invented papers on three topics, the last six of them unlabelled."""
    words = {
        "birds": ["wing", "feather", "nest", "beak"],
        "cars": ["wheel", "engine", "brake", "road"],
        "stars": ["nebula", "orbit", "comet", "galaxy"],
    }

    def make():
        rng, rows = np.random.default_rng(0), []
        for number in range(126):
            topic = list(words)[number % 3]
            title = [*rng.choice(words[topic], 3), *rng.choice(["study", "review", "model"], 2)]
            rows.append(
                {
                    "DOI": f"p{number}",
                    "Title": f"{' '.join(title)} {number}",
                    "Topic": topic if number < 120 else "",
                    "Authors": f"Author {3 * rng.integers(5) + number % 3}",
                    "References": f"p{(number + 3 * rng.integers(1, 42)) % 126}",
                }
            )
        return pd.DataFrame(rows)

    return make


@pytest.fixture
def library(make_library):
    return make_library()


@pytest.fixture
def read_csv():
    return lambda path: pd.read_csv(path, dtype=str, keep_default_na=False)


@pytest.fixture
def python():
    """Starts real processes that import this checkout, and ends any that a test leaves."""
    root = Path(recipes.__file__).parents[1]
    environment = os.environ | {"PYTHONPATH": str(root), "OMP_NUM_THREADS": "1"}
    started = []

    def start(*arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [sys.executable, *arguments]
        started.append(subprocess.Popen(command, env=environment, encoding="utf-8", **pipes))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()
