import json
import os
import re
import shutil
import subprocess
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import psutil
import pytest
import torch
from rich.console import Console

import zoo
from datamodules.splits import draw_split
from recipes import classify, lme_prop
from recipes.core import configure, run, tune
from recipes.core.search.trials import TrialRunner
from zoo import InputError
from zoo.tasks import NodeClassifier

QUIET = Console(quiet=True)
SMALL = {"trainer.max_epochs": 8, "model.hidden_channels": 16, "report": False, "out": "out"}
COLUMNS = {"id": "DOI", "text": "Title", "label": "Topic", "links": "Authors"}
STORED = Path(__file__).parent / "search_format_1"


def search(graph, recipe=classify.recipe, **overrides):
    return tune(recipe, SMALL | overrides, graph=graph, console=QUIET)


def drawn(tuned):
    return [(trial.state, trial.params, trial.score) for trial in tuned.study.trials]


def as_flags(settings):
    return [word for name, value in settings.items() for word in (f"--{name}", str(value))]


def wait_for_trials(path, count, process):
    while not path.exists() or len(pd.read_csv(path)) < count:
        assert process.poll() is None, process.communicate()
        time.sleep(0.02)
    return pd.read_csv(path)


@pytest.fixture
def command(library):
    library.to_csv("papers.csv", index=False)
    settings = SMALL | COLUMNS | {"data": "papers.csv", "trainer.max_epochs": 40}
    return ["-m", "recipes.search", "classify", *as_flags(settings)]


def test_the_winner_is_an_ordinary_run_that_test_labels_did_not_choose(papers):
    nodes, test = papers.nodes["paper"], draw_split(papers, "random", 0).test
    values = nodes.labels.values.copy()
    values[test] = np.random.default_rng(0).permutation(values[test])
    shuffled = replace(nodes, labels=replace(nodes.labels, values=values))
    other = replace(papers, nodes=papers.nodes | {"paper": shuffled})

    tuned = search(papers, trials=14, seeds=2, report=True)
    search(other, trials=6, seeds=2, out="other")
    extended = search(other, trials=14, seeds=2, out="other")

    assert drawn(extended) == drawn(tuned)
    assert extended.result.metrics["test"] != tuned.result.metrics["test"]
    trials, winner = pd.read_csv("out/trials.csv"), tuned.study.winner
    assert list(trials.number) == list(range(14))
    assert set(trials.state) == {"COMPLETE", "PRUNED"}
    assert winner.score == pytest.approx(trials[trials.state == "COMPLETE"].score.max())
    metrics = json.loads(Path("out/metrics.json").read_text())
    assert metrics["val"]["micro_f1"]["mean"] == pytest.approx(winner.score)
    assert "Search" in Path("out/report.html").read_text("utf-8")
    assert zoo.load("other").predict(papers).equals(zoo.load("out").predict(papers))
    again = run(classify.recipe, {"config": "out/config.yaml"}, graph=papers, console=QUIET)
    assert again.metrics["test"] == metrics["test"]
    plain = SMALL | {"seeds": 2, "split": "same_test", "out": "plain"}
    defaults = run(classify.recipe, plain, graph=papers, console=QUIET)
    assert defaults.metrics["val"]["micro_f1"]["mean"] == pytest.approx(trials.score[0])

    for graph, changes, cause in [
        (other, {}, "graph"),
        (papers, {"space.model.dropout": "0..0.5"}, "space.model.dropout"),
        (papers, {"model.num_layers": 2}, "space.model.num_layers"),
        (papers, {"seeds": 3}, "seeds: 2"),
        (papers, {"storage": "sqlite:///studies.db"}, "study"),
    ]:
        with pytest.raises(InputError, match=f"other settings.*{cause}"):
            search(graph, **{"trials": 20, "seeds": 2} | changes)
    with pytest.raises(InputError, match="need text"):
        search(papers, features="tfidf", overwrite=True)
    assert pd.read_csv("out/trials.csv").equals(trials)
    assert Path("out/metrics.json").exists()
    with pytest.raises(InputError, match="no search chose"):
        search(papers, out="plain")


