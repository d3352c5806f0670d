"""Which stretches of a recording are the blocks of which condition."""

from pathlib import PurePath

from inion.analysis.conditions import (
    ConditionSpan,
    MarkerOptions,
    condition_names,
    event_markers,
    marker_key,
    marker_spans,
)
from inion.notice import Notice
from inion.plural import listed
from inion.quality.screening import Screened
from inion.recording.model import Marker

_MOST_NAMED = 6


def find_blocks(screened: Screened, options: MarkerOptions, name: str) -> list[ConditionSpan]:
    """By its markers where they make conditions, or else as one block. `name` is the recording's in the result."""
    recording = screened.recording
    markers = event_markers(recording)
    lasting = [marker for marker in markers if marker.duration_s > 0]
    if not options.condition and len({marker_key(marker.text) for marker in lasting}) > 1:
        markers = lasting  # The design is in these, and the rest are remarks.
    if _is_one_condition(screened, options, markers):
        file = screened.identity.file
        task = screened.identity.task or (PurePath(file).stem if file else name or "Recording")
        trials_s = [(first / recording.rate_hz, last / recording.rate_hz) for _, first, last in screened.judged.trials]
        markers = [Marker(first_s, task, last_s - first_s) for first_s, last_s in trials_s]
    by_key = {marker_key(name): name for name, _ in options.condition} | condition_names(markers, options)
    spans = marker_spans(recording, by_key, options.span, markers)
    # A block ends where the next begins, so that no window lies in two.
    ends = [*(span.start for span in spans[1:]), len(screened.kept)]
    blocks = [
        span._replace(start=max(span.start, 0), stop=min(span.stop, end, ends[-1]))
        for span, end in zip(spans, ends, strict=False)
    ]
    return [block for block in blocks if block.stop > block.start]


def unused_marker_notices(screened: Screened, options: MarkerOptions, blocks: list[ConditionSpan]) -> list[Notice]:
    """A mistyped baseline matches no marker, and so makes one block of a file whose markers hold a design."""
    texts = list(dict.fromkeys(marker.text for marker in event_markers(screened.recording) if marker.duration_s > 0))
    used = {marker_key(block.condition) for block in blocks}
    if not options.baseline or options.condition or screened.identity.task_is_stated:
        return []
    if len(texts) < 2 or len(used) != 1 or used & set(map(marker_key, [options.baseline, *texts])):
        return []
    finding = (
        f"No marker is the baseline, {options.baseline!r}, so the whole recording is one block of "
        f"{blocks[0].condition}. Its markers include {listed(texts[:_MOST_NAMED])}."
    )
    return [Notice("markers_not_used", finding, remedy="if those are the conditions, give one of them as --baseline")]


def _is_one_condition(screened: Screened, options: MarkerOptions, markers: list[Marker]) -> bool:
    """Files often carry a stray marker or two, such as the recorder's own note, which make no design."""
    identity, keys = screened.identity, {marker_key(marker.text) for marker in markers}
    if identity.task_is_stated or not keys:
        return True
    if identity.task is None:
        return False
    if options.condition:
        return keys.isdisjoint(condition_names(markers, options))
    return marker_key(options.baseline) not in keys if options.baseline else len(keys) < 2
