"""Less usual calls of Welch, Morlet power and the permutation test, each beside its rival, for speed.py."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import mne
import numpy as np
from scipy import signal
from speed_rivals import cpu_seconds, synthetic_eeg

import inion
from inion.measures.morlet import morlet_power
from inion.measures.permutation import across_people

ROUNDS = 5
# A label, the rival's name, its call and ours, and how far their answers may differ, as a share of the peak.
Match = tuple[str, str, Callable[[], Any], Callable[[], Any], float]


def matches() -> Iterator[Match]:
    hour = synthetic_eeg(7, 900_000, 250)
    for label, x, options in (
        ('`average="median"`', hour, {"nperseg": 500, "average": "median"}),
        ("`axis=0`", np.ascontiguousarray(hour.T), {"nperseg": 500, "axis": 0}),
        ("segments of 375", hour, {"nperseg": 375}),
        ("segments of 1,009", hour, {"nperseg": 1009}),
    ):
        calls = (partial(power_by, welch, x, options) for welch in (signal.welch, inion.welch))
        yield f"Welch, 1 h of 7 channels, {label}", "SciPy", *calls, 1e-12

    epochs = synthetic_eeg(10 * 64, 1089, 160)
    freqs_hz = np.arange(4.0, 34)
    for label, step in (("at every sample", 1), ("every 50 ms, as `tfr` takes it", 8)):
        theirs = partial(morlet_by_mne, epochs, freqs_hz, step)
        samples = np.arange(0, epochs.shape[1], step) if step > 1 else None
        ours = partial(morlet_power, epochs, 160, freqs_hz, freqs_hz / 2, samples)
        yield f"Morlet power, 10 epochs of 64 channels, 30 frequencies, {label}", "MNE", theirs, ours, 1e-9

    waves = np.random.default_rng(0).normal(size=(30, 64 * 129))
    waves[:, 100] += 1.5
    yield (
        "Permutation test, 30 people, 64 sites, 129 times, 1,000 flips",
        "MNE",
        lambda: mne.stats.permutation_t_test(waves, 1000, verbose="error")[1],
        lambda: across_people(waves).p_values,
        0.08,  # The two draw different flips.
    )


def power_by(welch: Callable, x: np.ndarray, options: dict[str, Any]) -> np.ndarray:
    return welch(x, 250, **options)[1]


def morlet_by_mne(rows: np.ndarray, freqs_hz: np.ndarray, step: int) -> np.ndarray:
    epochs = rows.reshape(-1, 64, rows.shape[1])
    power = mne.time_frequency.tfr_array_morlet(
        epochs, 160, freqs_hz, freqs_hz / 2, zero_mean=True, decim=step, output="power", verbose="error"
    )
    return power.reshape(len(rows), len(freqs_hz), -1)


def sum_rows() -> list[list[str]]:
    rows = [["Work", "Rival", "Its ms", "Inion's ms", "Times as fast"]]
    for label, rival, theirs, ours, tolerance in matches():
        expected = theirs()
        np.testing.assert_allclose(ours(), expected, rtol=0, atol=tolerance * expected.max(), err_msg=label)
        their_s, our_s = np.min([(cpu_seconds(theirs), cpu_seconds(ours)) for _ in range(ROUNDS)], axis=0)
        rows.append([label, rival, f"{1e3 * their_s:.0f}", f"{1e3 * our_s:.1f}", f"{their_s / our_s:.1f}"])
    return rows
