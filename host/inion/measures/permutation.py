"""Permutation tests of waveforms. The largest statistic allows for every site and time (Blair and Karniski, 1993)."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from inion.quality.seconds import Mask
from inion.recording.model import Floats

PERMUTATIONS = 999
SIGNIFICANCE = 0.05
# Five people's signs can fall in 32 ways, so their least p value is 2 / 32.
LEAST_PEOPLE = 6
_AT_ONCE = 111
# The statistics of every shuffle at this many points fit in the processor's cache.
_POINTS_AT_ONCE = 64
# From the weights of trials or people × shuffles, to the statistic of some points × shuffles.
_Statistic = Callable[[Floats, slice], Floats]


class PermutationTest(NamedTuple):
    """Each has a value at every point. `sizes` ranks the points as Student's t does."""

    sizes: Floats
    p_values: Floats


def shuffle_labels(values: Floats, is_first: Mask, runs: Sequence[str] | None = None) -> PermutationTest:
    """Two independent samples of trials or people, along the first axis. Labels are shuffled only within a run."""
    flat = values.reshape(len(values), -1).copy()
    members = [np.flatnonzero(np.array(runs) == run) for run in sorted(set(runs or ()))]
    if not any(0 < is_first[rows].sum() < len(rows) for rows in members):
        members = [np.arange(len(flat))]
    for rows in members:
        flat[rows] -= flat[rows].mean(axis=0)
    # Beside the spread of all the values, the sum of one sample ranks points just as Student's t does.
    flat /= np.maximum(flat.std(axis=0), 1e-12)
    random, labels = np.random.default_rng(0), np.empty((PERMUTATIONS, len(flat)))
    for start in range(0, PERMUTATIONS, _AT_ONCE):
        for rows in members:
            labels[start : start + _AT_ONCE, rows] = random.permuted(np.tile(is_first[rows], (_AT_ONCE, 1)), axis=1)
    return _against_chance(_weighted_sums(flat), is_first.astype(float), labels, values.shape[1:])


def across_people(values: Floats, others: Floats | None = None) -> PermutationTest:
    """People's own differences against zero, by flipping their signs. With `others`, two groups against each other."""
    random, shape = np.random.default_rng(0), values.shape[1:]
    flat = values.reshape(len(values), -1)
    if others is None:
        # A flip leaves the sum of squares as it is. Beside that, the sum ranks points just as Student's t does.
        flat = flat / np.maximum(np.sqrt((flat**2).sum(axis=0)), 1e-12)
        statistic, count = _weighted_sums(flat), len(flat)
    else:
        statistic, count = _welch_t(flat, others.reshape(len(others), -1)), len(flat) + len(others)
    return _against_chance(statistic, np.ones(count), random.choice([-1.0, 1.0], (PERMUTATIONS, count)), shape)


def _weighted_sums(values: Floats) -> _Statistic:
    return lambda weights, points: values[:, points].T @ weights


def _welch_t(first: Floats, second: Floats) -> _Statistic:
    """Welch's t, after each person's departure from the groups' common mean is given a sign.

    Shuffling people between the groups would mix their spreads. Where the smaller group has twice the spread, that
    finds an effect in a fifth of the studies that have none.
    """
    precisions = [len(group) / max(group.var(axis=0, ddof=1).mean(), 1e-24) for group in (first, second)]
    common = np.average([first.mean(axis=0), second.mean(axis=0)], axis=0, weights=precisions)
    first, second = first - common, second - common
    first_squares, second_squares = (first**2).mean(axis=0), (second**2).mean(axis=0)

    def statistic(signs: Floats, points: slice) -> Floats:
        first_mean = first[:, points].T @ signs[: len(first)] / len(first)
        second_mean = second[:, points].T @ signs[len(first) :] / len(second)
        first_variance = (first_squares[points, None] - first_mean**2) / (len(first) - 1)
        second_variance = (second_squares[points, None] - second_mean**2) / (len(second) - 1)
        return (first_mean - second_mean) / np.sqrt(np.maximum(first_variance + second_variance, 1e-24))

    return statistic


def _against_chance(
    statistic: _Statistic, observed: Floats, shuffled: Floats, shape: tuple[int, ...]
) -> PermutationTest:
    largest, weights = np.zeros(len(shuffled)), shuffled.T.copy()
    for start in range(0, math.prod(shape), _POINTS_AT_ONCE):
        values = statistic(weights, slice(start, start + _POINTS_AT_ONCE))
        np.maximum(largest, np.abs(values, out=values).max(axis=0), out=largest)
    # Rounded, because the last bits of a matrix product depend on the processor.
    by_chance = np.sort(largest.round(6))
    sizes = np.abs(statistic(observed[:, None], slice(None))).round(6).reshape(shape)
    return PermutationTest(sizes, (1 + len(by_chance) - np.searchsorted(by_chance, sizes)) / (1 + len(by_chance)))
