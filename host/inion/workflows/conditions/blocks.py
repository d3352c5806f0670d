"""Which stretches of a recording are the blocks of which condition."""

from collections.abc import Sequence
from dataclasses import dataclass

from inion.analysis.clean_signal import CleanSignal
from inion.analysis.conditions import (
    EventSpan,
    FactorOptions,
    Labeller,
    design_markers,
    event_spans,
    marker_key,
    matches,
)
from inion.analysis.options import WindowOptions
from inion.recording.model import Marker


@dataclass(frozen=True)
class ConditionsOptions(FactorOptions, WindowOptions):
    @property
    def takes_whole_files(self) -> bool:
        return True


def find_blocks(signal: CleanSignal, labeller: Labeller, options: ConditionsOptions) -> list[EventSpan]:
    """By its markers where they make conditions, or else as one block for each of its segments."""
    markers = design_markers(signal.markers, "block", options)
    lasting = [marker for marker in markers if marker.duration_s > 0]
    if not options.condition and len({marker_key(marker.text) for marker in lasting}) > 1:
        markers = lasting  # The design is in these, and the rest are remarks.
    if _is_one_condition(signal, options, markers):
        markers = _whole_recording(signal)
    spans = event_spans(labeller.events(markers), options.span, signal.rate_hz, signal.duration_s)
    # A block ends where the next begins, so that no window lies in two.
    ends = [*(span.start for span in spans[1:]), len(signal.kept)]
    blocks = [
        span._replace(start=max(span.start, 0), stop=min(span.stop, end, ends[-1]))
        for span, end in zip(spans, ends, strict=False)
    ]
    return [block for block in blocks if block.stop > block.start]


def _whole_recording(signal: CleanSignal) -> list[Marker]:
    """A batch has a block for each trial. The stretches between breaks are not repeats, and make one block."""
    name = signal.identity.whole_file_condition or signal.name or "Recording"
    spans = [(each.start, each.stop) for each in signal.segments if each.trial] or [(0, len(signal.kept))]
    return [Marker(start / signal.rate_hz, name, (stop - start) / signal.rate_hz) for start, stop in spans]


def _is_one_condition(signal: CleanSignal, options: ConditionsOptions, markers: Sequence[Marker]) -> bool:
    """Files often carry a stray marker or two, such as the recorder's own note, which make no design."""
    if signal.identity.task_is_stated or not markers:
        return True
    if signal.identity.task is None:
        return False
    if wanted := [entry for _, entries in options.condition for entry in entries] or options.named_conditions():
        return not any(matches(entry, marker) for entry in wanted for marker in markers)
    return len({marker_key(marker.text) for marker in markers}) < 2
