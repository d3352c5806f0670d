import numpy as np

from inion.figures.plot import Axis, Line, Panel, Plot, Rules, Stripes, one_panel
from inion.figures.style import MARKERS, REJECTED, as_label, line_style
from inion.measures.flicker import CLEAR_Z
from inion.workflows.ssvep.result import SsvepResult

_MOST_PANELS = 12


def snr_figure(result: SsvepResult) -> Plot:
    ssvep = result.ssvep
    lines_hz = {each.name: [harmonic.frequency_hz for harmonic in each.harmonics] for each in ssvep.stimuli}
    frequency, snr = Axis(2, ssvep.freqs_hz[-1]), Axis(low=-4)
    panels = []
    for at, (name, snr_db) in enumerate(list(ssvep.snr_spectra_db.items())[:_MOST_PANELS]):
        harmonics = Rules("#DDDDDD", 5, x=lines_hz.get(name, ()))
        spectrum = Line(ssvep.freqs_hz, np.array(snr_db, float), line_style(at)["colour"], 1)
        panels.append(Panel(frequency, snr, y_label=as_label(name), marks=[harmonics, spectrum]))
    panels[0].title = "Signal-to-noise (dB)"
    panels[-1].x_label = "Frequency (Hz)"
    return Plot([[panel] for panel in panels], [1.0] * len(panels))


def trials_figure(result: SsvepResult) -> Plot:
    numbers = np.arange(1, len(result.trials) + 1)
    rejected = numbers[[not trial.valid for trial in result.trials]]
    panel = Panel(Axis(0, len(numbers) + 1), x_label="Trial", y_label="Evidence (z)")
    panel.marks.append(Stripes(np.column_stack([rejected - 0.5, rejected + 0.5]), REJECTED))
    panel.marks.append(Rules("#888888", 0.8, ":", y=[CLEAR_Z]))
    for at, stimulus in enumerate(result.ssvep.stimuli):
        scores = np.array([(trial.scores or {}).get(stimulus.name, np.nan) for trial in result.trials])
        own = np.array([trial.condition == stimulus.name for trial in result.trials])
        colour, marker = line_style(at)["colour"], MARKERS[at % len(MARKERS)]
        panel.marks.append(Line(numbers[own], scores[own], colour, 0, marker=marker, label=as_label(stimulus.name)))
        panel.marks.append(Line(numbers[~own], scores[~own], colour, 0, marker=marker, hollow=True, opacity=0.6))
    return one_panel(panel, 2.5)
