"""The figures that a query asks for or, where the result lacks them, what to analyse so that it has them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any

from inion.agent.queries.figures import CONDITION, Figures, Value, band_of
from inion.agent.queries.over_time import at_a_time
from inion.agent.queries.query import BANDS, Query
from inion.agent.queries.sentences import (
    Difference,
    amount,
    change,
    contrast_sentence,
    difference_sentence,
    levels_in_words,
    sentence,
    subject,
    title,
    value_sentence,
)
from inion.plural import counted, listed
from inion.study.group import GroupResult

_MOST_SENTENCES, _MOST_LISTED = 8, 30
# Each kind of measure: how its names look, and the workflow that gives it.
_MEASURES = {
    "frequency": ("iaf_hz|alpha_peak_hz", "psd"),
    "exponent": ("aperiodic_exponent", "psd"),
    "offset": ("aperiodic_offset", "psd"),
    "asymmetry": ("alpha_asymmetry", "alpha"),
    "accuracy": ("accuracy", "ssvep"),
    "snr": ("snr_db.*", "ssvep"),
    "amplitude": ("amplitude_uv.*", "erp"),
    "latency": ("amplitude_uv.*", "erp"),
}
_USUAL_EDGES_HZ = {"mu": (8.0, 12.0), "delta": (1.0, 4.0), "gamma": (30.0, 45.0)}


@dataclass(frozen=True)
class Finding:
    """`workflow` and `changes` say what would compute a figure that is missing."""

    sentences: Sequence[str]
    workflow: str = ""
    changes: dict[str, list[Any]] = field(default_factory=dict)


def _measures_of(kind: str, figures: Figures) -> list[str]:
    if kind in _MEASURES:
        return [name for name in figures.measures if re.fullmatch(_MEASURES[kind][0], name)]
    return [name for name in figures.measures if band_of(name) == kind]


def _missing_kind(kind: str, figures: Figures) -> Finding:
    held = listed([title(name) for name in figures.measures[:_MOST_SENTENCES]]) or "no measure"
    said = [f"This {figures.workflow} result has no figure for {kind}. It holds {held}."]
    of_bands = {"conditions": "conditions", "tfr": "tfr", "erp": "tfr"}.get(figures.workflow, "psd")
    workflow = _MEASURES[kind][1] if kind in _MEASURES else "conditions" if figures.workflow == "compare" else of_bands
    if kind in _USUAL_EDGES_HZ and (kind == "mu" or workflow == "tfr"):
        return Finding(said, workflow, {"band": [(kind, _USUAL_EDGES_HZ[kind])]})
    if workflow == figures.workflow:
        return Finding([*said, "The analysis looked for it, and could not measure it in this signal."])
    return Finding(said, workflow)


def _missing(query: Query, figures: Figures) -> Finding | None:
    """Why the result cannot answer, if it cannot. Nothing else is given in its place."""
    if query.other_quantity:
        return Finding([f"This result does not hold “{query.other_quantity}”, and Inion does not compute it."])
    if query.strangers:
        return Finding(
            [f"This result has no person {query.strangers[0]}. It has {listed(figures.people[:_MOST_LISTED])}."]
        )
    if isinstance(group := figures.whole, GroupResult) and (absent := set(query.people) - set(group.people)):
        reasons = dict.fromkeys(each.reason for each in group.left_out if each.person in absent)
        return Finding([f"The group's result has no figure for {listed(sorted(absent))}.", *reasons])
    if not isinstance(figures.whole, GroupResult) and query.over == "person":
        return Finding(["This result is of one person. Analyse the whole folder for everybody's figures."])
    if query.over == "time":
        said = ["This result does not say when, since it has that for all the time together."]
        return Finding(said, "alpha" if query.kinds == ("alpha",) and figures.workflow != "alpha" else "")
    if query.hertz and query.hertz[1]:
        low, high = query.hertz
        said = [f"This result has no figure for {low:g} to {high:g} Hz as such. It is measured in named bands."]
        band = (f"from_{low:g}_to_{high:g}".replace(".", "_"), (low, high))
        return Finding(said, figures.workflow if figures.workflow in ("conditions", "tfr") else "psd", {"band": [band]})
    for kind in query.kinds:
        if not _measures_of(kind, figures) and not (kind == "amplitude" and len(query.kinds) > 1):
            return _missing_kind(kind, figures)
    if absent := [name for name in query.channels if name not in figures.channels]:
        recorded = getattr(getattr(figures.whole, "recording", None), "channels", absent)
        if not set(absent) <= set(recorded):
            return Finding(
                [f"This recording has no channel {listed(absent)}. It has {listed(recorded[:_MOST_LISTED])}."]
            )
        said = f"This result has no figure for {listed(absent)}. Its sites are {listed(figures.channels) or 'pooled'}."
        return Finding([said], figures.workflow, {"sites": list(query.channels)})
    return None


def _measures(query: Query, figures: Figures) -> list[str]:
    measures = [name for kind in query.kinds for name in _measures_of(kind, figures)]
    if query.over == "measure":
        return [name for name in figures.measures if band_of(name)]
    if query.hertz:
        return [name for name in figures.measures if f"_at_{query.hertz[0]:g}_hz" in name]
    if query.over == "condition" and (ratios := _measures_of("snr", figures)):
        return ratios
    default = _measures_of("alpha", figures) or _measures_of("accuracy", figures) or figures.measures[:3]
    return list(dict.fromkeys(measures)) or ([figures.main_measure] if figures.main_measure else default)


def _picked(query: Query, figures: Figures, measures: Sequence[str]) -> list[Value]:
    """The values of those measures, people and channels, at every level."""
    values = [each for each in figures.values if each.measure in measures]
    values = [each for each in values if not (query.people and each.person) or each.person in query.people]
    if query.channels:
        return [each for each in values if each.channel in query.channels]
    by_channel = [each for each in values if each.channel]
    return by_channel if query.over == "channel" else [each for each in values if not each.channel] or by_channel


def _at_levels(values: Iterable[Value], named: Sequence[str], figures: Figures) -> list[Value]:
    factors = {factor for each in figures.values for factor, level in each.levels if level in named}
    return [each for each in values if all(level in named for factor, level in each.levels if factor in factors)]


def _differences(values: Sequence[Value], query: Query, figures: Figures) -> list[Difference]:
    """Each level less the baseline, for the factor that has two levels named, or else for the conditions."""
    levels: dict[str, list[str]] = {}
    for factor, level in dict.fromkeys(pair for each in values for pair in each.levels):
        levels.setdefault(factor, []).append(level)
    named = {factor: [name for name in query.levels if name in own] for factor, own in levels.items()}
    factor = max(levels, key=lambda name: (len(named[name]) > 1, name in query.factors, name == CONDITION), default="")
    if len(levels.get(factor, ())) < 2:
        return []
    stated = [each.baseline for each in figures.contrasts if each.baseline in levels[factor]]
    baseline = [*stated, *levels[factor]][0]
    if len(named[factor]) > 1 and baseline not in named[factor]:
        baseline = named[factor][-1]
    wanted = [name for name in named[factor] if name != baseline] or levels[factor]
    by_place = {(each.measure, each.channel, each.person, each.levels): each.value for each in values}
    found = []
    for each in _at_levels(values, [name for name in query.levels if name not in levels[factor]], figures):
        level = dict(each.levels).get(factor, baseline)
        at_baseline = tuple((name, baseline if name == factor else own) for name, own in each.levels)
        before = by_place.get((each.measure, each.channel, each.person, at_baseline))
        if level != baseline and level in wanted and before is not None:
            others = tuple(pair for pair in each.levels if pair[0] != factor)
            found.append(Difference(each._replace(value=each.value - before, levels=others), level, baseline))
    return found


def _over_people(items: Sequence[Difference]) -> list[tuple[Difference, int]]:
    """The mean of each figure, and how many people it is of."""
    groups: dict[Difference, list[float]] = {}
    for item in items:
        groups.setdefault(item._replace(value=item.value._replace(person="", value=0)), []).append(item.value.value)
    return [(key._replace(value=key.value._replace(value=fmean(own))), len(own)) for key, own in groups.items()]


def _ranking(items: Sequence[Difference], query: Query, figures: Figures) -> list[str]:
    """A list for each thing that is ranked, in order of size. An item with no `condition` is a plain value."""
    part = {"condition": "measure" if len({each.value.measure for each in items}) > 1 else "levels"}.get(
        query.over, query.over
    )
    is_a_mean = part != "person" and not query.people and isinstance(figures.whole, GroupResult)
    lists: dict[Difference, list[Value]] = {}
    for item in [each for each, _ in _over_people(items)] if is_a_mean else items:
        blank = {"levels": (), "measure": ""}.get(part, "")
        lists.setdefault(item._replace(value=item.value._replace(value=0, **{part: blank})), []).append(item.value)
    return [_list(key, values, part, query, figures) for key, values in list(lists.items())[:4]]


def _list(key: Difference, values: list[Value], part: str, query: Query, figures: Figures) -> str:
    is_signed = bool(key.condition) or bool(re.search("_change_db|_uv", values[0].measure))
    usual = 1 if fmean(each.value for each in values) > 0 else -1
    sign = {"fall": -1, "rise": 1, "opposite": -usual}.get(query.direction, 0) if is_signed else 0
    kept = [each for each in values if each.value * sign > 0] if sign else values
    by_size = is_signed and (bool(sign) or query.extreme in ("largest", "smallest"))
    is_rising = query.extreme in ("smallest", "lowest")
    kept = sorted(kept, key=lambda each: abs(each.value) if by_size else each.value, reverse=not is_rising)
    most = query.count or (3 if query.extreme and part == "person" else _MOST_LISTED)

    def entry(value: Value) -> str:
        name = {"measure": title(value.measure), "levels": ", ".join(level for _, level in value.levels)}
        size = change(value.measure, value.value) if key.condition else amount(value.measure, value.value)
        return f"{name.get(part) or getattr(value, part)}, {size}"

    named = values[0]._replace(channel=key.value.channel, levels=key.value.levels)
    what = (
        subject(named, () if part == "channel" else figures.sites)
        if part != "measure"
        else f"each measure{levels_in_words(key.value.levels)}"
    )
    what += f", {key.condition} against {key.baseline}" if key.condition else ""
    what += f", for {key.value.person}" if key.value.person else ""
    moving = {-1: "fall", 1: "rise"}.get(sign, "change" if by_size else "")
    order = (
        f"the {'smallest' if is_rising else 'largest'} {moving}"
        if moving
        else f"the {'lowest' if is_rising else 'highest'}"
    )
    share = f"{len(kept)} of {len(values)} show a {moving}. " if sign else ""
    if not kept:
        return sentence(f"none of {len(values)} shows a {moving} in {what}")
    return f"{share}For {what}, from {order}: {'; '.join(map(entry, kept[:most]))}."


def _stored_contrasts(query: Query, figures: Figures, measures: Sequence[str]) -> list[str]:
    """Those of the analysis's own contrasts that are just what was asked for."""
    if query.people and isinstance(figures.whole, GroupResult):
        return []
    found = []
    for each in figures.contrasts:
        sites = [each.channel] if hasattr(each, "channel") else getattr(each, "sites", figures.sites)  # pyright: ignore
        levels = {each.condition, each.baseline, *getattr(each, "at", {}).values()}
        levels |= set(getattr(each, "of", "").split(" − ")) | set(each.condition.split("/") + each.baseline.split("/"))
        is_there = (
            not query.channels or set(query.channels) == set(sites) or (len(sites) == 1 and sites[0] in query.channels)
        )
        is_of_the_factor = not query.factors or query.is_interaction or getattr(each, "factor", "") in query.factors
        is_of_the_kind = not query.is_interaction or getattr(each, "kind", "") == "interaction"
        if (
            each.measure in measures
            and is_of_the_kind
            and is_there
            and is_of_the_factor
            and set(query.levels) <= levels
        ):
            found.append(contrast_sentence(each))
    return found


