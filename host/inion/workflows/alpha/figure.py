from inion.figures.plot import Plot
from inion.figures.trends import mark_thirds, over_time, two_panels
from inion.workflows.alpha.result import AlphaResult


def alpha_figure(result: AlphaResult) -> Plot:
    plot, upper, lower = two_panels(result, "Posterior alpha")
    points = over_time(upper, result, result.windows, "posterior_log_alpha_power", "log10 alpha (µV²)")
    states = [window.alpha_state for window in result.windows]
    mark_thirds(upper, points, states, list(result.alpha_dynamics.state_counts))
    over_time(lower, result, result.windows, "envelope_uv", "Envelope (µV)")
    return plot
