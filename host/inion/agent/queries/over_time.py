"""A query about a moment or a span: of an evoked response, of a change around markers, or of a recording's windows."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean, median
from typing import Any, NamedTuple

from inion.agent.queries.figures import Figures, band_of
from inion.agent.queries.missing import MOST_SENTENCES, Finding
from inion.agent.queries.query import Query
from inion.agent.queries.sentences import amount, sentence, title
from inion.plural import counted

# The field of a window that holds each measure, where it has no table of `measures`.
_WINDOW_FIELDS = {
    "log_alpha_power": "posterior_log_alpha_power",
    "alpha_peak_hz": "alpha_peak_hz",
    "alpha_asymmetry": "alpha_asymmetry_right_minus_left",
    "load_score": "composite_score",
}
_MOST_STRETCHES = 3
# A course over time is given in this many equal parts.
_PARTS = 4


class TimedValue(NamedTuple):
    """A window or a block of one recording. Its value is None if it was not valid."""

    start_s: float
    end_s: float
    value: float | None
    label: str

    def __str__(self) -> str:
        return f"{self.start_s:g} to {self.end_s:g} s{f' ({self.label})' if self.label else ''}"


def _windows(result: Any, measure: str) -> list[TimedValue]:
    """There are none where recordings were pooled, since a time would then not say which."""
    found = []
    for each in getattr(result, "windows", ()) if len(getattr(result, "parts", dict)()) == 1 else ():
        if hasattr(each, "measures"):
            value, label = (each.measures or {}).get(measure), result.blocks[each.block].condition
        else:
            value = getattr(each, _WINDOW_FIELDS.get(measure, ""), None)
            label = getattr(each, "label" if measure == "load_score" else "alpha_state", None) or ""
        end_s = each.start_sec + result.settings.window_s
        found.append(TimedValue(each.start_sec, end_s, value if each.valid else None, label.replace("_", " ")))
    return found if any(each.value is not None for each in found) else []


def _blocks(result: Any, measure: str) -> list[TimedValue]:
    return [
        TimedValue(
            each.start_sec,
            each.end_sec,
            (each.measures or {}).get(measure),
            f"{each.recording} {each.condition}".strip(),
        )
        for each in getattr(result, "blocks", ())
    ]


def _clearest_differences(waves: Any) -> list[str]:
    return [
        f"{each.condition} differs most clearly from {each.baseline} at {each.peak_channel}, "
        f"{each.peak_time_s * 1000:.0f} ms after the marker: {each.peak_uv:+.2f} µV."
        for each in waves.differences
    ]


def _courses(query: Query, waves: Any, measure: str) -> dict[str, list[float]]:
    """For each condition, a band's change at each time of its map, as the mean of its frequencies and sites."""
    low_hz, high_hz = waves.bands_hz[measure]
    rows = [at for at, hertz in enumerate(waves.freqs_hz) if low_hz <= hertz <= high_hz]
    names = [name for name in waves.conditions if set(name.split("/")) == set(query.levels)]
    courses = {}
    for name in names or waves.conditions:
        maps = [own for site, own in waves.conditions[name].change_db.items() if site in (query.channels or [site])]
        courses[name] = [fmean(own[row][at] for own in maps for row in rows) for at in range(len(waves.times_s))]
    return courses


def _extremes_on_the_maps(query: Query, waves: Any, measure: str) -> list[str]:
    said = []
    for name, course in _courses(query, waves, measure).items():
        after = [(value, time_s) for value, time_s in zip(course, waves.times_s, strict=True) if time_s >= 0]
        value, time_s = max(after) if query.direction == "rise" else min(after)
        extreme = "highest" if query.direction == "rise" else "lowest"
        said.append(f"On the map of {name}, {title(measure)} is {extreme} at {time_s:.2f} s: {value:+.2f} dB.")
    return said[:MOST_SENTENCES]


def in_order_of_time(query: Query, figures: Figures, measures: Sequence[str]) -> Finding:
    """When a measure was at its highest or lowest."""
    measure, waves = measures[0], figures.waves
    is_of_the_average = not (query.people and figures.is_group)
    if hasattr(waves, "peaks") and is_of_the_average:
        is_of_a_wave = len(query.levels) == 1 and not query.is_difference
        return Finding(([] if is_of_a_wave else _clearest_differences(waves)) or _peaks(query, waves, measures))
    if measure in getattr(waves, "bands_hz", ()) and is_of_the_average:
        return Finding(_extremes_on_the_maps(query, waves, measure))
    stretches = _blocks(figures.whole, measure) if "blocks" in query.topics else _windows(figures.whole, measure)
    valid = [each for each in stretches if each.value is not None and (not query.levels or each.label in query.levels)]
    if not valid or query.channels:
        said = ["This result does not say when, since it has that for all the time together."]
        return Finding(said, "alpha" if band_of(measure) == "alpha" and figures.workflow != "alpha" else "")
    if not query.extreme and "blocks" not in query.topics:
        ends_s = [round(stretches[-1].end_s * part / _PARTS) for part in range(_PARTS + 1)]
        return Finding([_in_windows(stretches, measure, *span) for span in pairwise(ends_s)])
    is_lowest = (query.extreme in ("smallest", "lowest")) != (query.direction == "fall")
    if query.extreme:
        valid = sorted(valid, key=lambda each: each.value or 0, reverse=not is_lowest)[: query.count or _MOST_STRETCHES]
    order = f"from the {'lowest' if is_lowest else 'highest'}" if query.extreme else "in order of time"
    entries = [f"{each}, {amount(measure, each.value or 0)}" for each in valid[: 2 * MOST_SENTENCES]]
    return Finding([f"For {title(measure)}, {order}: {'; '.join(entries)}."])


