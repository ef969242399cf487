"""The one Trainer set-up: fit a task, keep its best weights, and score them."""

from zoo.training.fitting import Fit, fit
from zoo.training.progress import ProgressReport
from zoo.training.selection import DivergenceError
from zoo.training.settings import TrainerSettings

__all__ = ["DivergenceError", "Fit", "ProgressReport", "TrainerSettings", "fit"]
