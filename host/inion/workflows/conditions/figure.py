import numpy as np
from matplotlib.figure import Figure

from inion.figures.style import add_legend, as_label, as_spectrum, line_style, new_figure, time_scale
from inion.measures.bands import within
from inion.workflows.conditions.result import ConditionsResult

_ALPHA = "log_alpha_power"


def spectra_figure(result: ConditionsResult) -> Figure:
    figure, (axes,) = new_figure(3.5)
    as_spectrum(axes, result.bands_hz["alpha"])
    freqs_hz = np.array(result.freqs_hz)
    shown = within(freqs_hz, 1, 45)
    for at, condition in enumerate(result.conditions):
        if condition.psd_uv2_per_hz:
            psd = np.array(condition.psd_uv2_per_hz)
            axes.plot(freqs_hz[shown], psd[shown], label=as_label(condition.name), **line_style(at))
    return add_legend(figure)


def blocks_figure(result: ConditionsResult) -> Figure:
    lengths_s = {name: part.recording.duration_s for name, part in result.parts().items()}
    offsets_s = dict(zip(lengths_s, np.cumsum([0, *lengths_s.values()]), strict=False))
    unit_s, unit = time_scale(result.recording.duration_s)
    joined = ", recordings end to end" if len(lengths_s) > 1 else ""
    figure, (axes,) = new_figure(3.4)
    axes.set(
        xlim=(0, result.recording.duration_s / unit_s), xlabel=f"Time ({unit}){joined}", ylabel="log10 alpha (µV²)"
    )
    for at, condition in enumerate(result.conditions):
        windows = [
            (offsets_s[block.recording] + row.start_sec + result.settings.window_s / 2, row.measures[_ALPHA])
            for row in result.windows
            if (block := result.blocks[row.block]).condition == condition.name and row.measures
        ]
        blocks = [
            (
                block.measures[_ALPHA],
                offsets_s[block.recording] + block.start_sec,
                offsets_s[block.recording] + block.end_sec,
            )
            for block in result.blocks
            if block.condition == condition.name and block.measures
        ]
        if blocks:
            colour = line_style(at)["color"]
            times_s, values = np.array(windows).T
            medians, starts_s, ends_s = np.array(blocks).T
            axes.plot(times_s / unit_s, values, "o", color=colour, markersize=2, alpha=0.5)
            axes.hlines(
                medians, starts_s / unit_s, ends_s / unit_s, colour, linewidth=2.5, label=as_label(condition.name)
            )
    return add_legend(figure)
