from dataclasses import replace
from importlib import import_module
from pathlib import Path

import pytest

from recipes.__main__ import commands
from recipes.classify import recipe as classify
from recipes.core import configure
from recipes.core.config_file import format_config
from recipes.core.export import FEATURIZE
from recipes.core.parser import SettingsParser
from recipes.core.presets import PRESETS
from recipes.lme_gat import recipe as lme_gat
from zoo import InputError
from zoo.graph.tables import TableSettings
from zoo.llm import LLMSettings


def from_flags(flags):
    return configure(classify, SettingsParser(classify).parse_flags(flags.split()))


def from_yaml(content):
    Path("c.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return configure(classify, {"config": "c.yaml"})


@pytest.mark.parametrize(
    "flags",
    [
        "--preset thesis --config c.yaml --model.heads 1",
        "--model.heads=1 --config c.yaml --preset thesis",
    ],
)
def test_flags_beat_yaml_which_beats_the_preset_in_any_order(flags):
    Path("c.yaml").write_text("model: {heads: 2, dropout: 0.25}")

    settings = from_flags(flags)

    assert settings.model.heads == 1
    assert settings.model.dropout == 0.25
    assert settings.model.learning_rate == 1e-3
    assert settings.trainer.save_seconds == classify.trainer.save_seconds


def test_flags_yaml_and_overrides_share_their_names():
    expected = configure(
        classify,
        {
            "features": "tfidf+given",
            "features.max_terms": 9,
            "model.learning_rate": 0.002,
            "model.backbone": "han",
            "model.metapaths": ("a-b-a",),
            "trainer.patience": None,
        },
    )

    assert (expected.features.name, expected.trainer.patience) == ("tfidf+given", None)
    assert expected == from_flags(
        "--features.max_terms 9 --features tfidf+given --model.learning_rate 2e-3 "
        "--model.backbone han --model.metapaths [a-b-a] --trainer.patience null"
    )
    assert expected == from_yaml(
        "features: tfidf+given\nfeatures.max_terms: 9\ntrainer.patience: null\n"
        "model:\n  learning_rate: 2e-3\n  backbone: han\n  metapaths: [a-b-a]\n"
    )
    assert expected == from_yaml(format_config(expected))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_yaml_is_read_as_editors_save_it(encoding):
    assert from_yaml("# café\r\nseeds: 3\r\n".encode(encoding)).seeds == 3


def test_a_folder_may_be_named_by_a_number():
    assert from_flags("--out 010").out == from_yaml("out: 010").out == Path("010")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("seeds: 2\nmodel:\n\tdropout: 0.1", r"c\.yaml, line 3: .*Mend"),
        ("", "holds no settings"),
        ("- seeds", "holds no settings"),
        ("seeds: 2\nmodel:\n  dropuot: 0.1", "line 3: .*Did you mean 'model.dropout'"),
        ("model: {heads: 1}\nmodel.heads: 2", "line 2: model.heads is set twice"),
        ("seeds:", "seeds takes a whole number"),
        ("seeds: 1.5", "seeds takes a whole number"),
        ("model.dropout: 0,5", r"takes a number such as 0\.5, not '0,5'"),
        ("seeds: 2024-13-45", "seeds takes a whole number"),
        ("model: {heads: {many: 2}}", "model.heads takes a whole number"),
        ("seeds: 2\ntext:\n  - a: b", "line 2: Give a name or a list"),
        ("label: [Topic, Year]", "label takes one name"),
        ("config: c.yaml", "cannot name another"),
        ("# café\nseeds: 2".encode("cp1252"), "Save it as UTF-8"),
    ],
)
def test_bad_yaml_is_refused_with_its_place(content, message):
    with pytest.raises(InputError, match=message):
        from_yaml(content)


@pytest.mark.parametrize(
    "name", [name for name in commands() if name.startswith(("classify", "ssda_"))]
)
def test_the_thesis_preset_gives_ssda_and_its_baseline_the_same_backbone(name):
    recipe = import_module(f"recipes.{name}").recipe
    thesis = {"preset": "thesis", "data": "imdb"}
    settings = configure(recipe, thesis)
    baseline = configure(classify, thesis | {"model.backbone": recipe.model.backbone})

    assert (settings.features.name, settings.features.raw) == ("given", True)
    assert (settings.model.residual, settings.model.jumping_knowledge) == (False, False)
    assert (settings.model.learning_rate, settings.trainer.max_epochs) == (1e-3, 100)
    assert replace(settings, model=baseline.model) == baseline
    for size in ("hidden_channels", "num_layers", "heads"):
        assert getattr(settings.model, size) == getattr(baseline.model, size)


