from matplotlib.figure import Figure

from inion.analysis.clean_signal import CleanSignal
from inion.figures.style import GREY, add_legend
from inion.figures.trends import Trend
from inion.workflows.load.result import LoadResult


def load_figure(result: LoadResult, signal: CleanSignal) -> Figure:
    trend = Trend(signal, result.windows, result.settings.window_s, "Relative load")
    for threshold in () if result.posterior.is_steady else (result.load.low_max_score, result.load.medium_max_score):
        trend.upper.axhline(threshold, color=GREY, linewidth=0.8, linestyle=":")
    trend.plot(trend.upper, "composite_score", "Composite score")
    trend.mark_thirds("composite_score", [window.label for window in result.windows], list(result.load.class_counts))
    trend.plot(trend.lower, "posterior_log_alpha_power", "log10 alpha (µV²)")
    return add_legend(trend.figure)
