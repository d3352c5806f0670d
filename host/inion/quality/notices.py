"""What the gate found in a recording, as figures and as notices that name a cause and a remedy."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from inion.formats.origin import unit_doubt
from inion.notice import Notice
from inion.plural import counted
from inion.quality.causes import main_cause, narrow_line_notices, rejections
from inion.quality.checks import (
    BIT,
    CHECKS,
    EXTREME_AMPLITUDE,
    GAP,
    LINE_NOISE,
    MUSCLE,
    STEADY_MAINS,
    SUDDEN_STEP,
)
from inion.quality.gate import Bits, has_flags, issue_share, received
from inion.quality.grade import GradeReason, by_bad_sites, by_kept_share, by_length, kept_percent, worst
from inion.quality.screening import Screened
from inion.recording.model import Flag, Recording
from inion.recording.posterior import neighbours
from inion.results.model import (
    AppliedEdits,
    ChannelQuality,
    GapInfo,
    MarkerInfo,
    RecordingInfo,
    RecordingPart,
    RecordingQuality,
)

# These thresholds and labels are the published method's.
LOW_CORRELATION = 0.15
LOW_RETENTION = 0.8
_MALFORMED_SHARE = 0.01
_ENVIRONMENT = ("quiet_or_stable_environment", "mild_electrical_noise", "noisy_or_unstable_electrical_environment")
_BODY = ("still_or_relaxed", "slight_activity_or_mild_muscle_tension", "vigorous_activity_or_strong_muscle_artifact")
_SEVERITIES = ("No", "Mild", "Strong")
_PIECE_SAMPLES = 1 << 16
# A correlation is as good as settled after this much signal.
_CORRELATED_S, _CORRELATED_PIECE_S = 900, 30


def describe_part(screened: Screened, needed: Sequence[tuple[int, int]] | None = None) -> RecordingPart:
    """With `needed`, the grade is of those (start, stop) samples alone: what happens between trials does not count."""
    return RecordingPart(recording=_describe_recording(screened), quality=_describe_quality(screened, needed))


def _describe_recording(screened: Screened) -> RecordingInfo:
    recording = screened.recording
    raised = np.bitwise_or.reduce(recording.flags, axis=0) if has_flags(recording.flags) else np.zeros(0, int)
    return RecordingInfo(
        sample_count=recording.sample_count,
        rate_hz=recording.rate_hz,
        measured_rate_hz=recording.measured_rate_hz,
        duration_s=recording.duration_s,
        channels=list(recording.channels),
        hardware=recording.hardware,
        synthetic=recording.synthetic,
        gaps=[GapInfo(**asdict(gap)) for gap in recording.gaps],
        flagged_samples={str(flag.name).lower(): int(np.count_nonzero(raised & int(flag))) for flag in Flag},
        markers=[MarkerInfo(**asdict(marker)) for marker in recording.markers],
        trial_count=len(screened.judged.trials) if recording.trial_sample_count else None,
        notes=list(recording.notes),
        file=screened.identity.file,
        participant=screened.identity.participant,
        task=screened.identity.task,
        started_at=recording.started_at and recording.started_at.isoformat(" ", "seconds"),
        impedances_kohm=dict(zip(recording.channels, recording.impedances[-1].kohm, strict=True))
        if recording.impedances
        else {},
        edits=AppliedEdits(**{name: getattr(screened.options, name) for name in AppliedEdits.model_fields}),
    )


def _describe_quality(screened: Screened, needed: Sequence[tuple[int, int]] | None = None) -> RecordingQuality:
    names, judged = screened.recording.channels, screened.judged
    clean_count = int(screened.kept.sum())
    checked_count = len(screened.kept) if screened.profile.joins_signal else screened.recording.sample_count
    retention = clean_count / max(checked_count, 1)
    correlations = _neighbour_correlations(screened)
    channels = [
        ChannelQuality(
            name=name,
            issue_ratio=share,
            main_issue=(check := main_cause(received(judged.failed)[at : at + 1])) and check.name,
            neighbor_corr=correlations.get(name),
            limits={name: float(limit[at]) for name, limit in judged.limits.items() if limit[at]},
        )
        for at, (name, share) in enumerate(zip(names, issue_share(judged.failed).tolist(), strict=True))
    ]
    uncorrelated = [name for name, value in correlations.items() if value < LOW_CORRELATION]
    electrical = _electrical_severity(judged.failed)
    # A bad channel has its own notice, and its mains noise is not movement.
    movement = _movement_severity(screened.failed[~np.isin(names, screened.left_out)])
    notices = [
        *_channel_notices(screened, channels),
        *_recording_notices(screened, retention),
        *_noise_notices(screened, uncorrelated, electrical, movement),
    ]
    mains = judged.mains_power_uv2
    grade = _grade(screened, needed)
    return RecordingQuality(
        grade=grade.grade,
        grade_reason=grade.reason,
        status="warning" if notices else "pass",
        retention_rate=retention,
        clean_sample_count=clean_count,
        checked_sample_count=checked_count,
        segments_checked=len(judged.starts),
        rejected_segment_indices=np.flatnonzero(screened.rejected).tolist(),
        bad_channel_candidates=[name for name, bad in zip(names, screened.bad, strict=True) if bad],
        warnings=list(map(str, notices)),
        notices=notices,
        limits_from=judged.limits_from,
        mains_hz=max(mains, key=lambda hz: mains[hz], default=None),
        issue_counts={
            name: int(np.count_nonzero(judged.failed & BIT[name])) for name in screened.profile.check_names()
        },
        environment_label=_ENVIRONMENT[electrical],
        body_activity_label=_BODY[movement],
        low_neighbor_corr_channels=uncorrelated,
        channels=channels,
        rejections=rejections(screened),
    )


def _grade(screened: Screened, needed: Sequence[tuple[int, int]] | None) -> GradeReason:
    """Time that the researcher marked as bad, and channels that they left out, do not count against the recording."""
    rate_hz, edges = screened.recording.rate_hz, screened.second_edges
    wanted = np.zeros(len(screened.kept), bool)
    for start, stop in [(0, len(wanted))] if needed is None else needed:
        wanted[max(start, 0) : max(stop, 0)] = True
    for second in np.flatnonzero(screened.failed[0] & BIT["marked_bad"]):
        wanted[edges[second] : edges[second + 1]] = False
    kept_s, total_s = (int(np.count_nonzero(mask)) / rate_hz for mask in (screened.kept & wanted, wanted))
    if needed is None and screened.profile.joins_signal:
        total_s = screened.recording.duration_s
    cause = main_cause(screened.votes[:, np.logical_or.reduceat(wanted, edges[:-1])])
    sites = [name for name in screened.sites if name not in screened.options.bad] or list(screened.sites)
    bad = [name for name in sites if screened.bad[screened.recording.channels.index(name)]]
    what = "the signal" if wanted.all() else "the signal that is needed"
    reasons = [by_kept_share(kept_s, total_s, cause and cause.title, what), by_length(kept_s)]
    if bad:
        reasons.insert(0 if len(bad) == len(sites) else 1, by_bad_sites(bad, len(sites)))
    return worst(reasons)


def _first_suspect(recording: Recording) -> str:
    # `--hardware` may name a headset for any file, but only a headset's own file gives the size of its counts.
    unit_is_sure = recording.hardware != "unknown" and recording.step_uv
    doubt = None if unit_is_sure else unit_doubt(recording.data_uv, recording.rate_hz)
    return doubt or "Check the reference and bias electrodes first."


def _with_shares(channels: list[ChannelQuality]) -> str:
    return ", ".join(f"{channel.name} ({channel.issue_ratio:.0%} of seconds)" for channel in channels)


def _channel_notices(screened: Screened, channels: list[ChannelQuality]) -> list[Notice]:
    judged, notices = screened.judged, []
    if screened.bad.all() and screened.left_out:
        finding = f"Every channel is bad, so nothing is valid. {_first_suspect(screened.recording)}"
        notices.append(Notice("all_channels_bad", finding, screened.recording.channels))
    notices += _large_signal_notices(screened, channels)
    fate = "left out of every estimate" if screened.left_out else "averaged in by the published method"
    found = [channel for channel, is_bad in zip(channels, judged.bad, strict=True) if is_bad]
    bad = [channel for channel in found if channel.name not in screened.options.keep]
    if overruled := [channel for channel in found if channel not in bad]:
        finding = f"Kept by hand, though the checks found them bad: {_with_shares(overruled)}."
        notices.append(Notice("kept_bad_channels", finding, tuple(channel.name for channel in overruled)))
    for check in CHECKS:
        if its := [channel for channel in bad if channel.main_issue == check.name]:
            finding = f"Bad channels, {fate}: {_with_shares(its)}, mostly for {check.title}."
            notices.append(check.notice(finding, [channel.name for channel in its], "bad_channels"))
    for check in CHECKS:
        hit = (received(judged.failed) & BIT[check.name] > 0) & ~screened.bad[:, None]
        if check.is_fault and hit.any():
            names = [channel.name for channel, row in zip(channels, hit, strict=True) if row.any()]
            where = "All channels" if len(names) == len(channels) > 1 else ", ".join(names)
            seconds = counted(int(hit.any(axis=0).sum()), "second")
            notices.append(check.notice(f"{where}: {check.title} in {seconds}.", names))
    return notices


def _large_signal_notices(screened: Screened, channels: list[ChannelQuality]) -> list[Notice]:
    """The headset's limits were set for dry electrodes, and good EEG from other electrodes can exceed them."""
    if screened.judged.limits_from != "hardware" or not screened.profile.leaves_out_bad_channels:
        return []
    of_size = {check.name for check in (SUDDEN_STEP, EXTREME_AMPLITUDE, MUSCLE)}
    pairs = zip(channels, screened.judged.bad, strict=True)
    large = [channel.name for channel, is_bad in pairs if is_bad and channel.main_issue in of_size]
    if 2 * len(large) <= len(channels):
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


