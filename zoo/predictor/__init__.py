"""A trained model with its features: save, load, predict, embed and explain."""

from zoo.predictor.explanation import Explanation
from zoo.predictor.predictor import Predictor

__all__ = ["Explanation", "Predictor"]
