"""What a design sets against what. The same comparisons serve single values and whole waveforms.

A person has a value for each combination of levels. A *score* is a weighted sum of those, such as one level less
another, and a person has it only if they have every value that it needs. Factors that were asked for are crossed, which
gives main effects and interactions. Sessions and tasks that were not asked for are kept apart.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product
from typing import Literal, TypeVar

from inion.analysis.conditions import CONDITION
from inion.recording.model import Floats
from inion.study.factors import NAME_PARTS, TASK, BetweenFactor, Factors, Levels, by_name

ContrastKind = Literal["within", "between", "interaction", "correlation"]
# A combination of levels, as sorted pairs of factor and level.
Combination = tuple[tuple[str, str], ...]
Value = TypeVar("Value", float, Floats)


def combination(levels: Levels) -> Combination:
    return tuple(sorted(levels.items()))


@dataclass(frozen=True, eq=False)
class Score:
    """`at` holds the levels of the factors that are kept apart. A score with no baseline is a mean."""

    weights: Mapping[Combination, float]
    at: Levels
    factor: str = ""
    condition: str = ""
    baseline: str = ""
    # The levels that a mean is of.
    levels: Levels | None = None

    def by_person(self, values: Mapping[str, Mapping[Combination, Value]]) -> dict[str, Value]:
        scores = {}
        for person, own in values.items():
            if all(key in own for key in self.weights):
                first, *others = (weight * own[key] for key, weight in self.weights.items())
                scores[person] = sum(others, first)
        return scores

    @property
    def label(self) -> str:
        return f"{self.condition} − {self.baseline}" if self.baseline else self.condition


@dataclass(frozen=True, eq=False)
class Comparison:
    """A score's mean over everybody, or its weighted sum over groups of people, or its correlation with `scores`."""

    kind: ContrastKind
    factor: str
    condition: str
    baseline: str
    score: Score
    groups: Sequence[tuple[float, frozenset[str]]] = ()
    scores: Mapping[str, float] | None = None