def _recording_notices(screened: Screened, retention: float) -> list[Notice]:
    recording, judged, notices = screened.recording, screened.judged, []
    if recording.gaps and not screened.profile.joins_signal:
        missing = sum(gap.sample_count for gap in recording.gaps)
        notices.append(GAP.notice(f"{missing:,} samples are missing, in {counted(len(recording.gaps), 'gap')}."))
    if recording.malformed_row_share > _MALFORMED_SHARE:
        notices.append(
            Notice(
                "malformed_rows",
                f"{recording.malformed_row_share:.1%} of the file's rows are malformed.",
                cause="the recorder was interrupted or the file was edited",
                remedy="use the original file",
            )
        )
    # Retention is of the samples that were received.
    lost = (judged.failed[0] & BIT[GAP.name] > 0) & ~np.isfinite(judged.data_uv[0, screened.second_edges[:-1]])
    if retention < LOW_RETENTION:
        finding = f"Only {kept_percent(retention)} of the samples were kept: the rest were rejected"
        if check := main_cause(screened.votes[:, ~lost]):
            notices.append(check.notice(f"{finding}, mostly for {check.title}.", code="low_retention"))
        else:
            notices.append(Notice("low_retention", f"{finding}."))
    for hz, power_uv2 in judged.mains_power_uv2.items():
        if judged.limits_from == "recording" and power_uv2 > STEADY_MAINS.relative.floor:
            finding = (
                f"Steady {hz} Hz mains noise of about {(2 * power_uv2) ** 0.5:.0f} µV runs through the recording. "
                "It lies above the bands and was not rejected."
            )
            notices.append(LINE_NOISE.notice(finding, code="steady_mains"))
    return notices


