"""Features for all texts from a language model's work on a few of them (thesis chapter 5)."""

from zoo.features.prop.featurizer import GraphFeaturizer
from zoo.features.prop.glance import Glance
from zoo.features.prop.lme_prop import LmeProp

__all__ = ["Glance", "GraphFeaturizer", "LmeProp"]
