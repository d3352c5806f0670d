"""The figures that a query asks for: plain values, differences, or a list in order."""

import re
from collections.abc import Sequence
from dataclasses import replace
from statistics import median, stdev
from typing import Any

from inion.agent.queries.contrasts import (
    asked_factors,
    at_levels,
    differences,
    named_levels,
    stored_contrasts,
    usual_factor,
)
from inion.agent.queries.figures import COLUMN, CONDITION, Figures, Value, band_of, is_count, over_factors
from inion.agent.queries.missing import MOST_LISTED, MOST_SENTENCES, Finding, measures_of, why_missing
from inion.agent.queries.over_time import at_a_time, in_order_of_time, nearest
from inion.agent.queries.query import Query
from inion.agent.queries.ranking import over_people, ranking
from inion.agent.queries.sentences import (
    Difference,
    amount,
    contrast_sentence,
    difference_sentence,
    is_power,
    value_sentence,
)
from inion.agent.words import name_among
from inion.plural import counted, listed
from inion.results.description import shown

_OWN_TRIALS = "its own trials"


def _usual_measures(query: Query, figures: Figures) -> list[str]:
    """For a question that names none."""
    bands = [name for name in figures.measures if band_of(name)]
    flickers = measures_of("snr", figures)
    if query.over == "measure" or (query.extreme and not query.over and figures.workflow == "psd"):
        return bands
    if flickers and (query.hertz or query.channels or query.over in ("condition", "channel")):
        return flickers
    main = [figures.main_measure] if figures.main_measure else []
    others = (measures_of(kind, figures) for kind in ("alpha", "accuracy", "amplitude", "faults"))
    return main or next(filter(None, others), figures.measures[:3])


def _of_that_flicker(measures: Sequence[str], query: Query) -> list[str]:
    """The ratios at the frequency and the harmonic that were named, and else at each flicker's own frequency."""
    hertz = f"{query.hertz[0]:g}" if query.hertz else r"[\d.]+"
    if query.harmonic > 1:
        pattern = rf".*_harmonic_{query.harmonic}_of_{hertz}_hz"
    else:
        pattern = rf"snr_db_at_{hertz}_hz" + (".*" if query.hertz else "")
        pattern += rf"|.*_of_{hertz}_hz" if query.harmonic < 0 else ""
    return [name for name in measures if not name.startswith("snr_db") or re.fullmatch(pattern, name)]


def _measures(query: Query, figures: Figures) -> list[str]:
    bands = [kind for kind in query.kinds if kind in figures.bands]
    if "share" in query.kinds:
        return [f"share_of_{band}" for band in bands] or measures_of("share", figures)
    if "trials" in query.kinds:
        # The one that was asked for comes first, and is the only one to be ranked.
        counts = measures_of("trials", figures)[:: -1 if query.is_of_rejections else 1]
        return counts[:1] if query.over or query.extreme else counts
    measures = [name for kind in query.kinds for name in measures_of(kind, figures)] if query.over != "measure" else []
    return _of_that_flicker(list(dict.fromkeys(measures)) or _usual_measures(query, figures), query)


def _picked(query: Query, figures: Figures, measures: Sequence[str]) -> list[Value]:
    """The values of those measures, people and channels, at every level."""
    found = []
    for measure in measures:
        values = [each for each in figures.values if each.measure == measure]
        values = [each for each in values if not (query.people and each.person) or each.person in query.people]
        by_channel = [each for each in values if each.channel in (query.channels or [each.channel]) and each.channel]
        is_by_channel = query.channels or query.over == "channel"
        found += by_channel if is_by_channel else [each for each in values if not each.channel] or by_channel
    return found


def _with_flickers_settled(query: Query, figures: Figures, measures: Sequence[str]) -> Query:
    """A flicker's frequency names a ratio's measure, but the level of any other measure."""
    if measures[0].startswith("snr_db"):
        is_of_both = query.is_difference or {_OWN_TRIALS, "other trials"} & set(query.levels)
        return query if is_of_both else replace(query, levels=(_OWN_TRIALS,))
    level = query.hertz and name_among(f"{query.hertz[0]:g}hz", figures.levels)
    return replace(query, levels=(*query.levels, level)) if level else query


def _spread(numbers: Sequence[float], measure: str, is_difference: bool) -> str:
    if len(numbers) < 2:
        return ""
    in_logs = is_power(measure) and is_difference
    middle, low, high = (
        f"{each:+.3f} in log10" if in_logs else amount(measure, each)
        for each in (median(numbers), min(numbers), max(numbers))
    )
    deviation = stdev(numbers)
    spread, error = (
        f"{each:.3f} in log10" if is_power(measure) else amount(measure, each)
        for each in (deviation, deviation / len(numbers) ** 0.5)
    )
    return (
        f" Across them the median is {middle}, the range {low} to {high}, the standard deviation {spread} "
        f"and its standard error {error}."
    )