@pytest.mark.parametrize("groups", [None, [f"g{number // 4}" for number in range(90)]])
def test_same_test_deals_only_the_other_nodes_afresh(papers, groups):
    graph = replace(
        papers, nodes=papers.nodes | {"paper": replace(papers.nodes["paper"], groups=groups)}
    )
    first = draw_split(graph, "random", 0)

    splits = [draw_split(graph, "same_test", seed) for seed in range(5)]

    assert np.array_equal(splits[0].val, first.val)
    assert len({tuple(split.val) for split in splits}) == 5
    for split in splits:
        assert np.array_equal(split.test, first.test)
        assert sorted([*split.train, *split.val, *split.test]) == list(range(90))
        assert 0 <= len(split.val) - len(first.val) < 4
        assert not groups or not {groups[n] for n in split.train} & {groups[n] for n in split.val}


def test_failed_trials_are_recorded_and_if_all_fail_it_says_why(papers):
    with pytest.raises(InputError, match=r"All 2 trials failed.*diverged"):
        search(papers, trials=2, **{"model.learning_rate": 1e30})
    assert list(pd.read_csv("out/trials.csv").state) == ["FAIL", "FAIL"]

    space = {"space.model.learning_rate": [0.01, 1e30], "space.features": ["auto", "tfidf"]}
    tuned = search(papers, trials=10, **space)

    for trial in tuned.study.trials:
        rate, features = trial.params["model.learning_rate"], trial.params["features.name"]
        assert ("need text" in trial.reason) == (features == "tfidf")
        assert ("diverged" in trial.reason) == (features == "auto" and rate > 1)
    assert len({trial.reason[:10] for trial in tuned.study.trials}) == 3
    assert tuned.result.metrics["val"]["micro_f1"]["mean"] == tuned.study.winner.score


def test_a_timeout_waits_for_one_trial_and_no_more(papers):
    tuned = search(papers, timeout=0.01, overwrite=True)

    assert [trial.number for trial in tuned.study.trials] == [0]
    assert Path("out/metrics.json").exists()


class Greedy(NodeClassifier):
    def loss(self, batch):
        torch.empty(2**60 if self.settings.num_layers > 2 else 1, dtype=torch.uint8)
        return super().loss(batch)


def test_a_trial_that_runs_out_of_memory_fails_alone(papers):
    runner = TrialRunner(
        replace(classify.recipe, task=Greedy), papers, configure(classify.recipe), {}, 1
    )
    deep, shallow = (configure(classify.recipe, SMALL | {"model.num_layers": n}) for n in (3, 2))

    failed, complete = (runner.run(settings, lambda *_: False) for settings in (deep, shallow))

    assert (failed.state, complete.state) == ("FAIL", "COMPLETE")
    assert "out of memory" in failed.reason


def test_a_killed_search_goes_on_and_a_killed_worker_costs_one_trial(command, python):
    path = Path("out/trials.csv")
    process = python(*command, "--trials", "300")
    wait_for_trials(path, 3, process)
    psutil.Process(process.pid).children()[0].kill()
    while "FAIL" not in set(wait_for_trials(path, 3, process).state):
        time.sleep(0.02)
    workers = psutil.Process(process.pid).children()
    process.kill()
    process.communicate()  # Ends only when the workers have let go of its stderr.
    before = pd.read_csv(path)
    with Path("out/study/journal.log").open("a") as journal:
        journal.write('{"op_code":4,"wor')

    total = before.number.max() + 6
    process = python(*command, "--trials", str(total), "--workers", "2")

    assert process.wait() == 0, process.communicate()
    after = pd.read_csv(path)
    assert list(after.number) == list(range(total))
    assert after[after.number.isin(before.number)].reset_index(drop=True).equals(before)
    assert list(after.reason.dropna()) == [
        "Its process ended with status -9, as when memory runs out."
    ]
    assert not any(each.is_running() and each.status() != "zombie" for each in workers)
    assert Path("out/metrics.json").exists()