def _peaks(query: Query, waves: Any, measures: Sequence[str]) -> list[str]:
    peaks = [each for each in waves.peaks if each.measure in measures]
    peaks = [each for each in peaks if not query.channels or each.channel in query.channels]
    is_difference = query.is_difference or len(query.levels) > 1
    peaks = [each for each in peaks if set(query.levels) <= set(each.wave.replace(" − ", "/").split("/"))]
    peaks = [each for each in peaks if ("−" in each.wave) == is_difference] or peaks
    return [
        f"In {title(each.measure).replace('the mean amplitude', 'the window')}, {each.wave} peaks at {each.channel} "
        f"after {each.latency_s * 1000:.0f} ms, at {each.amplitude_uv:+.2f} µV."
        for each in sorted(peaks, key=lambda each: (each.wave.count("/"), -abs(each.amplitude_uv)))[:MOST_SENTENCES]
    ] or ["That average has no peak there."]


def nearest(times_s: Sequence[float], time_s: float) -> int:
    return min(range(len(times_s)), key=lambda index: abs(times_s[index] - time_s))


def _at_a_moment(query: Query, waves: Any, measure: str, time_s: float) -> list[str]:
    if not waves.times_s[0] <= time_s <= waves.times_s[-1]:
        return [f"The epochs run from {waves.times_s[0]:.2f} to {waves.times_s[-1]:.2f} s."]
    at = nearest(waves.times_s, time_s)
    if not hasattr(waves, "peaks"):
        return [
            f"At {waves.times_s[at]:.2f} s on the map of {name}, {title(measure)} is {course[at]:+.2f} dB."
            for name, course in _courses(query, waves, measure).items()
        ][:MOST_SENTENCES]
    averages = {name: each for name, each in waves.conditions.items() if name in (query.levels or [name])}
    if query.is_difference or len(query.levels) > 1:
        averages = {f"{each.condition} − {each.baseline}": each for each in waves.differences} | averages
    return [
        f"At {waves.times_s[at] * 1000:.0f} ms, the average of {name} at {channel} is {values_uv[at]:+.2f} µV."
        for name, average in averages.items()
        for channel, values_uv in average.mean_uv.items()
        if channel in (query.channels or [channel])
    ][:MOST_SENTENCES]


def _in_windows(windows: Sequence[TimedValue], measure: str, start_s: float, end_s: float | None) -> str:
    if start_s >= windows[-1].end_s:
        return f"The last window ends at {windows[-1].end_s:g} s."
    closest = windows[nearest([(each.start_s + each.end_s) / 2 for each in windows], start_s)]
    inside = [each for each in windows if end_s and start_s <= each.start_s and each.end_s <= end_s] or [closest]
    if not (values := [each.value for each in inside if each.value is not None]):
        return f"From {inside[0].start_s:g} to {inside[-1].end_s:g} s no window passed the quality checks."
    if len(inside) == 1:
        return f"In the window from {inside[0]}, {title(measure)} is {amount(measure, values[0])}."
    value = f"{amount(measure, median(values))}, as the median of {counted(len(values), 'valid window')}"
    return sentence(f"from {inside[0].start_s:g} to {inside[-1].end_s:g} s, {title(measure)} is {value}")


def _around_markers(query: Query, figures: Figures, measures: Sequence[str]) -> Finding | list[str]:
    waves, (start_s, end_s) = figures.waves, query.time_s or (0.0, None)
    named = measures if query.kinds else list(waves.windows_s)
    fitting = [name for name in named if not query.time_s or waves.windows_s.get(name) == (start_s, end_s)]
    is_of_the_waves = "latency" in query.kinds or end_s is None
    if is_of_the_waves and query.people and figures.is_group:
        return Finding(["The group's result has only the grand average's waves. Ask that person's own result."])
    if is_of_the_waves and fitting and hasattr(waves, "peaks"):
        return Finding(_peaks(query, waves, fitting))
    if end_s is None:
        return Finding(_at_a_moment(query, waves, measures[0], start_s))
    if fitting:
        return fitting
    held = ", ".join(dict.fromkeys(f"{low:g} to {high:g} s" for low, high in waves.windows_s.values()))
    said = [f"That time was not measured. This result has the mean over {held}."]
    return Finding(said, figures.workflow, {"amplitude_window": [(start_s, end_s)]})


def at_a_time(query: Query, figures: Figures, measures: Sequence[str]) -> Finding | list[str]:
    """The answer itself, or else the measures that are of that time."""
    if getattr(figures.waves, "windows_s", None):
        return _around_markers(query, figures, measures)
    start_s, end_s = query.time_s or (0.0, None)
    if measures == ["accuracy"] and hasattr(figures.waves, "after_s"):
        at = nearest(figures.waves.after_s, end_s or start_s)
        accuracy = amount("accuracy", figures.waves.accuracy_after[at])
        return Finding([f"With the first {figures.waves.after_s[at]:g} s of each trial, the accuracy is {accuracy}."])
    if measures and not query.channels and (windows := _windows(figures.whole, measures[0])):
        return Finding([_in_windows(windows, measures[0], start_s, end_s)])
    said = ["This result has that for all the time that was analysed, and not for a part of it."]
    part = "span" if figures.workflow in ("ssvep", "cvep") else "crop"
    return Finding(said, figures.workflow, {part: [(start_s, end_s)]}) if end_s else Finding(said)
