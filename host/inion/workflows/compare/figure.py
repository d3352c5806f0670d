from collections.abc import Mapping

import numpy as np

from inion.figures.plot import Axis, Line, Panel, Plot
from inion.figures.style import BLUE, ORANGE, spectrum_panel
from inion.figures.trends import column
from inion.measures.bands import within
from inion.measures.spectra import mean_spectrum
from inion.quality.screening import Screened
from inion.workflows.compare.result import CompareResult


def rest_against_task(result: CompareResult, recordings: Mapping[str, Screened]) -> Plot:
    spectra = spectrum_panel(recordings["Rest"].options.bands_hz["alpha"], "Mean spectrum")
    names = Axis(-0.45, 1.45, ticks=[(0, "Rest"), (1, "Task")])
    points = Panel(names, y_label="log10 alpha (µV²)", title="Windows, and median")
    for at, (name, condition) in enumerate({"Rest": result.rest, "Task": result.task}.items()):
        screened, colour = recordings[name], (BLUE, ORANGE)[at]
        freqs_hz, psd, _ = mean_spectrum(screened)
        shown = within(freqs_hz, 1, 45)
        posterior = psd[np.isin(screened.recording.channels, condition.posterior.channels)].mean(axis=0)
        spectra.marks.append(Line(freqs_hz[shown], posterior[shown], colour, dash="--" if at else "-", label=name))
        powers = column(condition.windows, "posterior_log_alpha_power")
        spread = at + np.linspace(-0.25, 0.25, len(powers))
        points.marks.append(Line(spread, powers, colour, width=0, marker="o", marker_size=3, opacity=0.7))
        points.marks.append(Line([at - 0.35, at + 0.35], [np.nanmedian(powers)] * 2, width=2))
    return Plot([[spectra, points]], [2.7], width_ratios=(3, 2))
