"""A difference between two conditions, and its interval in words."""

from inion.measures.statistics import Interval
from inion.results.model import ResultModel


class Contrast(ResultModel):
    """A condition less the baseline, in one measure."""

    condition: str
    baseline: str
    measure: str
    difference: float
    # Null where there are too few blocks, trials or people to estimate it.
    interval_95: Interval | None


def interval_around(centre: float, half_width: float | None) -> Interval | None:
    if half_width is None:
        return None
    # Rounded, because the last bits of a matrix product depend on the processor.
    return round(centre - half_width, 8), round(centre + half_width, 8)


def interval_in_words(interval: Interval | None, spec: str = "+.3f") -> str:
    return f"{interval[0]:{spec}} to {interval[1]:{spec}}" if interval else "not estimated"


def direction(interval: Interval | None) -> str:
    """What an interval of a difference allows to be said."""
    if interval is None:
        return "not tested"
    return "lower" if interval[1] < 0 else "higher" if interval[0] > 0 else "not shown to differ"
