import re
from dataclasses import replace
from math import log10

import numpy as np
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

import zoo
from datamodules import NodeDataModule
from recipes import ssda_gcn
from recipes.core import configure
from recipes.core.report import write_report
from recipes.core.report.axis import LogAxis
from recipes.core.search.record import StudyRecord, TrialRecord
from tests.recipes.test_report import MARKUP, SHORT_MARKUP, Page, fitted, topics

SPACE = {
    "lr": FloatDistribution(1e-4, 1e-1, log=True),
    "dropout": FloatDistribution(0, 0.8),
    "views": IntDistribution(1, 4),
    "norm": CategoricalDistribution([None, True, 1, "layer"]),
}
START = {"lr": 0.01, "dropout": 0.5, "views": 2, "norm": None}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Writes one small run's report with any study, and gives the section."""
    folder, graph = tmp_path_factory.mktemp("search"), topics(30)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        result, page = fitted(graph)
        predictor = zoo.load(result.folder)
    assert "search" not in page.sections
    run = {"result": result, "graph": graph, "predictor": predictor, "findings": []}
    run |= {"settings": configure(ssda_gcn.recipe, {}), "split": NodeDataModule(graph).split}

    def write(trials, space=SPACE, cost_aware=False):
        study = StudyRecord(trials, space, "micro_f1", cost_aware)
        write_report(folder / "report.html", **run, study=study)
        return Page(folder / "report.html").sections["search"]

    write.path = folder / "report.html"
    return write


def drawn(count, judge):
    """Random trials, whose state and score a function gives from their settings and some noise."""
    rng, trials = np.random.default_rng(0), []
    for number in range(count):
        params = {
            "lr": 10 ** rng.uniform(-4, -1),
            "dropout": rng.uniform(0, 0.8),
            "views": int(rng.integers(1, 5)),
            "norm": SPACE["norm"].choices[rng.integers(4)],
        }
        state, score = judge(params, rng.normal(0, 0.005))
        trials.append(TrialRecord(number, state, params, score))
    return trials


def by_rate(params, noise):
    return "COMPLETE", 0.8 - 0.1 * abs(log10(params["lr"]) + 2) + noise


def cells(section, kind):
    return [[cell.text.strip() for cell in row] for row in section.rows(kind)]


def ranking(section):
    return [row.text for table in section.all("table", "importance") for row in table.all("th")]


def places(chart, state="complete"):
    marks = chart.all("g", state)[0].all("circle")
    return [tuple(float(mark.attributes[at][:-1]) for at in ("cx", "cy")) for mark in marks]


def test_the_winner_the_counts_and_the_history_are_the_studys(report):
    other = START | {"lr": 0.00123456, "norm": True}
    section = report(
        [
            TrialRecord(0, "COMPLETE", START, 0.6),
            TrialRecord(1, "PRUNED", START, 0.7),
            TrialRecord(2, "FAIL", {}, None, reason="Out of memory"),
            TrialRecord(3, "COMPLETE", other, 0.65),
            TrialRecord(4, "FAIL", START, None, reason="Out of memory"),
            TrialRecord(5, "COMPLETE", START, 0.55),
        ]
    )

    assert [tile.text for tile in section.all("dd")] == ["65.0% +5.0 on trial 0", "3", "1", "2"]
    assert cells(section, "versus") == [
        ["lr", "0.01", "0.001235"],
        ["dropout", "0.5", "0.5"],
        ["views", "2", "2"],
        ["norm", "null", "true"],
        ["Validation micro-F1", "60.0%", "65.0%"],
    ]
    assert "optimistic" in section.text
    assert "Trials 2, 4: Out of memory" in section.text
    history = section.all("figure", "history")[0]
    assert places(history) == [(0, 50), (60, 25), (100, 75)]
    assert places(history, "pruned") == [(20, 0)]
    assert history.all("path")[0].attributes["d"] == "M0 500H600V250H1000V250"
    assert not section.all("figure", "costs")


@pytest.mark.parametrize("score", [0.0, 0.5, 1.0])
def test_one_trial_is_drawn_and_compared_with_nothing(report, score):
    section = report([TrialRecord(0, "COMPLETE", START, score, tokens=0)], cost_aware=True)

    assert "only one trial" in section.text
    assert "too few trials" in section.text
    charts = section.all("div", "plot")
    assert len(charts) == 2 + len(SPACE)
    assert all(0 <= x <= 100 and 0 <= y <= 100 for [(x, y)] in map(places, charts))


@pytest.mark.parametrize(
    ("first", "said"), [([TrialRecord(0, "FAIL", {}, None)], "failed"), ([], "unfinished")]
)
def test_no_gain_is_claimed_over_a_trial_0_without_a_score(report, first, said):
    section = report([*first, TrialRecord(1, "COMPLETE", START, 0.5)])

    assert section.all("dd")[0].text == "50.0%"
    assert cells(section, "versus")[-1][1:] == [said, "50.0%"]


