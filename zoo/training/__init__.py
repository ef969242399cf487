"""The one Trainer set-up: fit a task, keep its best weights, and score them."""

from zoo.training.distributed import DeviceSettings, Team, find_place, together
from zoo.training.fitting import Fit, fit
from zoo.training.progress import ProgressReport
from zoo.training.selection import DivergenceError
from zoo.training.settings import TrainerSettings

__all__ = [
    "DeviceSettings",
    "DivergenceError",
    "Fit",
    "ProgressReport",
    "Team",
    "TrainerSettings",
    "find_place",
    "fit",
    "together",
]
