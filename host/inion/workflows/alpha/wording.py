from inion.measures.window_wording import (
    window_answers,
    window_findings,
    window_table_rows,
    window_yield,
)
from inion.results.description import Description, Table, shown
from inion.workflows.alpha.result import AlphaResult, AlphaWindowRow


def _place(window: AlphaWindowRow) -> str:
    return f"{window.start_sec:g} s" + (f" of trial {window.trial}" if window.trial else "")


def describe(result: AlphaResult) -> Description:
    posterior, dynamics = result.posterior, result.alpha_dynamics
    strongest, weakest = dynamics.strongest_window, dynamics.weakest_window
    rows = [
        *window_table_rows(posterior, result.windows),
        *((f"Windows of {state.replace('_', ' ')}", str(count)) for state, count in dynamics.state_counts.items()),
        ("Strongest window", f"{shown(strongest.posterior_alpha_power)} µV² from {_place(strongest)}"),
        ("Weakest window", f"{shown(weakest.posterior_alpha_power)} µV² from {_place(weakest)}"),
    ]
    extremes = f"Alpha is strongest at {_place(strongest)} and weakest at {_place(weakest)}."
    return Description(
        findings=window_findings(posterior),
        measurements=[Table(("Over valid windows", ""), rows)],
        limits=["The states are thirds of this recording alone. Alpha is not a measure of attention, fatigue or mood."],
        methods=[
            posterior.methods,
            "States are the tertiles of log alpha power, and suppression is the median less the window.",
        ],
        sites=posterior.channels,
        yields={"": window_yield(posterior)},
        answers=window_answers(posterior) | {"extremes": extremes},
    )
