"""The numbers of a result or of a study, as one long table that a query picks from."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from inion.results.contrast import Contrast
from inion.results.model import Result
from inion.study.group import GroupResult
from inion.workflows.workflow import find_workflow

CONDITION = "condition"
# Each factor with its level.
FactorLevels = tuple[tuple[str, str], ...]


class Value(NamedTuple):
    """With no `channel`, it is of the result's sites together. A result of one person has no `person`."""

    measure: str
    value: float
    channel: str = ""
    levels: FactorLevels = ()
    person: str = ""


def band_of(measure: str) -> str:
    match = re.fullmatch(r"log_(\w+)_power|(\w+?)_change_db\w*", measure)
    return (match[1] or match[2]) if match else ""


@dataclass(frozen=True)
class Figures:
    workflow: str
    values: Sequence[Value]
    contrasts: Sequence[Contrast]
    sites: Sequence[str]
    people: list[str]
    # The result itself, and the part of it that has averages over time, if it has one.
    whole: Result | GroupResult
    waves: Any = None

    @property
    def measures(self) -> list[str]:
        return list(dict.fromkeys(each.measure for each in self.values))

    @property
    def bands(self) -> list[str]:
        return list(dict.fromkeys(filter(None, map(band_of, self.measures))))

    @property
    def channels(self) -> list[str]:
        return list(dict.fromkeys(each.channel for each in self.values if each.channel))

    @property
    def levels(self) -> list[str]:
        of_groups = [name for each in self.contrasts for name in getattr(each, "groups", ())]
        return list(dict.fromkeys([*(level for each in self.values for _, level in each.levels), *of_groups]))

    @property
    def factors(self) -> list[str]:
        return list(dict.fromkeys(getattr(each, "factor", CONDITION) for each in self.contrasts).keys() - {CONDITION})

    @property
    def main_measure(self) -> str:
        main = find_workflow(self.workflow).main_measure
        return main if main in self.measures else ""


def _in(condition: str) -> FactorLevels:
    return ((CONDITION, condition),) if condition else ()


def _of_all_sites(result: Result) -> Iterable[Value]:
    """Each figure of the sites together, as the report gives it."""
    if psd := getattr(result, "psd", None):
        yield from (
            Value(f"log_{band}_power", math.log10(power)) for band, power in psd.band_power_uv2.items() if power
        )
    for name, part in (result.parts() if result.workflow == "compare" else {"": result}).items():
        if posterior := getattr(part, "posterior", None):
            yield Value("log_alpha_power", math.log10(posterior.median_alpha_power or math.nan), "", _in(name))
    for condition in getattr(result, "conditions", ()):
        measured = (condition.measures or {}).items()
        yield from (Value(name, value, "", _in(condition.name)) for name, value in measured if value is not None)
    for change in getattr(getattr(result, "tfr", None), "changes", ()):
        if not change.channel:
            yield Value(change.measure, change.change_db, "", _in(change.condition))
    for stimulus in getattr(getattr(result, "ssvep", None), "stimuli", ()):
        name, snr = f"snr_db_at_{stimulus.frequency_hz:g}_hz", stimulus.harmonics[0]
        pair = {"other trials": snr.snr_elsewhere_db, "its own trials": snr.snr_db}
        yield from (Value(name, value, "", _in(trials)) for trials, value in pair.items() if value is not None)


def result_figures(result: Result) -> Figures:
    values = [Value(row.measure, row.value, row.channel, _in(row.condition)) for row in result.measures()]
    known = {(each.measure, each.channel, each.levels) for each in values}
    values += [each for each in _of_all_sites(result) if (each.measure, "", each.levels) not in known]
    sites = list(dict.fromkeys(each.channel for each in values if each.channel))
    people = sorted({part.recording.participant or "" for part in result.parts().values()} - {""})
    contrasts = getattr(result, "contrasts", ())
    return Figures(result.workflow, values, contrasts, sites, people, result, getattr(result, result.workflow, None))


def group_figures(group: GroupResult, rows: Iterable[Mapping[str, Any]]) -> Figures:
    """`rows` are those of measures.csv. Each person's runs are weighed as they are for the group."""
    values: dict[tuple[str, str, FactorLevels, str], Value] = {}
    depth = max((len(mean.levels) for mean in group.means), default=0)
    factors: dict[str, None] = {}
    for mean in group.means:
        named = (mean.levels or dict(_in(mean.condition))) | mean.at
        factors |= dict.fromkeys(named)
        channel = mean.sites[0] if len(mean.sites) == 1 and mean.sites != group.sites else ""
        for person, value in mean.by_person.items() if len(mean.levels) in (0, depth) else ():
            levels = tuple(sorted(named.items()))
            values[mean.measure, channel, levels, person] = Value(mean.measure, value, channel, levels, person)
    runs: dict[tuple[str, str, FactorLevels, str], list[tuple[float, float]]] = {}
    for row in rows:
        if row["channel"] and str(row["in_group"]) == "True":
            levels = tuple(sorted((factor, str(row[factor])) for factor in factors if row.get(factor)))
            key = (row["measure"], row["channel"], levels, row["person"])
            runs.setdefault(key, []).append((float(row["value"]), float(row["weight"]) or 1))
    for key, found in runs.items():
        mean_value = sum(value * weight for value, weight in found) / sum(weight for _, weight in found)
        values.setdefault(key, Value(key[0], mean_value, *key[1:]))
    people = sorted({*group.people, *(each.person for each in group.recordings if each.person)})
    return Figures(group.workflow, list(values.values()), group.contrasts, group.sites, people, group, group.own_part)
