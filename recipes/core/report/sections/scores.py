"""The test scores beside the baselines'."""

from math import sqrt

from recipes.core.report.evidence import Evidence, Run, Section
from recipes.core.results import summarise

TITLES = {
    "prec_at_1": "PREC@1",
    "mrr": "MRR",
    "ndcg": "NDCG",
    "micro_f1": "Micro-F1",
    "macro_f1": "Macro-F1",
    "recall_at_50": "R@50",
    "recall_at_100": "R@100",
}
MEANINGS = {
    "prec_at_1": "How often the right answer comes first among its candidates.",
    "mrr": "The mean of 1 over the right answer's rank.",
    "ndcg": "Like MRR, but a low rank costs less.",
    "micro_f1": "Every label counts the same.",
    "macro_f1": "Every class counts the same, however small.",
    "recall_at_50": "The share of the right answers that are among the first 50 of all.",
    "recall_at_100": "The same among the first 100.",
    "word_mrr": "The MRR of a masked word among all words.",
    "joint_mrr": "The mean of mrr and word_mrr, or the one that is being learnt.",
    "nmi": "How far clusters of the frozen vectors agree with the classes.",
    "ari": "The same, counted by pairs of nodes. Chance gives 0.",
    "transductive_micro_f1": "A classifier on the frozen vectors of nodes that training saw.",
    "inductive_micro_f1": "The same on nodes that it never saw.",
}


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


def text_scores(run: Run) -> Section:
    """Every score of a graph language model, including each relation's and the probes'."""
    val, test = (run.result.metrics[stage] for stage in ("val", "test"))
    values = {
        "tiles": [(TITLES[name], test[name]) for name in TITLES if name in test][:3],
        "rows": [
            (name, val.get(name), test.get(name), MEANINGS.get(name, "")) for name in val | test
        ],
        "majority": summarise(run.result.majority) if run.result.majority else None,
    }
    return Section("scores", "Scores", values, "text_scores")
