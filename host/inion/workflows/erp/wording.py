from collections import Counter
from collections.abc import Iterable

from inion.analysis.conditions import interval_in_words
from inion.quality.checks import title_of
from inion.results.description import Description, Table, p_in_words
from inion.workflows.erp.compute import PERMUTATIONS
from inion.workflows.erp.result import ErpResult, Evoked, EvokedDifference, EvokedTrial, KnownTiming

_REASONS = {"edge": "past an end of the signal", "peak_to_peak": "too large a swing"}


def describe(result: ErpResult) -> Description:
    erp = result.erp
    differences = [_finding(each) for each in erp.differences]
    counts = "; ".join(f"{each.trial_count:,} of {name}" for name, each in erp.conditions.items())
    averaged = f"Trials averaged: {counts}."
    kept = sum(trial.valid for trial in result.trials)
    rejected = f" Trials rejected: {why}." if (why := _reasons(result.trials)) else ""
    start_ms, end_ms = (round(1000 * time_s) for time_s in (erp.times_s[0], erp.times_s[-1]))
    baseline = ", less their mean up to the marker" if sum(time_s <= 0 for time_s in erp.times_s) > 1 else ""
    return Description(
        findings=[*differences, averaged],
        measurements=[_trials_table(result), _spans_table(erp), _amplitudes_table(result)],
        limits=[
            _timing(erp.marker_timing),
            "The test allows for every site and time of one difference, but not for several differences. Intervals "
            "hold for each point or window alone, so choose the window before you look.",
            "This describes one person's trials. Sign and size depend on the reference, and a high-pass filter above "
            "0.1 Hz distorts slow waves.",
        ],
        methods=[
            f"With gaps and faults bridged, the signal was band-passed at {erp.filter_hz[0]:g}-{erp.filter_hz[1]:g} Hz "
            "by a zero-phase Hamming-window FIR filter.",
            f"Epochs at {', '.join(erp.sites)} run from {start_ms} to {end_ms} ms{baseline}. One was rejected if it "
            "touched a fault, a gap or a span marked as bad, or if any site swung by over "
            f"{erp.most_peak_to_peak_uv:g} µV.",
            "Intervals are Student's over trials, and Welch's for differences. Each difference was tested by its "
            f"largest t over all sites and times after the marker, against {PERMUTATIONS} seeded shuffles within each "
            "recording.",
        ],
        conditions=list(erp.conditions),
        yields={"": f"{kept:,} of {len(result.trials):,} trials were averaged"},
        answers={"evoked": " ".join(differences), "trials": averaged + rejected, "timing": _timing(erp.marker_timing)},
    )


def _finding(difference: EvokedDifference) -> str:
    verdict = "differs from" if difference.significant else "is not shown to differ from"
    return (
        f"The response to {difference.condition} {verdict} that to {difference.baseline} "
        f"({p_in_words(difference.p_value)}, allowing for all sites and times). The difference is clearest at "
        f"{difference.peak_channel}, {1000 * difference.peak_time_s:.0f} ms after the marker: "
        f"{difference.peak_uv:+.1f} µV."
    )


def _timing(timing: KnownTiming) -> str:
    if timing.from_trigger:
        return "The markers came from the trigger input, so each lies on its own sample."
    if timing.delay_s is None:
        return (
            "The delay and jitter of the markers were not measured. A screen and a radio can delay them by tens of "
            "milliseconds, which shifts every latency here, and jitter flattens peaks."
        )
    jitter = "was not measured" if timing.jitter_s is None else f"is {1000 * timing.jitter_s:.1f} ms (SD)"
    return f"The markers were moved by their delay of {1000 * timing.delay_s:.1f} ms. Their jitter {jitter}."


def _reasons(trials: Iterable[EvokedTrial]) -> str:
    reasons = Counter(trial.reason for trial in trials if trial.reason)
    return ", ".join(f"{count:,} {_REASONS.get(reason) or title_of(reason)}" for reason, count in reasons.most_common())


def _trials_table(result: ErpResult) -> Table:
    rows = []
    for name, average in result.erp.conditions.items():
        why = _reasons(trial for trial in result.trials if trial.condition == name)
        rows.append((name, f"{average.trial_count:,}", f"{average.rejected_count:,}", why))
    return Table(("Condition", "Trials kept", "Rejected", "Why"), rows)


def _spans_table(erp: Evoked) -> Table:
    rows = []
    for difference in erp.differences:
        by_site: dict[str, list[str]] = {}
        for span in difference.significant_spans:
            by_site.setdefault(span.channel, []).append(f"{1000 * span.start_s:.0f}-{1000 * span.end_s:.0f}")
        rows += [
            (f"{difference.condition} − {difference.baseline}", site, ", ".join(its)) for site, its in by_site.items()
        ]
    return Table(("Difference", "Site", "Significant at (ms)"), rows)


def _amplitudes_table(result: ErpResult) -> Table:
    contrasts = {(each.measure, each.channel, each.condition): each for each in result.contrasts}
    rows = []
    for each in result.erp.amplitudes:
        contrast = contrasts.get((each.measure, each.channel, each.condition))
        rows.append(
            (
                each.measure.removeprefix("amplitude_uv_").removesuffix("ms").replace("_", "-"),
                each.channel,
                each.condition,
                f"{each.mean_uv:+.2f} ({interval_in_words(each.interval_95, '+.2f')})",
                f"{contrast.difference:+.2f} ({interval_in_words(contrast.interval_95, '+.2f')})" if contrast else "",
            )
        )
    return Table(("Window (ms)", "Site", "Condition", "Mean µV (95% interval)", "Difference from the baseline"), rows)
