"""The geometry of a line chart, for the report's inline SVG."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

WIDTH, HEIGHT = 520, 300
LEFT, RIGHT, TOP, BOTTOM = 56, 492, 14, 254

_MOST_TICKS = 5


@dataclass(frozen=True)
class Plot:
    """A line chart's points and ticks, in SVG coordinates."""

    points: list[tuple[float, float]]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    interval: tuple[float, float]
    """Of the last point, which is the workflow as it stands."""


def plot_of(
    points: Sequence[tuple[float, float]],
    interval: tuple[float, float],
    x_text: Callable[[float], str],
) -> Plot:
    """Lay out a line chart whose vertical axis is a share."""
    heights = [*(y for _, y in points), *interval]
    across = _ticks(0, max(x for x, _ in points) or 1)
    up = _ticks(min(*heights, max(heights) - 0.02), max(heights))

    def x_at(x: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * x / across[-1], 1)

    def y_at(y: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * (y - up[0]) / (up[-1] - up[0]), 1)

    return Plot(
        [(x_at(x), y_at(y)) for x, y in points],
        [(x_at(each), x_text(each)) for each in across],
        [(y_at(each), f"{each * 100:.4g}%") for each in up],
        (y_at(interval[0]), y_at(interval[1])),
    )


def _ticks(low: float, high: float) -> list[float]:
    least = (high - low) / _MOST_TICKS
    power = 10.0 ** math.floor(math.log10(least))
    step = next(power * each for each in (1, 2, 5, 10) if power * each >= least)
    first, last = math.floor(round(low / step, 6)), math.ceil(round(high / step, 6))
    return [each * step for each in range(first, last + 1)]
