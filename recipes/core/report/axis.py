"""A chart's axes."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from math import ceil, floor, log, log10
from typing import Self

MAX_STEPS = 5
MAX_CHOICE_TICKS, MAX_LETTERS = 10, 48
"""What fits under a chart on a phone."""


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

    def label(self, tick: float) -> str:
        for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
            if abs(tick) >= size and self.ticks[-1] >= 1e4:
                return f"{tick / size:g}{suffix}"
        return f"{tick:g}"


class LogAxis(Axis):
    """An axis on which equal ratios are equally long."""

    @classmethod
    def spanning(cls, low: float, high: float) -> Self:
        """Put ticks at powers of ten, and in a short range at twice and five times those too."""
        first, last = floor(log10(low)), ceil(log10(high))
        if high / low > 50:
            stride = ceil((last - first) / MAX_STEPS)
            return cls([10.0**power for power in range(first, last + stride, stride)])
        ticks = [float(f"{n}e{power}") for power in range(first - 1, last + 2) for n in (1, 2, 5)]
        start = bisect_right(ticks, low) - 1
        return cls(ticks[start : max(bisect_left(ticks, high), start + 1) + 1])

    def share(self, value: float) -> float:
        return log(value / self.ticks[0]) / log(self.ticks[-1] / self.ticks[0])


@dataclass(frozen=True)
class ChoiceAxis(Axis):
    """A slot for each name, whose value is its place in the list."""

    names: list[str]

    @classmethod
    def naming(cls, names: list[str]) -> Self:
        return cls(list(range(0, len(names), ceil(len(names) / MAX_CHOICE_TICKS))), names)

    @property
    def numbered(self) -> bool:
        """Whether the names are too long to stand side by side, and so need a key."""
        return (max(map(len, self.names)) + 1) * len(self.names) > MAX_LETTERS

    def share(self, value: float) -> float:
        return (value + 0.5) / len(self.names)

    def label(self, tick: float) -> str:
        return f"#{tick + 1}" if self.numbered else self.names[int(tick)]
