"""Figures of one recording's signal and its quality."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from inion.analysis.clean_signal import CleanSignal
from inion.dsp import segment_psd
from inion.figures import style
from inion.figures.envelope import envelope_uv, row_spacing_uv
from inion.figures.scalp import scalp_figure
from inion.figures.style import BLUE, add_legend, as_label, as_spectrum, line_style, new_figure, shade, time_scale
from inion.measures.bands import Band, band_power, within
from inion.measures.spectra import mean_spectrum
from inion.quality.causes import diagnosed
from inion.quality.checks import BIT, CHECKS
from inion.quality.verdict import Verdict
from inion.recording.model import Floats
from inion.recording.spans import runs
from inion.results.description import Chart

# Green reads as "good", so it goes to the rarest fault.
_CHECK_COLOURS = (
    "#555555", "#8C6D31", "#AAAAAA", "#000000", style.VERMILION, style.SKY,
    style.GREEN, style.YELLOW, style.PURPLE, style.ORANGE, BLUE,
)  # fmt: skip
# Fewer columns than a figure has pixels, so that none is lost between two.
_COLUMNS = 500
_MOST_NAMED_LINES = 14
_MOST_TRIAL_LABELS = 20


def spectra_chart(signal: CleanSignal, alpha_hz: Band) -> Chart:
    return Chart("spectra", "Power spectra of the clean signal at every site used.", lambda: spectra(signal, alpha_hz))


def signal_charts(verdict: Verdict, signal: CleanSignal) -> list[Chart]:
    alpha_hz = verdict.selection.options.bands_hz["alpha"]
    traces_caption = "The signal, cut off to fit its rows. Rejected spans are shaded; any triangles are markers."
    charts = [
        Chart("quality_map", "Quality by channel and time.", lambda: quality_map(verdict, signal)),
        Chart("traces", traces_caption, lambda: traces(verdict, signal), shows_signal=True),
    ]
    if not signal.channels:
        return charts
    head_caption = "The sensors from above, nose up. A dashed ring is a bad channel."
    return [
        *charts,
        spectra_chart(signal, alpha_hz),
        Chart("spectrogram", "Power over time.", lambda: spectrogram(signal)),
        Chart("head", head_caption, lambda: head(verdict, signal, alpha_hz)),
    ]


def set_time_axis(axes: Axes, signal: CleanSignal, label: str = "Time") -> float:
    """Lay out the time along `axes`, with a line at each break, and give the samples in one of its units."""
    unit_s, unit = time_scale(signal.duration_s)
    per_unit, segments = signal.rate_hz * unit_s, signal.segments
    is_batch = segments[0].trial is not None
    axes.set(
        xlim=(0, len(signal.kept) / per_unit), xlabel=f"{label} ({unit}){', trials end to end' if is_batch else ''}"
    )
    if len(segments) <= 6 * _MOST_TRIAL_LABELS:
        edges = [segment.start / per_unit for segment in segments[1:]]
        axes.vlines(edges, 0, 1, "#777777", "--", linewidth=0.6, transform=axes.get_xaxis_transform())
    if is_batch:
        labelled = segments[:: -(-len(segments) // _MOST_TRIAL_LABELS)]
        top = axes.secondary_xaxis("top")
        top.set_xticks(
            [(each.start + each.stop) / 2 / per_unit for each in labelled], [str(each.trial) for each in labelled]
        )
        top.tick_params(length=0, labelsize=8)
    return per_unit


def _rows_figure(labels: list[str], row_in: float, title: str) -> tuple[Figure, Axes]:
    """A row for every channel. The first is at 0, and the others lie below it, at -1, -2 and so on."""
    row_in = min(row_in, max(10 / len(labels), 0.1))
    figure, (axes,) = new_figure(1.2 + row_in * len(labels))
    axes.set_yticks(-np.arange(len(labels)), labels, fontsize=min(10, 68 * row_in))
    axes.set_title(title)
    return figure, axes


def traces(verdict: Verdict, signal: CleanSignal) -> Figure:
    names, spacing_uv = verdict.findings.recording.channels, row_spacing_uv(verdict.findings)
    labels = [f"{as_label(name)} (bad)" if name in verdict.bad else as_label(name) for name in names]
    figure, axes = _rows_figure(labels, 0.36, f"Band-passed signal, {spacing_uv:g} µV between rows")
    per_unit = set_time_axis(axes, signal)
    shade(axes, (np.array(runs(~verdict.kept)) / per_unit).tolist(), style.REJECTED)
    edges, extremes_uv = envelope_uv(verdict.findings)
    for row, (name, values_uv) in enumerate(zip(names, extremes_uv, strict=True)):
        # A bad channel must not hide its neighbours.
        reach, colour = (0.4, "#999999") if name in verdict.bad else (0.9, "#222222")
        low, high = (np.clip(values_uv / spacing_uv, -reach, reach) - row).T
        axes.fill_between(edges / per_unit, low, high, color=colour, linewidth=0.3)
    onsets = [marker.onset_s * signal.rate_hz / per_unit for marker in signal.markers]
    axes.plot(onsets, np.full(len(onsets), 0.85), "v", color=BLUE, markersize=4)
    axes.set_ylim(-len(names), 1)
    return figure


def quality_map(verdict: Verdict, signal: CleanSignal) -> Figure:
    names, grid = verdict.findings.recording.channels, verdict.findings.grid
    title = "The first check that each channel failed, second by second"
    figure, axes = _rows_figure(list(map(as_label, names)), 0.2, title)
    per_unit = set_time_axis(axes, signal)
    # Where seconds share a column, any failure among them shows.
    columns = np.arange(0, len(grid.starts), -(-len(grid.starts) // _COLUMNS))
    first_bit = diagnosed(np.bitwise_or.reduceat(verdict.findings.failed, columns, axis=1))
    first_failed = np.select([first_bit == bit for bit in BIT.values()], list(range(1, len(BIT) + 1)), 0)
    colours = ["#EEEEEE", *(_CHECK_COLOURS[at % len(_CHECK_COLOURS)] for at in range(len(BIT)))]
    times, rows = np.append(grid.firsts[columns], grid.ends[-1]) / per_unit, 0.5 - np.arange(len(names) + 1)
    axes.pcolormesh(
        times, rows, first_failed, cmap=ListedColormap(colours), clim=(-0.5, len(BIT) + 0.5), rasterized=True
    )
    axes.hlines(rows[1:-1], times[0], times[-1], "#FFFFFF", linewidth=1)
    for at in np.unique(first_failed).tolist():
        axes.plot([], [], "s", color=colours[at], markersize=9, label=CHECKS[at - 1].title if at else "passed")
    return add_legend(figure)


def spectra(signal: CleanSignal, alpha_hz: Band) -> Figure | None:
    freqs_hz, psd, count = mean_spectrum(signal)
    if not (psd > 0).any():
        return None
    figure, (axes,) = new_figure(3.4)
    as_spectrum(axes, alpha_hz, f"Spectra of {count:,} clean segments, with alpha shaded")
    drawn = within(freqs_hz, 1, 45)
    for at, (name, row) in enumerate(zip(signal.channels, psd[:, drawn], strict=True)):
        if len(psd) <= _MOST_NAMED_LINES:
            axes.plot(freqs_hz[drawn], row, label=as_label(name), **line_style(at))
        else:
            axes.plot(freqs_hz[drawn], row, color=BLUE, alpha=0.3)
    return add_legend(figure)


def _power_over_time(signal: CleanSignal) -> tuple[Floats, Floats]:
    """The frequencies, and columns × frequencies: the mean of a few clean segments in each column, or NaN."""
    rate_hz, length = signal.rate_hz, 2 * round(signal.rate_hz)
    starts = np.arange(0, len(signal.kept) - length + 1, max(length // 4, len(signal.kept) // (6 * _COLUMNS)))
    is_clean = np.zeros(len(starts), bool)
    for start, stop in signal.clean_spans:
        is_clean[np.searchsorted(starts, start) : np.searchsorted(starts, stop - length, "right")] = True
    bins = slice(2, int(45 * length / rate_hz) + 1)
    power = np.zeros((len(starts), bins.stop - bins.start))
    for row_uv in signal.data_uv if is_clean.any() else ():
        power[is_clean] += segment_psd(row_uv[None], rate_hz, starts[is_clean], length, detrend="linear", bins=bins)[0]
    columns = np.arange(0, len(starts), max(1, -(-len(starts) // _COLUMNS)))
    counts = len(signal.channels) * np.add.reduceat(is_clean.astype(int), columns)
    with np.errstate(invalid="ignore"):
        return np.arange(bins.start, bins.stop) * rate_hz / length, np.add.reduceat(power, columns) / counts[:, None]


def spectrogram(signal: CleanSignal) -> Figure | None:
    if signal.kept.sum() < 3 * signal.rate_hz:
        return None
    freqs_hz, power = _power_over_time(signal)
    if not (power > 0).any():
        return None
    log_power = np.log10(np.maximum(power, 1e-6))
    lowest, highest = np.nanpercentile(log_power, [2, 99.8]).tolist()
    figure, (axes,) = new_figure(2.9)
    axes.set(ylabel="Frequency (Hz)", title="Mean of the sites used; rejected time is blank")
    per_unit, edge = set_time_axis(axes, signal), 0.75 * signal.rate_hz
    extent = edge / per_unit, (len(signal.kept) - edge) / per_unit, freqs_hz[0] - 0.25, freqs_hz[-1] + 0.25
    limits = lowest, max(highest, lowest + 0.1)
    image = axes.imshow(log_power.T, aspect="auto", interpolation="nearest", origin="lower", extent=extent, clim=limits)
    figure.colorbar(image, label="log10 µV²/Hz", pad=0.01)
    return figure


def head(verdict: Verdict, signal: CleanSignal, alpha_hz: Band) -> Figure | None:
    freqs_hz, psd, _ = mean_spectrum(signal)
    powers_uv2 = dict(zip(signal.channels, band_power(freqs_hz, psd, *alpha_hz).tolist(), strict=True))
    values = dict.fromkeys(verdict.findings.recording.channels, np.nan) | powers_uv2
    return scalp_figure(values, "Alpha power (µV²) at the sites used", verdict.bad)
