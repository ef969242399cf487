"""What the features cost, and a sample of the LLM's keywords."""

import numpy as np

from recipes.core.features import feature_notes
from recipes.core.report.evidence import Evidence, Section

SAMPLES = 12


def features(run: Evidence) -> Section | None:
    """Each stage's cost, the notes on them, and some texts beside their keywords."""
    if (pipeline := run.pipeline) is None:
        return None
    samples = []
    # The nodes to classify come first, as their keywords matter most.
    for node_type in sorted(pipeline.keywords, key=run.graph.target.__ne__):
        nodes, lists = run.graph.nodes[node_type], pipeline.keywords[node_type]
        assert nodes.text is not None
        filled = np.random.default_rng(0).permutation(np.flatnonzero(list(map(len, lists))))
        samples += [
            {"id": nodes.ids[n], "type": node_type, "text": nodes.text[n], "keywords": lists[n]}
            for n in filled[: max(1, SAMPLES // len(pipeline.keywords))]
        ]
    values = {"stages": pipeline.account.stages, "notes": feature_notes(pipeline)}
    return Section("features", "Features", values | {"samples": samples})
