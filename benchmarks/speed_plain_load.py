"""The published load workflow as a researcher would write it, with np.loadtxt and SciPy: the rival of a whole command.

Usage: python speed_plain_load.py RECORDING.txt RESULTS.json
"""

import json
import sys
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import signal

RATE_HZ = 250
# The channels are CP5, CP6, PO3, PO4, O1, Oz and O2.
NEIGHBOURS = [[2, 1], [3, 0], [4, 5, 3, 0], [6, 5, 2, 1], [5, 2], [4, 6, 2, 3], [5, 3]]
LEFT, RIGHT, POSTERIOR = [2, 4], [3, 6], slice(2, 7)


def robust_z(values: np.ndarray) -> np.ndarray:
    centred = values - np.median(values)
    spread = 1.4826 * np.median(np.abs(centred)) or values.std()
    return np.clip(centred / spread, -3, 3) if spread else np.zeros_like(values)


def main(source: str, destination: str) -> None:
    columns = [2 + 8 * sample + channel for sample in range(5) for channel in range(7)]
    x = np.loadtxt(source, delimiter=",", skiprows=1, usecols=columns).reshape(-1, 7).T
    x = signal.sosfiltfilt(signal.butter(4, [1, 50], "bandpass", fs=RATE_HZ, output="sos"), x)

    seconds = x[:, : x.shape[1] // RATE_HZ * RATE_HZ].reshape(7, -1, RATE_HZ)
    _, psd = signal.welch(seconds, RATE_HZ, nperseg=RATE_HZ)
    issues = (psd[..., 49:52].sum(-1) > 10) | (psd[..., 20:41].sum(-1) > 20) | ((np.abs(seconds) >= 100).sum(-1) > 2)
    kept = ~issues[issues.mean(axis=1) <= 0.4].any(axis=0)
    clean = seconds[:, kept].reshape(7, -1)
    correlations = [np.corrcoef(clean[i], clean[near].mean(axis=0))[0, 1] for i, near in enumerate(NEIGHBOURS)]

    valid = sliding_window_view(kept, 4).mean(axis=1) >= 0.8
    windows = sliding_window_view(x[POSTERIOR], 4 * RATE_HZ, axis=1)[:, ::RATE_HZ]
    freqs, psd = signal.welch(windows, RATE_HZ, nperseg=4 * RATE_HZ)
    alpha = (freqs >= 8) & (freqs <= 13)
    psd = psd[..., alpha][:, valid]
    power = np.trapezoid(psd, freqs[alpha])
    left, right = (power[np.subtract(side, POSTERIOR.start)].mean(axis=0) for side in (LEFT, RIGHT))
    posterior, peak_hz = power.mean(axis=0), freqs[alpha][psd.mean(axis=0).argmax(axis=1)]
    score = -0.65 * robust_z(np.log10(posterior + 1e-12)) + 0.15 * robust_z(peak_hz)
    score += 0.20 * robust_z(np.abs((right - left) / (right + left + 1e-12)))
    labels = np.array(["low", "medium", "high"])[np.searchsorted(np.quantile(score, [1 / 3, 2 / 3]), score)]

    names = "start_sec", "posterior_alpha_power", "alpha_peak_hz", "composite_score", "label"
    columns = [column.tolist() for column in (np.flatnonzero(valid), posterior, peak_hz, score, labels)]
    rows = [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
    results = {"retention_rate": kept.mean(), "correlations": correlations, "windows": rows}
    Path(destination).write_text(json.dumps(results), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
