"""The numbers of a result or of a study, as one long table that a query picks from."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Any, NamedTuple

from inion.measures.statistics import Interval
from inion.results.contrast import Contrast
from inion.results.model import Result
from inion.study.group import GroupResult
from inion.workflows.workflow import find_workflow

CONDITION = "condition"
# A column of the events is a measure by this prefix and its own name.
COLUMN = "column:"
# A power at one site less that at another is the logarithm of a ratio, and has this prefix.
RATIO = "ratio:"
# Each factor with its level, in the order of the factors' names.
FactorLevels = tuple[tuple[str, str], ...]


class Value(NamedTuple):
    """With no `channel`, it is of the result's sites together. A result of one person has no `person`."""

    measure: str
    value: float
    channel: str = ""
    levels: FactorLevels = ()
    person: str = ""

    @property
    def place(self) -> "Value":
        """All that tells it from the others."""
        return self._replace(value=0)


def band_of(measure: str) -> str:
    match = re.fullmatch(r"(?:ratio:)?log_(\w+)_power|(\w+?)_change_db\w*", measure)
    return (match[1] or match[2]) if match else ""


def is_count(measure: str) -> bool:
    """Counts are added up where other measures are averaged."""
    return measure.endswith("_count")


def combined(measure: str, numbers: Sequence[float]) -> float:
    return sum(numbers) if is_count(measure) else fmean(numbers)


def over_factors(values: Iterable[Value], kept: set[str]) -> list[Value]:
    """The values by the `kept` factors alone. Where the analysis gave such a value itself, that one is taken."""
    groups: dict[Value, list[Value]] = {}
    for each in values:
        levels = tuple(pair for pair in each.levels if pair[0] in kept)
        groups.setdefault(each._replace(value=0, levels=levels), []).append(each)
    found = []
    for place, own in groups.items():
        depth = min(len(each.levels) for each in own)
        numbers = [each.value for each in own if len(each.levels) == depth]
        found.append(place._replace(value=combined(place.measure, numbers)))
    depths: dict[str, int] = {}
    for each in found:
        depths[each.measure] = max(len(each.levels), depths.get(each.measure, 0))
    return [each for each in found if len(each.levels) == depths[each.measure]]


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
    # By a value's `place`, its 95 % interval. Those of a study are for the mean across people.
    intervals: Mapping[Value, Interval | None] = field(default_factory=dict)
    chances: Mapping[str, float] = field(default_factory=dict)
    # The sessions or tasks that a study kept apart, and that are therefore never averaged over.
    kept_apart: frozenset[str] = frozenset()

    @property
    def is_group(self) -> bool:
        return isinstance(self.whole, GroupResult)

    @property
    def files(self) -> list[str]:
        """Those of one result. To name one says nothing more."""
        parts = self.whole.parts().values() if isinstance(self.whole, Result) else ()
        return [part.recording.file for part in parts if part.recording.file]

    @cached_property
    def measures(self) -> list[str]:
        return list(dict.fromkeys(each.measure for each in self.values))

    def measures_like(self, pattern: str) -> list[str]:
        return [name for name in self.measures if re.fullmatch(pattern, name)]

    @property
    def bands(self) -> list[str]:
        return list(dict.fromkeys(filter(None, map(band_of, self.measures))))

    @property
    def columns(self) -> list[str]:
        return [name.removeprefix(COLUMN) for name in self.measures if name.startswith(COLUMN)]

    @cached_property
    def channels(self) -> list[str]:
        return list(dict.fromkeys(each.channel for each in self.values if each.channel))

    @cached_property
    def _factors_by_level(self) -> dict[str, str]:
        return {level: factor for each in self.values for factor, level in each.levels}

    @property
    def levels(self) -> list[str]:
        return list(self._factors_by_level)

    def factor_of(self, level: str) -> str:
        return self._factors_by_level.get(level, "")

    @property
    def factors(self) -> list[str]:
        """Those that a question may name: the factors of a design, and the scores of its correlations."""
        named = [name for each in self.contrasts for name in getattr(each, "factor", CONDITION).split(" × ")]
        return [name for name in dict.fromkeys([*named, *self._factors_by_level.values()]) if name != CONDITION]

    @property
    def between(self) -> set[str]:
        """The factors whose levels are groups of people."""
        return {self.factor_of(name) for each in self.contrasts for name in getattr(each, "groups", ())}

    @property
    def pair(self) -> Sequence[str]:
        """The two sites whose difference a single result's contrasts are of, if it has such a pair."""
        return () if isinstance(self.whole, GroupResult) else self.whole.settings.site_contrast

    @property
    def main_factor(self) -> str:
        """The factor whose levels are the conditions. In a study of whole files, that is the task."""
        conditions = self.whole.conditions if isinstance(self.whole, GroupResult) else []
        return (self.factor_of(conditions[0]) if conditions else "") or CONDITION

    @property
    def main_measure(self) -> str:
        main = find_workflow(self.workflow).main_measure
        return next((name for name in (f"{RATIO}{main}", main) if name in self.measures), "")
