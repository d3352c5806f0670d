"""The two ways to judge a recording: Inion's own, and the published method that it can reproduce."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from inion.dsp import butter_bandpass, segment_psd, segment_stats, sosfiltfilt
from inion.errors import InionError
from inion.quality import gate
from inion.quality.checks import BIT, CHECKS, thresholds
from inion.quality.gate import BAD_CHANNEL_SHARE, Bits
from inion.quality.seconds import MUSCLE_BAND_HZ, GateSetup, Mask, Starts
from inion.recording.model import Floats, Recording
from inion.recording.spans import runs

ProfileName = Literal["default", "published"]
LimitSource = Literal["hardware", "recording", "published"]
# (number, start, stop). A plain recording is one trial, whose number is None.
Trials = list[tuple[int | None, int, int]]

_BAD_CHANNEL = f"A channel failing in more than {BAD_CHANNEL_SHARE:.0%} of its seconds was marked bad"


@dataclass(frozen=True, eq=False)
class MeasuredValues:
    """One measure of every second of every channel, and the limit that it had there."""

    check: str
    subject: str
    unit: str
    values: Floats
    limits: Floats


@dataclass(frozen=True, eq=False)
class Judgement:
    """What a profile found in each second of each channel. Samples are numbered along `data_uv`."""

    data_uv: Floats
    trials: Trials
    starts: Starts
    failed: Bits
    bad: Mask
    limits: dict[str, Floats]
    limits_from: LimitSource
    mains_power_uv2: dict[int, float]
    readings: list[MeasuredValues]


class Profile(ABC):
    name: ProfileName
    pass_band_hz: tuple[float, float]
    # How a segment is detrended before its spectrum is taken.
    detrend: str
    # The share of a window's samples that must have been kept.
    least_kept_share: float
    # Whether the samples are band-passed before they are judged, so that every estimate comes from filtered signal.
    filters_first: bool
    # Whether the signal is joined across gaps and rejected seconds, which moves later times.
    joins_signal: bool
    leaves_out_bad_channels: bool
    # Whether a peak or a spread must exceed chance before it is reported.
    tests_against_chance: bool
    # What a report must say of this profile, if anything.
    caveats: tuple[str, ...] = ()

    @abstractmethod
    def check_names(self) -> Sequence[str]: ...

    @abstractmethod
    def judge(self, recording: Recording, trials: Trials, setup: GateSetup) -> Judgement: ...

    @abstractmethod
    def vote(self, judged: Judgement, silent: Mask) -> tuple[Mask, Mask]:
        """Who votes in each second, and which seconds are rejected. The `silent` channels enter no estimate."""

    @abstractmethod
    def kept_samples(self, judged: Judgement, rejected: Mask, length: int) -> Mask: ...

    @abstractmethod
    def methods(self, limits: Sequence[Mapping[str, float]], limits_from: LimitSource, mains_hz: int | None) -> str:
        """The gate in words, from the limits that each channel really had."""


def spans_of(mask: Mask, trials: Trials) -> list[tuple[int, int]]:
    """The (start, stop) of each run of True. None crosses from one trial into the next."""
    return [(first + start, first + stop) for _, first, last in trials for start, stop in runs(mask[first:last])]


def _middle(values: Floats) -> float:
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


def _require_a_second(length: int, setup: GateSetup) -> None:
    if length < setup.segment_samples:
        raise InionError(f"{length} samples are less than the one second that the quality checks need.", "too_short")


class DefaultProfile(Profile):
    name = "default"
    pass_band_hz = (1.0, 45.0)
    # Unfiltered signal drifts, so each segment's straight line is removed.
    detrend = "linear"
    least_kept_share = 1.0
    filters_first = False
    joins_signal = False
    leaves_out_bad_channels = True
    tests_against_chance = True

    def check_names(self) -> Sequence[str]:
        return list(BIT)

    def judge(self, recording: Recording, trials: Trials, setup: GateSetup) -> Judgement:
        length, trial_length = setup.segment_samples, trials[0][2]
        _require_a_second(trial_length, setup)
        in_trial = gate.segment_starts(trial_length, length)
        starts = np.concatenate([first + in_trial for _, first, _ in trials])
        follows = np.tile(np.diff(in_trial, prepend=0) == length, len(trials))
        measures = gate.measure(recording.data_uv, recording.flags, starts, setup)
        # A last part-second is judged by a whole one, but a mark in the overlap is not its own.
        own_starts = starts + np.tile(-in_trial % length, len(trials))
        for start, stop in setup.marked:
            first, last = np.searchsorted(starts + length, start, "right"), np.searchsorted(own_starts, stop)
            measures["failed"][:, first:last] |= BIT["marked_bad"]
        limits = gate.limits_for(measures, setup)
        failed = gate.judge(measures, limits, follows, setup) | gate.loose_channels(measures)
        failed &= ~np.uint32(sum(BIT[name] for name in setup.ignored_checks))
        readings = []
        for check, threshold, _ in thresholds(setup.has_relative_limits):
            if check.name in setup.ignored_checks:
                del limits[threshold.name]
                continue
            subject = (threshold.label or threshold.subject) + ("" if threshold.headset else " in its own signal")
            values = measures[threshold.name]
            allowed = np.broadcast_to(gate.limit_by_second(measures, limits, threshold.name), values.shape)
            readings.append(MeasuredValues(check.name, subject, threshold.unit, values, allowed))
        finite = np.isfinite(measures["rms"])
        mains = {
            # Broadband noise has power at these frequencies too.
            hz: _middle(measures[f"mains_{hz}"][finite]) - _middle(measures["beside_mains"][finite])
            for hz in setup.mains_checked_hz
            if finite.any()
        }
        limits_from = "recording" if setup.has_relative_limits else "hardware"
        return Judgement(
            recording.data_uv, trials, starts, failed, gate.bad_channels(failed), limits, limits_from, mains, readings
        )

    def vote(self, judged: Judgement, silent: Mask) -> tuple[Mask, Mask]:
        # When no channel is left, all give their reasons.
        voting = np.broadcast_to((~silent | silent.all())[:, None], judged.failed.shape)
        return voting, gate.vote(judged.failed, silent)

    def kept_samples(self, judged: Judgement, rejected: Mask, length: int) -> Mask:
        by_trial = ~rejected.reshape(len(judged.trials), -1)
        kept = np.repeat(by_trial, length, axis=1)[:, : judged.trials[0][2]].ravel()
        for start, stop in spans_of(kept, judged.trials):
            if stop - start < length:  # A part-second is no use without the second before it.
                kept[start:stop] = False
        return kept

    def methods(self, limits: Sequence[Mapping[str, float]], limits_from: LimitSource, mains_hz: int | None) -> str:
        stated, own = [check.stated for check in CHECKS if check.stated], []
        used = [threshold for _, threshold, _ in thresholds(limits_from == "recording") if threshold.name in limits[0]]
        for threshold in used:
            values = [round(channel[threshold.name]) for channel in limits]
            span = f"{min(values)}" if min(values) == max(values) else f"{min(values)}-{max(values)}"
            (stated if threshold.headset else own).append(f"{threshold.subject} over {span} {threshold.unit}")
        source = "the headset's profile" if limits_from == "hardware" else "each channel's median in the recording"
        residual = f"Its residual on the other channels was checked for {', '.join(own)}. " if own else ""
        on_limits = (
            f" (mains at {mains_hz or '50 or 60'} Hz, muscle at {MUSCLE_BAND_HZ[0]}-{MUSCLE_BAND_HZ[1]} Hz; limits "
            f"from {source}). {residual}The limits on steps, amplitude and muscle rose with the second's alpha rhythm"
        )
        return (
            f"Each second of each channel was checked, unfiltered and less its linear trend, for {', '.join(stated)}"
            f"{on_limits if used else ''}. {_BAD_CHANNEL}, and a second was rejected when any other channel that "
            "entered an estimate failed in it. Bad channels and rejected samples entered no estimate, and no estimate "
            "crosses a gap."
        )


class PublishedProfile(Profile):
    """The NeuraDock Agent's method (arXiv:2606.26519), with its faults."""

    name = "published"
    pass_band_hz = (1.0, 50.0)
    detrend = "constant"
    least_kept_share = 0.8
    filters_first = True
    joins_signal = True
    leaves_out_bad_channels = False
    tests_against_chance = False
    caveats = (
        "The published profile joins the signal across gaps, so its times do not count lost samples. It ignores "
        "the headset's flags, misses flatlines, and averages bad channels in.",
    )
    _limits: Mapping[str, float] = {"line_noise": 10.0, "emg_or_high_frequency": 20.0, "extreme_amplitude": 100.0}

    def check_names(self) -> Sequence[str]:
        return list(self._limits)

    def judge(self, recording: Recording, trials: Trials, setup: GateSetup) -> Judgement:
        rate_hz, length, mains_hz = recording.rate_hz, setup.segment_samples, setup.mains_hz or 50
        if mains_hz + 1 >= rate_hz / 2:
            raise InionError(f"The published profile needs more than {2 * mains_hz + 2} Hz. Use the default profile.")
        data_uv, trials = self._joined_and_filtered(recording, trials, setup)
        starts = np.concatenate([first + length * np.arange(trials[0][2] // length) for _, first, _ in trials])
        low_hz, high_hz = MUSCLE_BAND_HZ
        psd = segment_psd(data_uv, rate_hz, starts, length, detrend=self.detrend, bins=slice(low_hz, mains_hz + 2))
        line_uv2, muscle_uv2 = psd[..., -3:].sum(axis=-1), psd[..., : high_hz - low_hz + 1].sum(axis=-1)
        line_limit, muscle_limit, amplitude_limit = self._limits.values()
        outliers = self._outlier_counts(data_uv, starts, length).astype(float)
        everywhere = np.ones_like(line_uv2)
        readings = [
            MeasuredValues("line_noise", "mains power", "µV²", line_uv2, line_limit * everywhere),
            MeasuredValues("emg_or_high_frequency", "muscle power", "µV²", muscle_uv2, muscle_limit * everywhere),
            MeasuredValues("extreme_amplitude", f"over {amplitude_limit:g} µV in", "samples", outliers, 2 * everywhere),
        ]
        failed = np.sum([BIT[each.check] * (each.values > each.limits) for each in readings], axis=0).astype(np.uint32)
        bad = np.asarray(self._bad_in_each_trial(failed, trials).any(axis=1))
        limits = {name: np.full(len(failed), limit) for name, limit in self._limits.items()}
        mains = {mains_hz: _middle(line_uv2.ravel())}
        return Judgement(data_uv, trials, starts, failed, bad, limits, "published", mains, readings)

    def _joined_and_filtered(self, recording: Recording, trials: Trials, setup: GateSetup) -> tuple[Floats, Trials]:
        data_uv = recording.data_uv
        present = np.isfinite(data_uv).all(axis=0)
        if present.all():
            filtered_uv = np.empty_like(data_uv)
        elif recording.trial_sample_count:
            raise InionError("The published profile cannot take trials with missing values. Use the default profile.")
        else:
            data_uv = filtered_uv = data_uv.compress(present, axis=1)
            trials = [(None, 0, data_uv.shape[1])]
        _require_a_second(trials[0][2], setup)
        sos = butter_bandpass(4, *self.pass_band_hz, recording.rate_hz)
        for _, first, last in trials:
            sosfiltfilt(sos, data_uv[:, first:last], out=filtered_uv[:, first:last])
        return filtered_uv, trials

    def _outlier_counts(self, data_uv: Floats, starts: Starts, length: int) -> np.ndarray:
        limit_uv = self._limits["extreme_amplitude"]
        stats = segment_stats(data_uv, starts, length, np.zeros(len(data_uv)))
        counts = np.zeros(stats.high.shape, int)
        for channel, reached in enumerate((stats.high >= limit_uv) | (stats.low <= -limit_uv)):
            segments = data_uv[channel, starts[reached, None] + np.arange(length)]
            counts[channel, reached] = (np.abs(segments) >= limit_uv).sum(axis=1)
        return counts

    def _bad_in_each_trial(self, failed: Bits, trials: Trials) -> Mask:
        return np.stack([gate.bad_channels(part) for part in np.split(failed, len(trials), axis=1)], axis=1)

    def vote(self, judged: Judgement, silent: Mask) -> tuple[Mask, Mask]:
        per_trial = len(judged.starts) // len(judged.trials)
        voting = np.repeat(~self._bad_in_each_trial(judged.failed, judged.trials), per_trial, axis=1)
        return voting, np.asarray(((judged.failed > 0) & voting).any(axis=0))

    def kept_samples(self, judged: Judgement, rejected: Mask, length: int) -> Mask:
        whole_seconds = np.repeat(~rejected.reshape(len(judged.trials), -1), length, axis=1)
        kept = np.ones((len(judged.trials), judged.trials[0][2]), bool)
        kept[:, : whole_seconds.shape[1]] = whole_seconds
        return kept.ravel()

    def methods(self, limits: Sequence[Mapping[str, float]], limits_from: LimitSource, mains_hz: int | None) -> str:
        line_uv2, muscle_uv2, amplitude_uv = (limits[0][name] for name in self._limits)
        return (
            "Following Xu et al. (arXiv:2606.26519), the signal was band-passed at 1-50 Hz (Butterworth, order 4, "
            f"forward and backward). A channel's second failed for power over {line_uv2:g} µV² at {mains_hz or 50} Hz "
            f"or {muscle_uv2:g} µV² at 20-40 Hz, or for more than two samples of {amplitude_uv:g} µV or more. "
            f"{_BAD_CHANNEL}, and a second was rejected when any other channel failed in it."
        )


PROFILES: dict[str, Profile] = {profile.name: profile for profile in (DefaultProfile(), PublishedProfile())}
