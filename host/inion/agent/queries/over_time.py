"""A query about a moment or a span: of an evoked response, of a change around markers, or of a recording's windows."""

from collections.abc import Sequence
from statistics import median
from typing import Any

from inion.agent.queries.figures import Figures, band_of
from inion.agent.queries.query import Query
from inion.agent.queries.sentences import amount, title
from inion.plural import counted

_MOST_SENTENCES = 8
# The measures that are of that time, or else the answer itself, and the options that would compute what it lacks.
Timed = tuple[list[str], list[str], dict[str, list[Any]]]


def _peaks(query: Query, waves: Any, measures: Sequence[str]) -> list[str]:
    peaks = [each for each in waves.peaks if each.measure in measures]
    peaks = [each for each in peaks if not query.channels or each.channel in query.channels]
    is_difference = query.is_difference or len(query.levels) > 1
    peaks = [each for each in peaks if all(level in each.wave for level in query.levels)]
    peaks = [each for each in peaks if ("−" in each.wave) == is_difference] or peaks
    return [
        f"In {title(each.measure).replace('the mean amplitude', 'the window')}, {each.wave} peaks at {each.channel} "
        f"after {each.latency_s * 1000:.0f} ms, at {each.amplitude_uv:+.2f} µV."
        for each in sorted(peaks, key=lambda each: -abs(each.amplitude_uv))[:_MOST_SENTENCES]
    ] or ["That average has no peak there."]


def _on_the_waves(query: Query, waves: Any, time_s: float) -> list[str]:
    if not waves.times_s[0] <= time_s <= waves.times_s[-1]:
        return [f"The epochs run from {waves.times_s[0]:.2f} to {waves.times_s[-1]:.2f} s."]
    at = min(range(len(waves.times_s)), key=lambda index: abs(waves.times_s[index] - time_s))
    return [
        f"At {waves.times_s[at] * 1000:.0f} ms, the average of {name} at {channel} is {values_uv[at]:+.2f} µV."
        for name, average in waves.conditions.items()
        for channel, values_uv in average.mean_uv.items()
        if name in (query.levels or [name]) and channel in (query.channels or [channel])
    ][:_MOST_SENTENCES]


def _in_windows(result: Any, start_s: float, end_s: float | None) -> list[str]:
    length_s = result.settings.window_s
    if start_s >= result.recording.duration_s:
        return [f"This recording is {result.recording.duration_s:g} s long."]
    nearest = min(result.windows, key=lambda each: abs(each.start_sec + length_s / 2 - start_s))
    inside = [each for each in result.windows if end_s and start_s <= each.start_sec <= end_s - length_s] or [nearest]
    when = f"From {inside[0].start_sec:g} to {inside[-1].start_sec + length_s:g} s"
    if not (valid := [each for each in inside if each.valid]):
        return [f"{when} no window passed the quality checks, so there is no value."]
    power = amount("log_alpha_power", median(each.posterior_log_alpha_power for each in valid))
    return [f"{when}, posterior alpha power is {power}, as the median of {counted(len(valid), 'valid window')}."]


def at_a_time(query: Query, figures: Figures, measures: Sequence[str]) -> Timed:
    waves, (start_s, end_s) = figures.waves, query.time_s or (0.0, None)
    if windows_s := getattr(waves, "windows_s", None):
        named = measures if query.kinds else list(windows_s)
        fitting = [name for name in named if not query.time_s or windows_s.get(name) == (start_s, end_s)]
        is_of_the_waves = hasattr(waves, "peaks") and ("latency" in query.kinds or end_s is None)
        if is_of_the_waves and query.people and len(figures.people) > 1:
            return [], ["The group's result has only the grand average's waves. Ask that person's own result."], {}
        if is_of_the_waves and fitting:
            return [], _peaks(query, waves, fitting), {}
        if is_of_the_waves and end_s is None:
            return [], _on_the_waves(query, waves, start_s), {}
        if fitting:
            return fitting, [], {}
        held = ", ".join(dict.fromkeys(f"{low:g} to {high:g} s" for low, high in windows_s.values()))
        said = [f"That time was not measured. This result has the mean over {held}."]
        return [], said, {"amplitude_window": [(start_s, end_s)]} if end_s else {}
    is_of_alpha = [band_of(name) for name in measures] == ["alpha"] and not query.channels
    if is_of_alpha and hasattr(figures.whole, "posterior"):
        return [], _in_windows(figures.whole, start_s, end_s), {}
    said = ["This result has that for all the time that was analysed, and not for a part of it."]
    return [], said, {"crop": [(start_s, end_s)]} if end_s else {}