def _plain(values: Sequence[Value], differences: Sequence[Difference], query: Query, figures: Figures) -> Finding:
    group = figures.whole if isinstance(figures.whole, GroupResult) and not query.people else None
    stored = _stored_contrasts(query, figures, [each.measure for each in values])
    shown = _at_levels(values, query.levels, figures) if len(query.levels) > 1 or not query.is_difference else values
    if group:
        means = _over_people([Difference(each, "", "") for each in shown])
        each_level = [
            f"{value_sentence(mean.value, figures.sites)[:-1]}, as the mean of {counted(count, 'person', 'people')}."
            for mean, count in means
        ]
        worked_out = [
            f"{difference_sentence(mean, figures.sites)[:-1]}, as the mean of {counted(count, 'person', 'people')}."
            for mean, count in _over_people(differences)
        ]
    else:
        each_level = [value_sentence(each, figures.sites) for each in shown]
        worked_out = [difference_sentence(each, figures.sites) for each in differences]
    if len(query.levels) == 1 and not query.is_difference:
        return Finding(each_level[:_MOST_SENTENCES])
    contrasts = (stored or worked_out)[:_MOST_SENTENCES]
    is_cut = len(stored or worked_out) > _MOST_SENTENCES or (not contrasts and len(each_level) > _MOST_SENTENCES)
    each_level = each_level[:_MOST_SENTENCES] if len(contrasts) < 3 else []
    said = [*contrasts, *each_level] if query.is_difference or group else [*each_level, *contrasts]
    if is_cut:
        said.append("There are more. Name a channel, a condition or a window.")
    if stored or not worked_out:
        return Finding(said)
    said.append("The result has no interval or test for that difference.")
    return Finding(said, figures.workflow, {"sites": list(query.channels)}) if query.channels else Finding(said)


