"""The spectral workloads of speed.py, and each contender's way of doing them."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Literal

import ducc0
import numpy as np
import pyfftw
from brainflow.data_filter import DataFilter, WindowOperations
from mne.time_frequency import psd_array_welch
from numpy.lib.stride_tricks import sliding_window_view
from scipy import signal

import inion

Contender = Callable[[], np.ndarray]


@dataclass(frozen=True)
class Workload:
    name: str
    channels: int
    samples: int
    rate_hz: int
    length: int
    hop: int
    result: Literal["mean", "each", "bands"]
    calls: int = 1
    """How many calls make one timing."""

    @property
    def count(self) -> int:
        return (self.samples - self.length) // self.hop + 1

    @property
    def flops(self) -> float:
        """The usual count for a real FFT, and four a sample to detrend, taper and square."""
        return self.channels * self.count * self.length * (2.5 * math.log2(self.length) + 4)


WORKLOADS = [
    Workload("W1", 7, 1000, 250, 1000, 1000, "mean", calls=200),
    Workload("W2", 7, 900_000, 250, 1000, 250, "bands"),
    Workload("W3a", 7, 900_000, 250, 500, 250, "mean"),
    Workload("W3b", 7, 900_000, 250, 1024, 512, "mean"),
    Workload("W4", 7, 900_000, 250, 250, 250, "each"),
    Workload("W5", 64, 96_000, 160, 320, 160, "mean"),
]

# In a 4 s window, the bins at which the bands start (1, 4, 8, 13 and 30 Hz), the one past 45 Hz, and 8 to 13 Hz.
EDGES, ALPHA = (4, 16, 32, 52, 120, 181), slice(32, 53)


def synthetic_eeg(channels: int, samples: int, rate_hz: float) -> np.ndarray:
    """Noise that falls with frequency, and a 10 Hz rhythm that waxes and wanes, in µV."""
    random, time_s = np.random.default_rng(0), np.arange(samples) / rate_hz
    noise = signal.lfilter([1], [1, -0.95], random.normal(0, 2, (channels, samples)))
    return noise + (8 + 4 * np.sin(time_s / 7)) * np.sin(2 * np.pi * 10 * time_s) + random.normal(0, 20, (channels, 1))


def bands_of(psd: np.ndarray) -> np.ndarray:
    bands = [psd[..., low:high].sum(axis=-1) / 4 for low, high in pairwise(EDGES)]
    return np.stack([*bands, 8 + psd[..., ALPHA].argmax(axis=-1) / 4], axis=-1)


def by_welch(welch: Callable, work: Workload, x: np.ndarray) -> Contender:
    if work.result != "mean":
        x = sliding_window_view(x, work.length, axis=-1)[:, :: work.hop]
    rate_hz, length = work.rate_hz, work.length
    if work.result == "bands":
        return lambda: bands_of(welch(x, rate_hz, nperseg=length)[1])
    return lambda: welch(x, rate_hz, nperseg=length)[1]


def by_inion(work: Workload, x: np.ndarray) -> Contender:
    def bands() -> np.ndarray:
        found = inion.band_powers(x, work.rate_hz)
        return np.dstack([found.power, found.alpha_peak_hz])

    return bands if work.result == "bands" else by_welch(inion.welch, work, x)


def by_mne(work: Workload, x: np.ndarray) -> np.ndarray:
    psd, _ = psd_array_welch(
        x,
        work.rate_hz,
        fmax=45 if work.result == "bands" else np.inf,
        n_fft=work.length,
        n_overlap=work.length - work.hop,
        average="mean" if work.result == "mean" else None,
        window="hann",
        verbose="error",
    )
    if work.result == "mean":
        return psd
    return bands_of(psd.swapaxes(1, 2)) if work.result == "bands" else psd.swapaxes(1, 2)


def by_brainflow(work: Workload, x: np.ndarray) -> np.ndarray:
    """BrainFlow neither detrends nor allows for the window's energy, so its answer is checked for shape alone."""
    hann, overlap = WindowOperations.HANNING.value, work.length - work.hop
    return np.array([DataFilter.get_psd_welch(row, work.length, overlap, work.rate_hz, hann)[0] for row in x])


class HandTuned:
    """Strided NumPy around a fast FFT library, `block` segments at a time in buffers that are made once."""

    def __init__(self, library: str, work: Workload, x: np.ndarray, block: int) -> None:
        self.work, self.block = work, block
        segments = sliding_window_view(x, work.length, axis=-1)[:, :: work.hop]
        self.segments = segments.swapaxes(0, 1) if work.count == 1 else segments
        window = signal.get_window("hann", work.length)
        self.window = window * math.sqrt(2 / (work.rate_hz * (window @ window)))
        self.averager = np.full(work.length, 1 / work.length)
        self.tapered = pyfftw.zeros_aligned((block, work.length))
        spectrum = pyfftw.zeros_aligned((block, work.length // 2 + 1), np.complex128)
        self.parts = spectrum.view(np.float64)
        if library == "pyFFTW":
            self.transform = pyfftw.FFTW(self.tapered, spectrum, flags=["FFTW_MEASURE", "FFTW_DESTROY_INPUT"]).execute
        else:
            self.transform = partial(ducc0.fft.r2c, self.tapered, axes=(1,), out=spectrum)

    def __call__(self) -> np.ndarray:
        work, (rows, count, _) = self.work, self.segments.shape
        bins = EDGES[-1] if work.result == "bands" else work.length // 2 + 1
        summing = work.result == "mean" and work.count > 1
        out = np.zeros((rows, 2 * bins)) if summing else np.empty((rows, count, bins))
        for row in range(rows):
            for start in range(0, count, self.block):
                segments = self.segments[row, start : start + self.block]
                tapered, parts = self.tapered[: len(segments)], self.parts[: len(segments), : 2 * bins]
                np.copyto(tapered, segments)
                tapered -= (tapered @ self.averager)[:, None]
                tapered *= self.window
                self.transform()
                if summing:
                    out[row] += np.einsum("ij,ij->j", parts, parts)
                else:
                    np.square(parts, out=parts)
                    np.add(parts[:, ::2], parts[:, 1::2], out=out[row, start : start + self.block])
        if work.result == "bands":
            return bands_of(out)
        if summing:
            out = (out[:, ::2] + out[:, 1::2]) / count
        out[..., :: bins - 1] /= 2
        return out[0] if work.count == 1 else out


def cpu_seconds(contender: Callable[[], object], calls: int = 1) -> float:
    start = time.process_time()
    for _ in range(calls):
        contender()
    return (time.process_time() - start) / calls


def contenders(work: Workload, x: np.ndarray) -> dict[str, Contender]:
    found: dict[str, Contender] = {"SciPy": by_welch(signal.welch, work, x), "MNE": partial(by_mne, work, x)}
    if work.name == "W3b":  # BrainFlow takes only powers of two
        found["BrainFlow"] = partial(by_brainflow, work, x)
    for library in ("pyFFTW", "ducc0"):
        blocks = [work.channels] if work.count == 1 else [16, 32, 64, 128, 256]
        tried = [HandTuned(library, work, x, block) for block in blocks]
        found[f"NumPy + {library}"] = min(tried, key=lambda rival: min(cpu_seconds(rival) for _ in range(2)))
    return found | {"Inion": by_inion(work, x)}
