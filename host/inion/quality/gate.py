"""The one quality gate: measure each second of each channel, judge it, and vote.

`measure` takes what the checks ask for, `limits_for` sets each channel's limits from all the seconds measured so far,
and `judge` compares the two. A channel that fails too often is bad and has no vote; a second is rejected when any other
channel fails in it. Arrays here are channels × seconds.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from inion.quality.checks import BIT, CHECKS, MOVEMENT, OWN_AMPLITUDE, SUDDEN_STEP, Check, Limit, Threshold, thresholds
from inion.quality.seconds import LINE_RATIO, MAINS_UV2, GateSetup, Mask, Seconds, Starts, cut
from inion.recording.model import Flag, Floats

Bits = NDArray[np.uint32]
Measures = dict[str, np.ndarray]

# An electrode is loose when its own amplitude is typically this many times the montage's. In EEGMMI sound ones reach 5,
# and loose ones start at 7.5.
LOOSE_RATIO = 6
# A channel that fails in more than this share of its seconds is a bad channel candidate, and has no vote.
BAD_CHANNEL_SHARE = 0.4
_BATCH_VALUES = 1 << 19


def segment_starts(length: int, segment_samples: int) -> Starts:
    """Whole seconds. A last part-second is judged by the whole second that ends with it."""
    if length < segment_samples:
        return np.zeros(0, np.int64)
    return np.minimum(np.arange(0, length, segment_samples), length - segment_samples)


def thresholds_of(setup: GateSetup) -> Iterator[tuple[Check, Threshold, Limit]]:
    """Those of a check that does not matter to the workflow are not even measured."""
    return thresholds(setup.has_relative_limits, setup.ignored_checks)


def measure(data_uv: Floats, flags: NDArray[np.uint8], starts: Starts, setup: GateSetup) -> Measures:
    """Each threshold's measure under its name, and under `failed` the checks that need no limit.

    In that second, NAME_allowance is added to the limit on NAME, and NAME_least is the least that the limit can be.
    """
    batch = max(1, _BATCH_VALUES // (len(data_uv) * setup.segment_samples))
    measures: Measures = {}
    for at in range(0, len(starts), batch):
        for name, values in _measure(data_uv, flags, starts[at : at + batch], setup).items():
            if name not in measures:
                measures[name] = np.empty((len(data_uv), len(starts)), values.dtype)
            measures[name][:, at : at + batch] = values
    return measures


def join(parts: list[Measures]) -> Measures:
    return {name: np.concatenate([part[name] for part in parts], axis=1) for name in parts[0]}


def has_flags(flags: NDArray[np.uint8]) -> bool:
    """Formats without flags share one zero, which is not worth reading a million times."""
    return flags.strides != (0, 0)


def _measure(data_uv: Floats, flags: NDArray[np.uint8], starts: Starts, setup: GateSetup) -> Measures:
    seconds = Seconds(data_uv, starts, setup)
    raised = np.zeros(seconds.stats.rms.shape, np.uint8)
    if has_flags(flags):
        raised = np.bitwise_or.reduce(cut(flags, starts, setup.segment_samples), axis=-1)
    if setup.has_relative_limits:  # A replay: these two limits in the firmware are the headset's own.
        raised &= ~np.uint8(Flag.STEP | Flag.EXTREME)
    for is_strong in seconds.strong_mains.values():  # Strong mains raises them too, and our own limits are lower.
        raised[is_strong] &= ~np.uint8(Flag.STEP | Flag.EXTREME)
    failed = np.zeros(raised.shape, np.uint32)
    for check in CHECKS:
        if check.test:
            failed[check.test(seconds)] |= BIT[check.name]
        if check.flag:
            failed[(raised & int(check.flag)) > 0] |= BIT[check.name]
    measures = {
        "failed": failed,
        "moved": (raised & int(Flag.MOVEMENT)) > 0,
        "rms": seconds.stats.rms,
        "peak_to_peak": seconds.stats.high - seconds.stats.low,
        "first": seconds.quiet_uv[..., 0].copy(),
        "last": seconds.quiet_uv[..., -1].copy(),
        "mains_50": seconds.mains_uv2(50),
        "mains_60": seconds.mains_uv2(60),
        "beside_mains": seconds.beside_mains_uv2,
    }
    for _, threshold, _ in thresholds_of(setup):
        measures[threshold.name] = threshold.measure(seconds)
        if threshold.allowance:
            measures[f"{threshold.name}_allowance"] = threshold.allowance(seconds)
        if threshold.least:
            measures[f"{threshold.name}_least"] = threshold.least(seconds)
    return measures


def _typical(measures: Measures, name: str, quantile: float = 0.5) -> tuple[Floats, float]:
    """Each channel's median or other quantile, and the montage's: the median of those."""
    usable = measures["failed"] == 0
    ordered = np.sort(np.where(usable, measures[name], np.inf), axis=1)
    medians = ordered[np.arange(len(ordered)), (usable.sum(axis=1) * quantile).astype(int)]
    known = np.sort(medians[np.isfinite(medians)])
    montage = float(known[(len(known) - 1) // 2]) if len(known) else 0.0
    return np.where(np.isfinite(medians), medians, montage), montage


def limits_for(measures: Measures, setup: GateSetup) -> dict[str, Floats]:
    """Each channel's upper limits by threshold, and under `low_variance` its least RMS."""
    channel_count = len(measures["failed"])

    def upper(name: str, limit: Limit) -> Floats:
        if not limit.factor:
            return np.full(channel_count, float(limit.floor))
        medians, montage = _typical(measures, name, limit.quantile)
        if limit.outlier:
            # A channel sets its own limit or is plainly bad. One in between would cost many of the recording's seconds.
            medians[medians > max(limit.floor, limit.outlier * montage)] = montage
        return np.clip(limit.factor * medians, limit.floor, limit.ceiling)

    limits = {each.name: upper(each.name, limit) for _, each, limit in thresholds_of(setup)}
    limits["low_variance"] = np.zeros(channel_count)
    if setup.has_relative_limits:
        medians, montage = _typical(measures, "rms")
        limits["low_variance"] = np.minimum(medians / 10, montage)
    return limits


