"""A design's contrasts and means across people, for each measure and for whole waveforms. People are the unit."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from inion.analysis.conditions import CONDITION, is_among
from inion.measures.statistics import Sample, correlate, estimate, holm, mean_interval
from inion.recording.model import Floats
from inion.results.across_people import GrandAverage, PeoplesWaves, WaveContrast
from inion.results.contrast import interval_around
from inion.study.design import Combination, Comparison, FactorLayout, Score
from inion.study.factors import TASK, Factors, Levels, by_name
from inion.study.group import GroupContrast, GroupMean
from inion.study.long_table import CellResult, Leveller

# For each person, their value in each combination of levels.
Values = dict[str, dict[Combination, float]]


@dataclass(frozen=True, eq=False)
class Group:
    """The results that are in the group, with what is needed to set them against each other."""

    results: Sequence[CellResult]
    sites: Sequence[str]
    factors: Factors
    leveller: Leveller
    # The conditions that the user named, and whether a table gave the recordings' tasks as conditions.
    stated_conditions: Sequence[str]
    tasks_are_stated: bool
    # Whether the measures are voltages, whose mean over the reference's own channels is zero.
    are_voltages: bool

    def conditions(self) -> list[str]:
        """The baseline first. By default it is the one that everybody met first, if there is such a one."""
        of_results = [
            list(
                dict.fromkeys(
                    filter(
                        None, (self.leveller.levels(each, row.condition).get(CONDITION) for row in each.digest.measures)
                    )
                )
            )
            for each in self.results
        ]
        met = sorted({name for names in of_results for name in names}, key=by_name)
        if not met:
            return []
        stated = [name for wanted in self.stated_conditions for name in met if is_among(name, [wanted])]
        firsts = {names[0] for names in of_results if len(names) > 1}
        baseline = self.factors.baseline_among(CONDITION, met, firsts.pop() if len(firsts) == 1 else None)
        if self.leveller.conditions_are_tasks and TASK in self.factors.baselines:
            baseline = self.factors.baseline_among(TASK, met)
        elif stated and CONDITION not in self.factors.baselines:
            baseline = stated[0]
        return list(dict.fromkeys([baseline, *stated, *met]))

    def layout(self, met: Sequence[Levels], conditions: Sequence[str]) -> FactorLayout:
        name = TASK if self.leveller.conditions_are_tasks and not self.tasks_are_stated else CONDITION
        return FactorLayout(met, self.factors, conditions, name, self.tasks_are_stated)

    def site_sets(self) -> list[list[str]]:
        """One mean over all the sites, unless the reference makes that zero or nearly so. Then each site is apart."""
        shares = (
            len(each.digest.reference & set(self.sites)) / max(len(each.digest.reference), len(self.sites), 1)
            for each in self.results
        )
        cancels = self.are_voltages and any(share > 0.5 for share in shares)
        return [[site] for site in self.sites] if cancels else [list(self.sites)]


def _measures(group: Group) -> Iterator[tuple[str, list[str], list[tuple[str, Levels, float, float]]]]:
    """Each measure at each set of sites, with every result's person, levels, value and weight."""
    found: dict[tuple[str, tuple[str, ...]], list[tuple[str, Levels, float, float]]] = {}
    site_sets = group.site_sets()
    for result in group.results:
        by_site: dict[tuple[str, str], dict[str, tuple[float, float]]] = {}
        for row in result.digest.measures:
            by_site.setdefault((row.measure, row.condition), {})[row.channel] = row.value, row.weight
        for (measure, condition), own in by_site.items():
            levels = group.leveller.levels(result, condition)
            for sites in [[""]] if "" in own else site_sets:
                if sites and all(site in own for site in sites):
                    value = sum(own[site][0] for site in sites) / len(sites)
                    entry = str(result.person), levels, value, own[sites[0]][1]
                    found.setdefault((measure, tuple(filter(None, sites))), []).append(entry)
    return ((measure, list(sites), entries) for (measure, sites), entries in found.items())


