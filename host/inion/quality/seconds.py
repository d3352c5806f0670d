"""A batch of seconds of signal, and the measures that the quality checks take of them.

A second is measured on its own unfiltered samples, so a fault never rings into its neighbours, and a stream gets the
same figures as a file. Several checks share a spectrum or the same statistics, so each is computed when it is first
asked for. Every measure is an array of channels × seconds.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from inion.dsp import SegmentStats, segment_psd, segment_stats
from inion.quality.allowances import alpha_allowances
from inion.quality.own_signal import own_measures, own_steps
from inion.quality.sinusoids import range_without_mains, without_mains, without_stimulus
from inion.recording.model import Floats
from inion.recording.signal import Signal

Starts = NDArray[np.int64]
Mask = NDArray[np.bool_]

MUSCLE_BAND_HZ = (20, 40)
# The converter's own noise is about 0.15 µV RMS; scalp EEG is never under 2.
MIN_RMS_UV = 0.5
FLAT_S = 0.1
# Mains of this power, which is 9 µV, is worth telling. Muscle and pops have power at 50 and 60 Hz too, but mains is a
# line: this many times as strong as the bins beside it.
MAINS_UV2, LINE_RATIO = 40, 3
_PLATEAU_S = 0.02
_LEAST_AT_RAIL = 3
_LEAST_CLIPPED_STEPS = 12
_BESIDE_MAINS_HZ = (42, 43, 44, 45, 46, 54, 55, 56)


@dataclass(frozen=True)
class GateSetup:
    """What the quality gate needs to know besides the samples."""

    signal: Signal
    # None checks both 50 and 60 Hz.
    mains_hz: int | None = None
    # The frequencies of a flicker, whose response is no fault.
    stimulus_hz: tuple[float, ...] = ()
    # Checks that do not matter to the workflow, by name.
    ignored_checks: tuple[str, ...] = ()

    @property
    def segment_samples(self) -> int:
        return round(self.signal.rate_hz)

    @property
    def mains_checked_hz(self) -> list[int]:
        return [hz for hz in (50, 60) if self.mains_hz in (None, hz) and hz + 1 < self.signal.rate_hz / 2]

    @property
    def has_relative_limits(self) -> bool:
        """Whether the amplifier is unknown, so that the limits must follow the recording."""
        return self.signal.hardware == "unknown"


def cut(array: np.ndarray, starts: Starts, length: int) -> np.ndarray:
    """Channels × segments × samples; a view where the segments lie end to end."""
    if (np.diff(starts) == length).all():
        return array[:, starts[0] : starts[-1] + length].reshape(len(array), -1, length)
    return array[:, starts[:, None] + np.arange(length)]


class Seconds:
    def __init__(self, data_uv: Floats, starts: Starts, setup: GateSetup) -> None:
        self.setup = setup
        self._data_uv, self._starts = data_uv, starts
        self._rate_hz, self._length = setup.signal.rate_hz, setup.segment_samples
        self._step_uv = np.array(setup.signal.step_uv or [0.0] * len(data_uv))
        # A count or two of noise is still flat.
        self._still_uv = np.clip(2.5 * self._step_uv, 0.15, 2.5)

    @cached_property
    def samples_uv(self) -> Floats:
        """Channels × seconds × samples."""
        return cut(self._data_uv, self._starts, self._length)

    @cached_property
    def stats(self) -> SegmentStats:
        # Neighbouring samples of real signal lie closer at higher rates.
        level_uv = self._still_uv * min(1.0, 250 / self._rate_hz)
        return segment_stats(self._data_uv, self._starts, self._length, level_uv)

    @cached_property
    def strong_mains(self) -> dict[int, Mask]:
        """For each mains frequency, the seconds of each channel that have a strong line there."""
        least_uv2 = np.maximum(MAINS_UV2, LINE_RATIO * self.beside_mains_uv2)
        return {hz: self.mains_uv2(hz) > least_uv2 for hz in self.setup.mains_checked_hz}

    def _without_mains(self, samples_uv: Floats) -> Floats:
        """All channels are treated alike in a second, or each could no longer be predicted from the others."""
        for hz, is_strong in self.strong_mains.items():
            if (seconds := is_strong.any(axis=0)).any():
                samples_uv = samples_uv.copy()
                samples_uv[:, seconds] = without_mains(samples_uv[:, seconds], self._rate_hz, hz)
        return samples_uv

    @cached_property
    def quiet_uv(self) -> Floats:
        """The samples less any strong mains, which has its own check and would otherwise pass for steps and swings."""
        return self._without_mains(self.samples_uv)

    @cached_property
    def quiet_stats(self) -> SegmentStats:
        if self.quiet_uv is self.samples_uv:
            return self.stats
        starts = self._length * np.arange(len(self._starts))
        return segment_stats(self.quiet_uv.reshape(len(self.quiet_uv), -1), starts, self._length, 0)

    @cached_property
    def _unstimulated(self) -> tuple[Floats, Starts]:
        """The signal whose spectra are judged, and where each second starts in it."""
        if not self.setup.stimulus_hz:
            return self._data_uv, self._starts
        samples_uv = without_stimulus(self.samples_uv, self._rate_hz, self.setup.stimulus_hz)
        return samples_uv.reshape(len(samples_uv), -1), self._length * np.arange(len(self._starts))

    @cached_property
    def psd(self) -> Floats:
        """Channels × seconds × bins of one hertz, from 0 Hz to just above the mains."""
        bins = slice(0, min(62, self._length // 2 + 1))
        data_uv, starts = self._unstimulated
        return segment_psd(data_uv, self._rate_hz, starts, self._length, detrend="linear", bins=bins)

    @cached_property
    def own(self) -> dict[str, Floats]:
        """Measures of what the other channels do not predict."""
        samples_uv = cut(*self._unstimulated, self._length) if self.setup.stimulus_hz else self.samples_uv
        quiet_uv = self._without_mains(samples_uv) if self.setup.stimulus_hz else self.quiet_uv
        steps_uv = own_steps(quiet_uv)
        with_mains_uv = steps_uv if quiet_uv is samples_uv else own_steps(samples_uv)
        return own_measures(steps_uv, with_mains_uv, self._rate_hz, self.setup.mains_checked_hz)

    @cached_property
    def alpha_allowances(self) -> dict[str, Floats]:
        return alpha_allowances(self.psd, self._rate_hz)

    @cached_property
    def lost(self) -> Mask:
        """Where some sample is missing from every channel."""
        lost = np.isfinite(self.stats.rms).sum(axis=0) == 0
        lost[lost] = np.isnan(self.samples_uv[:, lost]).all(axis=0).any(axis=-1)
        return np.broadcast_to(lost, self.stats.rms.shape)

    @cached_property
    def flat(self) -> Mask:
        """Small steps alone are not flat: a low-passed, coarsely counted signal takes them too, and goes somewhere."""
        length = int(FLAT_S * self._rate_hz)
        still = self.stats.longest_still >= FLAT_S * self._rate_hz
        found = still.copy()
        for channel in np.flatnonzero(still.any(axis=1)):
            spans = sliding_window_view(self.samples_uv[channel, still[channel]], length, axis=-1)
            least_range_uv = np.ptp(spans[:, :: max(1, length // 8)], axis=-1).min(axis=-1)
            found[channel, still[channel]] = least_range_uv <= 1.25 * self._still_uv[channel]
        return found | self._flat_under_mains()

    def _flat_under_mains(self) -> Mask:
        """Mains is fitted to each short span alone, since a fit to the whole second takes up some of its EEG."""
        found, length = np.zeros(self.stats.rms.shape, bool), int(FLAT_S * self._rate_hz)
        least_uv2 = np.maximum(self._still_uv[:, None] ** 2 / 4, LINE_RATIO * self.beside_mains_uv2)
        for hz in self.setup.mains_checked_hz:
            rows, seconds = np.nonzero(self.mains_uv2(hz) > least_uv2)
            spans_uv = self.samples_uv[rows, seconds, : self._length // length * length].reshape(-1, length)
            ranges_uv = range_without_mains(spans_uv, self._rate_hz, hz).reshape(len(rows), self._length // length)
            is_flat = ranges_uv <= 1.25 * self._still_uv[rows, None]
            # One span alone, less its fit, could be flat by chance.
            found[rows, seconds] |= (is_flat[:, 1:] & is_flat[:, :-1]).any(axis=1)
        return found

    @cached_property
    def railed(self) -> Mask:
        if not (rails_uv := self.setup.signal.rails_uv):
            return np.zeros(self.stats.rms.shape, bool)
        low_uv, high_uv = (np.array(rails_uv) + self._step_uv[:, None] * [0.5, -0.5]).T[:, :, None]
        railed = (self.stats.low < low_uv) | (self.stats.high > high_uv)
        # Many programs set an EDF's range to the signal's own extremes, so one sample at each rail is no fault.
        rows, touching = np.nonzero(railed)[0], self.samples_uv[railed]
        railed[railed] = ((touching < low_uv[rows]) | (touching > high_uv[rows])).sum(axis=-1) >= _LEAST_AT_RAIL
        return railed

    @cached_property
    def plateau(self) -> Mask:
        """Clipping at a level that the file does not declare."""
        # With coarse counts or a high rate, a few samples share the extreme value by chance.
        least = max(5, _PLATEAU_S * self._rate_hz)
        found = self.stats.longest_still >= (0 if self.setup.has_relative_limits else 3)
        # Only under strong mains does clipping leave no three alike in a row.
        for is_strong in self.strong_mains.values():
            found |= is_strong
        found[found] = _piled_at_an_extreme(self.samples_uv[found], least)
        return found

    @cached_property
    def faint(self) -> Mask:
        return self.quiet_stats.rms < np.clip(1.5 * self._step_uv, MIN_RMS_UV, 1.5)[:, None]

    def band_uv2(self, low_hz: int, high_hz: int) -> Floats:
        return self.psd[..., low_hz : high_hz + 1].sum(axis=-1)

    def mains_uv2(self, hz: int) -> Floats:
        return self.band_uv2(hz - 1, hz + 1) if hz in self.setup.mains_checked_hz else np.zeros_like(self.stats.rms)

    @cached_property
    def beside_mains_uv2(self) -> Floats:
        """The power of a band as wide as the mains', next to it."""
        if not self.setup.mains_checked_hz:
            return np.zeros_like(self.stats.rms)
        return 3 * self.psd[..., [hz for hz in _BESIDE_MAINS_HZ if hz < self._length / 2]].mean(axis=-1)

    @cached_property
    def mains_burst_uv2(self) -> tuple[Floats, Floats]:
        """Mains power in the worse half of each second, and the power of as wide a band beside it.

        A burst that straddles two seconds fills a half of one.
        """
        half, rate_hz = self._length // 2, self._rate_hz
        centres = [round(hz * half / rate_hz) for hz in self.setup.mains_checked_hz]
        if not centres:
            return np.zeros_like(self.stats.rms), np.zeros_like(self.stats.rms)
        beside = sorted({round(hz * half / rate_hz) for hz in _BESIDE_MAINS_HZ if hz + 1 < rate_hz / 2})
        data_uv, starts = self._unstimulated
        first, halves = beside[0], (starts[:, None] + [0, half]).ravel()
        bins = slice(first, min(max(centres[-1] + 1, beside[-1]), half // 2) + 1)
        psd = segment_psd(data_uv, rate_hz, halves, half, detrend="linear", bins=bins) * (rate_hz / half)
        power_uv2 = np.max([psd[..., at - 1 - first : at + 2 - first].sum(axis=-1) for at in centres], axis=0)
        beside_uv2 = 3 * psd[..., np.array(beside) - first].mean(axis=-1)
        earlier = power_uv2[:, ::2] >= power_uv2[:, 1::2]
        worse, around = (np.where(earlier, each[:, ::2], each[:, 1::2]) for each in (power_uv2, beside_uv2))
        return worse, around


def _piled_at_an_extreme(segments: Floats, least: float) -> Mask:
    """Whether `least` samples share a half-second's extreme.

    They must also outnumber those at the next three levels, which the top of a smooth wave does not. A single top can
    be level by chance, and needs twice that. A signal that spans only a few of its converter's steps is not clipped.
    """
    half = segments.shape[-1] // 2
    halves = segments[:, : 2 * half].reshape(-1, 2, half)
    found = np.zeros(halves.shape[:-1], bool)
    for sign, first_extreme in ((1, np.argmax), (-1, np.argmin)):
        at_extreme = halves == np.take_along_axis(halves, first_extreme(halves, axis=-1, keepdims=True), axis=-1)
        count = np.bincount(np.flatnonzero(at_extreme) // half, minlength=found.size).reshape(found.shape)
        piled = count >= least
        values = sign * halves[piled]
        levels = [np.inf]
        for _ in range(4):
            levels.append(np.where(values < levels[-1], values, -np.inf).max(axis=-1, keepdims=True))
        next_count = (values >= levels[-1]).sum(axis=-1) - count[piled]
        with np.errstate(invalid="ignore"):
            step_uv = np.fmin.reduce(-np.diff(np.hstack(levels[1:])), axis=-1)
        is_fine = np.ptp(values, axis=-1) >= _LEAST_CLIPPED_STEPS * step_uv
        is_one_top = np.diff(at_extreme[piled], prepend=False).sum(axis=-1) <= 2
        found[piled] |= is_fine & (count[piled] > np.where(is_one_top, 2, 1) * next_count + 1)
    return np.asarray(found.any(axis=-1))
