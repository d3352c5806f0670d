from inion.measures.permutation import LEAST_PEOPLE, PERMUTATIONS
from inion.results.contrast import interval_in_words
from inion.results.description import Description, Table, p_in_words
from inion.results.trials import counts_table, reasons_in_words, rejected_epochs, rejection_rule
from inion.workflows.erp.result import ErpResult, Evoked, EvokedDifference


def describe(result: ErpResult) -> Description:
    erp = result.erp
    differences = [_finding(each) for each in erp.differences] or _largest_peak(erp)
    counts = "; ".join(f"{each.trial_count:,} of {name}" for name, each in erp.conditions.items())
    averaged = f"Trials averaged: {counts}."
    kept = sum(trial.valid for trial in result.trials)
    rejected = f" Trials rejected: {why}." if (why := reasons_in_words(result.trials)) else ""
    start_ms, end_ms = (round(1000 * time_s) for time_s in (erp.times_s[0], erp.times_s[-1]))
    baseline = ", less their mean up to the marker" if sum(time_s <= 0 for time_s in erp.times_s) > 1 else ""
    return Description(
        findings=[*differences, averaged],
        measurements=[
            counts_table(result.trials, erp.conditions),
            _spans_table(erp),
            _amplitudes_table(result),
            _peaks_table(erp),
        ],
        limits=[
            erp.marker_timing.in_words(),
            "The test allows for every site and time of one difference, but not for several differences. Intervals "
            "hold for each point or window alone, so choose the window before you look.",
            "This describes one person's trials. Sign and size depend on the reference, and a high-pass filter above "
            "0.1 Hz distorts slow waves.",
        ],
        sites=erp.sites,
        methods=[
            f"Epochs run from {start_ms} to {end_ms} ms{baseline}.",
            *rejection_rule(erp.most_peak_to_peak_uv, result.settings),
        ],
        tests=[
            "Intervals are Student's over trials, and Welch's for differences. Each difference was tested by its "
            f"largest t over all sites and times after the marker, against {PERMUTATIONS} seeded shuffles within each "
            "recording.",
        ],
        conditions=list(erp.conditions),
        rejected_epochs=rejected_epochs(result.trials, (erp.times_s[0], erp.times_s[-1])),
        yields={"": f"{kept:,} of {len(result.trials):,} trials were averaged"},
        answers={
            "evoked": " ".join(differences),
            "trials": averaged + rejected,
            "timing": erp.marker_timing.in_words(),
        },
    )


def describe_group(erp: Evoked) -> Description:
    test = (
        f"Each difference wave was tested by its largest t over all sites and times after the marker, against "
        f"{PERMUTATIONS} seeded flips of the people's signs (between groups, about the groups' common mean)."
    )
    was_tested = any((difference.people or 0) >= LEAST_PEOPLE for difference in erp.differences)
    return Description(
        findings=[_group_finding(difference) for difference in erp.differences] or _largest_peak(erp),
        measurements=[_spans_table(erp), _peaks_table(erp)],
        limits=[
            erp.marker_timing.in_words(),
            "The test of a difference wave allows for every site and time, but not for several differences.",
        ],
        tests=[test] if was_tested else [],
    )


def _peaks_table(erp: Evoked) -> Table:
    windows = {measure: _window_ms(measure, erp) for measure in erp.windows_s}
    rows = [
        (windows[peak.measure], peak.wave, peak.channel, f"{1000 * peak.latency_s:.0f}", f"{peak.amplitude_uv:+.2f}")
        for peak in erp.peaks
    ]
    return Table(("Window (ms)", "Wave", "Site", "Peak at (ms)", "µV"), rows)


def _window_ms(measure: str, erp: Evoked) -> str:
    return "-".join(f"{1000 * time_s:g}" for time_s in erp.windows_s[measure])


def _finding(difference: EvokedDifference) -> str:
    verdict = "differs from" if difference.significant else "is not shown to differ from"
    return (
        f"The response to {difference.condition} {verdict} that to {difference.baseline} "
        f"({p_in_words(difference.p_value)}, allowing for all sites and times). The difference is clearest at "
        f"{difference.peak_channel}, {1000 * difference.peak_time_s:.0f} ms after the marker: "
        f"{difference.peak_uv:+.1f} µV."
    )


def _group_finding(difference: EvokedDifference) -> str:
    if (difference.people or 0) < LEAST_PEOPLE:
        return (
            f"{difference.people} people are too few to test {difference.condition} against {difference.baseline} over "
            f"all sites and times, which takes {LEAST_PEOPLE}."
        )
    return f"Across {difference.people} people: {_finding(difference)}"


def _largest_peak(erp: Evoked) -> list[str]:
    """What there is to say of a response that has nothing to be compared with."""
    return [
        f"The response to {peak.wave} has its largest peak at {peak.channel}, {1000 * peak.latency_s:.0f} ms after the "
        f"marker: {peak.amplitude_uv:+.1f} µV."
        for peak in sorted(erp.peaks, key=lambda peak: abs(peak.amplitude_uv))[-1:]
    ]


def _spans_table(erp: Evoked) -> Table:
    rows = []
    for difference in erp.differences:
        by_site: dict[str, list[str]] = {}
        for span in difference.significant_spans:
            by_site.setdefault(span.channel, []).append(f"{1000 * span.start_s:.0f}-{1000 * span.end_s:.0f}")
        rows += [
            (f"{difference.condition} − {difference.baseline}", site, ", ".join(spans))
            for site, spans in by_site.items()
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
