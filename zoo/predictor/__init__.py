"""A trained model with its features: save, load, predict, embed and explain."""

from zoo.predictor.explanation import Explanation
from zoo.predictor.predictor import Predictor
from zoo.predictor.text.predictor import TextPredictor

__all__ = ["Explanation", "Predictor", "TextPredictor"]
