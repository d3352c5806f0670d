"""From markers to conditions: which event of a recording belongs to which of the user's own names.

A condition lists what it takes. Each entry is a marker's text, or tests on the columns of an events table, which are
joined by &: `side=left`, or `target&response_time<0.4`.
"""

import math
import operator
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from inion.analysis.edits import is_left_out_span
from inion.analysis.option_values import Range, named_values, names, range_within
from inion.analysis.options import WITHIN_HELP, Options, option
from inion.errors import InionError
from inion.formats.text.small_table import number
from inion.plural import listed
from inion.recording.model import Marker
from inion.results.identity import Identity

# Above any design, and below a file whose every marker has a text of its own.
MOST_CONDITIONS = 48
# The name of the factor that the conditions make, and what an events table calls it.
CONDITION = "condition"
_CONDITION_KEYS = (CONDITION, "trialtype")
# A factor's level of one of these names is its baseline, unless the user names another.
BASELINE_NAMES = ("pre", "rest", "control")
_TEXTS_SHOWN = 12
_COLUMN_TEST = re.compile(r"(.+?)(<=|>=|!=|<|>|=)(.+)")
_COMPARISONS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}


def marker_key(text: str) -> str:
    """Marker texts and condition names match whatever their case and spacing."""
    return "".join(unicodedata.normalize("NFC", text).casefold().replace("_", " ").split())


def factor_key(name: str) -> str:
    return CONDITION if marker_key(name) in _CONDITION_KEYS else marker_key(name)


def _conditions(given: Any) -> tuple[tuple[str, tuple[str, ...]], ...]:
    """A bare name stands for the marker of the same text."""
    if isinstance(given, str | list | tuple):
        items = [given] if isinstance(given, str) else given
        given = [f"{item}={item}" if isinstance(item, str) and "=" not in item else item for item in items]
    conditions = named_values(names, "closed=eyes closed,EC")(given)
    texts = [text for _, markers in conditions for text in {marker_key(marker) for marker in markers}]
    if twice := [text for text in texts if texts.count(text) > 1]:
        raise InionError(f"The marker {twice[0]!r} is in two conditions.")
    if empty := [name for name, markers in conditions if not markers]:
        raise InionError(f"The condition {empty[0]!r} names no marker.")
    return conditions


