"""What the gate found in a recording, as figures and as warnings that name a cause and a remedy."""

from dataclasses import asdict

import numpy as np

from inion.analysis.checks import BIT, CHECKS, LIMITS, Check, failed_checks
from inion.analysis.montage import NEIGHBOURS
from inion.analysis.quality_gate import Bits, issue_share
from inion.analysis.results import ChannelQuality, GapInfo, MarkerInfo, Quality, RecordingInfo, Rejection
from inion.analysis.screening import PUBLISHED_LIMITS, Screened
from inion.recording.model import Flag, Recording
from inion.recording.origin import unit_doubt

# These thresholds and labels are the published method's.
LOW_CORRELATION = 0.15
LOW_RETENTION = 0.8
_MALFORMED_SHARE = 0.01
_ENVIRONMENT = ("quiet_or_stable_environment", "mild_electrical_noise", "noisy_or_unstable_electrical_environment")
_BODY = ("still_or_relaxed", "slight_activity_or_mild_muscle_tension", "vigorous_activity_or_strong_muscle_artifact")
_GRADES = ("No", "Mild", "Strong")
# Even one second of these means that something is wrong with the equipment or the file.
_FAULTS = ("non_finite", "lead_off", "clipped", "flatline", "low_variance")
_MOVEMENT = ("emg_or_high_frequency", "extreme_amplitude")
_BY_NAME = {check.name: check for check in CHECKS}


def describe_recording(screened: Screened) -> RecordingInfo:
    recording = screened.recording
    raised = np.bitwise_or.reduce(recording.flags, axis=0) if recording.flags.strides != (0, 0) else np.zeros(0, int)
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
        trial_count=len(screened.trials) if recording.trial_sample_count else None,
        notes=list(recording.notes),
    )


def main_issue(failed: np.ndarray) -> Check | None:
    """Of one channel's seconds: the first check in the table that explains at least half as many as any other."""
    counts = {check: np.count_nonzero(failed & BIT[check.name]) for check in CHECKS if check.name != "gap"}
    return next((check for check, count in counts.items() if count and 2 * count >= max(counts.values())), None)


def advice(check: Check) -> str:
    return f"Likely cause: {check.cause}. Remedy: {check.remedy}."


def describe_quality(screened: Screened) -> Quality:
    names, failed = screened.recording.channels, screened.failed
    clean_count = int(screened.kept.sum())
    checked_count = len(screened.kept) if screened.published else screened.recording.sample_count
    retention = clean_count / max(checked_count, 1)
    correlations = _neighbour_correlations(screened)
    channels = [
        ChannelQuality(
            name=name,
            issue_ratio=share,
            main_issue=(check := main_issue(failed[at])) and check.name,
            neighbor_corr=correlations.get(name),
            limits={name: float(limit[at]) for name, limit in screened.limits.items() if limit[at]},
        )
        for at, (name, share) in enumerate(zip(names, issue_share(failed).tolist(), strict=True))
    ]
    uncorrelated = [name for name, value in correlations.items() if value < LOW_CORRELATION]
    electrical, movement = _grades(failed)
    if not screened.published:  # A bad channel has its own warning, and its mains noise is not movement.
        movement = _grades(failed[~screened.bad])[1] if not screened.bad.all() else 0
    warnings = _channel_warnings(screened, channels) + _recording_warnings(screened, retention)
    if uncorrelated:
        warnings.append(
            f"{', '.join(uncorrelated)}: correlation with the neighbouring channels is under {LOW_CORRELATION}. "
            "Likely cause: poor contact or swapped leads. Remedy: reseat the electrode and check the wiring."
        )
    if electrical:
        warnings.append(f"{_GRADES[electrical]} electrical noise. {advice(_BY_NAME['line_noise'])}")
    if movement:
        voted = failed * screened.voting
        commoner = max(_MOVEMENT, key=lambda name: int(np.count_nonzero(voted & BIT[name])))
        warnings.append(f"{_GRADES[movement]} movement or muscle noise. {advice(_BY_NAME[commoner])}")
    mains = screened.mains_power_uv2
    relative = screened.recording.hardware == "unknown"
    return Quality(
        status="warning" if warnings else "pass",
        retention_rate=retention,
        clean_sample_count=clean_count,
        checked_sample_count=checked_count,
        segments_checked=len(screened.starts),
        rejected_segment_indices=np.flatnonzero(screened.rejected).tolist(),
        bad_channel_candidates=[name for name, bad in zip(names, screened.bad, strict=True) if bad],
        warnings=warnings,
        limits_from="published" if screened.published else "recording" if relative else "hardware",
        mains_hz=max(mains, key=lambda hz: mains[hz], default=None),
        issue_counts={
            name: int(np.count_nonzero(failed & BIT[name]))
            for name in (PUBLISHED_LIMITS if screened.published else BIT)
        },
        environment_label=_ENVIRONMENT[electrical],
        body_activity_label=_BODY[movement],
        low_neighbor_corr_channels=uncorrelated,
        channels=channels,
        rejections=_rejections(screened),
    )


def _rejections(screened: Screened) -> list[Rejection]:
    indices = np.flatnonzero(screened.rejected)
    votes = (screened.failed * screened.voting)[:, indices].T.tolist()
    reasons = {bits: [check.name for check in failed_checks(bits)] for row in votes for bits in row}
    names = screened.recording.channels
    # A part-second is placed where it starts, not where the second that judged it does.
    length = screened.segment_samples
    offsets = screened.starts[indices] % screened.trials[0][2]
    places = screened.place(screened.starts[indices] + -offsets % length)
    return [
        Rejection(
            segment_index=index,
            trial=trial,
            start_sec=start_s,
            reasons={name: reasons[bits] for name, bits in zip(names, row, strict=True) if bits}
            or {name: ["bad_channel"] for name in names},
        )
        for index, (trial, start_s), row in zip(indices.tolist(), places, votes, strict=True)
    ]