def _said(items: Sequence[Difference], query: Query, figures: Figures) -> list[str]:
    """Each value or difference in a sentence. For a group, it is the mean or the sum of its people."""
    sentences = []
    is_of_the_group = figures.is_group and not query.people
    for item, numbers in over_people(items).items() if is_of_the_group else ((each, []) for each in items):
        measure = item.value.measure
        text = difference_sentence(item, figures.sites) if item.condition else value_sentence(item.value, figures.sites)
        text = text.removesuffix(".")
        if not item.condition and (interval := figures.intervals.get(item.value.place)):
            text += f" (95% interval {amount(measure, interval[0])} to {amount(measure, interval[1])})"
        if numbers:
            text += f", as the {'sum' if is_count(measure) else 'mean'} of {counted(len(numbers), 'person', 'people')}"
        if measure in figures.chances and not item.condition:
            text += f", where chance is {amount(measure, figures.chances[measure])}"
        sentences.append(f"{text}.{_spread(numbers, measure, bool(item.condition)) if query.statistic else ''}")
    return sentences


def _as_items(values: Sequence[Value]) -> list[Difference]:
    return [Difference(each, "", "") for each in values]


def _cut(sentences: Sequence[str]) -> list[str]:
    more = ["There are more. Name a channel, a condition or a window."] if len(sentences) > MOST_SENTENCES else []
    return [*sentences[:MOST_SENTENCES], *more]


class _Picked:
    """The values that a query picks, at the levels that it names and averaged over the factors that it does not."""

    def __init__(self, query: Query, figures: Figures, measures: Sequence[str]) -> None:
        self.query, self.figures, self.measures = query, figures, measures
        self.values, self.named = _picked(query, figures, measures), named_levels(query, figures)
        self.asked = asked_factors(query, figures)
        within = [name for name in self.asked if name not in figures.between and name in [*figures.factors, CONDITION]]
        self.factor = within[0] if within and within[0] in self._held else usual_factor(self.values, figures)
        # A change from before the marker is a difference already, and a tally is not contrasted unasked.
        stands_alone = "_change_db" in measures[0] or is_count(measures[0]) or measures[0] == "accuracy"
        if query.is_of_two_changes and not stands_alone and self.factor in self.asked:
            # The change is of the conditions, and is given for each level of the factor that was named.
            self.factor = figures.main_factor if figures.main_factor in self._held else self.factor
            self.query = replace(query, is_interaction=self.factor not in self.asked)
        is_implied = query.is_compared if stands_alone else query.is_difference
        is_implied = is_implied and not (is_count(measures[0]) and not self.named)
        is_implied = is_implied and not (measures[0] == "accuracy" and not self.named)
        self.is_contrast = bool(self.asked or is_implied) and (query.over != "condition" or "snr_db" in measures[0])
        self.stands_alone = stands_alone or measures[0].startswith(COLUMN)

    @property
    def _held(self) -> set[str]:
        return {factor for each in self.values for factor, _ in each.levels}

    @property
    def _narrowed(self) -> dict[str, list[str]]:
        """One level of a factor that is compared stands for all of them."""
        return {factor: own for factor, own in self.named.items() if factor not in self.asked or len(own) > 1}

    def plain(self, *further: str) -> list[Difference]:
        """The values by the named factors, and by any further one."""
        kept = {*self.named, *self.asked, *self.figures.kept_apart, *further}
        return _as_items(over_factors(at_levels(self.values, self._narrowed), kept))

    def differences(self) -> list[Difference]:
        is_pinned = len(self.named.get(self.factor, ())) == 1 and self.factor not in self.asked
        if is_pinned and len(self.named) > 1 and not self.query.is_change:
            return []
        others = {factor: levels for factor, levels in self._narrowed.items() if factor != self.factor}
        kept = {*self.named, *self.asked, *self.figures.kept_apart, self.factor}
        values = over_factors(at_levels(self.values, others), kept)
        return differences(values, self.factor, self.query, self.figures)


def _in_order(picked: _Picked) -> Finding:
    query, figures = picked.query, picked.figures
    is_of_each_band = query.over == "measure" and picked.is_contrast and not query.extreme
    if is_of_each_band and (stored := stored_contrasts(query, figures, picked.measures)):
        return Finding(_cut([contrast_sentence(each, figures.pair) for each in stored]))
    items = picked.differences() if picked.is_contrast else []
    is_by_level = query.over == "condition" or not (picked.stands_alone or picked.factor in picked.named)
    return Finding(ranking(items or picked.plain(*[picked.factor] * is_by_level), query, figures))


