"""Permutation tests of waveforms. The largest statistic allows for every site and time (Blair and Karniski, 1993)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from inion.quality.seconds import Mask
from inion.recording.model import Floats

PERMUTATIONS = 999
SIGNIFICANCE = 0.05
_AT_ONCE = 333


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
    for start in range(0, PERMUTATIONS, 111):
        for rows in members:
            labels[start : start + 111, rows] = random.permuted(np.tile(is_first[rows], (111, 1)), axis=1)
    return _against_chance(flat, is_first.astype(float), labels, values.shape[1:])


def _against_chance(flat: Floats, observed: Floats, shuffled: Floats, shape: tuple[int, ...]) -> PermutationTest:
    largest = []
    for start in range(0, len(shuffled), _AT_ONCE):
        sums = shuffled[start : start + _AT_ONCE] @ flat
        largest.append(np.maximum(sums.max(axis=1), -sums.min(axis=1)))
    # Rounded, because the last bits of a matrix product depend on the processor.
    by_chance, sizes = np.sort(np.concatenate(largest).round(6)), np.abs(observed @ flat).round(6).reshape(shape)
    return PermutationTest(sizes, (1 + len(by_chance) - np.searchsorted(by_chance, sizes)) / (1 + len(by_chance)))
