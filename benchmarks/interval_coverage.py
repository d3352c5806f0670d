"""How often each kind of 95 % interval covers the truth, on synthetic recordings with drift and no effect.

    python benchmarks/interval_coverage.py [REPEATS]

The signal is 1/f noise with an alpha rhythm whose log power wanders (SD 0.2, time constant 60 s) and follows a trend
(SD 0.2 over ten minutes), on top of a slow drift of the baseline.
"""

import sys
from collections.abc import Callable, Iterator

import numpy as np
from scipy import signal

import inion
from inion.recording.model import Floats, Marker, Recording

RATE_HZ = 100
Interval = tuple[float, float] | None


def drifting(random: np.random.Generator, seconds: int, markers: list[Marker], level: float = 0.0) -> Recording:
    length = seconds * RATE_HZ
    freqs_hz = np.fft.rfftfreq(length, 1 / RATE_HZ)

    def noise(density: Floats) -> Floats:
        white = random.normal(size=(2, length)) + random.normal(size=length)
        return np.fft.irfft(np.fft.rfft(white) * np.sqrt(density * RATE_HZ / 4), length)

    kept = np.exp(-1 / 60)
    wander = signal.lfilter([0.2 * (1 - kept**2) ** 0.5], [1, -kept], random.normal(size=seconds + 300))[300:]
    log_power = level + wander + random.normal(0, 0.2) * np.arange(seconds) / 600
    gain = 10 ** (np.interp(np.arange(length) / RATE_HZ, np.arange(seconds), log_power) / 2)
    data_uv = noise(12 / np.maximum(freqs_hz, 0.3) ** 1.15) + gain * noise(15 * np.exp(-((freqs_hz - 10) ** 2)))
    data_uv += np.cumsum(random.normal(0, 0.2, (2, length)), axis=1)
    return Recording(data_uv, ("O1", "O2"), RATE_HZ, markers=tuple(markers), synthetic=True)


def blocks(
    order: str, block_s: int = 20, shuffled: bool = False
) -> Callable[[np.random.Generator], Iterator[Interval]]:
    def intervals(random: np.random.Generator) -> Iterator[Interval]:
        names = random.permutation(list(order)) if shuffled else order
        markers = [Marker(at * block_s, str(name), block_s) for at, name in enumerate(names)]
        result = inion.analyze(drifting(random, block_s * len(order), markers), "conditions")
        yield from (each.interval_95 for each in result.contrasts if each.measure == "log_alpha_power")

    return intervals


def evoked(kind: str) -> Callable[[np.random.Generator], Iterator[Interval]]:
    def intervals(random: np.random.Generator) -> Iterator[Interval]:
        onsets_s = 2 + np.cumsum(random.uniform(1.0, 1.4, 100))
        markers = [Marker(onset_s, "AB"[int(random.random() < 0.25)]) for onset_s in onsets_s]
        result = inion.analyze(drifting(random, 135, markers), "erp", baseline="A")
        waves = {"average": result.erp.conditions["B"], "difference": result.erp.differences[0]}
        if wave := waves.get(kind):
            assert wave.half_width_95_uv
            pairs = zip(wave.mean_uv["O1"][20::20], wave.half_width_95_uv["O1"][20::20], strict=True)
            yield from ((mean - half, mean + half) for mean, half in pairs)
        else:
            yield from (each.interval_95 for each in [*result.contrasts, *result.erp.amplitudes])

    return intervals


def rhythm(random: np.random.Generator) -> Iterator[Interval]:
    markers = [Marker(4 + 7 * at, "AB"[at % 2]) for at in range(40)]
    result = inion.analyze(drifting(random, 290, markers), "tfr")
    yield from (each.interval_95 for each in result.contrasts)


DESIGNS = {
    "conditions, 4 + 4 alternating blocks": blocks("AB" * 4),
    "conditions, 10 + 10 alternating blocks": blocks("AB" * 10),
    "conditions, ABBA twice": blocks("ABBA" * 2),
    "conditions, 6 + 6 in random order": blocks("AB" * 6, shuffled=True),
    "conditions, 5 of one and then 5 of the other": blocks("A" * 5 + "B" * 5),
    "conditions, 201 of one and then 201 of the other": blocks("A" * 201 + "B" * 201, block_s=4),
    "erp, a point of an average": evoked("average"),
    "erp, a point of a difference": evoked("difference"),
    "erp, amplitudes and their contrasts": evoked("amplitude"),
    "tfr, a band's contrast": rhythm,
}


def coverage(design: str, repeats: int, seed: int = 0) -> float:
    random = np.random.default_rng(seed)
    found = [interval for _ in range(repeats) for interval in DESIGNS[design](random) if interval]
    return float(np.mean([low <= 0 <= high for low, high in found]))


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 1000
    for name in DESIGNS:
        print(f"{name:48}{coverage(name, count):.1%}", flush=True)
