from pathlib import Path

from recipes import predict
from recipes.core import configure, main
from recipes.lme_prop import recipe


def test_a_run_reports_gates_and_costs_and_predicts_without_its_server(
    library, llm_server, read_csv
):
    library.to_csv("papers.csv", index=False)
    library[:1].assign(DOI="new", Title="comet orbit unheard").to_csv("new.csv", index=False)
    table = "--data papers.csv --id DOI --text Title --label Topic --links Authors --out out"
    tiny = "--trainer.max_epochs 3 --features.prop_epochs 2 --features.anchor_ratio 0.2"

    main(recipe, f"{table} {tiny} --llm mock --llm-url {llm_server.url}".split())
    predict.main(["out", "--new=new.csv", "--out=answers.csv"])

    assert len(llm_server.requests) == (read_csv("out/keywords.csv")["keywords"] != "").sum() == 26
    report = Path("out/report.html").read_text()
    assert "Similar anchors" in report
    assert "lme_prop: training" in report
    assert list(read_csv("answers.csv")["id"]) == ["new"]


def test_the_thesis_preset_gives_the_literal_design():
    settings = configure(recipe, {"preset": "thesis", "data": "acm"})
    features = settings.features
    assert (features.name, features.prop_output) == ("lme_prop", "embedding")
    assert (settings.model.backbone, settings.model.hidden_channels) == ("hgt", 128)
