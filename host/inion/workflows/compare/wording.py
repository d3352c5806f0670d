from inion.measures.window_wording import excluded_answer, window_yield
from inion.measures.windows import Posterior
from inion.results.description import Description, Table, shown
from inion.workflows.compare.result import CompareResult, MedianDifference


def describe(result: CompareResult) -> Description:
    contrast, rest, task = result.contrast, result.rest.posterior, result.task.posterior
    power = contrast.posterior_log_alpha_power
    ratio = f"{power.task_to_rest_power_ratio:.2f} times"
    finding = (
        f"Posterior alpha power in Task is {ratio} that in Rest. One recording of each cannot tell an effect from "
        "drift: to test it, record alternating blocks and use --workflow conditions."
    )
    rows = [
        ["Alpha power (µV²)", shown(10**power.rest_median), shown(10**power.task_median), ratio],
        _row("log10 alpha power (µV²)", power),
        _row("Alpha peak (Hz)", contrast.alpha_peak_hz) if contrast.alpha_peak_hz else _lone_peak_row(rest, task),
        _row("Absolute asymmetry", contrast.alpha_asymmetry_magnitude),
    ]
    return Description(
        findings=[finding],
        measurements=[Table(("Median of valid windows", "Rest", "Task", "Task against Rest"), rows)],
        limits=["This describes one pair of recordings. It shows no cause, and says nothing of other people or days."],
        methods=[rest.methods, "The medians of the valid windows were set side by side, with no test."],
        sites=rest.channels,
        yields={"Rest": window_yield(rest), "Task": window_yield(task)},
        answers={"contrast": finding, "excluded": f"Rest: {excluded_answer(rest)} Task: {excluded_answer(task)}"},
    )


def _lone_peak_row(rest: Posterior, task: Posterior) -> list[str]:
    """A clear peak in one recording is shown even when the other has none to compare it with."""
    peaks_hz = rest.median_alpha_peak_hz, task.median_alpha_peak_hz
    return ["Alpha peak (Hz)", *("no peak" if hz is None else f"{hz:.3f}" for hz in peaks_hz), "not measured"]


def _row(name: str, difference: MedianDifference | None) -> list[str]:
    if difference is None:
        return [name, *["not measured"] * 3]
    return [
        name,
        f"{difference.rest_median:.3f}",
        f"{difference.task_median:.3f}",
        f"{difference.task_minus_rest:+.3f}",
    ]
