"""The one quality gate: measure each second of each channel, judge it, and vote.

A second is measured on its own unfiltered samples, so a fault never rings into its neighbours, and a stream gets the
same figures as a file. Arrays here are channels × segments.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from inion.analysis.checks import BAD_CHANNEL_SHARE, BIT, CHECKS, FLAT_S, LIMITS, MIN_RMS_UV, MUSCLE_BAND_HZ
from inion.dsp import segment_psd, segment_stats
from inion.recording.model import Flag, Floats, Hardware

Bits = NDArray[np.uint16]
Starts = NDArray[np.int64]
Mask = NDArray[np.bool_]
Measures = dict[str, np.ndarray]

_BATCH_VALUES = 1 << 19
# No channel's typical level counts for more than this many times the montage's, or a channel that is noisy
# throughout would set its own limit.
_MOST_TYPICAL = 8


@dataclass(frozen=True)
class Amplifier:
    """What the gate needs to know of a signal's source."""

    rate_hz: float
    hardware: Hardware
    step_uv: tuple[float, ...] | None = None
    rails_uv: tuple[tuple[float, float], ...] | None = None
    mains_hz: int | None = None

    @property
    def segment_samples(self) -> int:
        return round(self.rate_hz)

    @property
    def mains_checked_hz(self) -> list[int]:
        return [hz for hz in (50, 60) if self.mains_hz in (None, hz) and hz + 1 < self.rate_hz / 2]


def segment_starts(length: int, segment_samples: int) -> Starts:
    """Whole seconds. A last part-second is judged by the whole second that ends with it."""
    if length < segment_samples:
        return np.zeros(0, np.int64)
    return np.minimum(np.arange(0, length, segment_samples), length - segment_samples)


