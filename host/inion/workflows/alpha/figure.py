from matplotlib.figure import Figure

from inion.analysis.clean_signal import CleanSignal
from inion.figures.style import add_legend
from inion.figures.trends import Trend
from inion.workflows.alpha.result import AlphaResult


def alpha_figure(result: AlphaResult, signal: CleanSignal) -> Figure:
    trend = Trend(signal, result.windows, result.settings.window_s, "Posterior alpha")
    trend.plot(trend.upper, "posterior_log_alpha_power", "log10 alpha (µV²)")
    states = [window.alpha_state for window in result.windows]
    trend.mark_thirds("posterior_log_alpha_power", states, list(result.alpha_dynamics.state_counts))
    trend.plot(trend.lower, "envelope_uv", "Envelope (µV)")
    return add_legend(trend.figure)
