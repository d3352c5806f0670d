"""Gaps, breaks and markers as the annotations of EDF+, BDF+, BIDS and MNE, and the rules that all markers follow."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from inion.plural import counted
from inion.recording.events import Assumption, Gap, Marker
from inion.recording.spans import runs
from inion.unused import Unused

if TYPE_CHECKING:
    from inion.recording.model import Recording

# MNE leaves out spans whose text starts with BAD, and does not filter across those that start with BAD_ACQ_SKIP.
GAP = "BAD_ACQ_SKIP"
ESTIMATED_GAP = "BAD_ACQ_SKIP_estimated"
PADDING = "BAD_ACQ_SKIP_padding"
_MISSING_VALUES = "BAD_missing_values"
# MNE marks a join with both: the first rejects epochs, and the second stops filters.
_JOIN = ("BAD boundary", "EDGE boundary")
# How EEGLAB, MNE and BrainVision mark a cut, a join or a pause.
_BREAK = re.compile(r"(?:(?:BAD|EDGE)[ _])?boundary|(?:New Segment|DC Correction)(?:/.*)?", re.IGNORECASE)
# Two programs that store one event may differ by this much in its time.
_SAME_TIME_S = 0.001
_FARTHEST_MARKER_S = 31 * 86_400
_ASSUMED = "assumed="
_ASSUMPTIONS = {
    "names": Assumption("channel_names", "The channels' names were assumed when this was exported."),
    "order": Assumption("channel_order", "The channels' order was assumed when this was exported."),
    "unit": Assumption("unit", "The unit was assumed when this was exported."),
}


def to_annotations(recording: Recording) -> list[Marker]:
    """An annotation for each gap and other span of filler, each break or join of trials, and each marker."""
    rate_hz = recording.rate_hz
    gaps = [
        Marker(gap.start_sample / rate_hz, ESTIMATED_GAP if gap.estimated else GAP, gap.sample_count / rate_hz)
        for gap in recording.gaps
    ]
    # No format allows a duration below zero, though some files have one.
    markers = [replace(marker, duration_s=max(marker.duration_s, 0.0)) for marker in recording.markers]
    return [*gaps, *_partly_missing(recording), *break_annotations(recording), *markers]


def _partly_missing(recording: Recording) -> list[Marker]:
    """The spans in which only some channels have no value. A channel that never has one is flat, and is left so."""
    is_missing = np.zeros(recording.data_uv.shape[1], bool)
    for row in recording.data_uv:
        if (is_known := np.isfinite(row)).any():
            is_missing |= ~is_known
    for gap in recording.gaps:
        is_missing[gap.start_sample : gap.start_sample + gap.sample_count] = False
    rate_hz = recording.rate_hz
    return [Marker(start / rate_hz, _MISSING_VALUES, (stop - start) / rate_hz) for start, stop in runs(is_missing)]


def break_annotations(recording: Recording) -> list[Marker]:
    return [Marker(start / recording.rate_hz, text) for start, _ in recording.segments[1:] for text in _JOIN]


def to_marks(assumed: Iterable[Assumption]) -> list[str]:
    """What was assumed, as one word for a format that has no room for sentences. No word if nothing was."""
    facts = sorted({each.fact for each in assumed})
    return [_ASSUMED + ",".join(fact.removeprefix("channel_") for fact in facts)] if facts else []


def from_marks(words: Iterable[str]) -> list[Assumption]:
    """What `to_marks` wrote, among other words."""
    stated = {fact for word in words if word.startswith(_ASSUMED) for fact in word.removeprefix(_ASSUMED).split(",")}
    return [assumption for word, assumption in _ASSUMPTIONS.items() if word in stated]


def from_annotations(recording: Recording) -> Recording:
    """Markers of a cut become breaks. Those of samples never acquired become gaps, if they lie over filler."""
    data_uv, rate_hz, length = recording.data_uv, recording.rate_hz, recording.data_uv.shape[1]
    gaps, breaks, markers = list(recording.gaps), list(recording.breaks), []
    for marker in recording.markers:
        start, end = marker.onset_s * rate_hz, (marker.onset_s + marker.duration_s) * rate_hz
        if not (math.isfinite(end) and -1 < start <= length):
            markers.append(marker)
        elif _BREAK.fullmatch(marker.text):
            breaks.append(min(length, math.floor(start + 0.51)))  # EEGLAB puts it halfway between two samples.
        elif marker.text in (GAP, ESTIMATED_GAP, PADDING):
            start, stop = max(0, round(start)), max(0, min(round(end), length))
            span = np.nan_to_num(data_uv[:, start:stop])
            if not span.size or np.ptp(span, axis=1).any():
                markers.append(marker)
            elif marker.text == PADDING and start > 0 and stop == length:
                length = start
            else:
                gaps.append(Gap(start, stop - start, marker.text == ESTIMATED_GAP))
        else:
            markers.append(marker)
    if len(gaps) > len(recording.gaps):
        _blank(recording, gaps)
    whole = replace(recording, gaps=tuple(gaps), breaks=tuple(breaks), markers=())
    return replace(whole.crop(0, length / rate_hz) if length < data_uv.shape[1] else whole, markers=tuple(markers))


def _blank(recording: Recording, gaps: list[Gap]) -> None:
    """Write NaN over the filler in place, so that a long recording is not copied."""
    for values in (recording.data_uv, *(each.values for each in recording.auxiliary)):
        for gap in gaps[len(recording.gaps) :]:
            values[..., gap.start_sample : gap.start_sample + gap.sample_count] = np.nan


def with_sound_markers(recording: Recording) -> Recording:
    """Each marker once, with no duration if it lasts one sample. Those that cannot be placed are counted."""
    end_s, sample_s = recording.duration_s, 1 / recording.rate_hz
    possible, damaged = [], []
    for marker in recording.markers:
        reach_s = marker.onset_s + abs(marker.duration_s)
        if not (marker.onset_s > -_FARTHEST_MARKER_S and reach_s < end_s + _FARTHEST_MARKER_S):
            damaged.append(marker)
        elif 0 < marker.duration_s < 1.01 * sample_s and not marker.text.startswith("BAD"):
            possible.append(replace(marker, duration_s=0.0))
        else:
            possible.append(marker)
    markers = _each_once(possible, max(sample_s / 2, _SAME_TIME_S))
    outside = [marker for marker in markers if not -1 - marker.duration_s <= marker.onset_s <= end_s + 1]
    unused = [
        *unplaced(damaged, "lay over a month beyond the samples, so their times are damaged"),
        *unplaced(outside, "lay outside the samples"),
    ]
    notes = list(recording.notes)
    if repeat_count := len(possible) - len(markers):
        notes.append(f"{counted(repeat_count, 'marker')} repeated another at the same time, and each counts once.")
    all_unused = tuple(dict.fromkeys((*recording.unused, *unused)))
    return replace(recording, markers=tuple(markers), notes=tuple(notes), unused=all_unused)


def unplaced(markers: list[Marker], cause: str, in_doubt: bool = True) -> list[Unused]:
    """The account of these markers, if there are any. `cause` goes on from "3 markers"."""
    texts = tuple(dict.fromkeys(marker.text[:40] for marker in markers))
    return [Unused("marker", texts, f"{counted(len(markers), 'marker')} {cause}", in_doubt)] if markers else []


def _each_once(markers: list[Marker], within_s: float) -> list[Marker]:
    """The first of each set of repeats stays in its place, with the longest duration and the columns of all."""
    kept = dict(enumerate(markers))
    latest: dict[str, int] = {}
    for at in sorted(kept, key=lambda at: markers[at].onset_s):
        marker = markers[at]
        first = kept.get(latest.get(marker.text, -1))
        if first is not None and marker.onset_s - first.onset_s < within_s:
            duration_s, columns = max(first.duration_s, marker.duration_s), {**marker.columns, **first.columns}
            kept[latest[marker.text]] = replace(first, duration_s=duration_s, columns=columns)
            del kept[at]
        else:
            latest[marker.text] = at
    return list(kept.values())