@pytest.mark.parametrize("data", ["api-docs", "citeseer", "papers.csv"])
def test_the_thesis_preset_gives_keyword_features_the_settings_of_lme(data):
    thesis = {"preset": "thesis", "data": data}
    settings = configure(lme_gat, thesis)
    features, model = settings.features, settings.model

    assert features.llm == LLMSettings("meta-llama/Llama-2-7b-chat-hf", precision="nf4")
    assert (features.name, features.prompt, features.grounded) == ("keywords", "thesis", False)
    assert (features.raw, features.document_noun) == (True, "academic abstract")
    assert (model.hidden_channels, model.heads, model.learning_rate) == (256, 4, 1e-3)
    assert (settings.trainer.max_epochs, settings.trainer.patience) == (200, 20)
    assert configure(classify, thesis | {"features": "keywords"}) == settings
    assert configure(FEATURIZE, thesis | {"features": "keywords"}).features == features
    assert configure(lme_gat, thesis | {"features": "tfidf"}).model == model
    assert configure(lme_gat, thesis | {"llm": "mine"}).features.llm.name == "mine"


@pytest.mark.parametrize("revision", ["0123456", "12e3456", "true"])
def test_the_llm_has_a_group_of_its_own(revision):
    url = "http://localhost:8000/v1"
    settings = from_flags(f"--llm llama3:8b --llm-url {url} --llm.revision {revision}")

    assert settings.features.llm == LLMSettings("llama3:8b", url, revision)
    assert settings == from_yaml(f"llm: {{name: 'llama3:8b', url: '{url}', revision: {revision}}}")
    assert settings == from_yaml(f"llm: llama3:8b\nllm_url: {url}\nllm.revision: {revision}")
    assert settings == from_yaml(format_config(settings))


def test_a_revision_goes_with_its_model():
    Path("c.yaml").write_text("llm: {name: first, revision: abc}")

    assert from_flags("--config c.yaml --llm first").features.llm.revision == "abc"
    assert from_flags("--config c.yaml --llm second").features.llm.revision is None


def test_a_preset_follows_the_chosen_backbone_and_data():
    settings = from_yaml("preset: thesis\ndata: dblp\nmodel.backbone: gcn")

    assert settings.model.hidden_channels == PRESETS["thesis"]["gcn"]["model.hidden_channels"]
    assert settings.trainer.max_epochs == 200


def test_an_empty_section_sets_nothing(recipe, tmp_path):
    (tmp_path / "empty.yaml").write_text("seeds: 2\nmodel:\n  # dropout: 0.1\n")

    assert configure(recipe, {"config": "empty.yaml"}) == configure(recipe, {"seeds": 2})


@pytest.mark.parametrize(
    "name",
    [
        "2020",
        "010",
        "1e3",
        "null",
        "~",
        "no",
        "a: b",
        "category[1]",
        "[a]",
        "{a}",
        "#",
        "题 目",
        "%s",
    ],
)
def test_column_names_stay_as_written(name):
    flags = ["--id", name, "--text", name, "Title", "--split-by", name, "--label-map", f"{name}=1"]

    settings = configure(classify, SettingsParser(classify).parse_flags(flags))

    assert settings.table == TableSettings(
        id=name, text=(name, "Title"), split_by=name, label_map=(f"{name}=1",)
    )
    assert from_yaml(format_config(settings)) == settings


def test_tables_take_the_same_settings_from_flags_and_plain_yaml():
    settings = from_flags(
        "--id 2020 --text null no --label null --multilabel --links A --links category[1] "
        "--sep A=, --duplicates first --split_column 010 --monitor macro_f1"
    )

    assert settings.table.links == ("A", "category[1]")
    assert (settings.table.multilabel, settings.trainer.monitor) == (True, "macro_f1")
    assert settings == from_yaml(
        "id: 2020\ntext: [null, no]\nlabel: null\nmultilabel: true\nlinks:\n- A\n- category[1]\n"
        "sep: A=,\nduplicates: first\nsplit-column: 010\nmonitor: macro_f1\ngroup:\n"
    )
