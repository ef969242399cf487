"""The page: its sections in order, rendered into one file that loads and runs nothing."""

import re
from base64 import b64encode
from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from recipes.core.recipe import RunSettings
from recipes.core.report.evidence import Classified, Evidence, Ranked, Run, Section
from recipes.core.report.sections import CLASSIFIED_SECTIONS, RANKED_SECTIONS, SECTIONS
from recipes.core.report.sections.embeddings import MAX_MARKERS
from recipes.core.results import Result
from recipes.core.search.record import StudyRecord
from zoo.features import Pipeline
from zoo.graph import Graph, Split
from zoo.predictor import Predictor
from zoo.storage import write_atomically

# What HTML or UTF-8 cannot hold, and the marks that would turn the text around a user's backwards.
_UNPRINTABLE = re.compile("[\0-\x08\x0b\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def write_report(
    path: Path,
    *,
    result: Result,
    settings: RunSettings,
    graph: Graph,
    split: Split,
    predictor: Predictor,
    findings: list[str],
    pipeline: Pipeline | None = None,
    study: StudyRecord | None = None,
) -> None:
    """Write a run's report, atomically.

    Args:
        graph: Without features, and with its labels on nodes.
        split: Seed 0's.
        predictor: Seed 0's.
        findings: What was odd in the data, as ``zoo.graph.audit`` words it.
        pipeline: The features as they were fitted. Without it, their section is left out.
        study: The search that chose the run's settings, if one did.
    """
    run = Evidence(
        result=result,
        settings=settings,
        graph=graph,
        split=split,
        predictor=predictor,
        findings=findings,
        pipeline=pipeline,
        study=study,
    )
    _write(path, run, (build(run) for build in SECTIONS))


def write_text_report(path: Path, run: Classified | Ranked) -> None:
    """Write a graph language model's report, atomically."""
    if isinstance(run, Classified):
        _write(path, run, (build(run) for build in CLASSIFIED_SECTIONS))
    else:
        _write(path, run, (build(run) for build in RANKED_SECTIONS))


def _write(path: Path, run: Run, sections: Iterable[Section | None]) -> None:
    templates = _templates()
    style = templates.get_template("style.css").render(markers=MAX_MARKERS)
    page = templates.get_template("page.html").render(
        run=run,
        sections=list(filter(None, sections)),
        style=style,
        style_hash=b64encode(sha256(style.encode()).digest()).decode(),
    )
    write_atomically(path, _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", page).encode())


def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "number": "{:,}".format,
        "points": lambda share: f"{100 * share:.1f}",
        "percent": lambda share: f"{100 * share:.1f}%",
        "clip": lambda text, length: text if len(text) <= length else f"{text[: length - 1]}…",
    }
    return templates
