"""Figures of windows over time. An excluded window is a blank, never a zero or a line across."""

import warnings
from collections.abc import Sequence

import numpy as np

from inion.figures.plot import Area, Axis, EventName, Line, Panel, Plot, Rules
from inion.figures.signal import mark_trials
from inion.figures.style import BLUE, GREEN, VERMILION, as_label, time_scale
from inion.measures.windows import WindowRow
from inion.quality.profiles import PROFILES
from inion.recording.model import Floats
from inion.results.model import Result

# More labels than this would run into each other.
_MOST_MARKERS = 40
# More windows than this are a solid bar, so they are drawn as the median and quartiles of this many groups.
_MOST_WINDOWS, _GROUPS = 900, 160
_THIRDS = ((BLUE, "v"), ("#777777", "o"), (VERMILION, "^"))


def column(windows: Sequence[WindowRow], name: str) -> Floats:
    return np.array([getattr(window, name) for window in windows], float)


def _grouped(values: Floats) -> Floats:
    size = -(-len(values) // _GROUPS)
    return np.pad(values, (0, -len(values) % size), constant_values=np.nan).reshape(-1, size)


def over_time(
    panel: Panel, result: Result, windows: Sequence[WindowRow], name: str, label: str
) -> tuple[Floats, Floats]:
    """Draw one figure of each window at its centre, with the line broken between trials."""
    unit_s = time_scale(result.recording.duration_s)[0]
    trials = np.nan_to_num(column(windows, "trial"))
    trial_s = result.recording.duration_s / (result.recording.trial_count or 1)
    order = np.unique(trials, return_inverse=True)[1]
    times = (order * trial_s + column(windows, "start_sec") + result.settings.window_s / 2) / unit_s
    values = column(windows, name)
    if len(windows) > _MOST_WINDOWS:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)  # A group with no valid window is a blank.
            low, median, high = np.nanpercentile(_grouped(values), [25, 50, 75], axis=1)
        centres = np.nanmean(_grouped(times), axis=1)
        panel.marks.append(Area(centres, low, high, BLUE, opacity=0.25))
        panel.marks.append(Line(centres, median, "#222222", 1.2, marker="o", marker_size=1.5))
    else:
        breaks = np.flatnonzero(np.diff(trials)) + 1
        x, y = np.insert(times, breaks, np.nan), np.insert(values, breaks, np.nan)
        panel.marks.append(Line(x, y, "#444444", 0.9, marker="o", marker_size=1.5))
    panel.y_label = label
    return times, values


def mark_thirds(
    panel: Panel, points: tuple[Floats, Floats], classes: Sequence[str | None], names: Sequence[str]
) -> None:
    if len(classes) > _MOST_WINDOWS:
        panel.title += f": median and quartiles of every {_grouped(points[0]).shape[1]} windows"
        return
    size = 5 if len(classes) < 300 else 2
    for name, (colour, marker) in zip(names, _THIRDS, strict=True):
        chosen = np.array([each == name for each in classes], bool)
        x, y = points[0][chosen], points[1][chosen]
        panel.marks.append(Line(x, y, colour, width=0, marker=marker, marker_size=size, label=name.replace("_", " ")))


def two_panels(result: Result, title: str) -> tuple[Plot, Panel, Panel]:
    recording = result.recording
    unit_s, unit = time_scale(recording.duration_s)
    time = Axis(0, recording.duration_s / unit_s)
    upper, lower = Panel(time, title=title), Panel(time)
    lower.x_label = f"Centre of the window ({unit}){', trials end to end' if recording.trial_count else ''}"
    gaps_are_closed = PROFILES[result.settings.profile].joins_signal and recording.gaps
    if count := recording.trial_count:
        excluded = set(result.settings.exclude_trials)
        numbers = [number for number in range(1, count + len(excluded) + 1) if number not in excluded]
        mark_trials(upper, numbers, recording.duration_s / count / unit_s)
    elif len(recording.markers) <= _MOST_MARKERS and not gaps_are_closed:
        markers = [marker for marker in recording.markers if 0 <= marker.onset_s <= recording.duration_s]
        for panel in (upper, lower):
            panel.marks.append(Rules(GREEN, 0.6, x=[marker.onset_s / unit_s for marker in markers]))
        lower.marks += [EventName(marker.onset_s / unit_s, as_label(marker.text)[:20], GREEN) for marker in markers]
    return Plot([[upper], [lower]], [2.15, 1.45]), upper, lower
