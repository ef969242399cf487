"""One process a device, on one machine or several."""

from zoo.training.distributed.launching import together
from zoo.training.distributed.place import DeviceSettings, Place, find_place
from zoo.training.distributed.team import Team

__all__ = ["DeviceSettings", "Place", "Team", "find_place", "together"]