def _first_suspect(recording: Recording) -> str:
    # `--hardware` may name a headset for any file, but only a headset's own file gives the size of its counts.
    unit_is_sure = recording.hardware != "unknown" and recording.step_uv
    doubt = None if unit_is_sure else unit_doubt(recording.data_uv, recording.rate_hz)
    return doubt or "Check the reference and bias electrodes first."


def _channel_warnings(screened: Screened, channels: list[ChannelQuality]) -> list[str]:
    warnings = []
    if screened.bad.all() and not screened.published:
        warnings.append(f"Every channel is bad, so nothing is valid. {_first_suspect(screened.recording)}")
    fate = "averaged in by the published method" if screened.published else "left out of every estimate"
    bad = [channel for channel, is_bad in zip(channels, screened.bad, strict=True) if is_bad]
    causes = [
        f"{', '.join(names)}, mostly for {check.title}. {advice(check)}"
        for check in CHECKS
        if (names := [f"{c.name} ({c.issue_ratio:.0%} of seconds)" for c in bad if c.main_issue == check.name])
    ]
    if causes:
        warnings.append(f"Bad channels, {fate}: {' Also '.join(causes)}")
    for check in (_BY_NAME[name] for name in _FAULTS):
        hit = (screened.failed & BIT[check.name] > 0) & ~screened.bad[:, None]
        if hit.any():
            names = [channel.name for channel, row in zip(channels, hit, strict=True) if row.any()]
            where = "All channels" if len(names) == len(channels) > 1 else ", ".join(names)
            warnings.append(f"{where}: {check.title} in {hit.any(axis=0).sum()} second(s). {advice(check)}")
    return warnings


def _recording_warnings(screened: Screened, retention: float) -> list[str]:
    recording, warnings = screened.recording, []
    if recording.gaps and not screened.published:
        lost = sum(gap.sample_count for gap in recording.gaps)
        warnings.append(f"{lost:,} samples are missing, in {len(recording.gaps)} gap(s). {advice(_BY_NAME['gap'])}")
    if recording.malformed_row_share > _MALFORMED_SHARE:
        warnings.append(
            f"{recording.malformed_row_share:.1%} of the file's rows are malformed. Likely cause: the recorder was "
            "interrupted or the file was edited. Remedy: use the original file."
        )
    if retention < LOW_RETENTION:
        check = main_issue((screened.failed * screened.voting)[:, screened.rejected])
        why = f", mostly for {check.title}. {advice(check)}" if check else "."
        warnings.append(f"Only {retention:.0%} of the samples were kept: the rest were rejected{why}")
    if recording.hardware == "unknown" and not screened.published:
        for hz, power_uv2 in screened.mains_power_uv2.items():
            if power_uv2 > LIMITS["inion"]["line_noise"].floor:
                warnings.append(
                    f"Steady {hz} Hz mains noise of about {(2 * power_uv2) ** 0.5:.0f} µV runs through the recording. "
                    f"It lies above the bands and was not rejected. {advice(_BY_NAME['line_noise'])}"
                )
    return warnings


def _grades(failed: Bits) -> tuple[int, int]:
    """Electrical noise and movement, each as none (0), mild (1) or strong (2)."""
    received = failed[:, failed[0] & BIT["gap"] == 0]
    if not received.size:
        return 0, 0
    line, muscle, amplitude = (received & BIT[name] > 0 for name in PUBLISHED_LIMITS)
    line_any, muscle_any, amplitude_any = (hit.any(axis=0).mean() for hit in (line, muscle, amplitude))
    bursts = line_any >= 0.03 and line.mean(axis=0).max() >= 0.5
    strong, mild = line.mean() >= 0.2 or line_any >= 0.45, line.mean() >= 0.05 or line_any >= 0.15 or bursts
    electrical = 2 if strong else int(mild)
    score = max(muscle.mean(), muscle_any / 2, amplitude_any / 4)
    return electrical, 2 if score >= 0.18 or muscle_any >= 0.35 else int(score >= 0.04 or muscle_any >= 0.1)


def _neighbour_correlations(screened: Screened) -> dict[str, float]:
    """Each headset site against the mean of its neighbours, over the kept whole seconds."""
    names, length = screened.recording.channels, screened.segment_samples
    usable = [name for name in names if name in NEIGHBOURS and name not in screened.left_out]
    rows = [names.index(name) for name in usable]
    select = slice(None) if len(rows) == len(names) else rows
    products, sums, count = np.zeros((len(rows), len(rows))), np.zeros(len(rows)), 0
    for start, stop in screened.clean_spans():
        stop -= (stop - start) % length
        for at in range(start, stop, 1 << 16):
            piece = screened.filtered_uv[select, at : min(stop, at + (1 << 16))]
            products, sums, count = products + piece @ piece.T, sums + piece.sum(axis=1), count + piece.shape[1]
    covariance = products - np.outer(sums, sums) / max(count, 1)
    correlations = {}
    for at, name in enumerate(usable):
        weights = np.array([other in NEIGHBOURS[name] for other in usable], float)
        if (scale := covariance[at, at] * (weights @ covariance @ weights)) > 0:
            # Rounded, because the last bits of a matrix product depend on the processor.
            correlations[name] = round(float(covariance[at] @ weights / np.sqrt(scale)), 9)
    return correlations


def why_nothing_is_valid(screened: Screened) -> str:
    """The end of an error's message."""
    quality = describe_quality(screened)
    found = " ".join(quality.warnings[:3]) or "The signal is clean, but there is too little of it."
    return f"{found} `--workflow quality` gives the full picture."
