"""Inion's own way to read and judge a recording. Another profile overrides what it does differently."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from inion.analysis.edits import with_own_marks
from inion.analysis.options import Options
from inion.analysis.selection import Selection
from inion.errors import InionError
from inion.formats.registry import read
from inion.measures.estimators import Estimators
from inion.quality import gate
from inion.quality.checks import BIT, CHECKS, GAP, MARKED_BAD, MOVEMENT, NON_FINITE, thresholds
from inion.quality.gate import BAD_CHANNEL_SHARE, Bits
from inion.quality.grid import SecondGrid, Segment
from inion.quality.seconds import MUSCLE_BAND_HZ, GateSetup
from inion.quality.spectrum_shape import spectrum_shape
from inion.quality.verdict import Findings, MeasuredValues, Verdict
from inion.recording.model import Floats, Recording
from inion.results.model import LimitSource

BAD_CHANNEL_RULE = f"A channel failing in more than {BAD_CHANNEL_SHARE:.0%} of its seconds was marked bad"

_AnyOptions = TypeVar("_AnyOptions", bound=Options)


def middle(values: Floats) -> float:
    """The upper median."""
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


def require_a_second(segments: Sequence[Segment], setup: GateSetup) -> None:
    longest = max(segment.stop - segment.start for segment in segments)
    if longest < setup.segment_samples:
        raise InionError(f"{longest} samples are less than the one second that the quality checks need.", "too_short")


class Profile:
    estimators = Estimators()
    # What a report must say of this profile.
    caveats: tuple[str, ...] = ()
    # Whether the researcher can overrule its verdicts.
    takes_edits = True

    def check_options(self, options: Options) -> None:
        """Refuse what this profile cannot do."""

    def read(self, path: Path, keywords: Mapping[str, Any]) -> Recording:
        return read(path, **keywords)

    def prepare(self, recording: Recording) -> Recording:
        """A recording that has been read, as this profile takes it."""
        return recording

    def with_own_marks(self, options: _AnyOptions, recording: Recording) -> _AnyOptions:
        """The edits, together with the channels and spans that the recording itself marks as bad."""
        return with_own_marks(options, recording)

    def inspect(self, selection: Selection, setup: GateSetup) -> Findings:
        recording = selection.recording
        require_a_second(selection.segments, setup)
        grid = SecondGrid.over(selection.segments, setup.segment_samples)
        measures = gate.measure(recording.data_uv, recording.flags, grid.starts, setup)
        measures["failed"][:, grid.touching(selection.marked)] |= BIT[MARKED_BAD.name]
        limits = gate.limits_for(measures, setup)
        failed = gate.judge(measures, limits, grid.follows, setup) | gate.loose_channels(measures)
        failed &= ~np.uint32(sum(BIT[name] for name in setup.ignored_checks))
        readings = []
        for check, threshold, _ in gate.thresholds_of(setup):
            subject = (threshold.label or threshold.subject) + ("" if threshold.headset else " in its own signal")
            values = measures[threshold.name]
            allowed = np.broadcast_to(gate.limit_by_second(measures, limits, threshold.name), values.shape)
            readings.append(MeasuredValues(check.name, subject, threshold.unit, values, allowed))
        finite = np.isfinite(measures["rms"])
        mains_power_uv2 = {
            # Broadband noise has power at these frequencies too.
            hz: middle(measures[f"mains_{hz}"][finite]) - middle(measures["beside_mains"][finite])
            for hz in setup.mains_checked_hz
            if finite.any()
        }
        bad = gate.bad_channels(failed)
        has_samples = (failed[~bad] & (BIT[GAP.name] | BIT[MARKED_BAD.name]) == 0).all(axis=0)
        return Findings(
            recording=recording,
            segments=selection.segments,
            grid=grid,
            check_names=tuple(BIT),
            failed=failed,
            bad=bad,
            limits=limits,
            limits_from="recording" if setup.has_relative_limits else "hardware",
            mains_power_uv2=mains_power_uv2,
            readings=readings,
            shape=spectrum_shape(recording, selection.segments, grid.samples(has_samples), ~bad),
            steady_mains_uv2={hz: gate.steady_mains_uv2(measures, hz) for hz in setup.mains_checked_hz},
        )

    def decide(self, selection: Selection, findings: Findings, also_left_out: Collection[str] = ()) -> Verdict:
        """`also_left_out` names channels that are not used for a reason that lies outside these findings."""
        options, channels = selection.options, findings.recording.channels
        is_bad = (findings.bad | np.isin(channels, options.bad)) & ~np.isin(channels, options.kept_channels)
        bad = tuple(name for name, found in zip(channels, is_bad, strict=True) if found)
        left_out = tuple(name for name in channels if name in bad or name in also_left_out)
        sites = tuple(name for name in selection.sites if name not in left_out)
        reference = _reference(options, channels, left_out) if sites else ()

        failed = findings.failed & ~_excused(selection, findings)
        silent = ~np.isin(channels, [*sites, *reference])
        rejected = gate.vote(failed, silent)
        kept = findings.kept_without(findings.grid.samples(~rejected), rejected)
        # When no channel is left, all give their reasons.
        votes = failed * (~silent | silent.all())[:, None]
        return Verdict(selection, findings, bad, left_out, sites, reference, failed, votes, rejected, kept)

    def methods(self, limits: Sequence[Mapping[str, float]], limits_from: LimitSource, mains_hz: int | None) -> str:
        """The checks in words, from the limits that each channel really had."""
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
            f"from {source}). {residual}Strong mains was taken out before steps and amplitude were measured. "
            "The limits on those and on muscle rose with the second's alpha rhythm"
        )
        return (
            f"Each second of each channel was checked, unfiltered and less its linear trend, for {', '.join(stated)}"
            f"{on_limits if used else ''}. {BAD_CHANNEL_RULE}, and a second was rejected when any other channel that "
            "entered an estimate failed in it. Bad channels and rejected samples entered no estimate, and no estimate "
            "crosses a gap or a break."
        )


def _reference(options: Options, channels: Sequence[str], left_out: Collection[str]) -> tuple[str, ...]:
    """The channels whose mean is subtracted from every site."""
    if options.has_average_reference:
        good = tuple(name for name in channels if name not in left_out)
        if len(good) == 1:
            raise InionError("An average reference needs two good channels, and there is only one.")
        return good
    if bad := [name for name in options.reference if name in left_out]:
        raise InionError(f"The reference {bad[0]} is a bad channel. Choose another, or pass --keep {bad[0]}.")
    return options.reference


def _excused(selection: Selection, findings: Findings) -> Bits:
    """A kept channel is excused its noise. A kept span is excused everything, unless it has no samples to keep."""
    excused = np.zeros_like(findings.failed)
    noise = sum(BIT[check.name] for check in CHECKS if check.thresholds or check is MOVEMENT)
    excused[np.isin(findings.recording.channels, selection.options.kept_channels)] = noise
    excused[:, findings.grid.touching(selection.kept_by_hand)] = ~np.uint32(BIT[GAP.name] | BIT[NON_FINITE.name])
    return excused
