"""The wrong answers that the model was surest of."""

import numpy as np

from recipes.core.report.evidence import Classified, Section

MAX_MISTAKES = 20


def mistakes(run: Classified) -> Section:
    """Test nodes by the chance that the model gave to its wrong decision."""
    truth, chosen, chances = run.test
    wrong = truth != chosen if run.labels.multilabel else chosen & ~truth
    sureness = np.where(wrong, np.where(chosen, chances, 1 - chances), -1)
    failed = np.flatnonzero(wrong.any(axis=1))
    worst = failed[np.argsort(-sureness[failed].max(axis=1), stable=True)[:MAX_MISTAKES]]
    rows = [
        {
            "id": run.nodes.ids[row],
            "text": "" if run.nodes.text is None else run.nodes.text[row],
            "truth": run.class_names(truth[n]),
            "chosen": run.class_names(chosen[n]),
            "about": run.labels.classes[sureness[n].argmax()],
            "sureness": sureness[n].max(),
        }
        for n, row in zip(worst, run.split.test[worst], strict=True)
    ]
    return Section("mistakes", "Mistakes", {"rows": rows, "count": len(failed)})
