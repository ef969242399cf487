"""What went into the run: the data and the settings."""

import numpy as np
import yaml

from recipes.core.config_file import format_config
from recipes.core.features import uses_llm
from recipes.core.report.evidence import Evidence, Section


def data(run: Evidence) -> Section:
    """The counts of nodes, links and labels, and what was odd."""
    widths, labelled = run.predictor.schema.widths, run.labels.labelled
    sizes = run.labels.sizes()
    parts = {"Training": run.split.train, "Validation": run.split.val, "Test": run.split.test}
    counts = {name: len(rows) for name, rows in parts.items()}
    values = {
        "types": [
            (
                name,
                len(nodes),
                sum(map(bool, () if nodes.text is None else nodes.text)),
                widths[name],
            )
            for name, nodes in run.graph.nodes.items()
        ],
        "parts": counts
        | {
            "Labelled, unused": len(labelled) - sum(counts.values()),
            "Unlabelled": len(run.nodes) - len(labelled),
        },
        "class_sizes": [(run.labels.classes[n], sizes[n]) for n in np.argsort(-sizes, stable=True)],
    }
    return Section("data", "Data", values)


def settings(run: Evidence) -> Section:
    """Every setting under its flag's name, by prefix."""
    top = yaml.safe_load(format_config(run.settings))
    if not uses_llm(run.settings.features):
        del top["llm"]
    groups = {name: group for name, group in top.items() if isinstance(group, dict)}
    plain = {name: value for name, value in top.items() if name not in groups}
    return Section("settings", "Settings", {"groups": {"run": plain} | groups})