def _noise_notices(screened: Screened, uncorrelated: list[str], electrical: int, movement: int) -> list[Notice]:
    notices = []
    if uncorrelated:
        notices.append(
            Notice(
                "low_neighbour_correlation",
                f"{', '.join(uncorrelated)}: correlation with the neighbouring channels is under {LOW_CORRELATION}.",
                tuple(uncorrelated),
                "poor contact or swapped leads",
                "reseat the electrode and check the wiring",
            )
        )
    if electrical:
        notices.append(LINE_NOISE.notice(f"{_SEVERITIES[electrical]} electrical noise.", code="electrical_noise"))
    if movement:
        voted = screened.votes
        commoner = max((MUSCLE, EXTREME_AMPLITUDE), key=lambda check: int(np.count_nonzero(voted & BIT[check.name])))
        notices.append(commoner.notice(f"{_SEVERITIES[movement]} movement or muscle noise.", code="movement"))
    return notices


def _electrical_severity(failed: Bits) -> int:
    """None (0), mild (1) or strong (2), by the published method's rule."""
    line = received(failed) & BIT[LINE_NOISE.name] > 0
    if not line.size:
        return 0
    on_any = line.any(axis=0).mean()
    if line.mean() >= 0.2 or on_any >= 0.45:
        return 2
    bursts = on_any >= 0.03 and line.mean(axis=0).max() >= 0.5
    return int(line.mean() >= 0.05 or on_any >= 0.15 or bursts)


