"""A result's summary in sentences. Every number here is copied from the engine's result."""

from collections.abc import Sequence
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


def _peak(hz: float | None) -> str:
    return "no alpha peak stands above the background" if hz is None else f"the alpha peak is at {hz:g} Hz"


def _place(window: dict[str, Any]) -> str:
    return f"{window['start_sec']:g} s" + (f" of trial {window['trial']}" if window["trial"] else "")


def _signal_figures(summary: Summary) -> dict[str, str]:
    recording, quality, derived = summary["recording"], summary["quality"], summary["derived"]
    said = {
        "recording": f"This recording is {recording['duration_s']:g} s long, at {recording['rate_hz']:g} Hz.",
        "status": f"Quality status is {quality['status']}: {quality['retention_rate']:.1%} of the samples were kept.",
        "lost": f"{derived['lost_sample_count']:,} samples were lost, in {derived['gap_count']} gap(s)."
        if derived["gap_count"]
        else "No sample was lost.",
    }
    if derived["rejection_causes"]:
        causes = " and ".join(
            f"{_TITLES.get(cause['check'], 'a bad channel')}"
            + ("" if cause["check"] == "gap" else f" on {_channels(cause['channels'])}")
            + f" ({cause['seconds']} s)"
            for cause in derived["rejection_causes"][:3]
        )
        said["causes"] = f"{derived['rejected_second_count']} s were rejected, mostly for {causes}."
        said["rejected"] = f"The longest rejected stretches are {_stretches(derived['rejected_stretches'])}."
    if posterior := summary.get("posterior"):
        ending = "and are blank in the plot" if posterior["excluded_window_count"] else "so the plot has no gap"
        said["excluded"] = (
            f"{posterior['excluded_window_count']} of {posterior['window_count']} windows were excluded for quality, "
            f"{ending}."
        )
    return said


def _figures(summary: Summary) -> dict[str, str]:
    """Each sentence that this result can give, by the name that an entry's `figures` uses."""
    if contrast := summary.get("contrast"):
        rest, task = _signal_figures(summary["rest"]), _signal_figures(summary["task"])
        sides = {"Rest": rest, "Task": task}.items()
        said = {name: " ".join(f"{side}: {its[name]}" for side, its in sides if its.get(name)) for name in rest | task}
        power = contrast["posterior_log_alpha_power"]
        interval = " (95% interval {:g} to {:g})".format(*power["interval_95"]) if power["interval_95"] else ""
        said["contrast"] = (
            f"Posterior alpha power in Task is {power['task_to_rest_power_ratio']:g} times that in Rest: "
            f"task minus rest is {power['task_minus_rest']:g} in log power{interval}."
        )
        return said
    said = _signal_figures(summary)
    if psd := summary.get("psd"):
        powers = ", ".join(f"{band} {power:g} µV²" for band, power in psd["band_power_uv2"].items())
        said["bands"] = f"Band power is {powers}; {_peak(psd['alpha_peak_hz'])}."
    if posterior := summary.get("posterior"):
        peak = _peak(posterior["median_alpha_peak_hz"])
        said["alpha"] = f"Median posterior alpha power is {posterior['median_alpha_power']:g} µV², and {peak}."
        if (asymmetry := posterior["mean_asymmetry_right_minus_left"]) is not None:
            said["asymmetry"] = f"Mean asymmetry, right minus left, is {asymmetry:g}."
    if dynamics := summary.get("alpha_dynamics"):
        strongest, weakest = (dynamics[f"{name}_window"] for name in ("strongest", "weakest"))
        said["extremes"] = f"Alpha is strongest at {_place(strongest)} and weakest at {_place(weakest)}."
    if load := summary.get("load"):
        counts = ", ".join(f"{count} {label}" for label, count in load["class_counts"].items())
        said["labels"] = f"The valid windows are {counts}."
        if runs := summary["derived"]["high_load_stretches"]:
            said["high"] = f"The longest stretches of high load are {_stretches(runs)}."
    return said


def figures(summary: Summary, names: Sequence[str]) -> dict[str, str]:
    """Those of the named sentences that this result has, in that order."""
    known = _figures(summary)
    return {name: known[name] for name in names if known.get(name)}


def cautions(summary: Summary, said: dict[str, str]) -> list[str]:
    """What must go with any figure of this result, less what `said` has covered."""
    lines = ["This signal is synthetic."] if summary["recording"]["synthetic"] else []
    lines += [] if "status" in said else [_figures(summary)["status"]]
    causes = {cause["check"] for cause in summary["derived"]["rejection_causes"][:3]} if "causes" in said else set()
    covered = [f": {_TITLES[check]} in " for check in causes & _TITLES.keys()]
    covered += ["samples are missing"] if "lost" in said or "gap" in causes else []
    covered += ["windows were excluded"] if "excluded" in said else []
    findings, remedies = [], []
    for warning in (*summary["quality"]["warnings"], *summary["warnings"]):
        finding, _, advice = warning.partition(" Likely cause:")
        findings += [] if any(part in finding for part in covered) else [finding]
        remedies += [advice.partition("Remedy: ")[2].rstrip(".")] if "Remedy: " in advice else []
    if findings:
        more = ["The report has more warnings."] if len(findings) > _WARNINGS_SAID else []
        lines += ["Warning:", *findings[:_WARNINGS_SAID], *more]
    elif summary["status"] != summary["quality"]["status"]:
        lines.append("The result carries a warning for those windows.")
    # Remedies answer a question about quality, and would only lengthen any other.
    if remedies and "status" in said:
        lines.append(f"Next time: {'; '.join(list(dict.fromkeys(remedies))[:_WARNINGS_SAID])}.")
    return lines
