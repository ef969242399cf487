"""Real processes on loopback. Each takes seconds to start, so one start serves many checks."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import torch
import yaml
from lightning import Callback
from sklearn.metrics import f1_score

import recipes
import zoo
from datamodules import load
from recipes.classify import recipe as classify
from recipes.core import configure, featurize, run
from zoo import InputError

ROOT = Path(recipes.__file__).parents[1]
TABLE = {"id": "DOI", "text": "Title", "label": "Topic", "links": "Authors"}
TINY = {"model.hidden_channels": 8, "model.heads": 2, "trainer.accelerator": "cpu", "report": False}
SHORT = {"trainer.max_epochs": 6, "model.learning_rate": 0.1}
NO_DROPOUT = {"model.dropout": 0, "model.feature_dropout": 0}
LONG = {"trainer.max_epochs": 40, "trainer.patience": None, "trainer.save_seconds": 0}
MODELS = {
    "gcn": ("classify", SHORT | NO_DROPOUT | {"model.backbone": "gcn", "seeds": 2}),
    "han": ("classify", SHORT | {"model.backbone": "han"}),
    "ssda": ("ssda_gat", SHORT | {"model.predictor_epochs": 2, "model.rewiring_epochs": 2}),
}
SAMPLED = {"batches.mode": "sampled", "batches.size": 16, "seeds": 1}
MODELS |= {f"sampled_{job}": (name, own | SAMPLED) for job, (name, own) in MODELS.items()}
JOBS = MODELS | {
    "patient": ("classify", {"trainer.patience": 1, "monitor": "loss", "model.learning_rate": 1}),
    "unbroken": ("classify", LONG),
}

JOBS_IN_TURN = """
import json, os, sys
from importlib import import_module
import torch
from lightning import Callback
from recipes.core import main, run

class Keep(Callback):
    def on_test_end(self, trainer, task):
        torch.save(task.state_dict(), f"{out}-{trainer.datamodule.seed}.pt")

*jobs, last = json.loads(sys.argv[1])
for name, settings in jobs:
    out = settings["out"]
    result = run(import_module(f"recipes.{name}").recipe, settings, callbacks=[Keep()])
    with open(f"{out}.json", "w") as file:
        json.dump(result.metrics, file)
os.environ["TAGZOO_CACHE"] = "own-cache"
main(import_module(f"recipes.{last[0]}").recipe, [f"--{k}={v}" for k, v in last[1].items()])
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def texts_asked(server):
    return Counter(request["messages"][-1]["content"] for request in server.requests)


@pytest.fixture(scope="module")
def table(make_library, tmp_path_factory):
    """Its titles are too vague for perfect scores, which would hide any difference."""
    library, path = make_library(), tmp_path_factory.mktemp("table") / "papers.csv"
    library["Title"] = library["Title"].where(library.index % 2 == 0, "a study " + library["DOI"])
    library.loc[:119:5, "Topic"] = "birds"
    library.to_csv(path, index=False)
    return TABLE | {"data": str(path)}