@dataclass(frozen=True)
class MarkerOptions(Options):
    """The options of a workflow that cuts the signal at markers."""

    condition: tuple[tuple[str, tuple[str, ...]], ...] = option(
        (),
        "A condition and its markers, or a test on the events' columns such as side=left. Without it, each marker text "
        "is a condition.",
        _conditions,
        "NAME=MARKER[,MARKER]",
        repeatable=True,
    )
    baseline: str | None = option(None, "What the others are contrasted with. Default: the first.", str, "NAME")
    span: Range | None = option(
        None,
        "Seconds from each marker. Default: its duration, or until the next marker; for erp, -0.1,0.8; for tfr, -2,4.",
        range_within(-3600, math.inf, "A span, in seconds from the marker,", "1,5"),
        "START,END",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        stated = [name for name, _ in self.condition]
        if stated and (unknown := [name for name in self.named_conditions() if not is_among(name, stated)]):
            raise InionError(f"{unknown[0]!r} is not a condition here. They are {listed(stated)}.", "no_markers")

    def named_conditions(self) -> list[str]:
        """The names that other options give to conditions, each of which must exist."""
        return [self.baseline] if self.baseline else []

    @property
    def event_columns(self) -> tuple[str, ...]:
        """The columns of the events by which each condition is split."""
        return ()

    @property
    def takes_whole_files(self) -> bool:
        """Whether a recording with no markers can be one condition, under its task's name."""
        return False


@dataclass(frozen=True)
class FactorOptions(MarkerOptions):
    """The options of a workflow whose conditions can be crossed with columns of the events."""

    within: tuple[str, ...] = option((), WITHIN_HELP, names, "COLUMN", repeatable=True)

    @property
    def event_columns(self) -> tuple[str, ...]:
        return tuple(name for name in self.within if factor_key(name) != CONDITION)


class ConditionEvent(NamedTuple):
    """A marker in a condition. `levels` has its level of each factor, and `condition` is those joined by a slash."""

    marker: Marker
    condition: str
    levels: Mapping[str, str]


class EventSpan(NamedTuple):
    """One block or trial. Its samples may reach past the recording's ends."""

    event: ConditionEvent
    start: int
    stop: int


def is_among(name: str, others: Iterable[str]) -> bool:
    return marker_key(name) in map(marker_key, others)


def event_markers(markers: Iterable[Marker]) -> list[Marker]:
    """In order of time, without those that mark a pause or a bad span."""
    events = (marker for marker in markers if marker_key(marker.text) and not is_left_out_span(marker))
    return sorted(events, key=lambda marker: marker.onset_s)


def design_markers(markers: Iterable[Marker], kind: str, options: MarkerOptions) -> list[Marker]:
    """Where a protocol stored markers of this kind, "block" or "trial", nothing that was typed joins them."""
    events = event_markers(markers)
    of_kind = [marker for marker in events if marker.columns.get("kind") == kind]
    entries = [entry for _, entries in options.condition for entry in entries]
    are_wanted = all(any(matches(entry, marker) for marker in of_kind) for entry in entries)
    return of_kind if of_kind and are_wanted else events


def cell(marker: Marker, column: str) -> str | None:
    """What an event has in a column of its table."""
    if factor_key(column) == CONDITION:
        return marker.text
    return next((value for name, value in marker.columns.items() if marker_key(name) == marker_key(column)), None)


def matches(entry: str, marker: Marker) -> bool:
    if marker_key(entry) == marker_key(marker.text):
        return True
    terms = entry.split("&")
    if len(terms) > 1:
        return all(matches(term, marker) for term in terms)
    test = _COLUMN_TEST.fullmatch(entry)
    if test is None or (value := cell(marker, test[1])) is None:
        return False
    own, wanted = number(value), number(test[3])
    if compare := _COMPARISONS.get(test[2]):
        return own is not None and wanted is not None and compare(own, wanted)
    is_equal = marker_key(value) == marker_key(test[3]) or (own is not None and own == wanted)
    return is_equal == (test[2] == "=")


class Labeller:
    """Gives markers their conditions. Over several recordings, a name keeps the spelling that was met first."""

    def __init__(self, options: MarkerOptions) -> None:
        self._options = options
        self._spellings: dict[str, str] = {}
        self._levels: dict[str, Mapping[str, str]] = {}

    def events(self, markers: Iterable[Marker]) -> list[ConditionEvent]:
        """The markers that have a condition, and a level of every column that splits the conditions."""
        found = []
        for marker in markers:
            cells = {column: cell(marker, column) for column in self._options.event_columns}
            if (condition := self._condition_of(marker)) and None not in cells.values():
                found.append(self.event(marker, {CONDITION: condition} | {key: str(cells[key]) for key in cells}))
        return found

    def event(self, marker: Marker, levels: Mapping[str, str]) -> ConditionEvent:
        levels = {factor: self._spelt(level) for factor, level in levels.items()}
        name = "/".join(levels.values())
        self._levels.setdefault(name, levels)
        if len(self._levels) > MOST_CONDITIONS:
            raise InionError(
                f"The markers make over {MOST_CONDITIONS} conditions, which is the limit. Choose among them with "
                "--condition NAME=MARKER."
            )
        return ConditionEvent(marker, name, levels)

    def conditions(self) -> list[str]:
        """The baseline, and then the others in the user's order or in the order met."""
        stated = [name for name, _ in self._options.condition]
        order = list(dict.fromkeys([*stated, *(levels[CONDITION] for levels in self._levels.values())]))
        order.sort(key=lambda name: not is_among(name, [self._options.baseline or ""]))
        if not self._options.event_columns:
            return order
        return sorted(self._levels, key=lambda name: (order.index(self._levels[name][CONDITION]), name))

    def factors(self) -> dict[str, Mapping[str, str]]:
        """The levels behind each name, where the conditions were split by columns."""
        return {name: self._levels[name] for name in self.conditions()} if self._options.event_columns else {}

    def _spelt(self, text: str) -> str:
        stated = (name for name, _ in self._options.condition if marker_key(name) == marker_key(text))
        return self._spellings.setdefault(marker_key(text), next(stated, " ".join(text.split())))

    def _condition_of(self, marker: Marker) -> str | None:
        if not self._options.condition:
            return marker.text
        taking = [name for name, entries in self._options.condition if any(matches(each, marker) for each in entries)]
        if len(taking) > 1:
            raise InionError(f"The marker at {marker.onset_s:g} s is in two conditions, {listed(taking[:2])}.")
        return taking[0] if taking else None


def event_spans(
    events: Sequence[ConditionEvent], span: Range | None, rate_hz: float, duration_s: float
) -> list[EventSpan]:
    """Each event lasts for `span`, or for its own duration, or until the next of these events."""
    spans = []
    next_s = later_s = duration_s
    for event in reversed(events):
        marker = event.marker
        if marker.onset_s < later_s:
            next_s = later_s
        later_s = min(later_s, marker.onset_s)
        from_s, until_s = span or (0, max(marker.duration_s, 0) or max(next_s - marker.onset_s, 0))
        start = round(marker.onset_s * rate_hz) + round(from_s * rate_hz)
        spans.append(EventSpan(event, start, start + round((until_s - from_s) * rate_hz)))
    return spans[::-1]


def require_matches(options: MarkerOptions, recordings: Iterable[tuple[Iterable[Marker], Identity]]) -> None:
    """Refuse a name that matches nothing in any recording. No more of `recordings` is read than that takes."""
    entries = [entry for _, entries in options.condition for entry in entries] or options.named_conditions()
    columns = list(options.event_columns)
    texts: dict[str, None] = {}
    headings: dict[str, None] = {}
    for all_markers, identity in recordings if entries or columns else ():
        markers = event_markers(all_markers)
        is_named = identity.task_is_stated or (options.takes_whole_files and (identity.task or not markers))
        if is_named and identity.whole_file_condition:
            markers.append(Marker(0, identity.whole_file_condition))
        entries = [entry for entry in entries if not any(matches(entry, marker) for marker in markers)]
        columns = [column for column in columns if all(cell(marker, column) is None for marker in markers)]
        if not entries and not columns:
            return
        texts |= dict.fromkeys(marker.text for marker in markers)
        headings |= dict.fromkeys(heading for marker in markers for heading in marker.columns)
    known_columns = f" The events have the columns {_some(headings)}." if headings else ""
    if entries:
        known = f"The names that exist are {_some(texts)}." if texts else "There are no markers."
        raise InionError(f"Nothing matches {entries[0]!r}. {known}{known_columns}", "no_markers")
    if columns:
        raise InionError(f"--within names {columns[0]!r}, and there is no such column.{known_columns}", "no_markers")


def no_markers_error(markers: Iterable[Marker]) -> InionError:
    if texts := dict.fromkeys(marker.text for marker in event_markers(markers)):
        return InionError(f"No marker matches a condition. The markers are {_some(texts)}.", "no_markers")
    return InionError("There are no markers to cut the signal at.", "no_markers")


def _some(texts: Iterable[str]) -> str:
    quoted = [repr(text[:40]) for text in texts]
    return ", ".join(quoted[:_TEXTS_SHOWN]) + (", ..." if len(quoted) > _TEXTS_SHOWN else "")
