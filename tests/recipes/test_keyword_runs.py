import io
import re
from pathlib import Path

import pytest
import yaml
from lightning import Callback
from rich.console import Console

from recipes import predict
from recipes.classify import recipe as classify
from recipes.core import main, run
from recipes.lme_gcn import recipe as lme_gcn
from zoo import InputError

TABLE = {"data": "papers.csv", "id": "DOI", "text": "Title", "label": "Topic", "links": "Authors"}
TINY = {"model.hidden_channels": 16, "trainer.max_epochs": 4, "report": False, "out": "out"}


class Interrupt(Callback):
    def on_fit_start(self, trainer, task):
        if trainer.datamodule.seed == 1:
            raise KeyboardInterrupt


@pytest.fixture
def settings(library, llm_server):
    library.to_csv("papers.csv", index=False)
    return TABLE | TINY | {"llm": "mock", "llm-url": llm_server.url}


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def interrupt(settings, recipe=lme_gcn):
    with pytest.raises(KeyboardInterrupt):
        run(recipe, settings, callbacks=[Interrupt()])


def test_a_run_writes_its_keywords_and_predicts_new_rows_through_the_server(
    settings, library, llm_server, read_csv, capsys
):
    main(lme_gcn, [f"--{name}={value}" for name, value in settings.items()])
    asked = len(llm_server.requests)
    library[:1].assign(DOI="new", Title="comet orbit unheard").to_csv("new.csv", index=False)

    keywords = read_csv("out/keywords.csv")
    assert (list(keywords), list(keywords["id"])) == (["id", "keywords"], list(library["DOI"]))
    for title, cell in zip(library["Title"], keywords["keywords"], strict=True):
        assert title.split()[0] in cell.split("; ")

    predict.main(["out", "--out=old.csv"])
    with pytest.raises(SystemExit):
        predict.main(["out", "--new=new.csv"])
    assert "--llm-url" in capsys.readouterr().err
    assert len(llm_server.requests) == asked
    predict.main(["out", "--new=new.csv", "--out=answers.csv", "--llm-url", llm_server.url])
    assert len(llm_server.requests) == asked + 1
    assert list(read_csv("answers.csv")["id"]) == ["new"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"out": "papers.csv/out"}, "Cannot write to the folder"),
        ({"out": "earlier"}, "holds a run with other settings"),
        ({"out": "mine"}, r"keywords\.csv is not from a run"),
        ({"out": "mine", "overwrite": True}, r"keywords\.csv is not from a run"),
        ({"label": None}, "No node has a label"),
        ({"split": "published"}, "carries no split"),
        ({"model.backbone": "han", "model.metapaths": ["node-venue-node"]}, "venue"),
        ({"features": "keywords+given"}, "'given' need"),
    ],
)
def test_what_can_be_refused_is_refused_before_the_llm_is_asked(
    settings, llm_server, change, message
):
    for name, text in {"mine/keywords.csv": "", "earlier/config.yaml": "# recipe: other\n"}.items():
        Path(name).parent.mkdir()
        Path(name).write_text(text)

    with pytest.raises(InputError, match=message):
        run(lme_gcn, settings | change)

    assert llm_server.requests == []


def test_a_failing_llm_costs_no_run_that_overwrite_would_replace(settings, llm_server):
    run(classify, TABLE | TINY)
    before = contents("out")
    llm_server.respond = lambda body: (401, {}, {})

    with pytest.raises(InputError, match="401"):
        run(lme_gcn, settings | {"overwrite": True})

    assert contents("out") == before


def test_a_run_goes_on_with_another_batch_size_timeout_and_device(settings, llm_server, capsys):
    interrupt(settings | {"seeds": 2})
    asked = len(llm_server.requests)
    changes = {"llm.batch_size": 2, "llm.timeout": 9, "llm.device": "cpu"}

    run(lme_gcn, settings | changes | {"seeds": 2, "features.embedding_device": "cpu"})

    assert "seed 0: finished earlier" in capsys.readouterr().out
    assert len(llm_server.requests) == asked


def test_fits_on_other_keywords_are_never_mixed(settings, llm_server, monkeypatch, capsys):
    settings["seeds"] = 2
    interrupt(settings)
    monkeypatch.setenv("TAGZOO_CACHE", str(Path("other cache").resolve()))
    llm_server.respond = lambda body: f"afresh, {llm_server.keywords(body)}"

    with pytest.raises(InputError, match="used other keywords"):
        run(lme_gcn, settings)
    run(lme_gcn, settings | {"overwrite": True})

    assert "finished earlier" not in capsys.readouterr().out


def test_only_a_keyword_run_owns_keywords_csv(settings):
    run(lme_gcn, settings)
    run(classify, TABLE | TINY | {"overwrite": True})
    assert not Path("out/keywords.csv").exists()

    Path("out/keywords.csv").write_text("mine")
    run(classify, TABLE | TINY | {"overwrite": True})
    assert Path("out/keywords.csv").read_text() == "mine"


def test_a_run_from_before_the_llm_settings_goes_on_and_reruns(settings, capsys):
    settings = TABLE | TINY | {"seeds": 2}
    interrupt(settings, classify)
    config = Path("out/config.yaml")
    heading, values = re.findall(r"#.*\n", config.read_text()), yaml.safe_load(config.read_text())
    released = ("name", "max_terms", "min_documents", "raw", "max_link_width")
    values["features"] = {name: values["features"][name] for name in released}
    del values["llm"]
    config.write_text("".join(heading) + yaml.safe_dump(values, sort_keys=False))

    rerun = run(classify, {"config": config, "report": False})
    resumed = run(classify, settings)

    assert "seed 0: finished earlier" in capsys.readouterr().out
    assert resumed.metrics["test"] == rerun.metrics["test"]


def test_notes_and_progress_go_to_the_runs_console(settings, capsys):
    console = Console(file=io.StringIO(), width=500)

    run(lme_gcn, settings | {"features.max_characters": 20}, console=console)

    assert re.search(r"note .*max_characters", console.file.getvalue())
    assert capsys.readouterr() == ("", "")


def test_an_llm_that_the_features_do_not_use_gets_a_note(settings, capsys):
    run(classify, settings)

    assert "use no LLM" in capsys.readouterr().out


def test_the_default_llm_is_pinned_and_kept_elsewhere(library, read_csv, monkeypatch, capsys):
    library[:12].to_csv("papers.csv", index=False)
    local = {"features.num_keywords": 2, "seeds": 2}
    default = "zoo.llm.local.model.default_model"
    monkeypatch.setattr(default, lambda device: "HuggingFaceTB/SmolLM2-135M-Instruct")
    interrupt(TABLE | TINY | local)
    saved = Path("out/config.yaml").read_text()
    monkeypatch.setattr(default, lambda device: "HuggingFaceTB/SmolLM2-360M-Instruct")

    resumed = run(lme_gcn, TABLE | TINY | local)
    rerun = run(lme_gcn, {"config": "out/config.yaml", "report": False})

    assert re.fullmatch("[0-9a-f]{40}", yaml.safe_load(saved)["llm"]["revision"])
    assert "seed 0: finished earlier" in capsys.readouterr().out
    assert Path("out/config.yaml").read_text() == saved
    assert rerun.metrics["val"] == resumed.metrics["val"]
    cells = read_csv("out/keywords.csv")["keywords"]
    for title, cell in zip(library["Title"][:12], cells, strict=True):
        assert all(keyword and keyword in title for keyword in cell.split("; "))
