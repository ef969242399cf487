"""The report's sections. Each is a function and a template, and gives None if it does not apply."""

from collections.abc import Callable

from recipes.core.report.evidence import Classified, Evidence, Ranked, Run, Section
from recipes.core.report.sections.classes import classes
from recipes.core.report.sections.embeddings import embeddings, ranked_embeddings
from recipes.core.report.sections.features import features
from recipes.core.report.sections.gates import gates
from recipes.core.report.sections.inputs import data, settings
from recipes.core.report.sections.links import links, recommendations
from recipes.core.report.sections.mistakes import mistakes
from recipes.core.report.sections.scores import scores, text_scores
from recipes.core.report.sections.search import search
from recipes.core.report.sections.training import text_training, training


def _search(run: Run) -> Section | None:
    return search(run.study) if run.study else None


SECTIONS: tuple[Callable[[Evidence], Section | None], ...] = (
    scores,
    _search,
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
"""A node recipe's. The other two are a graph language model's."""

CLASSIFIED_SECTIONS: tuple[Callable[[Classified], Section | None], ...] = (
    text_scores,
    _search,
    data,
    text_training,
    classes,
    embeddings,
    mistakes,
    settings,
)
RANKED_SECTIONS: tuple[Callable[[Ranked], Section | None], ...] = (
    text_scores,
    _search,
    data,
    text_training,
    ranked_embeddings,
    recommendations,
    settings,
)
