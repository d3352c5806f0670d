"""Student's and Welch's intervals and tests, correlations, and Holm's correction. The unit is a person or a trial."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from inion.recording.model import Floats

Interval = tuple[float, float]


def t_quantile(freedom: float | Floats) -> Floats:
    from scipy.special import stdtrit

    return np.asarray(stdtrit(freedom, 0.975))


class Sample(NamedTuple):
    """Independent values along the first axis, and the weight of their mean in a contrast."""

    weight: float
    values: Floats


class Estimate(NamedTuple):
    """Each has the shape of one value. All but the first are NaN if a sample has fewer than two values."""

    value: Floats
    half_width: Floats
    p_value: Floats
    # The samples' pooled standard deviation.
    spread: Floats


class Correlation(NamedTuple):
    r: float
    interval: Interval | None
    p_value: float
    rank_r: float


def estimate(samples: Sequence[Sample]) -> Estimate:
    """A weighted sum of the means of independent samples. One sample gives Student's t, and two give Welch's."""
    from scipy.special import stdtr

    value = np.sum([sample.weight * sample.values.mean(axis=0) for sample in samples], axis=0)
    counts = [len(sample.values) for sample in samples]
    if min(counts) < 2:
        return Estimate(value, value * np.nan, value * np.nan, value * np.nan)
    variances = [sample.values.var(axis=0, ddof=1) for sample in samples]
    parts = [
        sample.weight**2 * variance / len(sample.values) for sample, variance in zip(samples, variances, strict=True)
    ]
    total = np.maximum(np.sum(parts, axis=0), 1e-300)
    # Satterthwaite's degrees of freedom.
    shares = [(part / total) ** 2 / (count - 1) for part, count in zip(parts, counts, strict=True)]
    freedom = 1 / np.maximum(np.sum(shares, axis=0), 1e-12)
    pooled = np.average(variances, axis=0, weights=np.array(counts) - 1)
    error = np.sqrt(total)
    return Estimate(value, t_quantile(freedom) * error, 2 * stdtr(freedom, -np.abs(value) / error), np.sqrt(pooled))


def mean_interval(values: Floats) -> Interval | None:
    """Student's interval for the mean of independent values."""
    if len(values) < 2:
        return None
    return float(values.mean() - mean_half_width(values)), float(values.mean() + mean_half_width(values))


def mean_half_width(values: Floats) -> Floats:
    """Half of that interval's width, for each element over the first axis."""
    return t_quantile(len(values) - 1) * values.std(axis=0, ddof=1) / np.sqrt(len(values))


def difference_half_width(first: Floats, second: Floats) -> Floats:
    """The same for the difference of two means, by Welch's method."""
    return estimate([Sample(1, first), Sample(-1, second)]).half_width


def correlate(scores: Floats, values: Floats) -> Correlation | None:
    """None for fewer than three pairs, or where either side does not vary."""
    from scipy import stats

    if len(scores) < 3 or not np.ptp(scores) or np.ptp(values) < 1e-9:
        return None
    pearson: Any = stats.pearsonr(scores, values)
    low, high = pearson.confidence_interval()
    rank_r = np.corrcoef(stats.rankdata(scores), stats.rankdata(values))[0, 1]
    interval = (float(low), float(high)) if len(scores) > 3 else None
    return Correlation(float(pearson.statistic), interval, float(pearson.pvalue), float(rank_r))


def holm(p_values: Sequence[float]) -> list[float]:
    """Each p value, corrected so that the chance of any false finding among them all stays at its level."""
    order = np.argsort(p_values, kind="stable")
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1).tolist()