class FactorLayout:
    """The factors and levels among one measure's values."""

    def __init__(
        self, met: Sequence[Levels], factors: Factors, conditions: Sequence[str], name: str, cross_task: bool
    ) -> None:
        """`conditions` is their order, with the default baseline first, and `name` is what their factor is called."""
        self._factors, self._conditions, self._name = factors, conditions, name
        asked = [CONDITION, *factors.within, *factors.event_columns, *([TASK] if cross_task else [])]
        self._apart = [part for part in NAME_PARTS if part not in asked and len({each.get(part) for each in met}) > 1]
        self._crossed = [factor for factor in dict.fromkeys(asked) if any(factor in each for each in met)]
        self._met = met

    def key(self, levels: Levels) -> Combination:
        return combination(
            {factor: level for factor, level in levels.items() if factor in (*self._apart, *self._crossed)}
        )

    def _strata(self) -> Iterator[tuple[Levels, dict[str, list[str]]]]:
        """Each combination of the factors that are kept apart, with the levels of the others there, baseline first."""
        strata: dict[Combination, list[Levels]] = {}
        for levels in self._met:
            strata.setdefault(tuple((part, levels[part]) for part in self._apart if part in levels), []).append(levels)
        for at in sorted(strata, key=lambda pairs: [by_name(level) for _, level in pairs]):
            found = {factor: {levels[factor] for levels in strata[at] if factor in levels} for factor in self._crossed}
            yield dict(at), {factor: self._ordered(factor, levels) for factor, levels in found.items() if levels}

    def _ordered(self, factor: str, levels: set[str]) -> list[str]:
        ordered = sorted(levels, key=by_name)
        if factor == CONDITION:
            return [name for name in self._conditions if name in levels]
        baseline = self._factors.baseline_among(factor, ordered)
        return sorted(ordered, key=lambda level: level != baseline)

    def _score(self, at: Levels, crossed: Mapping[str, list[str]], chosen: Mapping[str, Mapping[str, float]]) -> Score:
        """`chosen` weighs the levels of some factors. The others are averaged over, with equal weights."""
        shares = {
            factor: chosen.get(factor) or dict.fromkeys(levels, 1 / len(levels)) for factor, levels in crossed.items()
        }
        weights = {}
        for cell in product(*(each.items() for each in shares.values())):
            weight = 1.0
            for _, share in cell:
                weight *= share
            weights[combination({**at, **{factor: level for factor, (level, _) in zip(shares, cell, strict=True)}})] = (
                weight
            )
        return Score(weights, at)

    def means(self) -> list[Score]:
        """Each level of each factor and, where factors are crossed, each combination of them."""
        means = []
        for at, crossed in self._strata():
            varied = [factor for factor, levels in crossed.items() if len(levels) > 1] or list(crossed)[:1]
            wanted = [{factor: level} for factor in varied for level in crossed[factor]] or [{}]
            if len(varied) > 1:
                wanted += [
                    dict(zip(varied, cell, strict=True)) for cell in product(*(crossed[each] for each in varied))
                ]
            for levels in wanted:
                score = self._score(at, crossed, {factor: {level: 1.0} for factor, level in levels.items()})
                named = {self._called(factor): level for factor, level in levels.items()}
                means.append(replace(score, condition="/".join(levels.values()), levels=named))
        return means

    def comparisons(self) -> list[Comparison]:
        found = []
        for at, crossed in self._strata():
            steps = [(factor, level, levels[0]) for factor, levels in crossed.items() for level in levels[1:]]
            effects = []
            for factor, level, baseline in steps:
                score = self._score(at, crossed, {factor: {level: 1.0, baseline: -1.0}})
                effects.append(replace(score, factor=self._called(factor), condition=level, baseline=baseline))
                found.append(Comparison("within", self._called(factor), level, baseline, effects[-1]))
            for (one, effect), (other, _) in combinations(zip(steps, effects, strict=True), 2):
                if one[0] != other[0]:
                    both = self._score(
                        at, crossed, {factor: {level: 1.0, base: -1.0} for factor, level, base in (one, other)}
                    )
                    score = replace(effect, weights=both.weights)
                    found.append(
                        Comparison("interaction", f"{effect.factor} × {self._called(other[0])}", *other[1:], score)
                    )
            overall = self._score(at, crossed, {})
            for factor in self._factors.between:
                found += [each for score in (*effects, overall) for each in self._across_people(factor, score)]
            for one, other in combinations(self._factors.between, 2):
                found += self._two_by_two(one, other, overall)
        return found

    def _called(self, factor: str) -> str:
        return self._name if factor == CONDITION else factor

    def _group_steps(self, factor: BetweenFactor) -> list[tuple[str, str, list[tuple[float, frozenset[str]]]]]:
        levels = sorted(set(factor.groups.values()), key=by_name)
        members = {
            level: frozenset(person for person, own in factor.groups.items() if own == level) for level in levels
        }
        baseline = self._factors.baseline_among(factor.name, levels) if levels else ""
        return [
            (level, baseline, [(1.0, members[level]), (-1.0, members[baseline])])
            for level in levels
            if level != baseline
        ]

    def _across_people(self, factor: BetweenFactor, score: Score) -> list[Comparison]:
        if factor.scores:
            return [
                Comparison("correlation", factor.name, score.condition, score.baseline, score, scores=factor.scores)
            ]
        kind, name = ("interaction", f"{score.factor} × {factor.name}") if score.baseline else ("between", factor.name)
        return [
            Comparison(kind, name, level, baseline, score, groups)
            for level, baseline, groups in self._group_steps(factor)
        ]

    def _two_by_two(self, one: BetweenFactor, other: BetweenFactor, overall: Score) -> list[Comparison]:
        found = []
        for (level, baseline, groups), (other_level, other_baseline, other_groups) in product(
            self._group_steps(one), self._group_steps(other)
        ):
            cells = [
                (sign * other_sign, people & others) for sign, people in groups for other_sign, others in other_groups
            ]
            score = replace(overall, condition=level, baseline=baseline)
            name = f"{one.name} × {other.name}"
            found.append(Comparison("interaction", name, other_level, other_baseline, score, cells))
        return found
