"""A whole recording put through the quality gate, by the default or the published method."""

from dataclasses import dataclass, replace

import numpy as np

from inion.analysis import quality_gate as gate
from inion.analysis.checks import BIT, MUSCLE_BAND_HZ
from inion.analysis.options import Options
from inion.analysis.quality_gate import Bits, Mask, Starts
from inion.dsp import butter_bandpass, segment_psd, segment_stats, sosfiltfilt
from inion.errors import InionError
from inion.recording.model import Floats, Recording
from inion.recording.spans import gaps_in, runs

PASS_BAND_HZ = (1.0, 45.0)
PUBLISHED_PASS_BAND_HZ = (1.0, 50.0)
PUBLISHED_LIMITS = {"line_noise": 10.0, "emg_or_high_frequency": 20.0, "extreme_amplitude": 100.0}
# Beyond any signal, even one whose 24-bit counts were declared as volts.
_MOST_UV = 1e15


@dataclass(frozen=True, eq=False)
class Screened:
    """Samples are numbered along `signal_uv`: excluded trials are gone, and the published profile closes gaps."""

    recording: Recording
    options: Options
    # What spectra are taken from: unfiltered by default, band-passed in the published profile.
    signal_uv: Floats
    # Band-passed. Only the kept samples are meaningful.
    filtered_uv: Floats
    # (number, start, stop). A plain recording is one trial, whose number is None.
    trials: list[tuple[int | None, int, int]]
    starts: Starts
    failed: Bits
    voting: Mask
    rejected: Mask
    bad: Mask
    kept: Mask
    limits: dict[str, Floats]
    mains_power_uv2: dict[int, float]

    @property
    def published(self) -> bool:
        return self.options.profile == "published"

    @property
    def segment_samples(self) -> int:
        return round(self.recording.rate_hz)

    @property
    def left_out(self) -> list[str]:
        """Channels that no estimate may use. The published method uses them all."""
        return [name for name, bad in zip(self.recording.channels, self.bad, strict=True) if bad and not self.published]

    def clean_spans(self) -> list[tuple[int, int]]:
        return _spans(self.kept, self.trials)

    def place(self, starts: Starts) -> list[tuple[int | None, float]]:
        """The trial of each sample, and its time from the start of that trial."""
        trials, offsets = np.divmod(starts, self.trials[0][2])
        times_s = (offsets / self.recording.rate_hz).tolist()
        return [(self.trials[trial][0], time_s) for trial, time_s in zip(trials.tolist(), times_s, strict=True)]


def _spans(mask: Mask, trials: list[tuple[int | None, int, int]]) -> list[tuple[int, int]]:
    return [(first + start, first + stop) for _, first, last in trials for start, stop in runs(mask[first:last])]


def screen(recording: Recording, options: Options) -> Screened:
    if recording.rate_hz < 2 * PASS_BAND_HZ[1] + 2:
        raise InionError(
            f"At {recording.rate_hz:g} Hz the bands up to 45 Hz are not covered: 92 Hz is the least. If a CSV's times "
            "are milliseconds, head their column time_ms."
        )
    recording, trials = _select_trials(_without_impossible_values(recording), options.exclude_trials)
    return (_screen_published if options.profile == "published" else _screen)(recording, options, trials)


def _without_impossible_values(recording: Recording) -> Recording:
    """Such as the largest float, which some programs write for a missing sample. Their squares would overflow."""
    data_uv = recording.data_uv
    highest_uv, lowest_uv = (extreme.reduce(data_uv, axis=None, initial=0) for extreme in (np.fmax, np.fmin))
    if max(highest_uv, -lowest_uv) <= _MOST_UV:
        return recording
    return replace(recording, data_uv=np.where(np.abs(data_uv) > _MOST_UV, np.inf, data_uv))


def _select_trials(
    recording: Recording, excluded: tuple[int, ...]
) -> tuple[Recording, list[tuple[int | None, int, int]]]:
    length = recording.trial_sample_count
    if length is None:
        if excluded:
            raise InionError("--exclude-trials is for an .npy batch of trials, and this is one recording.")
        return recording, [(None, 0, recording.data_uv.shape[1])]
    count = recording.data_uv.shape[1] // length
    if unknown := [number for number in excluded if not 1 <= number <= count]:
        raise InionError(f"There is no trial {unknown[0]}: the batch has trials 1 to {count}.")
    keep = ~np.isin(np.arange(1, count + 1), excluded)
    if not keep.any():
        raise InionError(f"All {count} trials are excluded, so nothing is left to analyse.")
    if excluded:
        samples = np.repeat(keep, length)
        data_uv = recording.data_uv.compress(samples, axis=1)
        flags = recording.flags.compress(samples, axis=1)
        recording = replace(recording, data_uv=data_uv, flags=flags, gaps=gaps_in(data_uv), markers=())
    return recording, [(int(n) + 1, at * length, (at + 1) * length) for at, n in enumerate(np.flatnonzero(keep))]


def _require_a_second(length: int, rate_hz: float) -> None:
    if length < round(rate_hz):
        raise InionError(f"{length} samples are less than the one second that the quality checks need.", "too_short")


