from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from inion.analysis.clean_signal import CleanSignal
from inion.dsp import BANDS_HZ
from inion.figures.style import BLUE, ORANGE, add_legend, as_spectrum, new_figure
from inion.figures.trends import column
from inion.measures.bands import within
from inion.measures.spectra import mean_spectrum
from inion.workflows.compare.result import CompareResult


def rest_against_task(result: CompareResult, signals: Sequence[CleanSignal]) -> Figure:
    figure, (spectra, points) = new_figure(3.5, columns=2, width_ratios=(3, 2))
    as_spectrum(spectra, (BANDS_HZ | dict(result.rest.recording.edits.band))["alpha"], "Mean spectrum")
    points.set(xlim=(-0.45, 1.45), ylabel="log10 alpha (µV²)", title="Windows, and median")
    points.set_xticks([0, 1], [signal.name for signal in signals])
    for at, (signal, part, colour) in enumerate(zip(signals, (result.rest, result.task), (BLUE, ORANGE), strict=True)):
        freqs_hz, psd, _ = mean_spectrum(signal)
        shown = within(freqs_hz, 1, 45)
        spectra.plot(freqs_hz[shown], psd.mean(axis=0)[shown], "--" if at else "-", color=colour, label=signal.name)
        powers = column(part.windows, "posterior_log_alpha_power")
        points.plot(at + np.linspace(-0.25, 0.25, len(powers)), powers, "o", color=colour, markersize=3, alpha=0.7)
        points.plot([at - 0.35, at + 0.35], [np.nanmedian(powers)] * 2, color="black", linewidth=2)
    return add_legend(figure)
