"""A chart's axis."""

from dataclasses import dataclass
from math import ceil, floor, log10
from typing import Self

MAX_STEPS = 5


@dataclass(frozen=True)
class Axis:
    """A range that starts and ends on a tick."""

    ticks: list[float]

    @classmethod
    def covering(cls, low: float, high: float, min_step: float = 1e-6) -> Self:
        """Put ticks at 1, 2 or 5 times a power of ten."""
        rough = max((high - low) / MAX_STEPS or abs(high) / MAX_STEPS, min_step)
        power = 10.0 ** floor(log10(rough))
        step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough)
        first = floor(low / step)
        return cls([step * n for n in range(first, max(ceil(high / step), first + 1) + 1)])

    def share(self, value: float) -> float:
        """How far along the axis a value lies, from 0 to 1."""
        return (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
