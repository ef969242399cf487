"""What went into the run: the data and the settings."""

from typing import Any

import numpy as np
import yaml

from recipes.core.config_file import format_config
from recipes.core.features import uses_llm
from recipes.core.report.evidence import Classified, Evidence, Run, Section


def data(run: Run) -> Section:
    """The counts of nodes, links and labels, and what was odd."""
    values = {
        "types": [
            (name, len(nodes), sum(map(bool, () if nodes.text is None else nodes.text)))
            for name, nodes in run.graph.nodes.items()
        ],
        "widths": run.predictor.schema.widths if isinstance(run, Evidence) else None,
    }
    return Section("data", "Data", values | (_labels(run) if isinstance(run, Classified) else {}))


def _labels(run: Classified) -> dict[str, Any]:
    labelled = run.labels.labelled
    sizes = run.labels.sizes()
    parts = {"Training": run.split.train, "Validation": run.split.val, "Test": run.split.test}
    counts = {name: len(rows) for name, rows in parts.items()}
    return {
        "parts": counts
        | {
            "Labelled, unused": len(labelled) - sum(counts.values()),
            "Unlabelled": len(run.nodes) - len(labelled),
        },
        "class_sizes": [(run.labels.classes[n], sizes[n]) for n in np.argsort(-sizes, stable=True)],
    }


def settings(run: Run) -> Section:
    """Every setting under its flag's name, by prefix."""
    top = yaml.safe_load(format_config(run.settings))
    if isinstance(run, Evidence) and not uses_llm(run.settings.features):
        del top["llm"]
    groups = {name: group for name, group in top.items() if isinstance(group, dict)}
    plain = {name: value for name, value in top.items() if name not in groups}
    return Section("settings", "Settings", {"groups": {"run": plain} | groups})
