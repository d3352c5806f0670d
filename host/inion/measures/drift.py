"""The interval of a contrast between blocks, allowing for drift.

EEG drifts, so blocks close in time are alike. Between alternating blocks the drift cancels, and a plain t interval is
too wide. When one condition comes first it does not, and a plain interval is too narrow. So each run is modelled as its
own level, a wandering one, a trend and noise. The blocks cannot tell how much there is of each, so the interval is that
of the mixture of all those models, each weighed by its restricted likelihood.

The wander is a Markov process, whose inverse covariance is tridiagonal. Time and memory are thus linear in the blocks.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from inion.measures.statistics import t_quantile
from inion.recording.model import Floats

# Beside a block's own noise of 1: how far the level wanders from one block to the next, for how many blocks it
# remembers, the size of a steady trend, and that of a run's own level. benchmarks/interval_coverage.py tests them.
_WANDER = (0.0, 0.3, 1.0, 3.0, 10.0, 30.0)
_MEMORY_BLOCKS = (2, 6, 20)
_TREND = (0.0, 1.0)
_RUN_LEVEL = (0.0, 1.0, 10.0)


@dataclass(frozen=True, eq=False)
class _Blocks:
    # The place of each run's first block.
    firsts: np.ndarray
    # From each block to the next, in typical steps. It is infinite from one run to the next.
    steps: Floats
    # The shapes of a run's trend and of its level: blocks × 2.
    shapes: Floats
    longest_run: float


def block_half_widths(
    values: Floats, conditions: np.ndarray, runs: np.ndarray, times_s: Floats, weights: Floats
) -> Floats | None:
    """Half the width of the interval of `weights @ values`, for each column of blocks × measures.

    The blocks of each run follow each other, in order of time.
    """
    from scipy.special import stdtr

    design = _design(conditions, runs, weights)
    freedom = len(values) - design.shape[1]
    if freedom < 1:
        return None
    columns = np.column_stack([design, values - values.mean(axis=0)])
    count, scales, likelihoods = design.shape[1], [], []
    for products, log_determinant, variance in _models(_blocks(runs, times_s), columns, weights):
        of_design, across = products[:count, :count], products[:count, count:]
        explained = (across * np.linalg.solve(of_design, across)).sum(axis=0)
        squares = np.maximum(np.diag(products)[count:] - explained, 1e-300)
        likelihoods.append(-(log_determinant + np.linalg.slogdet(of_design)[1] + freedom * np.log(squares)) / 2)
        scales.append(np.sqrt(squares / freedom * variance))
    shares = np.exp(np.array(likelihoods) - np.max(likelihoods, axis=0))
    shares /= shares.sum(axis=0)
    low, high = np.zeros(values.shape[1]), t_quantile(freedom) * np.max(scales, axis=0)
    for _ in range(40):
        middle = (low + high) / 2
        too_wide = (shares * stdtr(freedom, middle / np.array(scales))).sum(axis=0) > 0.975
        low, high = np.where(too_wide, low, middle), np.where(too_wide, middle, high)
    return high


def _design(conditions: np.ndarray, runs: np.ndarray, weights: Floats) -> Floats:
    design = np.equal.outer(conditions, np.unique(conditions)).astype(float)
    for run in np.unique(runs)[1:]:
        # A run's own level can be told from the conditions' only if the contrast does not lie between runs.
        wider = np.column_stack([design, runs == run])
        if abs(weights[runs == run].sum()) < 1e-9 and np.linalg.matrix_rank(wider) == wider.shape[1] < len(runs) - 1:
            design = wider
    return design


def _blocks(runs: np.ndarray, times_s: Floats) -> _Blocks:
    in_one_run = np.diff(runs) == 0
    firsts = np.flatnonzero(np.append(True, ~in_one_run))
    sizes = np.diff(firsts, append=len(runs))
    step_s = float(np.median(np.diff(times_s)[in_one_run])) if in_one_run.any() else 1.0
    position = (times_s - np.repeat(times_s[firsts], sizes)) / (step_s or 1.0)
    centred = position - np.repeat(np.add.reduceat(position, firsts) / sizes, sizes)
    has_run_levels = 1 < len(firsts) < len(runs)
    shapes = np.column_stack([centred / np.sqrt(position.max() + 1), np.full(len(runs), float(has_run_levels))])
    return _Blocks(firsts, np.where(in_one_run, np.maximum(np.diff(position), 1e-3), np.inf), shapes, position.max())


def _wanders(longest_run: float) -> list[tuple[float, float]]:
    """Each wander's memory and variance. A long run can also hold slower ones, with far smaller steps."""
    found = [(float(memory), share * memory) for share, memory in product(_WANDER, _MEMORY_BLOCKS)]
    memory = 3.0 * _MEMORY_BLOCKS[-1]
    while memory <= longest_run:
        found += [(memory, share * scale) for share, scale in product(_WANDER[1:], (0.1, 3.0, memory))]
        memory *= 3
    return found


def _models(blocks: _Blocks, columns: Floats, weights: Floats) -> Iterator[tuple[Floats, float, float]]:
    """For each model's covariance C: columnsᵀ C⁻¹ columns, the log determinant of C, and weightsᵀ C weights."""
    from scipy.linalg import cho_solve_banded, cholesky_banded, solveh_banded

    both = np.column_stack([blocks.shapes, columns])
    weight_on_shapes = np.add.reduceat(blocks.shapes * weights[:, None], blocks.firsts)
    for memory, variance in _wanders(blocks.longest_run):
        carried = np.exp(-blocks.steps / memory)
        fresh = 1 - carried**2
        diagonal, beside = np.append(1, 1 / fresh) + np.append(carried**2 / fresh, 0), -carried / fresh
        precision = np.array([diagonal, np.append(beside, 0)])
        # With Q the precision, the inverse of I + variance × Q⁻¹ is I − variance × (Q + variance × I)⁻¹.
        root = cholesky_banded(precision + np.array([[variance], [0]]), lower=True)
        solved = both - variance * cho_solve_banded((root, True), both)
        log_determinant = 2 * np.log(root[0]).sum() + np.log(fresh).sum()
        of_weights = weights @ weights + variance * (weights @ solveh_banded(precision, weights, lower=True))
        products = columns.T @ solved[:, 2:]
        by_run = np.add.reduceat(blocks.shapes[:, :, None] * solved[:, None, :], blocks.firsts)
        # Each run's trend and level are added by Woodbury's identity.
        for shares in product(_TREND, _RUN_LEVEL if blocks.shapes[0, 1] else (0.0,)):
            sizes = np.sqrt(shares)
            inner = np.eye(2) + by_run[:, :, :2] * np.outer(sizes, sizes)
            outer = by_run[:, :, 2:] * sizes[:, None]
            yield (
                products - np.einsum("rsi,rsj->ij", outer, np.linalg.solve(inner, outer)),
                float(log_determinant + np.linalg.slogdet(inner)[1].sum()),
                float(of_weights + (weight_on_shapes**2 @ shares).sum()),
            )
