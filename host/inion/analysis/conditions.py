"""From markers to conditions: which stretch of a recording belongs to which of the user's own names."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from inion.analysis.edits import is_bad_span
from inion.analysis.option_values import Range, named_values, names, range_within
from inion.analysis.options import Options, option
from inion.errors import InionError
from inion.plural import listed
from inion.quality.screening import Screened
from inion.recording.model import Marker, Recording
from inion.results.model import ResultModel

# Above any design, and below a file whose every marker has a text of its own.
MOST_CONDITIONS = 48
_TEXTS_SHOWN = 12


def _conditions(given: Any) -> tuple[tuple[str, tuple[str, ...]], ...]:
    """A bare name stands for the marker of the same text."""
    if isinstance(given, str | list | tuple):
        items = [given] if isinstance(given, str) else given
        given = [f"{item}={item}" if isinstance(item, str) and "=" not in item else item for item in items]
    conditions = named_values(names, "closed=eyes closed,EC")(given)
    texts = [text for _, markers in conditions for text in {marker_key(marker) for marker in markers}]
    if twice := [text for text in texts if texts.count(text) > 1]:
        raise InionError(f"The marker {twice[0]!r} is in two conditions.")
    return conditions


@dataclass(frozen=True)
class MarkerOptions(Options):
    """The options of a workflow that cuts the signal at markers."""

    condition: tuple[tuple[str, tuple[str, ...]], ...] = option(
        (),
        "A condition and its markers. Without it, each marker text is a condition.",
        _conditions,
        "NAME=MARKER[,MARKER]",
        repeatable=True,
    )
    baseline: str | None = option(None, "What the others are contrasted with. Default: the first.", str, "NAME")
    span: Range | None = option(
        None,
        "Seconds from each marker. Default: its duration, or until the next marker; for an evoked response, -0.1,0.8.",
        range_within(-3600, math.inf, "A span, in seconds from the marker,", "1,5"),
        "START,END",
    )


class ConditionSpan(NamedTuple):
    """One block or trial. Its samples may reach past the recording's ends."""

    condition: str
    onset_s: float
    start: int
    stop: int


def marker_key(text: str) -> str:
    """Marker texts and condition names match whatever their case and spacing."""
    return "".join(text.casefold().replace("_", " ").split())


def event_markers(recording: Recording) -> list[Marker]:
    """In order of time, without those that mark bad spans."""
    markers = (marker for marker in recording.markers if marker_key(marker.text) and not is_bad_span(marker))
    return sorted(markers, key=lambda marker: marker.onset_s)


def condition_names(markers: Iterable[Marker], options: MarkerOptions) -> dict[str, str]:
    """The condition of each marker, by its key. Where the user gave none, its name is the first spelling met."""
    if options.condition:
        return {marker_key(text): name for name, texts in options.condition for text in texts}
    found: dict[str, str] = {}
    for marker in markers:
        found.setdefault(marker_key(marker.text), " ".join(marker.text.split()))
    if len(found) > MOST_CONDITIONS:
        raise InionError(
            f"The markers have {len(found):,} different texts, and the limit is {MOST_CONDITIONS} conditions. Choose "
            "among them with --condition NAME=MARKER."
        )
    return found


def marker_spans(
    recording: Recording, by_key: dict[str, str], span: Range | None, markers: Sequence[Marker]
) -> list[ConditionSpan]:
    """A span for each of the markers that has a condition. Any other can end the span before it."""
    rate_hz, spans = recording.rate_hz, []
    next_s = later_s = recording.duration_s
    for marker in reversed(markers):
        if marker.onset_s < later_s:
            next_s = later_s
        later_s = min(later_s, marker.onset_s)
        if (name := by_key.get(marker_key(marker.text))) is not None:
            from_s, until_s = span or (0, max(marker.duration_s, 0) or max(next_s - marker.onset_s, 0))
            start = round(marker.onset_s * rate_hz) + round(from_s * rate_hz)
            spans.append(ConditionSpan(name, marker.onset_s, start, start + round((until_s - from_s) * rate_hz)))
    return spans[::-1]


def ordered_conditions(met: Iterable[str], options: MarkerOptions) -> list[str]:
    """The baseline, and then the others in the user's order or in the order met."""
    found = list(dict.fromkeys([*(name for name, _ in options.condition), *met]))
    baseline = [name for name in found if marker_key(name) == marker_key(options.baseline or "")]
    if options.baseline and not baseline and len(found) > 1:
        raise InionError(f"The baseline {options.baseline!r} is not a condition here. They are {listed(found)}.")
    return list(dict.fromkeys([*baseline, *found]))


def require_default_profile(options: Options) -> None:
    if options.profile != "default":
        raise InionError("The published profile moves times at every gap, so it cannot cut at markers. Leave it out.")


def no_markers_error(recordings: Iterable[Screened]) -> InionError:
    texts = list(dict.fromkeys(marker.text for each in recordings for marker in event_markers(each.recording)))
    if not texts:
        return InionError("There are no markers to cut the signal at.", "no_markers")
    shown = ", ".join(repr(text[:40]) for text in texts[:_TEXTS_SHOWN]) + (", ..." if texts[_TEXTS_SHOWN:] else "")
    return InionError(f"No marker matches a condition. The markers are {shown}.", "no_markers")


class Contrast(ResultModel):
    """A condition less the baseline, in one measure."""

    condition: str
    baseline: str
    measure: str
    difference: float
    # Null where there are too few blocks, trials or people to estimate it.
    interval_95: tuple[float, float] | None


def interval_around(centre: float, half_width: float | None) -> tuple[float, float] | None:
    if half_width is None:
        return None
    # Rounded, because the last bits of a matrix product depend on the processor.
    return round(centre - half_width, 8), round(centre + half_width, 8)


def interval_in_words(interval: tuple[float, float] | None, spec: str = "+.3f") -> str:
    return f"{interval[0]:{spec}} to {interval[1]:{spec}}" if interval else "not estimated"


def direction(interval: tuple[float, float] | None) -> str:
    """What an interval of a difference allows to be said."""
    if interval is None:
        return "not tested"
    return "lower" if interval[1] < 0 else "higher" if interval[0] > 0 else "not shown to differ"