def contrasts_and_means(group: Group) -> tuple[list[GroupContrast], list[GroupMean]]:
    conditions, contrasts, means = group.conditions(), [], []
    chance_levels = {name: level for result in group.results for name, level in result.digest.chance_levels.items()}
    for measure, sites, entries in _measures(group):
        layout = group.layout([levels for _, levels, _, _ in entries], conditions)
        runs: dict[str, dict[Combination, list[tuple[float, float]]]] = {}
        for person, levels, value, weight in sorted(entries, key=lambda entry: entry[0]):
            runs.setdefault(person, {}).setdefault(layout.key(levels), []).append((value, weight))
        values: Values = {
            person: {
                key: sum(value * weight for value, weight in pairs) / sum(weight for _, weight in pairs)
                for key, pairs in own.items()
            }
            for person, own in runs.items()
        }
        found = [each for comparison in layout.comparisons() if (each := _contrast(comparison, values, measure, sites))]
        for score in layout.means():
            # A mean is of the people in the contrasts, or it could rise while every one of them falls.
            compared = {person for each in found if each.at == score.at for person in each.by_person}
            by_person = {
                person: value for person, value in score.by_person(values).items() if person in compared or not compared
            }
            means += _means(score, by_person, group.factors, measure, sites, chance_levels.get(measure))
        contrasts += found
    tested = [at for at, contrast in enumerate(contrasts) if contrast.p_value is not None]
    for at, p_holm in zip(tested, holm([contrasts[at].p_value or 0 for at in tested]), strict=True):
        contrasts[at] = contrasts[at].model_copy(update={"p_holm": p_holm})
    return contrasts, means


def _samples(comparison: Comparison, by_person: Mapping[str, float] | Mapping[str, Floats]) -> list[Sample]:
    """None is empty, or else there are none."""
    groups = comparison.groups or [(1.0, frozenset(by_person))]
    samples = [
        Sample(sign, np.array([by_person[each] for each in by_person if each in people])) for sign, people in groups
    ]
    return samples if all(len(sample.values) for sample in samples) else []


def _contrast(comparison: Comparison, values: Values, measure: str, sites: list[str]) -> GroupContrast | None:
    score, scores = comparison.score, comparison.scores
    included = scores or {person for _, people in comparison.groups for person in people} or values
    by_person = {person: value for person, value in score.by_person(values).items() if person in included}
    samples = _samples(comparison, by_person)
    if not samples:
        return None
    if scores:
        own_scores = {person: scores[person] for person in by_person}
        if (found := correlate(np.array(list(own_scores.values())), samples[0].values)) is None:
            return None
        numbers = {
            "difference": found.r,
            "interval_95": found.interval,
            "effect_size": found.r,
            "p_value": found.p_value,
        }
        numbers |= {"correlation": found.r, "rank_correlation": found.rank_r, "scores": own_scores}
    else:
        found = estimate(samples)
        difference, has_spread = float(found.value), bool(found.spread > 1e-9 * max(abs(found.value), 1))
        numbers = {
            "difference": difference,
            "interval_95": interval_around(difference, float(found.half_width))
            if np.isfinite(found.half_width)
            else None,
            "effect_size": difference / float(found.spread) if has_spread else None,
            "p_value": float(found.p_value) if has_spread else None,
        }
    if len(comparison.groups) == 2:
        names = comparison.condition, comparison.baseline
        members = (people for _, people in comparison.groups)
        numbers["groups"] = {
            name: sorted(people & by_person.keys()) for name, people in zip(names, members, strict=True)
        }
    about = {
        "kind": comparison.kind,
        "factor": comparison.factor,
        "condition": comparison.condition,
        "baseline": comparison.baseline,
        "of": score.label if comparison.kind != "within" else "",
        "at": score.at,
        "measure": measure,
        "sites": sites,
        "people": len(by_person),
        "lower_count": sum(value < 0 for value in by_person.values()),
        "by_person": by_person,
    }
    return GroupContrast.model_validate(about | numbers)


