"""The limits of a plot's axes, and the round numbers along them."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from inion.figures.plot import Area, Axis, Line, Plot, Rules

Ticks = list[tuple[float, str]]

# The share of the marks' range that is left free at each end.
_MARGIN = 0.05


def _values_on(plot: Plot, axis: Axis) -> Iterator[ArrayLike]:
    for panel in plot.panels:
        for mark in panel.marks:
            if panel.x is axis and isinstance(mark, Line | Area | Rules):
                yield mark.x
            if panel.y is axis and isinstance(mark, Area):
                yield from (mark.low, mark.high)
            if panel.y is axis and (isinstance(mark, Rules) or (isinstance(mark, Line) and not mark.y_is_share)):
                yield mark.y


def linear(axis: Axis, values: ArrayLike) -> np.ndarray:
    """Values as they are spaced along the axis. One that it cannot show is NaN."""
    spaced = np.atleast_1d(np.asarray(values, float))
    if axis.logarithmic:
        spaced = np.log10(np.where(spaced > 0, spaced, np.nan))
    return np.where(np.isfinite(spaced), spaced, np.nan)


def limits(plot: Plot, axis: Axis) -> tuple[float, float]:
    """The axis's two ends, which always differ."""
    given = [limit for limit in (axis.low, axis.high) if limit is not None]
    values = linear(axis, np.concatenate([given, *map(np.ravel, _values_on(plot, axis))]))
    values = values[~np.isnan(values)]
    low, high = (float(values.min()), float(values.max())) if values.size else (0.0, 1.0)
    is_constant = math.isclose(low, high, rel_tol=1e-9, abs_tol=1e-300)
    margin = max(0.5, _MARGIN * abs(low)) if is_constant else _MARGIN * (high - low)
    low, high = low - margin, high + margin
    if axis.logarithmic:
        low, high = 10**low, 10**high
    ends = (low if axis.low is None else axis.low, high if axis.high is None else axis.high)
    return ends if ends[0] < ends[1] else (low, high)


def ticks(axis: Axis, ends: tuple[float, float], most: int) -> Ticks:
    """The axis's own ticks, or round numbers at no more than about `most` places."""
    if axis.ticks is not None:
        return list(axis.ticks)
    if axis.logarithmic and len(found := _decades(*ends, most)) > 1:
        return found
    return _round_numbers(*ends, most)


def _round_numbers(low: float, high: float, most: int) -> Ticks:
    least_step = (high - low) / max(most, 3)
    exponent = math.floor(math.log10(least_step))
    step = next(digit * 10.0**exponent for digit in (1, 2, 5, 10) if digit * 10.0**exponent >= least_step * (1 - 1e-9))
    decimals = max(0, -math.floor(math.log10(step) + 1e-9))
    is_ordinary = decimals <= 6 and max(abs(low), abs(high)) < 1e7
    places = [count * step for count in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)]
    names = [f"{place:.{decimals}f}" if is_ordinary else f"{place:.10g}" for place in places]
    return [(place, name.replace("-", "−")) for place, name in zip(places, names, strict=True)]


def _decades(low: float, high: float, most: int) -> Ticks:
    first, last = math.floor(math.log10(low)), math.ceil(math.log10(high))
    digits = (1, 2, 5) if high / low < 100 else (1,)
    every = max(1, math.ceil((last - first - 1) / max(most, 3)))
    places = [digit * 10.0**exponent for exponent in range(first, last + 1, every) for digit in digits]
    return [(place, f"{place:g}".replace("-", "−")) for place in places if low <= place <= high]
