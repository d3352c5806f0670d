from inion.figures.plot import Plot, Rules
from inion.figures.trends import mark_thirds, over_time, two_panels
from inion.workflows.load.result import LoadResult


def load_figure(result: LoadResult) -> Plot:
    plot, upper, lower = two_panels(result, "Relative load")
    thresholds = [result.load.low_max_score, result.load.medium_max_score]
    upper.marks.append(Rules("#888888", 0.8, ":", y=thresholds))
    points = over_time(upper, result, result.windows, "composite_score", "Composite score")
    mark_thirds(upper, points, [window.label for window in result.windows], list(result.load.class_counts))
    over_time(lower, result, result.windows, "posterior_log_alpha_power", "log10 alpha (µV²)")
    return plot
