"""Where LME-Prop took each node type's features from."""

from recipes.core.report.evidence import Evidence, Section


def gates(run: Evidence) -> Section | None:
    """The Prop-GNN's mean gates, for each type with text."""
    if run.pipeline is None or not run.pipeline.account.gates:
        return None
    return Section("gates", "Gates", {"by_type": run.pipeline.account.gates})