def _movement_severity(failed: Bits) -> int:
    """None (0), mild (1) or strong (2), by the published method's rule."""
    if not len(failed) or not received(failed).size:
        return 0
    muscle, amplitude = (received(failed) & BIT[check.name] > 0 for check in (MUSCLE, EXTREME_AMPLITUDE))
    muscle_on_any = muscle.any(axis=0).mean()
    score = max(muscle.mean(), muscle_on_any / 2, amplitude.any(axis=0).mean() / 4)
    if score >= 0.18 or muscle_on_any >= 0.35:
        return 2
    return int(score >= 0.04 or muscle_on_any >= 0.1)


def _sampled(spans: list[tuple[int, int]], length: int) -> list[tuple[int, int]]:
    """All the spans or, of a long recording, pieces from all over it. `length` is the samples in a second."""
    if sum(stop - start for start, stop in spans) <= _CORRELATED_S * length:
        return spans
    step = _CORRELATED_PIECE_S * length
    pieces = [(at, min(at + step, stop)) for start, stop in spans for at in range(start, stop - length + 1, step)]
    return pieces[:: -(-sum(stop - start for start, stop in pieces) // (_CORRELATED_S * length))]


def _neighbour_correlations(screened: Screened) -> dict[str, float]:
    """Each site against the mean of its neighbours, over the kept whole seconds."""
    near = neighbours(screened.recording.channels)
    usable = [name for name in screened.recording.channels if name in near and name not in screened.left_out]
    rows, length = screened.rows(usable), screened.segment_samples
    products, sums, count = np.zeros((len(rows), len(rows))), np.zeros(len(rows)), 0
    # As recorded: an average reference would pull neighbours apart.
    as_recorded = replace(screened, options=replace(screened.options, reference=(), filter=None))
    for start, stop in _sampled(screened.clean_spans_of(rows) if rows else [], length):
        span_uv = as_recorded.filtered_uv(rows, start, stop)
        span_uv = span_uv[:, : span_uv.shape[1] - span_uv.shape[1] % length]
        for at in range(0, span_uv.shape[1], _PIECE_SAMPLES):
            piece = span_uv[:, at : at + _PIECE_SAMPLES]
            products, sums, count = products + piece @ piece.T, sums + piece.sum(axis=1), count + piece.shape[1]
    covariance = products - np.outer(sums, sums) / max(count, 1)
    correlations = {}
    for at, name in enumerate(usable):
        weights = np.array([other in near[name] for other in usable], float)
        if (scale := covariance[at, at] * (weights @ covariance @ weights)) > 0:
            # Rounded, because the last bits of a matrix product depend on the processor.
            correlations[name] = round(float(covariance[at] @ weights / np.sqrt(scale)), 9)
    return correlations


def why_nothing_is_valid(screened: Screened) -> str:
    """The end of an error's message."""
    notices = [*_describe_quality(screened).notices[:3], *narrow_line_notices(screened)]
    # The notices after this one would name faults that the signal may well not have.
    if doubts := [notice for notice in notices if notice.code == "over_headset_limits"]:
        notices = doubts
    found = " ".join(map(str, notices)) or "The signal is clean, but there is too little of it."
    return f"{found} `--workflow quality` gives the full picture."
