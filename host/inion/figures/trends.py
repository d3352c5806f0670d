"""Figures of windows over time. An excluded window is a blank, never a zero or a line across."""

import warnings
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from inion.analysis.clean_signal import CleanSignal
from inion.figures.signal import set_time_axis
from inion.figures.style import BLUE, GREEN, VERMILION, as_label, new_figure
from inion.measures.windows import WindowRow
from inion.recording.model import Floats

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


class Trend:
    """Two panels over one recording's windows, with its markers."""

    def __init__(self, signal: CleanSignal, windows: Sequence[WindowRow], window_s: float, title: str) -> None:
        figure, (self.upper, self.lower) = new_figure(4.8, 2, sharex=True, height_ratios=(3, 2))
        self.figure: Figure = figure
        self._windows = windows
        per_unit = set_time_axis(self.lower, signal, "Centre of the window")
        trial_starts = {segment.trial: segment.start for segment in signal.segments if segment.trial}
        starts = np.array([trial_starts.get(each.trial or 0, 0) + each.start_sec * signal.rate_hz for each in windows])
        self._times = (starts + window_s * signal.rate_hz / 2) / per_unit
        segment_starts = [segment.start for segment in signal.segments]
        self._breaks = np.flatnonzero(np.diff(np.searchsorted(segment_starts, starts + 0.5))) + 1
        is_grouped = len(windows) > _MOST_WINDOWS
        self.upper.set_title(f"{title}: median and quartiles of groups of windows" if is_grouped else title)
        markers = [marker for marker in signal.markers if 0 <= marker.onset_s <= signal.duration_s]
        for marker in markers if len(markers) <= _MOST_MARKERS else ():
            time = marker.onset_s * signal.rate_hz / per_unit
            self.upper.axvline(time, color=GREEN, linewidth=0.6)
            self.lower.axvline(time, color=GREEN, linewidth=0.6)
            look = {"rotation": 90, "va": "top", "fontsize": 8, "color": GREEN, "clip_on": True, "in_layout": False}
            self.lower.text(time, 0.98, as_label(marker.text)[:20], transform=self.lower.get_xaxis_transform(), **look)

    def plot(self, axes: Axes, name: str, label: str) -> None:
        """Draw one figure of each window at its centre, with the line broken between segments."""
        axes.set_ylabel(label)
        values = column(self._windows, name)
        if len(values) <= _MOST_WINDOWS:
            times, values = (np.insert(each, self._breaks, np.nan) for each in (self._times, values))
            axes.plot(times, values, "o-", color="#444444", linewidth=0.9, markersize=1.5)
            return
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)  # A group with no valid window is a blank.
            low, median, high = np.nanpercentile(_grouped(values), [25, 50, 75], axis=1)
        centres = np.nanmean(_grouped(self._times), axis=1)
        axes.fill_between(centres, low, high, color=BLUE, alpha=0.25)
        axes.plot(centres, median, "o-", color="#222222", markersize=1.5)

    def mark_thirds(self, name: str, classes: Sequence[str | None], class_names: Sequence[str]) -> None:
        """Give each window in the upper panel the mark of its class."""
        if len(classes) > _MOST_WINDOWS or not any(classes):
            return
        values, size = column(self._windows, name), 5 if len(classes) < 300 else 2
        for class_name, (colour, marker) in zip(class_names, _THIRDS, strict=True):
            chosen = np.array([each == class_name for each in classes])
            label = class_name.replace("_", " ")
            self.upper.plot(self._times[chosen], values[chosen], marker, color=colour, markersize=size, label=label)
