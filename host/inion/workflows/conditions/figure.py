import numpy as np

from inion.figures.plot import Axis, Line, Panel, Plot, one_panel, separate_lines
from inion.figures.style import as_label, line_style, spectrum_panel, time_scale
from inion.measures.bands import within
from inion.workflows.conditions.result import ConditionsResult


def spectra_figure(result: ConditionsResult) -> Plot:
    panel = spectrum_panel(result.bands_hz["alpha"])
    freqs_hz = np.array(result.freqs_hz)
    shown = within(freqs_hz, 1, 45)
    for at, condition in enumerate(result.conditions):
        if condition.psd_uv2_per_hz:
            psd = np.array(condition.psd_uv2_per_hz)
            panel.marks.append(Line(freqs_hz[shown], psd[shown], label=as_label(condition.name), **line_style(at)))
    return one_panel(panel, 2.8)


def blocks_figure(result: ConditionsResult) -> Plot:
    lengths_s = {name: part.recording.duration_s for name, part in result.parts().items()}
    offsets_s = dict(zip(lengths_s, np.cumsum([0, *lengths_s.values()]), strict=False))
    unit_s, unit = time_scale(result.recording.duration_s)
    joined = ", recordings end to end" if len(lengths_s) > 1 else ""
    time = Axis(0, result.recording.duration_s / unit_s)
    panel = Panel(time, x_label=f"Time ({unit}){joined}", y_label="log10 alpha (µV²)")
    for at, condition in enumerate(result.conditions):
        colour = line_style(at)["colour"]
        windows = [
            (offsets_s[block.recording] + row.start_sec + result.settings.window_s / 2, row.measures["log_alpha_power"])
            for row in result.windows
            if (block := result.blocks[row.block]).condition == condition.name and row.measures
        ]
        blocks = [
            (
                block.measures["log_alpha_power"],
                *(offsets_s[block.recording] + s for s in (block.start_sec, block.end_sec)),
            )
            for block in result.blocks
            if block.condition == condition.name and block.measures
        ]
        if blocks:
            times_s, values = np.array(windows).T
            panel.marks.append(Line(times_s / unit_s, values, colour, width=0, marker="o", marker_size=2, opacity=0.5))
            medians, spans_s = np.hsplit(np.array(blocks), [1])
            levels = separate_lines(spans_s / unit_s, medians.repeat(2, axis=1))
            panel.marks.append(Line(*levels, colour, 2.5, label=as_label(condition.name)))
    return one_panel(panel, 2.7)
