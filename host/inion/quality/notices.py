"""What the user is told of a recording's signal, with a cause and a remedy for each finding.

A finding whose cost the grade already counts, such as rejected seconds or a bad site, is no further doubt.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from inion.formats.origin import unit_doubt
from inion.notice import Notice
from inion.plural import counted, listed
from inion.quality.causes import main_cause
from inion.quality.checks import BIT, CHECKS, EXTREME_AMPLITUDE, GAP, LINE_NOISE, MOVEMENT, MUSCLE, SUDDEN_STEP
from inion.quality.gate import counts_for_channels, received
from inion.quality.grade import GOOD_SITE_SHARE, kept_percent
from inion.quality.spectrum_shape import SHARED_CORRELATION
from inion.quality.verdict import Verdict
from inion.recording.model import Recording
from inion.results.model import ChannelQuality

# These thresholds are the published method's.
LOW_CORRELATION = 0.15
_LOW_RETENTION = 0.8
_MALFORMED_SHARE = 0.01
_MOST_NAMED = 8
_SEVERITIES = ("No", "Mild", "Strong")


def signal_notices(verdict: Verdict, channels: Sequence[ChannelQuality]) -> list[Notice]:
    return [
        *_channel_notices(verdict, channels),
        *_recording_notices(verdict),
        *_mains_notices(verdict),
        *_broadband_notices(verdict),
        *_noise_notices(verdict, channels),
    ]


def _first_suspect(recording: Recording) -> str:
    # `--hardware` may name a headset for any file, but only a headset's own file gives the size of its counts.
    unit_is_sure = recording.hardware != "unknown" and recording.step_uv
    doubt = None if unit_is_sure else unit_doubt(recording.data_uv, recording.rate_hz)
    return doubt or "Check the reference and bias electrodes first."


def _with_shares(channels: Sequence[ChannelQuality]) -> str:
    return ", ".join(f"{channel.name} ({channel.issue_ratio:.0%} of seconds)" for channel in channels)


def _channel_notices(verdict: Verdict, channels: Sequence[ChannelQuality]) -> list[Notice]:
    findings, recording, notices = verdict.findings, verdict.selection.recording, []
    if len(verdict.bad) == len(channels) and verdict.left_out:
        finding = f"Every channel is bad, so nothing is valid. {_first_suspect(recording)}"
        notices.append(Notice("all_channels_bad", finding, recording.channels))
    found = [channel for channel, is_bad in zip(channels, findings.bad, strict=True) if is_bad]
    if findings.limits_from == "hardware":
        notices += _large_signal_notices(found, len(channels))
    if overruled := [channel for channel in found if channel.name not in verdict.bad]:
        finding = f"Kept by hand, though the checks found them bad: {_with_shares(overruled)}."
        notices.append(Notice("kept_bad_channels", finding, tuple(channel.name for channel in overruled)))
    fate = "left out of every estimate" if verdict.left_out else "averaged in by the published method"
    for check in CHECKS:
        if bad := [channel for channel in found if channel.name in verdict.bad and channel.main_issue == check.name]:
            finding = f"Bad channels, {fate}: {_with_shares(bad)}, mostly for {check.title}."
            notices.append(check.notice(finding, [channel.name for channel in bad], "bad_channels"))
    is_good = ~np.isin(recording.channels, verdict.bad)
    for check in CHECKS:
        hit = (received(findings.failed) & BIT[check.name] > 0) & is_good[:, None]
        if check.is_fault and hit.any():
            names = [channel.name for channel, row in zip(channels, hit, strict=True) if row.any()]
            where = "All channels" if len(names) == len(channels) > 1 else ", ".join(names)
            seconds = counted(int(hit.any(axis=0).sum()), "second")
            notices.append(check.notice(f"{where}: {check.title} in {seconds}.", names))
    return notices


def _large_signal_notices(bad: Sequence[ChannelQuality], channel_count: int) -> list[Notice]:
    """The headset's limits were set for dry electrodes, and good EEG from other electrodes can exceed them."""
    of_size = {check.name for check in (SUDDEN_STEP, EXTREME_AMPLITUDE, MUSCLE)}
    large = [channel.name for channel in bad if channel.main_issue in of_size]
    if 2 * len(large) <= channel_count:
        return []
    return [
        Notice(
            "over_headset_limits",
            "Most channels are over the headset's limits on the size of the signal, which were set for dry electrodes.",
            tuple(large),
            "there is steady tension or movement, or the EEG is simply larger, as with gel or a distant reference",
            "look at the signal, and if it is clean EEG, pass --hardware unknown for limits that follow the recording",
        )
    ]


def _recording_notices(verdict: Verdict) -> list[Notice]:
    findings, notices = verdict.findings, []
    if gaps := findings.recording.gaps:
        missing = sum(gap.sample_count for gap in gaps)
        notices.append(GAP.notice(f"{missing:,} samples are missing, in {counted(len(gaps), 'gap')}."))
    if (share := verdict.selection.recording.malformed_row_share) > _MALFORMED_SHARE:
        cause = "the recorder was interrupted or the file was edited"
        finding = f"{share:.1%} of the file's rows are malformed."
        notices.append(Notice("malformed_rows", finding, cause=cause, remedy="use the original file"))
    # Seconds that were lost, paused or marked as bad say nothing of the signal.
    judged = counts_for_channels(verdict.failed)
    judged_count = len(verdict.kept) - np.count_nonzero(findings.grid.samples(~judged))
    retention = np.count_nonzero(verdict.kept) / judged_count if judged_count else 1.0
    if retention < _LOW_RETENTION:
        finding = f"Only {kept_percent(retention)} of the samples were kept: the rest were rejected"
        if check := main_cause(verdict.votes[:, judged]):
            notices.append(check.notice(f"{finding}, mostly for {check.title}.", code="low_retention"))
        else:
            notices.append(Notice("low_retention", f"{finding}.", in_doubt=False))
    return notices


