"""Feature pipelines: ``fit(graph)``, then ``transform(graph)``."""

from zoo.features.pipeline import Pipeline, build
from zoo.features.settings import FeatureSettings

__all__ = ["FeatureSettings", "Pipeline", "build"]
