"""Figures of one recording's signal and its quality."""

import numpy as np

from inion.dsp import segment_psd
from inion.figures import style
from inion.figures.envelope import envelope_uv, row_spacing_uv
from inion.figures.plot import (
    Area,
    Axis,
    Caption,
    Cells,
    ColourBar,
    Disc,
    Line,
    Panel,
    Plot,
    Rules,
    Stripes,
    one_panel,
)
from inion.figures.style import BLUE, SKY, VERMILION, as_label, line_style, spectrum_panel, time_scale
from inion.measures.bands import band_power, within
from inion.measures.spectra import mean_spectrum
from inion.quality.causes import diagnosed
from inion.quality.checks import BIT, CHECKS
from inion.quality.screening import Screened
from inion.recording.model import Floats
from inion.recording.montage import POSITIONS, seen_from_above
from inion.recording.spans import runs
from inion.results.description import Chart, shown

# Green reads as "good", so it goes to the rarest fault.
_CHECK_COLOURS = (
    "#555555", "#8C6D31", "#AAAAAA", "#000000", VERMILION, SKY,
    style.GREEN, style.YELLOW, style.PURPLE, style.ORANGE, BLUE,
)  # fmt: skip
# Fewer columns than a figure has pixels, so that none is lost between two.
_COLUMNS = 500
_MOST_TRACES = 64
_MOST_NAMED_LINES = 14
_MOST_NUMBERED_SITES = 21
_MOST_TRIAL_LABELS = 20


def spectra_chart(screened: Screened) -> Chart:
    return Chart("spectra", "Power spectra of the clean signal.", lambda: spectra(screened))


def signal_charts(screened: Screened) -> list[Chart]:
    caption = "The signal, cut off to fit its rows. Rejected spans are shaded; any triangles are markers."
    return [
        Chart("traces", caption, lambda: traces(screened)),
        Chart("quality_map", "Quality by channel and time.", lambda: quality_map(screened)),
        spectra_chart(screened),
        Chart("spectrogram", "Power over time.", lambda: spectrogram(screened)),
        Chart("head", "The sensors from above, nose up. A dashed ring is a bad channel.", lambda: head(screened)),
    ]


