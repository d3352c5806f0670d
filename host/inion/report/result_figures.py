"""Figures of what the workflows found. An excluded window is a blank, never a zero or a line across."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from inion.analysis.bands import within
from inion.analysis.psd import mean_spectrum
from inion.analysis.results import AlphaResult, CompareResult, LoadResult, Window
from inion.analysis.screening import Screened
from inion.recording.model import Floats
from inion.recording.sites import printable
from inion.report.signal_figures import BLUE, GREEN, ORANGE, VERMILION, WIDTH_IN, spectrum_axes

# More labels than this would run into each other.
_MOST_MARKERS = 40
_THIRDS = ((BLUE, "v"), ("#777777", "o"), (VERMILION, "^"))


def _column(windows: Sequence[Window], name: str) -> Floats:
    return np.array([getattr(window, name) for window in windows], float)


def _over_time(axes: Axes, result: LoadResult | AlphaResult, name: str, label: str) -> tuple[Floats, Floats]:
    """Draw one figure of each window at its centre, with the line broken between trials."""
    trials = np.nan_to_num(_column(result.windows, "trial"))
    trial_s = result.recording.duration_s / (result.recording.trial_count or 1)
    order = np.unique(trials, return_inverse=True)[1]
    times_s = order * trial_s + _column(result.windows, "start_sec") + result.settings.window_s / 2
    values = _column(result.windows, name)
    breaks = np.flatnonzero(np.diff(trials)) + 1
    axes.plot(
        np.insert(times_s, breaks, np.nan), np.insert(values, breaks, np.nan), ".-", color="#444444", lw=0.9, ms=2
    )
    axes.set(xlim=(0, result.recording.duration_s), ylabel=label)
    return times_s, values


def _thirds(axes: Axes, points: tuple[Floats, Floats], classes: Sequence[str | None], names: Sequence[str]) -> None:
    for name, (colour, marker) in zip(names, _THIRDS, strict=True):
        chosen = np.array([each == name for each in classes])
        size = 5 if len(classes) < 400 else 2
        axes.plot(points[0][chosen], points[1][chosen], marker, color=colour, ms=size, label=name.replace("_", " "))
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False, borderpad=0)


def _panels(result: LoadResult | AlphaResult, title: str) -> tuple[Figure, Axes, Axes]:
    figure = Figure(figsize=(WIDTH_IN, 5))
    upper, lower = figure.subplots(2, sharex=True, height_ratios=(3, 2))
    upper.set_title(title, loc="left")
    lower.set_xlabel(f"Centre of the window (s){', trials end to end' if result.recording.trial_count else ''}")
    _markers(result, upper, lower)
    return figure, upper, lower


def _markers(result: LoadResult | AlphaResult, upper: Axes, lower: Axes) -> None:
    recording = result.recording
    times_moved = recording.trial_count or (result.settings.profile == "published" and recording.gaps)
    if times_moved or len(recording.markers) > _MOST_MARKERS:
        return
    for marker in recording.markers:
        if 0 <= marker.onset_s <= recording.duration_s:
            for axes in (upper, lower):
                axes.vlines(marker.onset_s, 0, 1, GREEN, transform=axes.get_xaxis_transform(), lw=0.6, zorder=0)
            text, place = printable(marker.text)[:20], lower.get_xaxis_transform()
            style = {"rotation": 90, "ha": "left", "va": "top", "fontsize": 7, "color": GREEN, "parse_math": False}
            lower.text(marker.onset_s + recording.duration_s / 400, 0.98, text, transform=place, clip_on=True, **style)


def load(result: LoadResult) -> Figure:
    figure, upper, lower = _panels(result, "Relative load")
    points = _over_time(upper, result, "composite_score", "Composite score")
    _thirds(upper, points, [window.label for window in result.windows], list(result.load.class_counts))
    for threshold in (result.load.low_max_score, result.load.medium_max_score):
        upper.axhline(threshold, color="#AAAAAA", lw=0.8, ls=":")
    _over_time(lower, result, "posterior_log_alpha_power", "log10 alpha (µV²)")
    return figure


def alpha(result: AlphaResult) -> Figure:
    figure, upper, lower = _panels(result, "Posterior alpha")
    points = _over_time(upper, result, "posterior_log_alpha_power", "log10 alpha (µV²)")
    _thirds(upper, points, [window.alpha_state for window in result.windows], list(result.alpha_dynamics.state_counts))
    _over_time(lower, result, "envelope_uv", "Envelope (µV)")
    return figure


def rest_against_task(result: CompareResult, pair: Sequence[Screened]) -> Figure:
    figure = Figure(figsize=(WIDTH_IN, 4))
    spectra, points = figure.subplots(1, 2, width_ratios=(3, 2))
    conditions = (("Rest", result.rest, BLUE, "-"), ("Task", result.task, ORANGE, "--"))
    for at, ((name, condition, colour, style), screened) in enumerate(zip(conditions, pair, strict=True)):
        freqs_hz, psd, _ = mean_spectrum(screened)
        shown = within(freqs_hz, 1, 45)
        posterior = psd[np.isin(screened.recording.channels, condition.posterior.channels)].mean(axis=0)
        spectra.plot(freqs_hz[shown], posterior[shown], style, color=colour, label=name)
        powers = _column(condition.windows, "posterior_log_alpha_power")
        points.plot(at + np.linspace(-0.25, 0.25, len(powers)), powers, "o", color=colour, ms=3, alpha=0.7)
        points.hlines(np.nanmedian(powers), at - 0.35, at + 0.35, color="black", lw=2)
    spectrum_axes(spectra)
    spectra.legend(frameon=False)
    spectra.set_title("Posterior mean spectrum, with alpha shaded")
    points.set_xticks([0, 1], [name for name, *_ in conditions])
    points.set(ylabel="log10 alpha (µV²)", title="Valid windows in time order, and their median")
    return figure
