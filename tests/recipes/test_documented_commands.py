import re
import shlex
from importlib import import_module
from pathlib import Path

import pytest

import recipes
from recipes import predict
from recipes.core import configure
from recipes.core.export import FEATURIZE
from recipes.core.parser import SettingsParser
from recipes.core.search.flags import SearchParser
from recipes.core.search.plan import plan_search

ROOT = Path(recipes.__file__).parents[1]
STORED_RUN = ROOT / "tests/predictor/format_1/text_graphformers"


def documented():
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
        for block in re.findall(r"```sh\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
            for line in re.findall(r"python -m recipes\.(.*)", block.replace("\\\n", " ")):
                yield pytest.param(shlex.split(line, comments=True), id=page.name)


@pytest.mark.parametrize("words", list(documented()))
def test_the_docs_commands_take_their_flags(words, monkeypatch):
    name, *flags = words
    if "--init_from" in flags:
        flags[flags.index("--init_from") + 1] = str(STORED_RUN)
    if name == "predict":
        monkeypatch.setattr("recipes.core.predict", lambda **flags: None)
        predict.main(flags)
    elif name == "search":
        recipe = import_module(f"recipes.{flags[0]}").recipe
        plan_search(recipe, SearchParser(recipe).parse_flags(flags[1:]))
    else:
        command = FEATURIZE if name == "featurize" else import_module(f"recipes.{name}").recipe
        configure(command, SettingsParser(command).parse_flags(flags))
