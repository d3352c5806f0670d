from inion.analysis.window_wording import excluded_answer, window_methods, window_yield
from inion.measures.windows import Posterior
from inion.results.description import Description, Table, shown
from inion.workflows.compare.result import CompareResult, MedianDifference, PowerDifference


def describe(result: CompareResult) -> Description:
    contrast, rest, task = result.contrast, result.rest.posterior, result.task.posterior
    finding = _finding(contrast.posterior_log_alpha_power)
    rows = [
        _ratio_row(contrast.posterior_log_alpha_power),
        _row("log10 alpha power (µV²)", contrast.posterior_log_alpha_power),
        _row("Alpha peak (Hz)", contrast.alpha_peak_hz) if contrast.alpha_peak_hz else _lone_peak_row(rest, task),
        _row("Absolute asymmetry", contrast.alpha_asymmetry_magnitude),
    ]
    return Description(
        findings=[finding],
        measurements=[Table(("Median of valid windows", "Rest", "Task", "Task against Rest", "95% interval"), rows)],
        limits=[
            "This describes one pair of recordings. It shows no cause, and says nothing of other people or days.",
            "The interval covers variation within these recordings, not between sessions or electrode fittings.",
            "Slow drift makes the interval too narrow. Alternating blocks, analysed as conditions, allow for it.",
        ],
        methods=[
            window_methods(rest, result),
            "Medians of valid windows were compared, with 95% intervals from a circular block bootstrap "
            "(1,000 seeded resamples, blocks of at least two window lengths) and Student's t.",
        ],
        yields={"Rest": window_yield(rest), "Task": window_yield(task)},
        answers={"contrast": finding, "excluded": f"Rest: {excluded_answer(rest)} Task: {excluded_answer(task)}"},
    )


def _finding(power: PowerDifference) -> str:
    text = f"Posterior alpha power in Task is {power.task_to_rest_power_ratio:.2f} times that in Rest"
    if power.interval_95 is None:
        return f"{text}, with too few windows for an interval."
    low, high = (10**limit for limit in power.interval_95)
    verdict = "lower in Task" if high < 1 else "higher in Task" if low > 1 else "not shown to differ"
    return f"{text} (95% interval {low:.2f} to {high:.2f}): alpha is {verdict}."


def _ratio_row(power: PowerDifference) -> list[str]:
    """On the scale of the finding."""
    interval = "{:.2f} to {:.2f} times".format(*(10**end for end in power.interval_95)) if power.interval_95 else None
    medians = (shown(10**median) for median in (power.rest_median, power.task_median))
    return ["Alpha power (µV²)", *medians, f"{power.task_to_rest_power_ratio:.2f} times", interval or "not estimated"]


def _lone_peak_row(rest: Posterior, task: Posterior) -> list[str]:
    """A clear peak in one recording is shown even when the other has none to compare it with."""
    peaks_hz = rest.median_alpha_peak_hz, task.median_alpha_peak_hz
    return ["Alpha peak (Hz)", *("no peak" if hz is None else f"{hz:.3f}" for hz in peaks_hz), *["not measured"] * 2]


def _row(name: str, difference: MedianDifference | None) -> list[str]:
    if difference is None:
        return [name, *["not measured"] * 4]
    interval = difference.interval_95
    return [
        name,
        *(f"{value:.3f}" for value in (difference.rest_median, difference.task_median)),
        f"{difference.task_minus_rest:+.3f}",
        f"{interval[0]:.3f} to {interval[1]:.3f}" if interval else "not estimated",
    ]
