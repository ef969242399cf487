"""The report's sections. Each is a function and a template, and gives None if it does not apply."""

from collections.abc import Callable

from recipes.core.report.evidence import Evidence, Section
from recipes.core.report.sections.classes import classes
from recipes.core.report.sections.embeddings import embeddings
from recipes.core.report.sections.features import features
from recipes.core.report.sections.gates import gates
from recipes.core.report.sections.inputs import data, settings
from recipes.core.report.sections.links import links
from recipes.core.report.sections.mistakes import mistakes
from recipes.core.report.sections.scores import scores
from recipes.core.report.sections.search import search
from recipes.core.report.sections.training import training

SECTIONS: tuple[Callable[[Evidence], Section | None], ...] = (
    scores,
    lambda run: search(run.study) if run.study else None,
    data,
    features,
    gates,
    training,
    classes,
    embeddings,
    mistakes,
    links,
    settings,
)