def test_the_front_counts_tokens_and_no_text_is_asked_about_twice(library, llm_server):
    graph = zoo.Graph.from_tables(library, **COLUMNS)
    llm = {"llm": "mock", "llm-url": llm_server.url, "features.num_keywords": 5}
    space = {"space.features.anchor_ratio": [0.05, 0.1, 0.4], "features.prop_epochs": 2}

    tuned = search(graph, lme_prop.recipe, trials=8, cost_aware=True, **llm, **space)

    asked = [request["messages"][-1]["content"] for request in llm_server.requests]
    trials = pd.read_csv("out/trials.csv")
    assert len(asked) == len(set(asked)) == pytest.approx(0.4 * 126, abs=1)
    costs = trials.groupby("features.anchor_ratio").llm_tokens
    assert (costs.nunique() == 1).all()
    assert costs.first().is_monotonic_increasing
    replies = [llm_server.keywords(request) for request in llm_server.requests]
    assert costs.first()[0.4] == sum(len(text.split()) for text in [*asked, *replies])
    assert set(trials.state) == {"COMPLETE"}
    front = trials[trials.on_front]
    assert tuned.study.winner.number in set(front.number)
    for trial in trials.itertuples():
        assert ((front.llm_tokens <= trial.llm_tokens) & (front.score >= trial.score)).any()
        assert not ((front.llm_tokens > trial.llm_tokens) & (front.score <= trial.score)).any()


@pytest.fixture
def database(tmp_path):
    """A real PostgreSQL if one is installed, and otherwise SQLite."""
    programs = [*Path("/usr/lib/postgresql").glob("*/bin/pg_ctl")]
    if not programs:
        yield f"sqlite:///{tmp_path}/studies.db"
        return
    with TemporaryDirectory() as folder:
        user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
        if user:
            shutil.chown(folder, user)

        def control(*words):
            arguments = [programs[0], "-s", "-D", f"{folder}/data", *words]
            subprocess.run(arguments, check=True, user=user, cwd=folder)

        control("init", "-o", "--username me --auth trust --no-sync")
        control("start", "-l", f"{folder}/log", "-o", f"-k {folder} -h '' -F")
        yield f"postgresql://me:hunter2@/postgres?host={folder}"
        control("stop", "-m", "immediate")


def test_commands_share_a_study_through_a_database(command, python, database):
    shared = [*command, "--trials", "24", "--storage", database]
    first, second = python(*shared), python(*shared, "--out", "elsewhere")

    printed = [process.communicate() for process in (first, second)]

    assert (first.returncode, second.returncode) == (0, 0), printed
    ran = [re.findall(r"^trial (\d+):", out, re.MULTILINE) for out, _ in printed]
    assert all(ran)
    assert sorted(map(int, ran[0] + ran[1])) == list(range(24))
    assert pd.read_csv("out/trials.csv").equals(pd.read_csv("elsewhere/trials.csv"))
    assert not any(b"hunter2" in p.read_bytes() for p in Path("out").rglob("*") if p.is_file())
    settings = SMALL | COLUMNS | {"data": "papers.csv", "storage": database}
    with pytest.raises(InputError, match="--study"):
        tune(classify.recipe, settings | {"overwrite": True}, console=QUIET)


@pytest.mark.parametrize("url", ["studies.db", "postgresql://me:hunter2@/x?host=/nowhere"])
def test_a_database_that_cannot_be_used_is_refused_without_its_password(papers, url):
    with pytest.raises(InputError, match="--storage") as refusal:
        search(papers, storage=url)
    assert "hunter2" not in str(refusal.value)


def test_a_users_file_in_the_way_is_kept(papers):
    Path("out").mkdir()
    Path("out/trials.csv").write_text("patient,dose\n")

    with pytest.raises(InputError, match="not from a search"):
        search(papers, overwrite=True)
    assert Path("out/trials.csv").read_text() == "patient,dose\n"


def test_a_study_in_format_1_opens_whole_and_goes_on(library):
    library.to_csv("papers.csv", index=False)
    shutil.copytree(STORED / "study", "out/study")
    stored = pd.read_csv(STORED / "trials.csv")
    again = {"config": "out/study/search.yaml", "data": "papers.csv", "out": "out", "report": False}

    tune(classify.recipe, again | {"trials": len(stored) + 1}, console=QUIET)

    trials = pd.read_csv("out/trials.csv")
    pd.testing.assert_frame_equal(trials[:-1], stored)
    assert len(trials) == len(stored) + 1