def _subgroups(people: Sequence[str], factors: Factors) -> Iterator[tuple[dict[str, str], list[str]]]:
    """Everybody, and then each group by itself."""
    yield {}, list(people)
    for factor in factors.between:
        for level in sorted(set(factor.groups.values()), key=by_name):
            yield {factor.name: level}, [person for person in people if factor.groups.get(person) == level]


def _means(
    score: Score, by_person: dict[str, float], factors: Factors, measure: str, sites: list[str], chance: float | None
) -> Iterator[GroupMean]:
    for group, people in _subgroups(list(by_person), factors):
        if people:
            values = np.array([by_person[person] for person in people])
            yield GroupMean(
                condition="/".join(filter(None, [score.condition, *group.values()])),
                levels={**(score.levels or {}), **group},
                at=dict(score.at),
                measure=measure,
                sites=sites,
                mean=float(values.mean()),
                interval_95=mean_interval(values),
                people=len(values),
                chance=chance,
                by_person={person: by_person[person] for person in people},
            )


def peoples_waves(group: Group) -> PeoplesWaves | None:
    """Each person's waveforms at the group's sites and the first person's times, compared as the design says."""
    entries = [(result, waves) for result in group.results if (waves := result.digest.waves)]
    if not entries or not group.sites:
        return None
    times_s = entries[0][1].times_s
    found = [
        (
            str(result.person),
            group.leveller.levels(result, name),
            own,
            _on_times(own.values[rows], waves.times_s, times_s),
        )
        for result, waves in entries
        for rows in [[waves.sites.index(site) for site in group.sites]]
        for name, own in waves.conditions.items()
    ]
    layout = group.layout([levels for _, levels, _, _ in found], group.conditions())
    values: dict[str, dict[Combination, Floats]] = {}
    counts: dict[tuple[str, Combination], tuple[int, int]] = {}
    for person, levels, own, array in found:
        values.setdefault(person, {})[layout.key(levels)] = array
        counts[person, layout.key(levels)] = own.trial_count, own.rejected_count

    contrasts, compared = [], {}
    for comparison in layout.comparisons():
        score, by_person = comparison.score, comparison.score.by_person(values)
        samples = [] if comparison.scores else _samples(comparison, by_person)
        if 0 < len(samples) <= 2 and min(len(sample.values) for sample in samples) > 1:
            of = f"({score.label})" if comparison.kind != "within" and score.label else ""
            condition, baseline = (
                "/".join(filter(None, [*score.at.values(), of, name]))
                for name in (comparison.condition, comparison.baseline)
            )
            contrasts.append(WaveContrast(condition, baseline, samples))
            compared.setdefault(tuple(score.at.values()), set()).update(by_person)
    averages = {}
    for score in layout.means():
        by_person = score.by_person(values)
        people = [person for person in by_person if person in compared.get(tuple(score.at.values()), by_person)]
        for subgroup, members in _subgroups(people, group.factors):
            if members:
                kept, rejected = np.sum(
                    [counts[person, key] for person in members for key in score.weights], axis=0
                ).tolist()
                name = "/".join(filter(None, [*score.at.values(), score.condition, *subgroup.values()]))
                averages[name] = GrandAverage(np.array([by_person[person] for person in members]), kept, rejected)
    return PeoplesWaves(group.sites, times_s, averages, contrasts, [waves.settings for _, waves in entries])


def _on_times(values: Floats, times_s: Floats, wanted_s: Floats) -> Floats:
    """People may have been recorded at different rates."""
    if len(times_s) == len(wanted_s) and np.allclose(times_s, wanted_s, atol=1e-4):
        return values
    return np.apply_along_axis(lambda row: np.interp(wanted_s, times_s, row), -1, values)
