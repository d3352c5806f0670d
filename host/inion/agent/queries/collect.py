"""The table of figures, filled from a result or from a study's files."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from statistics import fmean
from typing import Any

from inion.agent.queries.figures import COLUMN, CONDITION, RATIO, FactorLevels, Figures, Value
from inion.formats.text.small_table import number
from inion.results.model import Result
from inion.study.group import GroupResult

TableRow = Mapping[str, Any]
# The columns of trials.csv that the analysis writes. Any other column of numbers is the events' own.
_OWN_COLUMNS = ("person", "file", "recording", "onset_s", "condition", "swing_uv", "clean_s", "detected", "run")
_OWN_ENDINGS = ("]", "ms", "_db")


def _levels_of(condition: str, factors: Sequence[str] = ()) -> FactorLevels:
    """ "valid/left" is a level of the conditions, and one of each factor that they were crossed with."""
    parts = condition.split("/") if condition.count("/") == len(factors) else [condition]
    return tuple(sorted(zip((CONDITION, *factors), parts, strict=False))) if condition else ()


def _is_true(cell: object) -> bool:
    return str(cell) == "True"


def _of_trials(rows: Iterable[tuple[TableRow, FactorLevels]], factors: Iterable[str]) -> Iterator[Value]:
    """The counts of trials, the share of them that was detected, and the mean of each column of the events."""
    cells: dict[tuple[FactorLevels, str], list[TableRow]] = {}
    for row, levels in rows:
        # Cells hold unequal numbers of trials, so a mean over several of them is taken from the trials themselves.
        for some in (some for count in range(len(levels) + 1) for some in combinations(levels, count)):
            cells.setdefault((some, row.get("person", "")), []).append(row)
    detectable = {row["detected"] for own in cells.values() for row in own if row.get("detected")}
    left_out = {*_OWN_COLUMNS, *factors}
    for (levels, person), own in cells.items():
        kept = [row for row in own if _is_true(row["valid"])]
        found: dict[str, float] = {"kept_trial_count": len(kept), "rejected_trial_count": len(own) - len(kept)}
        tested = [row for row in own if row["condition"] in detectable and not _is_true(row.get("training"))]
        if tested:
            found["accuracy"] = fmean(row["detected"] == row["condition"] for row in tested)
        for name in (name for name in own[0] if name not in left_out and not name.endswith(_OWN_ENDINGS)):
            numbers = [value for row in own if (value := number(str(row.get(name)))) is not None]
            if numbers := list(filter(math.isfinite, numbers)):
                found[COLUMN + name] = fmean(numbers)
        yield from (Value(name, value, "", levels, person) for name, value in found.items())


def _of_spectra(psd: Any) -> Iterator[Value]:
    for channel, spectrum in (("", psd), *((each.name, each) for each in psd.channels)):
        total = spectrum.total_power_uv2
        for band, power in spectrum.band_power_uv2.items():
            if power and total:
                yield Value(f"log_{band}_power", math.log10(power), channel)
                yield Value(f"share_of_{band}", power / total, channel)
        if total:
            yield Value("log_total_uv2", math.log10(total), channel)
        if channel and spectrum.alpha_peak_hz:
            yield Value("iaf_hz", spectrum.alpha_peak_hz, channel)


def _of_flickers(ssvep: Any) -> Iterator[Value]:
    for stimulus in ssvep.stimuli:
        for each in stimulus.harmonics:
            name = f"snr_db_at_{each.frequency_hz:g}_hz"
            name += f"_harmonic_{each.harmonic}_of_{stimulus.frequency_hz:g}_hz" if each.harmonic > 1 else ""
            pair = {"other trials": each.snr_elsewhere_db, "its own trials": each.snr_db}
            yield from (Value(name, snr, "", _levels_of(trials)) for trials, snr in pair.items() if snr is not None)


def _of_checks(result: Result) -> Iterator[Value]:
    """Where recordings are pooled, a channel has its mean over them."""
    found: dict[tuple[str, str], list[float]] = {}
    for channel in (each for part in result.parts().values() for each in part.quality.channels):
        for name, value in (("failed_share", channel.issue_ratio), ("neighbour_correlation", channel.neighbor_corr)):
            if value is not None:
                found.setdefault((name, channel.name), []).append(value)
    return (Value(name, fmean(values), channel) for (name, channel), values in found.items())


def _of_workflow(result: Result, factors: Sequence[str]) -> Iterator[Value]:
    """The figures that the report gives beside the result's own long table."""
    if psd := getattr(result, "psd", None):
        yield from _of_spectra(psd)
    if ssvep := getattr(result, "ssvep", None):
        yield from _of_flickers(ssvep)
    for name, part in (result.parts() if result.workflow == "compare" else {"": result}).items():
        if posterior := getattr(part, "posterior", None):
            yield Value("log_alpha_power", math.log10(posterior.median_alpha_power or math.nan), "", _levels_of(name))
    # With a contrast of sites, a condition's own figures are the differences, which the table holds under their pair.
    for condition in () if result.settings.site_contrast else getattr(result, "conditions", ()):
        levels, measured = _levels_of(condition.name, factors), (condition.measures or {}).items()
        yield from (Value(name, value, "", levels) for name, value in measured if value is not None)
    for change in getattr(getattr(result, "tfr", None), "changes", ()):
        yield Value(change.measure, change.change_db, change.channel, _levels_of(change.condition, factors))


def _first_at_each_place(values: Iterable[Value]) -> list[Value]:
    found: dict[Value, Value] = {}
    for each in values:
        found.setdefault(each.place, each)
    return list(found.values())