def mark_trials(panel: Panel, numbers: list[int], trial_length: float) -> None:
    """Lines between the trials of a batch, which lie end to end, and their numbers."""
    edges = trial_length * np.arange(len(numbers))
    if len(numbers) <= 6 * _MOST_TRIAL_LABELS:
        panel.marks.append(Rules("#777777", 0.6, "--", x=edges[1:]))
    every = -(-len(numbers) // _MOST_TRIAL_LABELS)
    panel.trial_numbers = list(zip(edges[::every] + trial_length / 2, map(str, numbers[::every]), strict=True))


def _samples_per_unit(screened: Screened) -> float:
    rate_hz = screened.recording.rate_hz
    return rate_hz * time_scale(len(screened.kept) / rate_hz)[0]


def _set_time_axis(panel: Panel, screened: Screened) -> None:
    recording, per_unit = screened.recording, _samples_per_unit(screened)
    panel.x = Axis(0, len(screened.kept) / per_unit)
    panel.x_label = f"Time ({time_scale(len(screened.kept) / recording.rate_hz)[1]})"
    if recording.trial_sample_count:
        panel.x_label += ", trials end to end"
        numbers = [number or 0 for number, _, _ in screened.judged.trials]
        mark_trials(panel, numbers, recording.trial_sample_count / per_unit)
    elif screened.profile.joins_signal and recording.gaps:
        panel.x_label += ", gaps closed up"


def _rows_named(names: list[str], low: float, high: float) -> Axis:
    """The first row is at 0, and the others lie below it, at -1, -2 and so on."""
    return Axis(low, high, ticks=[(-row, name) for row, name in enumerate(names)])


def traces(screened: Screened) -> Plot:
    recording, per_unit = screened.recording, _samples_per_unit(screened)
    edges, extremes_uv = envelope_uv(screened)
    names, bad, spacing_uv = recording.channels[:_MOST_TRACES], screened.bad, row_spacing_uv(screened)
    labels = [as_label(name) + " (bad)" * bool(is_bad) for name, is_bad in zip(names, bad, strict=False)]
    more = f"; first {len(names)} channels" if len(names) < len(bad) else ""
    title = f"Band-passed signal, {spacing_uv:g} µV between rows{more}"
    panel = Panel(y=_rows_named(labels, -len(names), 1), title=title)

    panel.marks.append(Stripes(np.array(runs(~screened.kept)) / per_unit, style.REJECTED))
    for row, values_uv in enumerate(extremes_uv[:_MOST_TRACES]):
        reach = 0.4 if bad[row] else 0.9  # A bad channel must not hide its neighbours.
        low, high = (np.clip(values_uv / spacing_uv, -reach, reach) - row).T
        panel.marks.append(Area(edges / per_unit, low, high, "#999999" if bad[row] else "#222222"))
    if not screened.profile.joins_signal or not recording.gaps:
        onsets = [marker.onset_s * recording.rate_hz / per_unit for marker in recording.markers]
        panel.marks.append(Line(onsets, np.full(len(onsets), 0.85), BLUE, width=0, marker="v"))
    _set_time_axis(panel, screened)
    return one_panel(panel, 0.6 + min(0.36 * len(names), 10))


def quality_map(screened: Screened) -> Plot:
    names, edges = screened.recording.channels, screened.second_edges
    # Where seconds share a column, any failure among them shows.
    columns = np.arange(0, len(edges) - 1, -(-(len(edges) - 1) // _COLUMNS))
    first_bit = diagnosed(np.bitwise_or.reduceat(screened.judged.failed, columns, axis=1))
    first_failed = np.select([first_bit == bit for bit in BIT.values()], list(range(1, len(BIT) + 1)), 0)
    colours = ["#EEEEEE", *(_CHECK_COLOURS[at % len(_CHECK_COLOURS)] for at in range(len(BIT)))]
    times = np.append(edges[columns], edges[-1]) / _samples_per_unit(screened)

    top, bottom = 0.5, 0.5 - len(names)
    title = "The first check that each channel failed, second by second"
    panel = Panel(y=_rows_named(list(map(as_label, names)), bottom, top), title=title)
    panel.marks.append(Cells(style.rgb(colours)[first_failed], times, top, bottom))
    panel.marks.append(Rules("#FFFFFF", 1, y=top - np.arange(1, len(names))))
    for at in np.unique(first_failed).tolist():
        label = CHECKS[at - 1].title if at else "passed"
        panel.marks.append(Line([], [], colours[at], width=0, marker="s", marker_size=9, label=label))
    _set_time_axis(panel, screened)
    return one_panel(panel, min(11, 0.8 + 0.2 * len(names)))


def spectra(screened: Screened) -> Plot | None:
    freqs_hz, psd, count = mean_spectrum(screened)
    if not (psd > 0).any():
        return None
    panel = spectrum_panel(
        screened.options.bands_hz["alpha"], f"Spectra of {count:,} clean segments, with alpha shaded"
    )
    drawn = within(freqs_hz, 1, 45)
    for at, row in enumerate(screened.rows(screened.used_sites)):
        if len(screened.used_sites) <= _MOST_NAMED_LINES:
            name = as_label(screened.recording.channels[row])
            panel.marks.append(Line(freqs_hz[drawn], psd[row, drawn], label=name, **line_style(at)))
        else:
            panel.marks.append(Line(freqs_hz[drawn], psd[row, drawn], BLUE, opacity=0.3))
    return one_panel(panel, 2.6)


def _power_over_time(screened: Screened) -> tuple[Floats, Floats]:
    """The frequencies, and columns × frequencies: the mean of a few clean segments in each column, or NaN."""
    rate_hz, length = screened.recording.rate_hz, 2 * screened.segment_samples
    step = max(length // 4, len(screened.kept) // (6 * _COLUMNS))
    starts = np.arange(0, len(screened.kept) - length + 1, step)
    clean = np.zeros(len(starts), bool)
    for start, stop in screened.clean_spans:
        clean[np.searchsorted(starts, start) : np.searchsorted(starts, stop - length, "right")] = True
    bins, rows = slice(2, int(45 * length / rate_hz) + 1), screened.rows(screened.used_sites)
    power = np.zeros((len(starts), bins.stop - bins.start))
    for row in rows if clean.any() else ():
        row_uv = screened.signal_uv[row : row + 1]
        power[clean] += segment_psd(
            row_uv, rate_hz, starts[clean], length, detrend=screened.profile.detrend, bins=bins
        )[0]
    columns = np.arange(0, len(starts), max(1, -(-len(starts) // _COLUMNS)))
    with np.errstate(invalid="ignore"):
        mean = np.add.reduceat(power, columns) / (len(rows) * np.add.reduceat(clean.astype(int), columns)[:, None])
    return np.arange(bins.start, bins.stop) * rate_hz / length, mean


def spectrogram(screened: Screened) -> Plot | None:
    if screened.kept.sum() < 3 * screened.segment_samples:
        return None
    freqs_hz, power = _power_over_time(screened)
    if not (power > 0).any():
        return None
    log_power = np.log10(np.maximum(power, 1e-6))
    lowest, highest = np.nanpercentile(log_power, [2, 99.8]).tolist()
    highest = max(highest, lowest + 0.1)
    colours = style.colour_ramp((log_power.T[::-1] - lowest) / (highest - lowest))
    edge = 0.75 * screened.segment_samples
    times = np.linspace(edge, len(screened.kept) - edge, len(power) + 1) / _samples_per_unit(screened)

    bottom, top = freqs_hz[0] - 0.25, freqs_hz[-1] + 0.25
    panel = Panel(y=Axis(bottom, top), y_label="Frequency (Hz)", title="Mean of the sites used; rejected time is blank")
    panel.marks.append(Cells(colours, times, top, bottom))
    panel.colour_bar = ColourBar("log10 µV²/Hz", lowest, highest)
    _set_time_axis(panel, screened)
    return one_panel(panel, 2.1)


def _ring(x: float, y: float, radius: float) -> tuple[Floats, Floats]:
    angles = np.linspace(0, 2 * np.pi, 40 + round(80 * radius))
    return x + radius * np.cos(angles), y + radius * np.sin(angles)


def head(screened: Screened) -> Plot | None:
    names = screened.recording.channels
    rows = [at for at, name in enumerate(names) if name in POSITIONS]
    if len(rows) < 3:
        return None
    places = np.array([seen_from_above(names[at]) for at in rows])
    apart = np.hypot(*(places[:, None] - places).T)
    radius = min(0.16, 0.5 * apart[apart > 0].min(initial=1))
    # The view is of the part of the head that has sensors, so that their figures can be read.
    (left, bottom), (right, top) = places.min(axis=0) - 0.25, places.max(axis=0) + 0.25
    top = max(top, 1.15) if top > 0.8 else top
    freqs_hz, psd, _ = mean_spectrum(screened)
    powers_uv2 = band_power(freqs_hz, psd, *screened.options.bands_hz["alpha"])[rows]
    shares = np.nan_to_num(powers_uv2 / max(powers_uv2[powers_uv2 > 0], default=1.0))

    panel = Panel(Axis(left, right), Axis(bottom, top), title="Alpha power (µV²) at the sites used", is_map=True)
    panel.marks += [Line(*_ring(0, 0, 1), width=1.5), Line([-0.12, 0, 0.12], [0.99, 1.12, 0.99], width=1.5)]
    panel.marks += [Caption(left + 0.06, bottom + 0.06, "L"), Caption(right - 0.06, bottom + 0.06, "R")]
    few = len(rows) <= _MOST_NUMBERED_SITES
    for at, (x, y), power_uv2, share in zip(rows, places, powers_uv2.tolist(), shares, strict=True):
        ring = _ring(x, y, radius)
        label = f"{names[at]}\n{shown(power_uv2)}" if few and np.isfinite(power_uv2) else names[at]
        panel.marks += [
            Disc(x, y, radius, style.tint(SKY, 0.08 + 0.85 * share)),
            Line(*ring, VERMILION, 2.5, "--") if screened.bad[at] else Line(*ring, "#333333", 1),
            Caption(x, y, label, 9 if few else 6),
        ]
    return one_panel(panel, min(4.8, 5.6 * (top - bottom) / max(right - left, 1.7)))