def look_up(query: Query, figures: Figures) -> Finding | None:
    """None if the query is not one for the table of figures."""
    if missing := _missing(query, figures):
        return missing
    measures = _measures(query, figures)
    if query.time_s or "latency" in query.kinds:
        measures, said, changes = at_a_time(query, figures, measures)
        if said:
            return Finding(said, figures.workflow if changes else "", changes)
    values = _picked(query, figures, measures)
    if not values:
        if not (query.kinds or query.hertz):
            return None
        place = f" at {listed(query.channels)}" if query.channels else " by channel" if query.over == "channel" else ""
        place += f" for {listed(query.people)}" if query.people else ""
        changes = {"sites": list(query.channels)} if query.channels else {}
        return Finding([f"This result has no such figure{place}."], figures.workflow if changes else "", changes)
    # A change from before the marker is a difference already.
    if "_change_db" in measures[0] and len(query.levels) == 1:
        query = replace(query, is_difference=False)
    if query.over == "condition" and "its own trials" in figures.levels:
        query = replace(query, levels=("its own trials",))
    differences = _differences(values, query, figures)
    if query.extreme and not query.over:
        is_group = isinstance(figures.whole, GroupResult) and not query.people
        query = replace(query, over="person" if is_group else "measure" if not query.kinds and figures.bands else "")
        if query.over == "measure":
            return look_up(query, figures) if set(BANDS) & set(figures.bands) else None
        if not query.over:
            return None
    if not query.over:
        return _plain(values, differences, query, figures)
    is_of_differences = differences and query.is_difference and query.over != "condition"
    if is_of_differences and query.over == "measure" and not query.extreme and not query.channels:
        return Finding(_stored_contrasts(query, figures, measures) or _ranking(differences, query, figures))
    plain = [Difference(each, "", "") for each in _at_levels(values, query.levels, figures)]
    return Finding(_ranking(differences if is_of_differences else plain, query, figures))
