"""Several recordings as one: totals, with each one's samples, seconds and times numbered on from the last's."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from inion.errors import InionError
from inion.notice import Notice
from inion.results.model import AppliedEdits, QualitySummary, RecordingInfo, RecordingPart


def named(name: str, text: str) -> str:
    """A sentence about one of several recordings starts with that recording's name."""
    return f"{name}: {text}" if name else text


def named_notices(name: str, notices: Iterable[Notice]) -> list[Notice]:
    return [replace(notice, finding=named(name, notice.finding)) for notice in notices]


@contextmanager
def naming(name: str) -> Iterator[None]:
    """An error in this block says which recording it is about."""
    try:
        yield
    except InionError as error:
        raise InionError(named(name, str(error)), error.reason) from error


def total_recording(parts: Mapping[str, RecordingPart]) -> RecordingInfo:
    """Its rate and hardware are the first recording's."""
    each = [part.recording for part in parts.values()]
    gaps, breaks, markers, offset, offset_s = [], [], [], 0, 0.0
    for recording in each:
        gaps += [gap.model_copy(update={"start_sample": gap.start_sample + offset}) for gap in recording.gaps]
        breaks += [sample + offset for sample in recording.breaks]
        markers += [marker.model_copy(update={"onset_s": marker.onset_s + offset_s}) for marker in recording.markers]
        offset += recording.sample_count + sum(gap.sample_count for gap in recording.gaps)
        offset_s += recording.duration_s
    flags = dict.fromkeys(flag for recording in each for flag in recording.flagged_samples)
    totals = {
        "sample_count": sum(recording.sample_count for recording in each),
        "duration_s": offset_s,
        "measured_rate_hz": None,
        "file": None,
        "task": None,
        "edits": AppliedEdits(),
        "channels": list(dict.fromkeys(name for recording in each for name in recording.channels)),
        "synthetic": any(recording.synthetic for recording in each),
        "gaps": gaps,
        "breaks": breaks,
        "assumed": list(dict.fromkeys(sentence for recording in each for sentence in recording.assumed)),
        "flagged_samples": {flag: sum(part.flagged_samples.get(flag, 0) for part in each) for flag in flags},
        "markers": markers,
        "trial_count": sum(recording.trial_count or 0 for recording in each) or None,
        "notes": [named(name, note) for name, part in parts.items() for note in part.recording.notes],
    }
    return each[0].model_copy(update=totals)


def total_quality(parts: Mapping[str, RecordingPart]) -> QualitySummary:
    each = [part.quality for part in parts.values()]
    notices = [notice for name, part in parts.items() for notice in named_notices(name, part.quality.notices)]
    rejected, offset = [], 0
    for quality in each:
        rejected += [offset + index for index in quality.rejected_segment_indices]
        offset += quality.segments_checked
    # A second counts the same at any rate.
    rates_hz = [part.recording.rate_hz for part in parts.values()]
    weights = [rates_hz[0] / rate_hz for rate_hz in rates_hz]
    clean = sum(weight * quality.clean_sample_count for weight, quality in zip(weights, each, strict=True))
    checked = sum(weight * quality.checked_sample_count for weight, quality in zip(weights, each, strict=True))
    return QualitySummary(
        status="warning" if notices else "pass",
        retention_rate=clean / max(checked, 1),
        clean_sample_count=sum(quality.clean_sample_count for quality in each),
        checked_sample_count=sum(quality.checked_sample_count for quality in each),
        segments_checked=offset,
        rejected_segment_indices=rejected,
        bad_channel_candidates=list(dict.fromkeys(name for quality in each for name in quality.bad_channel_candidates)),
        warnings=list(map(str, notices)),
        notices=notices,
    )
