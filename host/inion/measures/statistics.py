"""95 % intervals whose unit is the person, the trial or the block."""

from itertools import product

import numpy as np

from inion.recording.model import Floats

Interval = tuple[float, float]

# The models of drift. Beside a block's own noise of 1: how far the level wanders from one block to the next, for how
# many blocks it remembers, and the size of a steady trend. benchmarks/interval_coverage.py measures the outcome.
_WANDER = (0.0, 0.3, 1.0, 3.0, 10.0, 30.0)
_MEMORY_BLOCKS = (2, 6, 20)
_TREND = (0.0, 1.0)
# With more blocks than this, the models take too long, and the blocks are taken as independent.
_MOST_BLOCKS = 400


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


def block_half_widths(
    values: Floats, conditions: np.ndarray, runs: np.ndarray, times_s: Floats, weights: Floats
) -> Floats | None:
    """Half the width of the interval of `weights @ values`, for each column of `values` (blocks × measures).

    EEG drifts, so blocks close in time are alike. Between alternating blocks the drift cancels, and a plain t interval
    is too wide. When one condition comes first it does not, and a plain interval is too narrow. So each run is modelled
    as its own level, a wandering one, a trend and noise. A few blocks cannot tell how much there is of each, so the
    interval is that of the mixture of all those models, each weighed by its restricted likelihood.
    """
    from scipy.special import stdtr

    design = np.equal.outer(conditions, np.unique(conditions)).astype(float)
    for run in np.unique(runs)[1:]:
        # A run's own level can be told from the conditions' only if the contrast does not lie between runs.
        wider = np.column_stack([design, runs == run])
        if abs(weights[runs == run].sum()) < 1e-9 and np.linalg.matrix_rank(wider) == wider.shape[1] < len(runs) - 1:
            design = wider
    freedom = len(values) - design.shape[1]
    if freedom < 1:
        return None
    same_run = np.equal.outer(runs, runs)
    since_s = times_s - np.array([times_s[runs == run].min() for run in runs])
    steps_s = np.diff(times_s)[np.diff(runs) == 0]
    position = since_s / (np.median(steps_s) if len(steps_s) and np.median(steps_s) > 0 else 1)
    apart = np.abs(np.subtract.outer(position, position))
    centred = position - np.array([position[runs == run].mean() for run in runs])
    trend = np.outer(centred, centred) * same_run / (position.max() + 1)
    between_runs = same_run if 1 < len(np.unique(runs)) < len(runs) else 0 * same_run

    scales, likelihoods = [], []
    models = product(_WANDER, _MEMORY_BLOCKS, _TREND, (0.0, 1.0, 10.0) if between_runs.any() else (0.0,))
    for wander_share, memory, trend_share, run_share in models if len(values) <= _MOST_BLOCKS else [(0.0, 1, 0.0, 0.0)]:
        wander = memory * np.exp(-apart / memory) * same_run
        covariance = np.eye(len(values)) + wander_share * wander + trend_share * trend + run_share * between_runs
        root = np.linalg.cholesky(covariance)
        white = np.linalg.solve(root, np.column_stack([design, values]))
        basis, triangle = np.linalg.qr(white[:, : design.shape[1]])
        white_values = white[:, design.shape[1] :]
        squares = np.maximum(((white_values - basis @ (basis.T @ white_values)) ** 2).sum(axis=0), 1e-300)
        determinants = np.log(np.diag(root)).sum() + np.log(np.abs(np.diag(triangle))).sum()
        likelihoods.append(-determinants - freedom / 2 * np.log(squares))
        scales.append(np.sqrt(squares / freedom * (weights @ covariance @ weights)))
    shares = np.exp(np.array(likelihoods) - np.max(likelihoods, axis=0))
    shares /= shares.sum(axis=0)
    low, high = np.zeros(values.shape[1]), t_quantile(freedom) * np.max(scales, axis=0)
    for _ in range(40):
        middle = (low + high) / 2
        too_wide = (shares * stdtr(freedom, middle / np.array(scales))).sum(axis=0) > 0.975
        low, high = np.where(too_wide, low, middle), np.where(too_wide, middle, high)
    return high
