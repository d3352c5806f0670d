"""One recording and the verdict on it, as the part of a result that every workflow shares."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict

import numpy as np

from inion.quality.causes import main_cause, rejections
from inion.quality.checks import BIT, MARKED_BAD
from inion.quality.gate import has_flags, issue_share, received
from inion.quality.grade import GOOD_SITE_SHARE, GradeReason, by_bad_sites, by_doubts, by_kept_share, by_length, worst
from inion.quality.grid import Span
from inion.quality.neighbours import neighbour_correlations
from inion.quality.notices import LOW_CORRELATION, electrical_severity, movement_severity, signal_notices
from inion.quality.profile import Profile
from inion.quality.verdict import Verdict
from inion.results.model import (
    AppliedEdits,
    ChannelQuality,
    GapInfo,
    MarkerInfo,
    RecordingInfo,
    RecordingPart,
    RecordingQuality,
)

# These labels are the published method's.
_ENVIRONMENT = ("quiet_or_stable_environment", "mild_electrical_noise", "noisy_or_unstable_electrical_environment")
_BODY = ("still_or_relaxed", "slight_activity_or_mild_muscle_tension", "vigorous_activity_or_strong_muscle_artifact")


def describe_part(
    verdict: Verdict, profile: Profile, cleaning: Sequence[str], needed: Sequence[Span] | None
) -> RecordingPart:
    quality = _describe_quality(verdict, profile, needed).model_copy(update={"cleaning": list(cleaning)})
    return RecordingPart(recording=_describe_recording(verdict), quality=quality)


def _describe_recording(verdict: Verdict) -> RecordingInfo:
    selection = verdict.selection
    recording, identity, options = selection.recording, selection.identity, selection.options
    raised = np.bitwise_or.reduce(recording.flags, axis=0) if has_flags(recording.flags) else np.zeros(0, int)
    said_elsewhere = {*map(str, recording.unused), *(assumption.sentence for assumption in recording.assumed)}
    impedances_kohm = recording.impedances[-1].kohm if recording.impedances else ()
    return RecordingInfo(
        sample_count=recording.sample_count,
        rate_hz=recording.rate_hz,
        measured_rate_hz=recording.measured_rate_hz,
        duration_s=recording.duration_s,
        channels=list(recording.channels),
        hardware=recording.hardware,
        synthetic=recording.synthetic,
        gaps=[GapInfo(**asdict(gap)) for gap in recording.gaps],
        breaks=list(recording.breaks),
        flagged_samples={name: int(np.count_nonzero(raised & bit)) for name, bit in recording.flag_bits.items()},
        markers=[MarkerInfo(**vars(marker)) for marker in recording.markers],
        trial_count=len(selection.segments) if recording.trial_sample_count else None,
        notes=[note for note in recording.notes if note not in said_elsewhere],
        assumed=[assumption.sentence for assumption in recording.assumed],
        file=identity.file,
        participant=identity.participant,
        task=identity.task,
        started_at=recording.started_at and recording.started_at.isoformat(" ", "seconds"),
        impedances_kohm=dict(zip(recording.channels, impedances_kohm, strict=False)),
        edits=AppliedEdits.of(options),
    )


def _describe_quality(verdict: Verdict, profile: Profile, needed: Sequence[Span] | None) -> RecordingQuality:
    findings, name = verdict.findings, verdict.selection.name
    clean_count = int(np.count_nonzero(verdict.kept))
    checked_count = max(findings.recording.sample_count - _paused_count(verdict), clean_count)
    correlations = neighbour_correlations(verdict)
    shares = issue_share(findings.failed).tolist()
    causes = [main_cause(row[None]) for row in received(findings.failed)]
    channels = [
        ChannelQuality(
            name=channel,
            issue_ratio=shares[row],
            main_issue=cause and cause.name,
            neighbor_corr=correlations.get(channel),
            limits={measure: float(limits[row]) for measure, limits in findings.limits.items() if limits[row]},
        )
        for row, (channel, cause) in enumerate(zip(findings.recording.channels, causes, strict=True))
    ]
    notices = signal_notices(verdict, channels)
    grade = worst([*grade_signal([verdict], {name: needed} if needed else {}), *by_doubts(notices)])
    mains_uv2 = findings.mains_power_uv2
    # A bad channel sets limits for itself that mean nothing.
    sound = [channel for channel in channels if channel.name not in verdict.bad] or channels
    return RecordingQuality(
        grade=grade.grade,
        grade_reason=grade.reason,
        status="warning" if notices else "pass",
        retention_rate=clean_count / max(checked_count, 1),
        clean_sample_count=clean_count,
        checked_sample_count=checked_count,
        segments_checked=len(verdict.rejected),
        rejected_segment_indices=np.flatnonzero(verdict.rejected).tolist(),
        bad_channel_candidates=list(verdict.bad),
        warnings=list(map(str, notices)),
        notices=notices,
        limits_from=findings.limits_from,
        mains_hz=max(mains_uv2, key=lambda hz: mains_uv2[hz], default=None),
        issue_counts={check: int(np.count_nonzero(findings.failed & BIT[check])) for check in findings.check_names},
        environment_label=_ENVIRONMENT[electrical_severity(verdict)],
        body_activity_label=_BODY[movement_severity(verdict)],
        low_neighbor_corr_channels=[channel for channel, value in correlations.items() if value < LOW_CORRELATION],
        channels=channels,
        rejections=rejections(verdict),
        methods=profile.methods(
            [each.limits for each in sound], findings.limits_from, verdict.selection.options.mains_hz
        ),
    )


def _paused_count(verdict: Verdict) -> int:
    """The samples that were rejected for lying in a protocol's pause, which says nothing of the signal."""
    findings = verdict.findings
    pauses = [marker for marker in findings.recording.markers if marker.columns.get("kind") == "pause"]
    rate_hz = findings.recording.rate_hz
    spans = [(round(each.onset_s * rate_hz), round((each.onset_s + each.duration_s) * rate_hz)) for each in pauses]
    seconds = findings.grid.touching(spans) & verdict.rejected
    return int((findings.grid.ends - findings.grid.firsts)[seconds].sum())


