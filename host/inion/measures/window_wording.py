"""What the workflows on posterior alpha all say of their windows."""

from collections.abc import Sequence

from inion.measures.windows import Posterior, WindowRow
from inion.results.description import shown


def window_yield(posterior: Posterior) -> str:
    valid, count = posterior.valid_window_count, posterior.window_count
    return f"{valid:,} of {count:,} windows are valid ({valid / count:.1%})"


def window_findings(posterior: Posterior) -> list[str]:
    peak_hz = posterior.median_alpha_peak_hz
    peak = "no alpha peak stands out" if peak_hz is None else f"the median peak is at {peak_hz:.2f} Hz"
    found = [f"Median posterior alpha power is {shown(posterior.median_alpha_power)} µV², and {peak}."]
    if posterior.is_steady:
        found.append("The power is steady: nothing here shows that one part of the recording differs from another.")
    elif posterior.spread:
        found.append("The power varies between windows by more than estimation noise.")
    return found


def window_table_rows(posterior: Posterior, windows: Sequence[WindowRow]) -> list[tuple[str, str]]:
    peak = "none stands out"
    count = sum(window.alpha_peak_hz is not None for window in windows)
    if posterior.median_alpha_peak_hz is not None:
        peak = f"{posterior.median_alpha_peak_hz:.2f} Hz ({count:,} of {posterior.valid_window_count:,} have a peak)"
    rows = [
        ("Sites", ", ".join(posterior.channels)),
        ("Median posterior alpha power", shown(posterior.median_alpha_power, unit=" µV²")),
        ("Median alpha peak", peak),
        ("Mean asymmetry, right − left", shown(posterior.mean_asymmetry_right_minus_left, "+.3f")),
    ]
    if spread := posterior.spread:
        rows.append(("SD of log10 alpha", f"{spread.observed_sd:.3f} (noise alone: {spread.estimation_noise_sd:.3f})"))
    return rows


def peak_clause(peak_hz: float | None) -> str:
    return "no alpha peak stands above the background" if peak_hz is None else f"the alpha peak is at {peak_hz:.4g} Hz"


def excluded_answer(posterior: Posterior) -> str:
    excluded = posterior.excluded_window_count
    ending = "and are blank in the plot" if excluded else "so the plot has no gap"
    return f"{excluded} of {posterior.window_count} windows were excluded for quality, {ending}."


def window_answers(posterior: Posterior) -> dict[str, str]:
    power = shown(posterior.median_alpha_power)
    answers = {
        "excluded": excluded_answer(posterior),
        "alpha": f"Median posterior alpha power is {power} µV², and {peak_clause(posterior.median_alpha_peak_hz)}.",
    }
    if (asymmetry := posterior.mean_asymmetry_right_minus_left) is not None:
        answers["asymmetry"] = f"Mean asymmetry, right minus left, is {asymmetry:.4g}."
    return answers
