"""Permutation tests of waveforms. The largest statistic allows for every site and time (Blair and Karniski, 1993)."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from inion.quality.seconds import Mask
from inion.recording.model import Floats

PERMUTATIONS = 999
SIGNIFICANCE = 0.05
_AT_ONCE = 111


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
    return _against_chance(lambda weights: weights @ flat, is_first.astype(float), labels, values.shape[1:])


def across_people(values: Floats, others: Floats | None = None) -> PermutationTest:
    """People's own differences against zero, by flipping their signs. With `others`, two groups against each other."""
    random, shape = np.random.default_rng(0), values.shape[1:]
    if others is None:
        flat = values.reshape(len(values), -1)
        # A flip leaves the sum of squares as it is. Beside that, the sum ranks points just as Student's t does.
        flat = flat / np.maximum(np.sqrt((flat**2).sum(axis=0)), 1e-12)
        signs = random.choice([-1.0, 1.0], (PERMUTATIONS, len(flat)))
        return _against_chance(lambda weights: weights @ flat, np.ones(len(flat)), signs, shape)
    pooled = np.concatenate([values, others]).reshape(len(values) + len(others), -1)
    pooled = pooled - pooled.mean(axis=0)
    squares, first_count, second_count = pooled**2, len(values), len(others)

    def welch_t(labels: Floats) -> Floats:
        """Groups may differ in size and in spread, which Student's t would take for a difference."""
        sums, first_squares = labels @ pooled, labels @ squares
        first = (first_squares - sums**2 / first_count) / (first_count * (first_count - 1))
        second = (squares.sum(axis=0) - first_squares - sums**2 / second_count) / (second_count * (second_count - 1))
        return sums * (1 / first_count + 1 / second_count) / np.sqrt(np.maximum(first + second, 1e-24))

    is_first = (np.arange(len(pooled)) < first_count).astype(float)
    return _against_chance(welch_t, is_first, random.permuted(np.tile(is_first, (PERMUTATIONS, 1)), axis=1), shape)


def _against_chance(
    statistic: Callable[[Floats], Floats], observed: Floats, shuffled: Floats, shape: tuple[int, ...]
) -> PermutationTest:
    largest = []
    for start in range(0, len(shuffled), _AT_ONCE):
        values = statistic(shuffled[start : start + _AT_ONCE])
        largest.append(np.maximum(values.max(axis=1), -values.min(axis=1)))
    # Rounded, because the last bits of a matrix product depend on the processor.
    by_chance, sizes = np.sort(np.concatenate(largest).round(6)), np.abs(statistic(observed)).round(6).reshape(shape)
    return PermutationTest(sizes, (1 + len(by_chance) - np.searchsorted(by_chance, sizes)) / (1 + len(by_chance)))