def grade_signal(verdicts: Sequence[Verdict], needed: Mapping[str, Sequence[Span]]) -> list[GradeReason]:
    """The grades of these recordings' signal together. What the researcher left out does not count against it."""
    kept_s = total_s = 0.0
    votes, is_all_needed = [], True
    for verdict in verdicts:
        findings, rate_hz = verdict.findings, verdict.findings.recording.rate_hz
        spans = needed.get(verdict.selection.name)
        wanted = np.full(len(verdict.kept), not spans)
        for start, stop in spans or ():
            wanted[max(start, 0) : max(stop, 0)] = True
        wanted &= ~findings.grid.samples(verdict.failed[0] & BIT[MARKED_BAD.name] > 0)
        # A profile that closes gaps up has still lost that time.
        closed_up_s = verdict.selection.recording.duration_s - findings.recording.duration_s
        kept_s += np.count_nonzero(verdict.kept & wanted) / rate_hz
        total_s += np.count_nonzero(wanted) / rate_hz + closed_up_s
        is_all_needed &= bool(wanted.all())
        seconds = np.logical_or.reduceat(wanted, findings.grid.firsts)
        votes.append(verdict.votes[:, seconds])
    cause = main_cause(*votes)
    what = "the signal" if is_all_needed else "the signal that is needed"
    reasons = [by_kept_share(kept_s, total_s, cause and cause.title, what), by_length(kept_s)]

    usable = [verdict for verdict in verdicts if verdict.sites] or verdicts
    selection = usable[0].selection
    sites = [name for name in selection.sites if name not in selection.options.bad] or list(selection.sites)
    if bad := [name for name in sites if any(name in (*verdict.bad, *verdict.left_out) for verdict in usable)]:
        reasons.insert(0 if len(bad) == len(sites) else 1, by_bad_sites(bad, len(sites)))
    for verdict in usable:
        drowned = verdict.findings.shape.is_drowned[verdict.findings.rows(verdict.sites)]
        if len(drowned) and 1 - drowned.mean() < GOOD_SITE_SHARE[0]:
            reasons.insert(0, GradeReason("unusable", "The signal is broadband noise, with no sign of EEG above it."))
    return reasons