def _screen(recording: Recording, options: Options, trials: list[tuple[int | None, int, int]]) -> Screened:
    data_uv, rate_hz = recording.data_uv, recording.rate_hz
    amplifier = gate.Amplifier(rate_hz, recording.hardware, recording.step_uv, recording.rails_uv, options.mains_hz)
    length, trial_length = amplifier.segment_samples, trials[0][2]
    _require_a_second(trial_length, rate_hz)
    in_trial = gate.segment_starts(trial_length, length)
    starts = np.concatenate([first + in_trial for _, first, _ in trials])
    measures = gate.measure(data_uv, recording.flags, starts, amplifier)
    limits = gate.limits_for(measures, recording.hardware)
    failed = gate.judge(measures, limits, np.tile(np.diff(in_trial, prepend=0) == length, len(trials)))
    failed |= gate.loose_channels(measures)
    bad = gate.bad_channels(failed)
    rejected = gate.vote(failed, bad)
    kept = np.repeat(~rejected.reshape(len(trials), -1), length, axis=1)[:, :trial_length].ravel()

    # Each clean span is filtered alone, so no rejected sample reaches a kept one.
    sos = butter_bandpass(4, *PASS_BAND_HZ, rate_hz)
    filtered_uv = np.empty_like(data_uv)
    for start, stop in _spans(kept, trials):
        if stop - start < length:  # A part-second is no use without the second before it.
            kept[start:stop] = False
        else:
            sosfiltfilt(sos, data_uv[:, start:stop], out=filtered_uv[:, start:stop])
    received = np.isfinite(measures["rms"])
    mains = {
        # Broadband noise has power at these frequencies too.
        hz: middle(measures[f"mains_{hz}"][received]) - middle(measures["beside_mains"][received])
        for hz in amplifier.mains_checked_hz
        if received.any()
    }
    voting = np.broadcast_to((~bad | bad.all())[:, None], failed.shape)
    return Screened(
        recording, options, data_uv, filtered_uv, trials, starts, failed, voting, rejected, bad, kept, limits, mains
    )


def middle(values: Floats) -> float:
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


def _screen_published(recording: Recording, options: Options, trials: list[tuple[int | None, int, int]]) -> Screened:
    data_uv, rate_hz, length = recording.data_uv, recording.rate_hz, round(recording.rate_hz)
    mains_hz = options.mains_hz or 50
    if mains_hz + 1 >= rate_hz / 2:
        raise InionError(f"The published profile needs more than {2 * mains_hz + 2} Hz. Use the default profile.")
    present = np.isfinite(data_uv).all(axis=0)
    if present.all():
        signal_uv = np.empty_like(data_uv)
    elif recording.trial_sample_count:
        raise InionError("The published profile cannot take trials with missing values. Use the default profile.")
    else:
        data_uv = signal_uv = data_uv.compress(present, axis=1)
        trials = [(None, 0, data_uv.shape[1])]
    trial_length = trials[0][2]
    _require_a_second(trial_length, rate_hz)
    sos = butter_bandpass(4, *PUBLISHED_PASS_BAND_HZ, rate_hz)
    for _, first, last in trials:
        sosfiltfilt(sos, data_uv[:, first:last], out=signal_uv[:, first:last])

    per_trial = trial_length // length
    starts = np.concatenate([first + length * np.arange(per_trial) for _, first, _ in trials])
    low_hz, high_hz = MUSCLE_BAND_HZ
    psd = segment_psd(signal_uv, rate_hz, starts, length, detrend="constant", bins=slice(low_hz, mains_hz + 2))
    line_uv2 = psd[..., -3:].sum(axis=-1)
    failed = (
        BIT["line_noise"] * (line_uv2 > PUBLISHED_LIMITS["line_noise"])
        | BIT["emg_or_high_frequency"]
        * (psd[..., : high_hz - low_hz + 1].sum(axis=-1) > PUBLISHED_LIMITS["emg_or_high_frequency"])
        | BIT["extreme_amplitude"] * (_outlier_counts(signal_uv, starts, length) > 2)
    ).astype(np.uint16)

    by_trial = failed.reshape(len(failed), len(trials), per_trial)
    bad_in_trial = np.stack([gate.bad_channels(by_trial[:, at]) for at in range(len(trials))], axis=1)
    voting = np.repeat(~bad_in_trial, per_trial, axis=1)
    rejected = ((failed > 0) & voting).any(axis=0)
    kept = np.ones((len(trials), trial_length), bool)
    kept[:, : per_trial * length] = np.repeat(~rejected.reshape(len(trials), -1), length, axis=1)
    limits = {name: np.full(len(failed), limit) for name, limit in PUBLISHED_LIMITS.items()}
    bad, mains = bad_in_trial.sum(axis=1) > 0, {mains_hz: middle(line_uv2.ravel())}
    return Screened(
        recording,
        options,
        signal_uv,
        signal_uv,
        trials,
        starts,
        failed,
        voting,
        rejected,
        bad,
        kept.ravel(),
        limits,
        mains,
    )


def _outlier_counts(signal_uv: Floats, starts: Starts, length: int) -> np.ndarray:
    limit_uv = PUBLISHED_LIMITS["extreme_amplitude"]
    stats = segment_stats(signal_uv, starts, length, np.zeros(len(signal_uv)))
    counts = np.zeros(stats.high.shape, int)
    for channel, reached in enumerate((stats.high >= limit_uv) | (stats.low <= -limit_uv)):
        segments = signal_uv[channel, starts[reached, None] + np.arange(length)]
        counts[channel, reached] = (np.abs(segments) >= limit_uv).sum(axis=1)
    return counts