def _mains_notices(verdict: Verdict) -> list[Notice]:
    notices = []
    for hz, powers_uv2 in verdict.findings.steady_mains_uv2.items():
        channels = verdict.findings.recording.channels
        if names := [
            name for name, power in zip(channels, powers_uv2, strict=True) if power and name not in verdict.bad
        ]:
            is_measured = hz < verdict.selection.options.highest_measured_hz and not set(names).isdisjoint(
                verdict.sites
            )
            fate = (
                "It lies in the band that is measured" if is_measured else "It lies above the bands, and cost no signal"
            )
            amplitude_uv = (2 * powers_uv2[verdict.findings.rows(names)].max()) ** 0.5
            finding = (
                f"Steady {hz} Hz mains of up to {amplitude_uv:.0f} µV runs through {_some(names, channels)}. {fate}."
            )
            notices.append(replace(LINE_NOISE.notice(finding, names, "steady_mains"), in_doubt=is_measured))
    return notices


def _broadband_notices(verdict: Verdict) -> list[Notice]:
    """A few noisy sites in a large montage hardly change its mean."""
    shape, channels = verdict.findings.shape, verdict.findings.recording.channels
    names = [name for name in verdict.sites if shape.is_noisy[channels.index(name)]]
    if not names:
        return []
    rows = verdict.findings.rows(names)
    finding = (
        f"Broadband noise of about {np.median(shape.noise_uv[rows]):.0f} µV RMS from 1 to 45 Hz lasts through the "
        f"recording on {_some(names, channels)}, and adds to every band."
    )
    cause = "each electrode or its input is noisy by itself, since the other channels do not share it"
    remedy = "reseat the electrodes, and check the amplifier's gain and power supply"
    if np.median(shape.noise_correlation[rows]) > SHARED_CORRELATION:
        cause = "steady muscle tension or a noisy reference, since neighbouring channels share it"
        remedy = "support the head, relax the jaw, and reseat the reference"
    in_doubt = 1 - len(names) / len(verdict.sites) < GOOD_SITE_SHARE[1]
    return [Notice("broadband_noise", finding, tuple(names), cause, remedy, in_doubt)]


def _some(names: Sequence[str], channels: Sequence[str]) -> str:
    if len(names) == len(channels) > 1:
        return "all channels"
    return listed(names) if len(names) <= _MOST_NAMED else counted(len(names), "channel")


def _noise_notices(verdict: Verdict, channels: Sequence[ChannelQuality]) -> list[Notice]:
    notices = []
    known = [channel for channel in channels if channel.neighbor_corr is not None]
    if uncorrelated := [channel.name for channel in known if (channel.neighbor_corr or 0) < LOW_CORRELATION]:
        notices.append(
            Notice(
                "low_neighbour_correlation",
                f"{', '.join(uncorrelated)}: correlation with the neighbouring channels is under {LOW_CORRELATION}.",
                tuple(uncorrelated),
                "poor contact or swapped leads",
                "reseat the electrode and check the wiring",
                in_doubt=not set(uncorrelated).isdisjoint([*verdict.sites, *verdict.reference]),
            )
        )
    if electrical := electrical_severity(verdict):
        notices.append(LINE_NOISE.notice(f"{_SEVERITIES[electrical]} electrical noise.", code="electrical_noise"))
    if movement := movement_severity(verdict):
        commoner = max(
            (MOVEMENT, MUSCLE, EXTREME_AMPLITUDE),
            key=lambda each: int(np.count_nonzero(verdict.votes & BIT[each.name])),
        )
        notices.append(commoner.notice(f"{_SEVERITIES[movement]} movement or muscle noise.", code="movement"))
    return notices


def electrical_severity(verdict: Verdict) -> int:
    """None (0), mild (1) or strong (2), by the published method's rule."""
    line = received(verdict.findings.failed) & BIT[LINE_NOISE.name] > 0
    if not line.size:
        return 0
    on_any = line.any(axis=0).mean()
    if line.mean() >= 0.2 or on_any >= 0.45:
        return 2
    bursts = on_any >= 0.03 and line.mean(axis=0).max() >= 0.5
    return int(line.mean() >= 0.05 or on_any >= 0.15 or bursts)


def movement_severity(verdict: Verdict) -> int:
    """None (0), mild (1) or strong (2), by the published method's rule. A bad channel has its own notice."""
    own_left_out = set(verdict.bad) & set(verdict.left_out)
    failed = verdict.failed[[name not in own_left_out for name in verdict.findings.recording.channels]]
    if not len(failed) or not received(failed).size:
        return 0
    muscle, amplitude = (received(failed) & BIT[check.name] > 0 for check in (MUSCLE, EXTREME_AMPLITUDE))
    muscle_on_any = muscle.any(axis=0).mean()
    score = max(muscle.mean(), muscle_on_any / 2, amplitude.any(axis=0).mean() / 4)
    if score >= 0.18 or muscle_on_any >= 0.35:
        return 2
    return int(score >= 0.04 or muscle_on_any >= 0.1)