def measure(data_uv: Floats, flags: NDArray[np.uint8], starts: Starts, amplifier: Amplifier) -> Measures:
    batch = max(1, _BATCH_VALUES // (len(data_uv) * amplifier.segment_samples))
    parts = [_measure(data_uv, flags, starts[at : at + batch], amplifier) for at in range(0, len(starts), batch)]
    return join(parts)


def join(parts: list[Measures]) -> Measures:
    return {name: np.concatenate([part[name] for part in parts], axis=1) for name in parts[0]}


def _segments(array: np.ndarray, starts: Starts, length: int) -> np.ndarray:
    """Channels × segments × samples; a view where the segments lie end to end."""
    if (np.diff(starts) == length).all():
        return array[:, starts[0] : starts[-1] + length].reshape(len(array), -1, length)
    return array[:, starts[:, None] + np.arange(length)]


def _measure(data_uv: Floats, flags: NDArray[np.uint8], starts: Starts, amplifier: Amplifier) -> Measures:
    """The figures that are compared with limits, and under `failed` the checks that need no limit."""
    length, rate_hz = amplifier.segment_samples, amplifier.rate_hz
    step_uv = np.array(amplifier.step_uv or [0.0] * len(data_uv))
    # A count or two of noise is still flat. Neighbouring samples of real signal lie closer at higher rates.
    stats = segment_stats(data_uv, starts, length, np.clip(2.5 * step_uv, 0.15, 2.5) * min(1.0, 250 / rate_hz))
    low_hz, high_hz = MUSCLE_BAND_HZ
    bins = slice(low_hz, min(62, length // 2 + 1))
    psd = segment_psd(data_uv, rate_hz, starts, length, detrend="linear", bins=bins)
    mains = {hz: psd[..., hz - 1 - low_hz : hz + 2 - low_hz].sum(axis=-1) for hz in amplifier.mains_checked_hz}
    silent = np.zeros_like(stats.rms)

    segments = _segments(data_uv, starts, length)
    finite = np.isfinite(stats.rms)
    gap = finite.sum(axis=0) == 0
    gap[gap] = np.isnan(segments[:, gap]).all(axis=0).any(axis=-1)
    flat = stats.longest_still >= FLAT_S * rate_hz
    railed = np.zeros_like(flat)
    if amplifier.rails_uv:
        low_uv, high_uv = np.array(amplifier.rails_uv).T[:, :, None]
        railed = (stats.low < low_uv + step_uv[:, None] / 2) | (stats.high > high_uv - step_uv[:, None] / 2)
    # With coarse counts a few samples share the extreme value by chance.
    plateau = _plateau(segments, np.where(stats.rms > 100 * step_uv[:, None], 4, 6))
    failed = (
        BIT["gap"] * gap
        | BIT["non_finite"] * (~finite & ~gap)
        | BIT["clipped"] * (railed | (plateau & ~flat))
        | BIT["flatline"] * (flat & ~railed)
        | BIT["low_variance"] * ((stats.rms < np.clip(1.5 * step_uv, MIN_RMS_UV, 1.5)[:, None]) & ~flat)
    ).astype(np.uint16)

    if flags.strides != (0, 0):  # Formats without flags share one zero.
        raised = np.bitwise_or.reduce(_segments(flags, starts, length), axis=-1)
        if amplifier.hardware == "unknown":  # A replay: these two limits in the firmware are the headset's own.
            raised &= np.uint8(~(Flag.STEP | Flag.EXTREME))
        for check in CHECKS:
            if check.flag:
                failed[(raised & int(check.flag)) > 0] |= BIT[check.name]
    return {
        "failed": failed,
        "rms": stats.rms,
        "peak_to_peak": stats.high - stats.low,
        "first": segments[..., 0].copy(),
        "last": segments[..., -1].copy(),
        "mains_50": mains.get(50, silent),
        "mains_60": mains.get(60, silent),
        "line_noise": np.maximum(mains.get(50, silent), mains.get(60, silent)),
        "mains_burst": _mains_burst(data_uv, starts, amplifier),
        "sudden_step": stats.max_step,
        "extreme_amplitude": stats.peak,
        "emg_or_high_frequency": psd[..., : high_hz - low_hz + 1].sum(axis=-1),
    }


def _mains_burst(data_uv: Floats, starts: Starts, amplifier: Amplifier) -> Floats:
    """Mains power in the worse half of each second. A burst that straddles two seconds fills a half of one."""
    half, rate_hz = amplifier.segment_samples // 2, amplifier.rate_hz
    centres = [round(hz * half / rate_hz) for hz in amplifier.mains_checked_hz]
    if not centres:
        return np.zeros((len(data_uv), len(starts)))
    first, halves = centres[0] - 1, (starts[:, None] + [0, half]).ravel()
    bins = slice(first, min(centres[-1] + 2, half // 2 + 1))
    psd = segment_psd(data_uv, rate_hz, halves, half, detrend="linear", bins=bins)
    power_uv2 = np.max([psd[..., at - 1 - first : at + 2 - first].sum(axis=-1) for at in centres], axis=0)
    return np.maximum(power_uv2[:, ::2], power_uv2[:, 1::2]) * rate_hz / half


def _plateau(segments: Floats, least: np.ndarray) -> Mask:
    """Clipping at an undeclared level: `least` samples share a half-second's extreme, three of them in a row."""
    equal = segments[..., 1:] == segments[..., :-1]
    found = np.asarray((equal[..., 1:] & equal[..., :-1]).any(axis=-1))
    half = segments.shape[-1] // 2
    halves = segments[found][:, : 2 * half].reshape(-1, 2, half)
    at_extreme = np.stack([halves == halves.max(axis=-1, keepdims=True), halves == halves.min(axis=-1, keepdims=True)])
    in_a_row = (at_extreme[..., 2:] & at_extreme[..., 1:-1] & at_extreme[..., :-2]).any(axis=-1)
    found[found] = (in_a_row & (at_extreme.sum(axis=-1) >= least[found][:, None])).any(axis=(0, 2))
    return found


def limits_for(measures: Measures, hardware: Hardware) -> dict[str, Floats]:
    """Each channel's upper limits, and under `low_variance` its least RMS."""
    usable = measures["failed"] == 0

    def typical(name: str) -> Floats:
        ordered = np.sort(np.where(usable, measures[name], np.inf), axis=1)
        medians = ordered[np.arange(len(ordered)), usable.sum(axis=1) // 2]
        known = np.sort(medians[np.isfinite(medians)])
        montage = known[(len(known) - 1) // 2] if len(known) else 0.0
        return np.minimum(medians, _MOST_TYPICAL * montage)

    channel_count = len(usable)
    limits = {
        name: np.clip(limit.factor * typical(name), limit.floor, limit.ceiling)
        if limit.factor
        else np.full(channel_count, float(limit.floor))
        for name, limit in LIMITS[hardware].items()
    }
    limits["low_variance"] = typical("rms") / 10 if hardware == "unknown" else np.zeros(channel_count)
    return limits


def judge(measures: Measures, limits: dict[str, Floats], follows: Mask) -> Bits:
    """The checks that each segment fails. `follows` says which segments begin where the one before them ends."""
    failed = measures["failed"].copy()
    for name, limit in limits.items():
        if name == "low_variance":
            failed[(measures["rms"] < limit[:, None]) & (measures["failed"] == 0)] |= BIT[name]
        else:
            failed[measures[name] > limit[:, None]] |= BIT["line_noise" if name == "mains_burst" else name]
    # A step that falls exactly between two good seconds is in neither, but would be in a window.
    with np.errstate(invalid="ignore"):
        jump_uv = np.abs(measures["first"][:, 1:] - measures["last"][:, :-1])
    failed[:, 1:][(jump_uv > limits["sudden_step"][:, None]) & follows[1:] & (failed[:, :-1] == 0)] |= BIT[
        "sudden_step"
    ]
    return failed


def issue_share(failed: Bits, at_least: int = 1) -> Floats:
    """Each channel's share of failed seconds. Lost seconds are no channel's fault."""
    received = failed[:, (failed[0] & BIT["gap"]) == 0]
    return (received > 0).sum(axis=1) / max(received.shape[1], at_least)


def bad_channels(failed: Bits, at_least: int = 1) -> Mask:
    return issue_share(failed, at_least) > BAD_CHANNEL_SHARE


def vote(failed: Bits, bad: Mask) -> Mask:
    """A second is rejected when a channel that is not bad fails in it, or when there is no such channel."""
    return np.asarray((failed[~bad] > 0).any(axis=0) | bad.all())
