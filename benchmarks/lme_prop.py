"""What LME-Prop scores and costs beside its rivals, ablations and controls (Tables 5.2-5.4).

    python -m benchmarks.lme_prop --data acm
    python -m benchmarks.lme_prop --data acm --parts [costs]

Only costs needs a quiet machine. An interrupted run goes on where it stopped. Delete --out after
changing the code.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
from jsonargparse import auto_cli

from benchmarks.comparison import gain_cells, mean_and_error, print_header, print_row
from benchmarks.study import Study, fresh_cache, kilobytes
from recipes.core.presets import PRESETS
from zoo.features import FeatureSettings, build

Part = Literal["accuracy", "ablations", "sweep", "costs"]
Variants = dict[str, dict[str, Any]]


def lme_prop(**settings: Any) -> dict[str, Any]:
    """The overrides for a variant of LME-Prop."""
    return {"features": "lme_prop"} | {f"features.{k}": v for k, v in settings.items()}


RIVALS = {name: {"features": name} for name in ("tfidf", "keywords", "sbert", "glance", "lme_prop")}
CONTROLS = {
    "no LLM": lme_prop(anchor_terms="tfidf"),
    "random anchors": lme_prop(anchor_choice="random"),
}
ABLATIONS = {
    "structure only": lme_prop(prop_semantic=False),
    "semantic only": lme_prop(prop_structure=False),
    "sum for gate": lme_prop(prop_gate=False),
    "thesis design": {"features.raw": True}
    | {k: v for k, v in PRESETS["thesis"]["LME-Prop"].items() if k.startswith("features.")},
}


def accuracy(study: Study, variants: Variants) -> None:
    """Print HGT's micro-F1 on each variant.

    The gap is that from tfidf to keywords, and is blank unless keywords lead by two standard
    errors. The control without an LLM has the default settings otherwise.
    """
    titles = "Validation", "Test", "Of keywords", "Gap recovered", "Against no LLM", "By split"
    print_header("Features", *titles)
    references = RIVALS["tfidf"], RIVALS["keywords"], CONTROLS["no LLM"]
    tfidf, keywords, control = (study.tuned(study.data(each), "hgt")[1] for each in references)
    gap = keywords - tfidf
    is_clear = gap.mean() > 2 * gap.std(ddof=1) / np.sqrt(len(gap))
    for name, overrides in variants.items():
        validation, test = study.tuned(study.data(overrides), "hgt")
        recovered = f"{(test - tfidf).mean() / gap.mean():.0%}" if is_clear else ""
        shares = f"{test.mean() / keywords.mean():.1%}", recovered
        scores = map(mean_and_error, (validation, test))
        print_row([name, *scores, *shares, *gain_cells(test, control)])


def costs(study: Study, asked: int) -> None:
    """Print the seconds to featurise with an empty cache, and then those of LME-Prop's stages."""
    settings = {name: study.settings(each).features for name, each in RIVALS.items()}
    seconds = {name: study.other_seconds(each) for name, each in settings.items()}
    seconds["keywords"] += study.llm_seconds(asked)
    features = settings["lme_prop"]
    stages = study.kept({"stages": repr(features)}, partial(_stages, study, features))
    seconds["lme_prop"] = sum(taken for _, taken, _ in stages)
    print_header("Features", "Seconds", "keywords takes", "kB")
    for name, taken in seconds.items():
        size = kilobytes(study.data(RIVALS[name]).graph)
        print_row([name, f"{taken:,.1f}", f"{seconds['keywords'] / taken:,.1f} times", size])
    print()
    print_header("Stage", "Seconds", "Detail")
    for name, taken, detail in stages:
        print_row([name, f"{taken:,.2f}", detail])


def _stages(study: Study, features: FeatureSettings) -> list:
    """Of a whole fit, which loads the LLM and asks about every anchor."""
    with fresh_cache(keep_replies=False):
        return build(features).fit(study.graph).account.stages


def main(
    data: str = "citeseer",
    llm: str | None = None,
    llm_url: str | None = None,
    parts: tuple[Part, ...] = ("accuracy", "ablations", "sweep"),
    ratios: tuple[float, ...] = (0.01, 0.05, 0.1, 0.2),
    seeds: int = 5,
    timed_texts: int = 256,
    out: Path = Path("runs/benchmarks/lme_prop"),
) -> None:
    """Print a table for each part. Scores are means with their standard errors, at the defaults.

    Args:
        ratios: The anchor ratios that sweep tries.
        timed_texts: From how many texts costs scales up the LLM's time for keywords.
    """
    study = replace(Study.of(data, llm, llm_url, seeds, out), grid=({},))
    swept = {f"{ratio:.0%} anchors": lme_prop(anchor_ratio=ratio) for ratio in ratios}
    tables = {
        "accuracy": partial(accuracy, study, RIVALS | CONTROLS),
        "ablations": partial(accuracy, study, ABLATIONS),
        "sweep": partial(accuracy, study, swept),
        "costs": partial(costs, study, timed_texts),
    }
    for part in parts:
        tables[part]()
        print()


if __name__ == "__main__":
    auto_cli(main)
