"""The test scores beside the baselines'."""

from math import sqrt

from recipes.core.report.evidence import Evidence, Section
from recipes.core.results import summarise


def scores(run: Evidence) -> Section:
    """Each score by seed, its gain over the baseline, and how much of it may be chance."""
    result = run.result
    model = result.metrics["test"]
    parts = set((run.predictor.pipeline.state or {})[run.graph.target])
    own = bool(parts - {"links"})
    text_only = summarise(result.text_only) if own and result.text_only else None
    accuracy = model["micro_f1"]["mean"]
    # Agresti and Coull's interval, which holds for few nodes and for scores near 100% too.
    size = len(run.split.test) + 4
    centre = (accuracy * len(run.split.test) + 2) / size
    values = {
        "model": model,
        "text_only": text_only,
        "majority": summarise(result.majority),
        "has_own_features": own,
        "reads_text": bool(parts - {"given", "links", "numeric"}),
        "margin": None if run.labels.multilabel else 2 * sqrt(centre * (1 - centre) / size),
    }
    return Section("scores", "Scores", values)
