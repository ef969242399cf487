"""LightningModules, one per objective."""

from zoo.tasks.classifier import ClassifierSettings, NodeClassifier

__all__ = ["ClassifierSettings", "NodeClassifier"]
