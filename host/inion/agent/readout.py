"""A result's summary in sentences. Every number here is copied from the engine's result."""

from typing import Any

from inion.agent.summary import Summary
from inion.analysis.checks import CHECKS

_TITLES = {check.name: check.title for check in CHECKS}
_WARNINGS_SAID = 4


def _stretches(runs: list[dict[str, Any]]) -> str:
    return ", ".join(
        f"{run['start_sec']:g} to {run['end_sec']:g} s" + (f" of trial {run['trial']}" if run["trial"] else "")
        for run in runs
    )


def _channels(names: list[str]) -> str:
    return " and ".join(names) if len(names) < 3 else "several channels"


def _quality(summary: Summary) -> list[str]:
    quality, derived = summary["quality"], summary["derived"]
    said = [
        f"Quality status is {quality['status']}: {quality['retention_rate']:.1%} of the samples were kept "
        f"({quality['clean_sample_count']} of {quality['checked_sample_count']}), and {derived['lost_sample_count']} "
        f"were lost, in {derived['gap_count']} gap(s)."
    ]
    if derived["rejection_causes"]:
        causes = ", ".join(
            f"{_TITLES.get(cause['check'], 'a bad channel')} on {_channels(cause['channels'])} ({cause['seconds']} s)"
            for cause in derived["rejection_causes"][:3]
        )
        said.append(
            f"{derived['rejected_second_count']} s were rejected, mostly for {causes}; "
            f"the longest such stretches are {_stretches(derived['rejected_stretches'])}."
        )
    if posterior := summary.get("posterior"):
        said.append(
            f"{posterior['excluded_window_count']} of {posterior['window_count']} windows were excluded for quality"
            + (", and are blank in the plot." if posterior["excluded_window_count"] else ", so the plot has no gap.")
        )
    return said


def _peak(hz: float | None) -> str:
    return "no alpha peak stands above the background" if hz is None else f"the alpha peak is at {hz:g} Hz"


def _findings(summary: Summary) -> list[str]:
    said = []
    if psd := summary.get("psd"):
        powers = ", ".join(f"{band} {power:g} µV²" for band, power in psd["band_power_uv2"].items())
        said.append(f"Band power is {powers}; {_peak(psd['alpha_peak_hz'])}.")
    if posterior := summary.get("posterior"):
        peak = _peak(posterior["median_alpha_peak_hz"])
        said.append(f"Median posterior alpha power is {posterior['median_alpha_power']:g} µV², and {peak}.")
        if (asymmetry := posterior["mean_asymmetry_right_minus_left"]) is not None:
            said.append(f"Mean asymmetry, right minus left, is {asymmetry:g}.")
    if dynamics := summary.get("alpha_dynamics"):
        strongest, weakest = (dynamics[f"{name}_window"] for name in ("strongest", "weakest"))
        said.append(f"Alpha is strongest at {_place(strongest)} and weakest at {_place(weakest)}.")
    if load := summary.get("load"):
        said.append(
            "The valid windows are " + ", ".join(f"{n} {label}" for label, n in load["class_counts"].items()) + "."
        )
        if runs := summary["derived"]["high_load_stretches"]:
            said.append(f"The longest stretches of high load are {_stretches(runs)}.")
    if contrast := summary.get("contrast"):
        power = contrast["posterior_log_alpha_power"]
        interval = " (95% interval {:g} to {:g})".format(*power["interval_95"]) if power["interval_95"] else ""
        said.append(
            f"Posterior alpha power in Task is {power['task_to_rest_power_ratio']:g} times that in Rest: "
            f"task minus rest is {power['task_minus_rest']:g} in log power{interval}."
        )
    return said


def _place(window: dict[str, Any]) -> str:
    return f"{window['start_sec']:g} s" + (f" of trial {window['trial']}" if window["trial"] else "")


def readout(summary: Summary) -> list[str]:
    """Quality first, then the workflow's figures, then the warnings."""
    said = ["This signal is synthetic."] if summary["recording"]["synthetic"] else []
    if "contrast" in summary:
        for name in ("rest", "task"):
            first, *others = _quality(summary[name])
            said += [f"{name.title()}: {first}", *others]
    else:
        said += _quality(summary)
    warnings, advised = [], set()
    for warning in (*summary["quality"]["warnings"], *summary["warnings"]):
        # Several warnings often share one cause and remedy.
        finding, mark, advice = warning.partition(" Likely cause:")
        warnings.append(finding if advice in advised else finding + mark + advice)
        advised.add(advice)
    said += _findings(summary) + [f"Warning: {warning}" for warning in warnings[:_WARNINGS_SAID]]
    return said + (["The report has more warnings."] if len(warnings) > _WARNINGS_SAID else [])
