"""Feature pipelines: ``fit(graph)``, then ``transform(graph)``."""

from zoo.features.account import Account, Stage
from zoo.features.featurizer import Column
from zoo.features.pipeline import Pipeline, build
from zoo.features.settings import FeatureSettings

__all__ = ["Account", "Column", "FeatureSettings", "Pipeline", "Stage", "build"]
