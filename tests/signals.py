"""Seeded synthetic signals whose truth is known: steady Gaussian noise of an EEG-like spectrum."""

from dataclasses import replace

import numpy as np

from inion.formats.origin import from_headset
from inion.recording.model import Recording
from inion.recording.signal import HEADSET_CHANNELS, uv_per_count
from inion.recording.spans import gaps_in

STEP = uv_per_count()


def steady_uv(seconds, seed=0, *, alpha=4.0, peak_hz=10.5, rate_hz=250, channels=7):
    """1/f noise and an alpha bump of height `alpha` µV²/Hz, with half of the power shared by all channels."""
    random, length = np.random.default_rng(seed), round(seconds * rate_hz)
    freqs = np.fft.rfftfreq(length, 1 / rate_hz)
    density = 12 / np.maximum(freqs, 1) ** 1.15 + alpha * np.exp(-0.5 * ((freqs - peak_hz) / 0.8) ** 2)
    white = (random.normal(size=(channels, length)) + random.normal(size=length)) / 2**0.5
    return np.fft.irfft(np.fft.rfft(white) * np.sqrt(density * rate_hz / 2), length)


def headset(data_uv, **fields):
    data_uv = np.rint(data_uv / STEP) * STEP
    recording = Recording(data_uv, HEADSET_CHANNELS, 250.0, gaps_in(data_uv), synthetic=True)
    return replace(from_headset(recording, "inion"), **fields)


def tone(amplitude_uv, hz, seconds=1, phase=0.0):
    return amplitude_uv * np.sin(2 * np.pi * hz * np.arange(round(250 * seconds)) / 250 + phase)


def neuradock_rows(data_uv, *, per_row=5, start_s=36000.0, first_counter=250):
    """Lines of NeuraDock text, written here without the product's writer."""
    rows = []
    for at in range(data_uv.shape[1] // per_row):
        second, ms = divmod(round((start_s + at * per_row / 250) * 1000) % 86_400_000, 1000)
        clock = f"{second // 3600:02}:{second // 60 % 60:02}:{second % 60:02}.{ms:03}"
        groups = [",".join([*map(repr, sample), "0.0"]) for sample in data_uv.T[at * per_row :][:per_row].tolist()]
        tail = ["0.0,0.0,0.0,100.0,0.0"] if per_row == 5 else []
        rows.append(",".join([clock, f"{(first_counter + at) % 256}.0", *groups, *tail]))
    return rows
