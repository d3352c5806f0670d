from inion.measures.window_wording import (
    window_answers,
    window_findings,
    window_table_rows,
    window_yield,
)
from inion.results.description import Description, Table
from inion.results.stretches import longest_stretches, stretches_in_words
from inion.workflows.load.compute import WEIGHTS
from inion.workflows.load.result import LoadResult


def describe(result: LoadResult) -> Description:
    posterior, settings, counts = result.posterior, result.settings, result.load.class_counts
    findings = window_findings(posterior)
    if not posterior.is_steady:
        findings.append(
            "Windows labelled high mostly have less alpha than the rest, as visual effort or open eyes give."
        )
    rows = window_table_rows(posterior, result.windows)
    rows += [(f"Windows labelled {label}", str(count)) for label, count in counts.items()]

    weights = ", ".join(f"{weight:+g}" for weight in WEIGHTS.values())
    methods = [
        posterior.methods,
        "Log alpha power, peak frequency and absolute asymmetry were scaled by median and MAD, clipped to ±3, "
        f"weighted ({weights}) and split at the tertiles.",
        "A window with no peak or asymmetry was scored as having the median one.",
    ]

    high = [(window.trial, window.start_sec) for window in result.windows if window.label == "high"]
    stretches = longest_stretches(high, settings.step_s, settings.window_s)
    answers = window_answers(posterior)
    answers["labels"] = f"The valid windows are {', '.join(f'{count} {label}' for label, count in counts.items())}."
    if posterior.is_steady:
        answers["labels"] = "No window is labelled: the windows differ by no more than the noise of the estimate."
    if stretches:
        answers["high"] = f"The longest stretches of high load are {stretches_in_words(stretches)}."
    return Description(
        findings=findings,
        measurements=[Table(("Over valid windows", ""), rows)],
        limits=[
            "Load is relative within this recording, and is not a validated measure of mental state.",
            "The labels are thirds of this recording. They cannot be compared across recordings or people.",
        ],
        methods=methods,
        sites=posterior.channels,
        yields={"": window_yield(posterior)},
        answers=answers,
        derived={"high_load_stretches": stretches},
    )