def steady_mains_uv2(measures: Measures, hz: int) -> Floats:
    """Each channel's typical mains power, or zero where that is no strong line."""
    power_uv2, beside_uv2 = _typical(measures, f"mains_{hz}")[0], _typical(measures, "beside_mains")[0]
    return np.where(power_uv2 > np.maximum(MAINS_UV2, LINE_RATIO * beside_uv2), power_uv2 - beside_uv2, 0)


def limit_by_second(measures: Measures, limits: dict[str, Floats], name: str) -> Floats:
    """The channel's limit, raised by what each second excuses."""
    allowed = limits[name][:, None] + measures.get(f"{name}_allowance", 0)
    return np.maximum(allowed, measures.get(f"{name}_least", 0))


def loose_channels(measures: Measures) -> Bits:
    """What a channel fails in every second, channels × 1: its own signal is always large, so no second stands out."""
    if OWN_AMPLITUDE.name not in measures:
        return np.zeros((len(measures["failed"]), 1), np.uint32)
    medians, montage = _typical(measures, OWN_AMPLITUDE.name)
    loose = medians > max(OWN_AMPLITUDE.relative.floor, LOOSE_RATIO * montage)
    return (BIT["extreme_amplitude"] * loose[:, None]).astype(np.uint32)


def judge(measures: Measures, limits: dict[str, Floats], follows: Mask, setup: GateSetup) -> Bits:
    """The checks that each second fails. `follows` says which seconds begin where the one before them ends."""
    failed = measures["failed"].copy()
    failed[(measures["rms"] < limits["low_variance"][:, None]) & (failed == 0)] |= BIT["low_variance"]
    for check, threshold, _ in thresholds_of(setup):
        failed[measures[threshold.name] > limit_by_second(measures, limits, threshold.name)] |= BIT[check.name]
    if SUDDEN_STEP.name not in setup.ignored_checks:
        # A step that falls exactly between two good seconds is in neither, but would be in a window.
        with np.errstate(invalid="ignore"):
            jump_uv = np.abs(measures["first"][:, 1:] - measures["last"][:, :-1])
        jumped = jump_uv > limit_by_second(measures, limits, "sudden_step")[:, 1:]
        failed[:, 1:][jumped & follows[1:] & (failed[:, :-1] == 0)] |= BIT[SUDDEN_STEP.name]
    noise = sum(BIT[check.name] for check in CHECKS if check.thresholds and check.name not in setup.ignored_checks)
    failed[measures["moved"] & (failed & noise > 0)] |= BIT[MOVEMENT.name]
    return failed


def counts_for_channels(failed: Bits) -> Mask:
    return (failed[0] & (BIT["gap"] | BIT["marked_bad"])) == 0


def received(failed: Bits) -> Bits:
    """The verdicts on the seconds that count. One that was lost or marked as bad is no channel's fault."""
    return failed[:, counts_for_channels(failed)]


def issue_share(failed: Bits, at_least: int = 1) -> Floats:
    """Each channel's share of failed seconds."""
    judged = received(failed)
    return (judged > 0).sum(axis=1) / max(judged.shape[1], at_least)


def bad_channels(failed: Bits, at_least: int = 1) -> Mask:
    return issue_share(failed, at_least) > BAD_CHANNEL_SHARE


def vote(failed: Bits, silent: Mask) -> Mask:
    """A second is rejected when a channel that has a vote fails in it, or when there is no such channel."""
    return np.asarray((failed[~silent] > 0).any(axis=0) | silent.all())
