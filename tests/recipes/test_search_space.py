from pathlib import Path

import numpy as np
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

from recipes import classify, lme_gcn, search, ssda_gat
from recipes.core.configuration import value_of
from recipes.core.search.flags import SearchParser
from recipes.core.search.plan import plan_search
from zoo import InputError


def planned(recipe, *flags):
    return plan_search(recipe, SearchParser(recipe).parse_flags(flags))


def test_trial_0_is_the_recipes_defaults_inside_its_declared_space(recipe):
    plan = planned(recipe)

    assert plan.settings_of(plan.start) == plan.settings
    assert "model.learning_rate" in plan.space
    assert plan.space == {name: recipe.space[name] for name in plan.space}


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("model.dropout", "0.1..0.5", FloatDistribution(0.1, 0.5)),
        ("model.dropout", "0 .. .5 step 0.25", FloatDistribution(0, 0.5, step=0.25)),
        ("model.learning_rate", "1e-4..1e-1,log", FloatDistribution(1e-4, 0.1, log=True)),
        ("model.num_layers", "1..3", IntDistribution(1, 3)),
        ("model.dropout", "[0.1, 0.5]", CategoricalDistribution([0.1, 0.5])),
        ("model.backbone", "gcn, sage", CategoricalDistribution(["gcn", "sage"])),
        ("model.residual", "true,false", CategoricalDistribution([True, False])),
        ("trainer.patience", "null,10", CategoricalDistribution([None, 10])),
        ("batches.neighbors", "[[5,2],[10]]", CategoricalDistribution(["[5, 2]", "[10]"])),
        ("features.name", "tfidf,tfidf+sbert", CategoricalDistribution(["tfidf", "tfidf+sbert"])),
    ],
)
def test_a_range_reads_alike_as_a_flag_in_yaml_and_from_a_searchs_own_file(name, text, expected):
    group, setting = name.split(".")
    Path("dotted.yaml").write_text(f"space:\n  {name}: {text}\n")
    Path("nested.yaml").write_text(f"space:\n  {group}:\n    {setting}: {text}\n")
    plan = planned(classify.recipe, f"--space.{name}", text)
    Path("own.yaml").write_text(plan.config)

    assert plan.space[name] == expected
    for file in ("dotted.yaml", "nested.yaml", "own.yaml"):
        again = planned(classify.recipe, "--config", file)
        assert (again.space, again.start) == (plan.space, plan.start)


def test_a_range_needs_no_quotes():
    flags = "--space.model.backbone gcn, gat mlp --space.model.dropout 0..0.3 step 0.1 --trials 3"

    plan = planned(classify.recipe, *flags.split())

    assert plan.space["model.backbone"].choices == ("gcn", "gat", "mlp")
    assert plan.start["model.dropout"] == 0.3
    assert "trials: 3" in plan.config


def test_any_of_optunas_ranges_survives_being_written():
    rng = np.random.default_rng(0)
    for _ in range(5):
        low, high = sorted(map(float, 10 ** rng.uniform(-9, 0, 2)))
        given = FloatDistribution(low, high, log=bool(rng.integers(2)))
        plan = plan_search(classify.recipe, {"space.model.weight_decay": given})
        assert plan.space["model.weight_decay"] == given
        assert low <= plan.start["model.weight_decay"] <= high


def test_a_value_fixes_a_setting_and_a_flag_beats_the_file():
    Path("mine.yaml").write_text("model: {num_layers: 3}\nspace: {model.dropout: 0.1..0.2}\n")

    plan = planned(classify.recipe, "--config", "mine.yaml", "--model.dropout", "0.7")

    assert not {"model.num_layers", "model.dropout"} & set(plan.space)
    settings = plan.settings_of(plan.start).model
    assert (settings.num_layers, settings.dropout) == (3, 0.7)


def test_trial_0_keeps_to_the_users_ranges():
    flags = "--space.model.hidden_channels", "16,32", "--space.model.dropout", "0.6..0.7"

    start = planned(classify.recipe, *flags).start

    assert (start["model.hidden_channels"], start["model.dropout"]) == (32, 0.6)


def test_a_preset_or_a_runs_config_is_where_the_search_starts():
    Path("config.yaml").write_text("# recipe: classify\nmodel: {hidden_channels: 48}\n")

    plan = planned(classify.recipe, "--config", "config.yaml")
    thesis = planned(ssda_gat.recipe, "--preset", "thesis")

    assert plan.space["model.hidden_channels"].choices == (48, 64, 128, 256)
    assert plan.start["model.hidden_channels"] == 48
    assert thesis.start == {name: value_of(thesis.settings, name) for name in thesis.space}
    assert "model.perturbation_rate" in thesis.space


def test_settings_that_cannot_matter_are_not_searched():
    dense = planned(lme_gcn.recipe, "--features", "sbert").space
    either = planned(lme_gcn.recipe, "--space.features", "sbert,keywords").space
    names = ["features.num_keywords", "model.feature_dropout", "model.dense_feature_dropout"]

    assert [name in dense for name in names] == [False, False, True]
    assert all(name in either for name in names)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--space.model.dropot", "0..1"], "Did you mean 'model.dropout'"),
        (["--space.model.dropout", "0.5..0.1"], "lower end first"),
        (["--space.model.dropout", "0..0.5 log"], "above 0"),
        (["--space.model.dropout", "0..2"], "range of model.dropout holds"),
        (["--space.model.dropout", "0.1-0.5"], "0.1..0.5"),
        (["--space.model.dropout", "{low: 0, high: 1}"], "cannot read"),
        (["--space.model.num_layers", "1.5..3"], "a whole number"),
        (["--space.model.backbone", "gat,cnn"], "one of mlp"),
        (["--space.model.hidden_channels", "32..256"], "cannot share 33.*step"),
        (["--space.model.dropout", "0.1..0.5,step=0.15"], "one end to the other"),
        (["--model.dropout", "0.1..0.5"], "--space.model.dropout"),
        (["--space.seeds", "1..3"], "the same in all trials"),
        (["--trainer.devices", "2"], "--workers"),
        (["--cost_aware"], "use none"),
        (["--study", "mine"], "--storage"),
        (["--trials", "0"], "at least 1"),
    ],
)
def test_a_bad_search_is_refused_by_its_cause(flags, message):
    with pytest.raises(InputError, match=message):
        planned(classify.recipe, *flags)


@pytest.mark.parametrize(
    ("words", "message"), [(["ssda_gta"], "'ssda_gat'"), (["--trials", "3"], "recipe first")]
)
def test_the_recipe_comes_first(words, message, capsys):
    with pytest.raises(SystemExit):
        search.main(words)
    assert message in capsys.readouterr().err
