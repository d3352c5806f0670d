import numpy as np
from matplotlib.figure import Figure

from inion.figures.style import GREY, MARKERS, REJECTED, add_legend, as_label, line_style, new_figure, shade
from inion.measures.flicker import CLEAR_Z
from inion.workflows.ssvep.result import SsvepResult


def snr_figure(result: SsvepResult) -> Figure:
    ssvep = result.ssvep
    lines_hz = {each.name: [harmonic.frequency_hz for harmonic in each.harmonics] for each in ssvep.stimuli}
    count = len(ssvep.snr_spectra_db)
    figure, panels = new_figure(0.8 + 1.1 * count, count, sharex=True, sharey=True)
    for at, (axes, (name, snr_db)) in enumerate(zip(panels, ssvep.snr_spectra_db.items(), strict=True)):
        axes.vlines(lines_hz.get(name, ()), 0, 1, "#DDDDDD", linewidth=5, transform=axes.get_xaxis_transform())
        axes.plot(ssvep.freqs_hz, snr_db, color=line_style(at)["color"], linewidth=1)
        axes.set_ylabel(as_label(name))
    panels[0].set(title="Signal-to-noise (dB)", xlim=(2, ssvep.freqs_hz[-1]), ylim=(-4, None))
    panels[-1].set_xlabel("Frequency (Hz)")
    return figure


def trials_figure(result: SsvepResult) -> Figure:
    numbers = np.arange(1, len(result.trials) + 1)
    figure, (axes,) = new_figure(3.2)
    axes.set(xlim=(0, len(numbers) + 1), xlabel="Trial", ylabel="Evidence (z)")
    shade(axes, [(at + 0.5, at + 1.5) for at, trial in enumerate(result.trials) if not trial.valid], REJECTED)
    axes.axhline(CLEAR_Z, color=GREY, linewidth=0.8, linestyle=":")
    for at, stimulus in enumerate(result.ssvep.stimuli):
        scores = np.array([(trial.scores or {}).get(stimulus.name, np.nan) for trial in result.trials])
        own = np.array([trial.condition == stimulus.name for trial in result.trials])
        colour, marker = line_style(at)["color"], MARKERS[at % len(MARKERS)]
        axes.plot(numbers[own], scores[own], marker, color=colour, markersize=4, label=as_label(stimulus.name))
        axes.plot(numbers[~own], scores[~own], marker, color=colour, markersize=4, fillstyle="none", alpha=0.6)
    return add_legend(figure)
