"""Filtered, baseline-corrected epochs of one recording, and why any cannot be used."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from inion.analysis.option_values import Range
from inion.quality.checks import BIT, failed_checks
from inion.quality.screening import Screened
from inion.recording.model import Floats
from inion.recording.spans import runs

# A Hamming window needs this many periods of the transition band's width.
_HAMMING_PERIODS = 3.3


@dataclass(frozen=True, eq=False)
class Epochs:
    # Trials × sites × times; NaN in a trial that has a reason.
    data_uv: Floats
    # Why each trial cannot be used, or None.
    reasons: list[str | None]


def band_pass_taps(band_hz: Range, rate_hz: float) -> Floats:
    """A zero-phase windowed-sinc filter with the transition bands that MNE chooses, so that results agree with it."""
    low_hz, high_hz = band_hz
    below_hz = min(max(low_hz / 4, 2), low_hz)
    above_hz = min(max(high_hz / 4, 2), rate_hz / 2 - high_hz)

    def low_pass(cutoff_hz: float, transition_hz: float) -> Floats:
        half = round(_HAMMING_PERIODS * rate_hz / transition_hz) // 2
        taps = np.sinc(2 * cutoff_hz / rate_hz * np.arange(-half, half + 1)) * np.hamming(2 * half + 1)
        return taps / taps.sum()

    upper, lower = low_pass(high_hz + above_hz / 2, above_hz), low_pass(low_hz - below_hz / 2, below_hz)
    length = max(len(upper), len(lower))
    return np.pad(upper, (length - len(upper)) // 2) - np.pad(lower, (length - len(lower)) // 2)


def _bridged(row_uv: Floats, sound: np.ndarray, reach: int) -> Floats:
    """With a straight line in place of each fault, between the means of `reach` samples on its two sides."""
    places, levels_uv = [], []
    for start, stop in runs(sound):
        places += [start, stop - 1]
        levels_uv += [row_uv[start : start + reach].mean(), row_uv[stop - reach : stop].mean()]
    bridged_uv = row_uv.copy()
    bridged_uv[~sound] = np.interp(np.flatnonzero(~sound), places, levels_uv)
    return bridged_uv


def _filtered(row_uv: Floats, taps: Floats) -> Floats:
    half = len(taps) // 2
    padded_uv = np.pad(row_uv - row_uv.mean(), half, "reflect", reflect_type="odd")
    size = 1 << math.ceil(math.log2(len(padded_uv)))
    return np.fft.irfft(np.fft.rfft(padded_uv, size) * np.fft.rfft(taps, size), size)[2 * half : len(padded_uv)]


def cut_epochs(screened: Screened, onsets_s: Sequence[float], times_s: Floats, band_hz: Range) -> Epochs:
    """No epoch touches a gap or a fault, and those are bridged before filtering, so that none rings into an epoch."""
    rate_hz, rows = screened.recording.rate_hz, screened.rows(screened.used_sites)
    marked = np.uint32(BIT["marked_bad"])
    faults = np.bitwise_or.reduce(screened.votes, axis=0) & ~marked
    sound = screened.samples_kept(faults > 0)
    # Recordings whose fitted rates differ by parts in a million take the same samples.
    offsets = np.rint(times_s * rate_hz).astype(int)
    samples = np.rint(np.array(onsets_s) * rate_hz).astype(int)[:, None] + offsets
    reasons = [_reason(screened, faults, sound, first, last) for first, last in samples[:, [0, -1]].tolist()]
    usable = np.array([reason is None for reason in reasons], bool)

    data_uv = np.full((len(samples), len(rows), len(times_s)), np.nan)
    taps = band_pass_taps(band_hz, rate_hz)
    for at, row in enumerate(rows if usable.any() else ()):
        own_faults = np.bitwise_or.reduce(screened.votes[[row, *screened.rows(screened.reference)]] & ~marked, axis=0)
        row_uv = _bridged(
            screened.referenced_uv[row], screened.samples_kept(own_faults > 0), screened.segment_samples // 10
        )
        data_uv[usable, at] = _filtered(row_uv, taps)[samples[usable]]
    if (before := times_s <= 0).sum() > 1:
        data_uv -= data_uv[..., before].mean(axis=-1, keepdims=True)
    return Epochs(data_uv, reasons)


def _reason(screened: Screened, faults: np.ndarray, sound: np.ndarray, first: int, last: int) -> str | None:
    if first < 0 or last >= len(sound):
        return "edge"
    if any(start <= last and first < stop for start, stop in screened.setup.marked):
        return "marked_bad"
    if sound[first : last + 1].all():
        return None
    first_second, last_second = np.searchsorted(screened.second_edges, [first, last], "right") - 1
    checks = failed_checks(int(np.bitwise_or.reduce(faults[first_second : last_second + 1])))
    return checks[0].name if checks else "edge"
