"""95 % intervals whose unit is the person, the trial or the block."""

import numpy as np

from inion.recording.model import Floats

Interval = tuple[float, float]


def t_quantile(freedom: float | Floats) -> Floats:
    from scipy.special import stdtrit

    return np.asarray(stdtrit(freedom, 0.975))


def mean_interval(values: Floats) -> Interval | None:
    """Student's interval for the mean of independent values."""
    if len(values) < 2:
        return None
    half = float(t_quantile(len(values) - 1) * values.std(ddof=1) / np.sqrt(len(values)))
    return float(values.mean()) - half, float(values.mean()) + half


def mean_half_width(values: Floats) -> Floats:
    """Half of that interval's width, for each element over the first axis."""
    return t_quantile(len(values) - 1) * values.std(axis=0, ddof=1) / np.sqrt(len(values))


def difference_half_width(first: Floats, second: Floats) -> Floats:
    """The same for the difference of two means, by Welch's method."""
    variances = [values.var(axis=0, ddof=1) / len(values) for values in (first, second)]
    total = np.maximum(variances[0] + variances[1], 1e-300)
    shares = [variance / total for variance in variances]
    freedom = 1 / np.maximum(shares[0] ** 2 / (len(first) - 1) + shares[1] ** 2 / (len(second) - 1), 1e-12)
    return t_quantile(freedom) * np.sqrt(total)