@pytest.mark.filterwarnings("error")
def test_importance_finds_the_setting_that_matters_despite_an_odd_trial_0(report):
    trials = drawn(100, by_rate)
    trials[0] = replace(trials[0], params={"lr": 0.0, "dropout": 0.9, "views": None, "norm": "x"})
    trials[1] = replace(trials[1], params={"lr": 0.01})

    section = report(trials)

    assert ranking(section)[0] == "lr"
    assert "best 25 of 99 trials" in section.text


def test_importance_sees_a_setting_that_only_gets_trials_pruned(report):
    def judge(params, noise):
        # Scores so far may exceed final ones, as when the first seed is the easiest.
        return ("PRUNED", 0.9) if params["views"] > 1 else ("COMPLETE", 0.8 + noise)

    assert ranking(report(drawn(200, judge)))[0] == "views"


def test_equal_scores_get_no_ranking(report):
    section = report(drawn(30, lambda params, noise: ("COMPLETE", 0.5)))

    assert not ranking(section)
    assert "too alike" in section.text


def test_slices_place_logarithms_integers_and_choices(report):
    values = [(1e-4, 1, None), (1e-3, 2, True), (1e-2, 3, 1), (1e-1, 4, "layer")]
    trials = [
        TrialRecord(n, "COMPLETE", {"lr": lr, "views": views, "norm": norm}, 0.5)
        for n, (lr, views, norm) in enumerate(values)
    ]

    rate, views, norm = report(trials).all("div", "slice")

    for chart in (rate, views):
        assert [x for x, _ in places(chart)] == [0, 33.3, 66.7, 100]
    assert "0.00010.0010.010.1" in re.sub(r"\s", "", rate.text)
    assert [x // 25 for x, _ in places(norm)] == [0, 1, 2, 3]
    assert "nulltrue1layer" in re.sub(r"\s", "", norm.text)


def test_a_log_axis_covers_any_range_in_few_ticks():
    rng = np.random.default_rng(0)
    for low, ratio in zip(
        10 ** rng.uniform(-9, 4, 300), 10 ** rng.exponential(2, 300), strict=True
    ):
        for high in (low, low * ratio):
            axis = LogAxis.spanning(low, high)
            assert 0 <= axis.share(low) <= axis.share(high) <= 1
            assert len(axis.ticks) <= 8


def test_the_front_has_its_prices_and_settings(report):
    costs = [(0.6, 2_000_000), (0.5, 1_000_000), (0.55, 3_000_000), (0.62, 5_000_000)]
    trials = [
        TrialRecord(n, "COMPLETE", {"views": n + 1}, score, tokens=tokens)
        for n, (score, tokens) in enumerate(costs)
    ]

    chart = report(trials, cost_aware=True).all("figure", "costs")[0]

    assert cells(chart, "front") == [
        ["1", "50.0%", "1,000,000", "\N{EN DASH}", "views 2"],
        ["0", "60.0%", "2,000,000", "100,000", "views 1"],
        ["3", "62.0%", "5,000,000", "1,500,000", "views 4"],
    ]
    assert [x for x, _ in places(chart)] == [40, 20, 60, 100]
    assert "5M" in chart.text


@pytest.mark.filterwarnings("ignore:Choices for a categorical")
def test_users_markup_stays_text(report):
    choices = [MARKUP, (8, SHORT_MARKUP)]
    space = {
        SHORT_MARKUP: CategoricalDistribution(choices),
        "b": CategoricalDistribution(["<img>"]),
    }
    stored = [MARKUP, [8, SHORT_MARKUP]]
    trials = [
        replace(t, params=t.params | {SHORT_MARKUP: stored[t.number % 2], "b": "<img>"}, tokens=1)
        for t in drawn(20, by_rate)
    ]
    trials.append(TrialRecord(20, "FAIL", {}, None, reason=MARKUP))

    section = report(trials, SPACE | space, cost_aware=True)

    assert not section.all("img") + section.all("script")
    assert not {"src", "style"} & {name for e in section.all() for name in e.attributes}
    key = [item.text for item in section.all("ul", "choices")[0].all("li")]
    assert key == [f"#1 {MARKUP}", f"#2 [8, {SHORT_MARKUP}]"]
    assert SHORT_MARKUP in ranking(section)
    assert MARKUP in section.all("aside")[0].text


def test_thousands_of_trials_make_a_small_page_that_keeps_its_outliers(report):
    trials = drawn(5000, by_rate)
    trials[1234] = replace(trials[1234], score=0.05)
    trials[100:600] = [TrialRecord(n, "FAIL", {}, None, reason=f"{n}") for n in range(100, 600)]

    section = report(trials)

    assert report.path.stat().st_size < 200_000
    assert max(y for _, y in places(section.all("figure", "history")[0])) == 95
    assert "490 more for other reasons" in section.text