@pytest.fixture(scope="module")
def cluster(table, start_llm_server, tmp_path_factory):
    """Two torchrun nodes that ran the jobs, each in a working directory of its own."""
    server, root = start_llm_server(), tmp_path_factory.mktemp("cluster")
    llm = {"llm": "mock", "llm-url": server.url, "llm.batch_size": 2}
    jobs = JOBS | {"keywords": ("lme_gcn", SHORT | llm), "unshared": ("lme_gcn", SHORT | llm)}
    jobs = [(name, table | TINY | own | {"out": out}) for out, (name, own) in jobs.items()]
    (root / "jobs.py").write_text(JOBS_IN_TURN)
    environment = os.environ | {"PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "1"}
    environment["TAGZOO_CACHE"] = str(root / "cache")
    environment["GLOO_SOCKET_IFNAME"] = "lo" if sys.platform == "linux" else "lo0"
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nnodes=2"]
    torchrun += ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    folders, agents = [root / "first", root / "second"], []
    with ExitStack() as running:
        for rank, folder in enumerate(folders):
            folder.mkdir()
            command = [*torchrun, f"--node-rank={rank}", root / "jobs.py", json.dumps(jobs)]
            logs = {n: running.enter_context((folder / n).open("w")) for n in ("stdout", "stderr")}
            agent = subprocess.Popen(command, cwd=folder, env=environment, **logs)
            agents.append(running.enter_context(agent))
            running.callback(agent.terminate)
        statuses = [agent.wait(600) for agent in agents]
    first, second = folders
    assert (first / "keywords.json").exists(), (first / "stderr").read_text()
    return SimpleNamespace(first=first, second=second, server=server, statuses=statuses)


@pytest.mark.parametrize("job", MODELS)
def test_the_scores_are_one_process_s_scores_of_the_checkpoint(cluster, table, job, read_csv):
    folder, graph = cluster.first / job, load(table["data"], configure(classify, table).table)
    metrics, given = json.loads((folder / "metrics.json").read_text()), read_csv(table["data"])

    predicted = zoo.load(folder).predict(graph)["label"]

    for part in ("val", "test"):
        rows = read_csv(folder / "predictions.csv")["split"] == part
        for kind in ("micro", "macro"):
            alone = f1_score(given["Topic"][rows], predicted[rows], average=kind)
            assert metrics[part][f"{kind}_f1"]["values"][0] == pytest.approx(alone)
    assert predicted.nunique() > 1
    assert metrics["test"]["micro_f1"]["mean"] < 1


def test_two_halves_of_a_full_batch_train_as_the_whole_does(cluster, table):
    alone = run(classify, table | TINY | MODELS["gcn"][1])

    for seed, fit in enumerate(alone.fits):
        together = json.loads((cluster.first / f"gcn/seeds/{seed}.json").read_text())
        assert together["history"] == [pytest.approx(epoch, abs=1e-4) for epoch in fit.history]


@pytest.mark.parametrize("job", JOBS)
def test_all_processes_end_with_one_model_and_one_result(cluster, job):
    folders = cluster.first, cluster.second

    torch.testing.assert_close(*(torch.load(f / f"{job}-0.pt") for f in folders), rtol=0, atol=0)
    for folder in folders:
        assert json.loads((folder / f"{job}.json").read_text()) == json.loads(
            (cluster.first / job / "metrics.json").read_text()
        )


def test_all_processes_stop_early_on_the_loss(cluster):
    fit = json.loads((cluster.first / "patient/seeds/0.json").read_text())

    losses = [epoch["val/loss"] for epoch in fit["history"]]

    assert losses.index(min(losses)) + 1 == fit["best_epoch"] == len(losses) - 1


def test_only_the_first_process_prints_and_writes(cluster):
    printed = (cluster.first / "stdout").read_text()

    assert [printed.count(f"Results are in {job}\n") for job in JOBS] == [1] * len(JOBS)
    assert (cluster.second / "stdout").read_text() == ""
    assert [path for path in cluster.second.iterdir() if path.is_dir()] == []
    assert (cluster.second / "gcn-1.pt").exists()
    trainer = yaml.safe_load((cluster.first / "gcn/config.yaml").read_text())["trainer"]
    assert (trainer["devices"], trainer["num_nodes"]) == (1, 2)


def test_machines_ask_about_each_text_once_or_else_not_at_all(cluster):
    errors = [(folder / "stderr").read_text() for folder in (cluster.first, cluster.second)]

    assert list(texts_asked(cluster.server).values()) == [1] * 126
    assert [text.count("Error: Machine 1 does not share the cache") for text in errors] == [1, 0]
    assert all(cluster.statuses)
    assert not (cluster.first / "unshared/config.yaml").exists()


class Mishap(Callback):
    """Strikes one process, two epochs after the fit has started or resumed."""

    def __init__(self, rank, cause):
        self.rank, self.cause, self.epochs = rank, cause, 0

    def on_train_epoch_start(self, trainer, task):
        self.epochs += 1
        if trainer.global_rank == self.rank and self.epochs == 3:
            if isinstance(self.cause, Exception):
                raise self.cause
            signal.raise_signal(self.cause)


@pytest.fixture
def one_thread(monkeypatch, tmp_path):
    """As under torchrun, since the number of threads decides the rounding."""
    threads = torch.get_num_threads()
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setenv("TMPDIR", str(tmp_path))  # A killed leader leaves its meeting place.
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.mark.usefixtures("one_thread")
def test_a_run_survives_the_loss_of_either_process(cluster, table, python, capfd):
    settings = table | TINY | LONG | {"trainer.devices": 2, "out": "cut"}
    flags = [f"--{name}={'null' if value is None else value}" for name, value in settings.items()]
    leader = python("-m", "recipes", "classify", *flags)
    while not Path("cut/seeds/0.ckpt").exists():
        assert leader.poll() is None, leader.communicate()
        time.sleep(0.005)
    assert len(psutil.Process(leader.pid).children()) == 1
    leader.kill()
    assert leader.communicate(timeout=60)[1] == ""  # The pipes close once the follower is gone too.

    others = psutil.Process().children()
    for mishap, kind, message in [
        (Mishap(1, signal.SIGKILL), InputError, "Process 1 was killed"),
        (Mishap(1, KeyError("mislaid")), RuntimeError, "(?s)Process 1 failed.*KeyError: 'mislaid'"),
        (Mishap(0, signal.SIGINT), KeyboardInterrupt, None),
    ]:
        with pytest.raises(kind, match=message):
            run(classify, settings, callbacks=[mishap])
        assert psutil.Process().children() == others
    run(classify, settings)

    printed = capfd.readouterr()
    assert (printed.out.count("resuming after epoch"), printed.err) == (4, "")
    folders = Path("cut"), cluster.first / "unbroken"
    cut, whole = (json.loads((folder / "seeds/0.json").read_text()) for folder in folders)
    assert cut | {"seconds": 0} == whole | {"seconds": 0}
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


def test_featurize_divides_the_texts_among_its_workers(table, llm_server):
    def respond(body):  # A worker has one request open, so a second is another worker's.
        deadline = time.monotonic() + 60
        while len(llm_server.requests) < 2 and time.monotonic() < deadline:
            time.sleep(0.01)
        overlapped.append(len(llm_server.requests) > 1)
        return llm_server.keywords(body)

    llm_server.respond, overlapped = respond, []
    settings = table | {"features": "keywords", "llm": "mock", "llm-url": llm_server.url}

    both = featurize(settings | {"llm.batch_size": 1, "trainer.devices": 2, "out": "both"})
    alone = featurize(settings | {"out": "alone"})

    assert all(overlapped)
    assert list(texts_asked(llm_server).values()) == [1] * 126
    assert (both / "keywords.csv").read_bytes() == (alone / "keywords.csv").read_bytes()


@pytest.mark.parametrize("module", ["__main__", __name__])
def test_a_callback_that_other_processes_cannot_import_is_refused(table, module, monkeypatch):
    kind = type("Homemade", (Callback,), {"__module__": module})
    monkeypatch.setattr(sys.modules["__main__"], "Homemade", kind, raising=False)

    with pytest.raises(InputError, match=r"Homemade.*in a module that they can import"):
        run(classify, table | TINY | {"trainer.devices": 2}, callbacks=[kind()])


def test_a_released_run_that_names_no_devices_goes_on(table, capsys):
    settings = table | TINY | SHORT | {"out": "old"}
    run(classify, settings)
    config = Path("old/config.yaml")
    released = config.read_text().replace("  devices: 1\n  num_nodes: 1\n", "")
    assert "devices" not in released
    config.write_text(released)

    run(classify, settings)

    assert "finished earlier" in capsys.readouterr().out