def _plain(picked: _Picked) -> Finding:
    query, figures = picked.query, picked.figures
    is_pinned = picked.factor in picked.named or (picked.stands_alone and bool(picked.named))
    by_level = _said(picked.plain(picked.factor), query, figures)
    if not picked.is_contrast and (is_pinned or picked.stands_alone):
        whole = _said(picked.plain(), query, figures)
        is_short = not is_pinned and len(whole) + len(by_level) <= MOST_SENTENCES
        return Finding(_cut(list(dict.fromkeys([*whole, *(by_level if is_short else [])]))))
    stored = [contrast_sentence(each, figures.pair) for each in stored_contrasts(query, figures, picked.measures)]
    worked_out = _said(picked.differences(), query, figures)
    is_by_group = query.is_interaction or (bool(set(picked.asked) & figures.between) and query.is_change)
    contrasts = (
        [*stored, *(worked_out if query.statistic or is_by_group or query.channels[1:] else ())]
        if stored
        else worked_out
    )
    by_level = by_level if len(contrasts) < 4 or not picked.is_contrast else []
    is_of_the_group = figures.is_group and not query.people and not query.statistic
    is_led_by_contrast = picked.is_contrast or is_of_the_group or figures.workflow == "erp"
    said = _cut([*contrasts, *by_level] if is_led_by_contrast else [*by_level, *contrasts])
    if stored or not worked_out or not picked.is_contrast:
        return Finding(said)
    said.append("The result has no interval or test for that difference.")
    is_testable = query.channels and not query.people
    return Finding(said, figures.workflow, {"sites": list(query.channels)}) if is_testable else Finding(said)


def _no_such_figure(query: Query, figures: Figures) -> Finding:
    place = f" at {listed(query.channels)}" if query.channels else " by channel" if query.over == "channel" else ""
    place += f" for {listed(query.people)}" if query.people else ""
    changes = {"sites": list(query.channels)} if query.channels else {}
    return Finding([f"This result has no such figure{place}."], figures.workflow if changes else "", changes)


def _on_the_spectrum(query: Query, psd: Any) -> Finding:
    hertz = query.hertz[0] if query.hertz else 0
    if hertz > psd.freqs_hz[-1]:
        return Finding([f"The spectrum ends at {psd.freqs_hz[-1]:g} Hz."])
    at = nearest(psd.freqs_hz, hertz)
    channels = [each for each in psd.channels if each.name in (query.channels or [each.name])][:MOST_LISTED]
    densities = "; ".join(f"{each.name}, {shown(each.psd_uv2_per_hz[at])} µV²/Hz" for each in channels)
    return Finding([f"The spectrum at {psd.freqs_hz[at]:g} Hz is: {densities}."])


def look_up(query: Query, figures: Figures) -> Finding:
    if missing := why_missing(query, figures):
        return missing
    measures = _measures(query, figures)
    is_of_load = figures.workflow == "load" and query.kinds in ((), ("load",))
    is_of_a_peak = figures.workflow == "erp" and query.over == "channel" and query.extreme and not query.time_s
    if query.hertz and figures.workflow == "psd" and not figures.is_group and not query.kinds:
        return _on_the_spectrum(query, figures.waves)
    if query.over == "time" or (is_of_a_peak and "faults" not in query.kinds) or (is_of_load and not query.time_s):
        return in_order_of_time(query, figures, ["load_score"] if is_of_load else measures)
    if query.time_s or "latency" in query.kinds:
        timed = at_a_time(query, figures, ["load_score"] if is_of_load else measures)
        if isinstance(timed, Finding):
            return timed
        measures = timed
    is_a_flicker = query.hertz and name_among(f"{query.hertz[0]:g}hz", figures.levels)
    if query.hertz and not query.kinds and not is_a_flicker and not measures_of("snr", figures):
        return Finding([f"This result has no figure for {query.hertz[0]:g} Hz as such. It is measured in named bands."])
    if not measures or not _picked(query, figures, measures):
        return _no_such_figure(query, figures)
    query = _with_flickers_settled(query, figures, measures)
    if query.extreme and not query.over:
        is_of_people = figures.is_group and not query.people
        is_of_bands = len({band_of(name) for name in measures}) > 1 or measures[0].startswith(("share", "snr"))
        over = "person" if is_of_people else "measure" if is_of_bands and len(measures) > 1 else "channel"
        query = replace(query, over=over)
        if not _picked(query, figures, measures):
            query = replace(query, over="condition")
    picked = _Picked(query, figures, measures)
    finding = _in_order(picked) if query.over else _plain(picked)
    return finding if finding.sentences else _no_such_figure(query, figures)