def _as_ratio(value: Value) -> Value:
    return value._replace(measure=RATIO + value.measure) if value.measure.startswith("log_") else value


def result_figures(result: Result) -> Figures:
    factors, own_part = list(getattr(result.settings, "within", ())), getattr(result, result.workflow, None)
    values, between_sites = (
        [Value(row.measure, row.value, row.channel, _levels_of(row.condition, factors)) for row in rows]
        for rows in (result.measures(), result.site_differences())
    )
    values = [*map(_as_ratio, between_sites), *values]
    sites = list(dict.fromkeys(row.channel for row in result.measures() if row.channel))
    trials = _of_trials(((row, _levels_of(row["condition"], factors)) for row in result.trial_table()), factors)
    estimates = [*getattr(own_part, "amplitudes", ()), *getattr(own_part, "changes", ())]
    return Figures(
        workflow=result.workflow,
        values=_first_at_each_place([*values, *_of_workflow(result, factors), *trials, *_of_checks(result)]),
        contrasts=getattr(result, "contrasts", ()),
        sites=sites,
        people=sorted({part.recording.participant or "" for part in result.parts().values()} - {""}),
        whole=result,
        waves=own_part,
        intervals={
            Value(each.measure, 0, each.channel, _levels_of(each.condition, factors)): each.interval_95
            for each in estimates
        },
        chances=result.chance_levels(),
    )


def _by_channel(rows: Iterable[TableRow], factors: Sequence[str]) -> Iterator[Value]:
    """Each person's runs are weighed as they are for the group."""
    runs: dict[Value, list[tuple[float, float]]] = {}
    for row in rows:
        if row["channel"] and _is_true(row["in_group"]):
            levels = tuple((factor, str(row[factor])) for factor in factors if row.get(factor))
            place = Value(row["measure"], 0, row["channel"], levels, row["person"])
            runs.setdefault(place, []).append((float(row["value"]), float(row["weight"]) or 1))
    for place, found in runs.items():
        yield place._replace(value=fmean(*zip(*found, strict=True)))


def _swing_limits(summary: Iterable[TableRow]) -> Iterator[Value]:
    """Of a person with several cells, the highest."""
    limits = [
        (float(row["peak_to_peak_limit_uv"]), row["person"]) for row in summary if row.get("peak_to_peak_limit_uv")
    ]
    return (Value("swing_limit_uv", limit_uv, person=person) for limit_uv, person in sorted(limits, reverse=True))


def _in_groups(values: Iterable[Value], group: GroupResult) -> Iterator[Value]:
    """The tables do not say which group a person is in, and the contrasts do."""
    between = [each for each in group.contrasts if each.kind == "between"]
    groups_of: dict[str, dict[str, str]] = {}
    for contrast in between:
        for name, people in contrast.groups.items():
            for person in people:
                groups_of.setdefault(person, {})[contrast.factor] = name
    for each in values:
        yield each._replace(levels=tuple(sorted((dict(each.levels) | groups_of.get(each.person, {})).items())))


def group_figures(
    group: GroupResult, measures: Iterable[TableRow], trials: Iterable[TableRow], summary: Iterable[TableRow]
) -> Figures:
    """The rows are those of the study's three tables."""
    measures, values, intervals = list(measures), [], {}
    channels = {row["channel"] for row in measures} - {""}
    pairs = {name for name in channels if "-" in name and set(name.split("-")) <= channels}
    for mean in group.means:
        measure = (
            f"{RATIO}{mean.measure}" if mean.measure.startswith("log_") and set(mean.sites) & pairs else mean.measure
        )
        levels = tuple(sorted(((mean.levels or dict(_levels_of(mean.condition))) | mean.at).items()))
        channel = mean.sites[0] if len(mean.sites) == 1 and mean.sites != group.sites else ""
        intervals[Value(measure, 0, channel, levels)] = mean.interval_95
        values += [Value(measure, value, channel, levels, person) for person, value in mean.by_person.items()]
    factors = sorted({factor for each in values for factor, _ in each.levels})

    def levels_of_trial(row: TableRow) -> FactorLevels:
        crossed = [str(row[factor]) for factor in factors if factor != CONDITION and row.get(factor)]
        condition = "/".join(part for part in row["condition"].split("/") if part not in crossed)
        named = {factor: str(row[factor]) for factor in factors if row.get(factor)} | {CONDITION: condition}
        return tuple(sorted(pair for pair in named.items() if pair[1]))

    # A person whom a measure's means leave out, for lack of a level, is in none of its means by channel either.
    included, averaged = {(each.measure, each.person) for each in values}, {each.measure for each in values}
    by_channel = [_as_ratio(each) if each.channel in pairs else each for each in _by_channel(measures, factors)]
    by_channel = [
        each for each in by_channel if (each.measure, each.person) in included or each.measure not in averaged
    ]
    of_trials = _of_trials(((row, levels_of_trial(row)) for row in trials), factors)
    return Figures(
        workflow=group.workflow,
        values=_first_at_each_place([*values, *_in_groups([*by_channel, *of_trials, *_swing_limits(summary)], group)]),
        contrasts=group.contrasts,
        sites=group.sites,
        people=sorted({*group.people, *(each.person for each in group.recordings if each.person)}),
        whole=group,
        waves=group.own_part,
        intervals=intervals,
        chances={mean.measure: mean.chance for mean in group.means if mean.chance is not None},
        kept_apart=frozenset(factor for mean in group.means for factor in mean.at),
    )
