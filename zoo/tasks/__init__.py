"""LightningModules, one per objective."""

from zoo.tasks.classifier import ClassifierSettings, NodeClassifier
from zoo.tasks.prop import KeywordPropagation
from zoo.tasks.ssda import SSDA, SSDASettings

__all__ = ["SSDA", "ClassifierSettings", "KeywordPropagation", "NodeClassifier", "SSDASettings"]
