"""One long table of a study's values: who is in the group, at which sites, and each value's level of every factor."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil

from inion.analysis.conditions import CONDITION, is_among, marker_key
from inion.analysis.options import Options
from inion.plural import listed
from inion.quality.grade import CLEAN_S, KEPT_SHARE
from inion.study.digest import Digest
from inion.study.factors import TASK, Factors, Levels
from inion.study.job import JobOutcome
from inion.study.people import StudyRecording


@dataclass(frozen=True, eq=False)
class CellResult:
    """One analysed result. Where a workflow does not pool, each run of a cell has its own."""

    name: str
    person: str | None
    levels: Levels
    digest: Digest
    # None for one that is in the group.
    why_left_out: str | None = None

    @property
    def recordings(self) -> list[str]:
        return list(self.digest.headlines)


def cell_results(
    outcomes: Iterable[JobOutcome], recordings: Sequence[StudyRecording], factors: Factors, options: Options
) -> tuple[list[CellResult], list[str]]:
    """Every result with why it is left out, if it is, and the sites at which everybody else is measured."""
    people = {recording.name: recording.identity.participant for recording in recordings}
    results = []
    for outcome in outcomes:
        if outcome.digest:
            first = next(iter(outcome.digest.headlines))
            results.append(CellResult(outcome.name, people[first], factors.levels[first], outcome.digest))
    cells: dict[object, list[Digest]] = {}
    for result in results:
        cells.setdefault((result.person, *result.levels.items()), []).append(result.digest)
    results = [
        replace(result, why_left_out=_why_left_out(result, cells[result.person, *result.levels.items()], factors))
        for result in results
    ]
    if any(not result.digest.synthetic for result in results):
        rehearsal = "It is synthetic, and the study has real recordings."
        results = [replace(each, why_left_out=rehearsal) if each.digest.synthetic else each for each in results]
    sites = _common_sites([result for result in results if not result.why_left_out], options)
    for at, result in enumerate(results):
        if not result.why_left_out and (lacking := [site for site in sites if site not in result.digest.sites]):
            results[at] = replace(
                result, why_left_out=f"It lacks a good {listed(lacking)}, at which the group is measured."
            )
    return results, sites


def _why_left_out(result: CellResult, runs: Sequence[Digest], factors: Factors) -> str | None:
    digest = result.digest
    if result.person in factors.excluded:
        return "The person was excluded with --exclude-people."
    if digest.grade == "unusable" and not (digest.only_short and digest.measures and _suffice_together(runs)):
        return f"It is unusable. {digest.grade_reason}"
    if result.person is None:
        return "Nothing says whose it is. Put sub-NAME in its name, or add a table of file and person."
    if lacking := [factor for factor in factors.within if factor not in result.levels]:
        return f"It has no {listed(lacking)}."
    return None


def _suffice_together(runs: Sequence[Digest]) -> bool:
    """Runs are pooled and then graded, so one that is short of clean signal stays if the cell as a whole is not."""
    kept_s, checked_s = sum(run.kept_s for run in runs), sum(run.checked_s for run in runs)
    return len(runs) > 1 and kept_s >= max(KEPT_SHARE[0] * checked_s, CLEAN_S[1])


def _common_sites(results: Sequence[CellResult], options: Options) -> list[str]:
    """The sites that were asked for. Otherwise those that everybody has, unless that leaves under half of them.

    Sites are then added in order of how many people have them, and whoever lacks one is left out.
    """
    in_order = list(dict.fromkeys(row.channel for result in results for row in result.digest.measures if row.channel))
    if options.site_contrast:
        return [site for site in in_order if site.casefold() == "-".join(options.site_contrast).casefold()] or in_order[
            -1:
        ]
    if options.sites or not in_order:
        return in_order
    of_person: dict[str | None, set[str]] = {}
    for result in results:
        of_person[result.person] = of_person.get(result.person, result.digest.sites) & result.digest.sites
    counts = sorted(len(result.digest.sites) for result in results)
    chosen, people = set(), list(of_person.values())
    while candidates := Counter(site for sites in people for site in sites - chosen):
        site = max(in_order, key=lambda name: candidates[name])
        if candidates[site] < len(people) and len(chosen) >= ceil(counts[len(counts) // 2] / 2):
            break
        chosen.add(site)
        people = [sites for sites in people if site in sites]
    return [site for site in in_order if site in chosen]


class Leveller:
    """Gives a value its level of every factor, in one spelling.

    Where recordings have no conditions of their own, or all have the same one, their task is the condition.
    """

    def __init__(self, results: Sequence[CellResult]) -> None:
        conditions = {
            marker_key(result.digest.factors.get(row.condition, {}).get(CONDITION, row.condition))
            for result in results
            for row in result.digest.measures
        }
        tasks = {result.levels.get(TASK) for result in results} - {None}
        self._task_is_the_condition = conditions <= {""} or (len(conditions) == 1 and len(tasks) > 1)
        self._spellings: dict[tuple[str, str], str] = {}
        self.conditions_are_tasks = bool(tasks) and (
            self._task_is_the_condition or all(is_among(name, map(str, tasks)) for name in conditions)
        )

    def levels(self, result: CellResult, condition: str) -> dict[str, str]:
        levels = {**result.levels, **result.digest.factors.get(condition, {CONDITION: condition})}
        if TASK in levels and (self._task_is_the_condition or is_among(levels[CONDITION], [levels[TASK]])):
            levels[CONDITION] = levels.pop(TASK)
        return {
            factor: self._spellings.setdefault((factor, marker_key(level)), level)
            for factor, level in levels.items()
            if level
        }


def measure_rows(results: Sequence[CellResult], leveller: Leveller) -> list[dict[str, object]]:
    """measures.csv: every measure of every result, one to a line, including those that the group leaves out."""
    rows = []
    for result in results:
        about = {"person": result.person, "file": result.name, "grade": result.digest.grade}
        for row in result.digest.measures:
            levels: Mapping[str, str] = {CONDITION: "", **result.levels, **leveller.levels(result, row.condition)}
            values = {"channel": row.channel, "measure": row.measure, "value": row.value, "weight": row.weight}
            further = {factor: level for factor, level in levels.items() if factor not in (*about, *values)}
            rows.append(about | {"in_group": not result.why_left_out, CONDITION: ""} | values | further)
    return rows


def trial_rows(results: Sequence[CellResult]) -> list[dict[str, object]]:
    """trials.csv: every trial of every result."""
    return [
        {"person": result.person, **result.levels, "in_group": not result.why_left_out} | trial
        for result in results
        for trial in result.digest.trials
    ]
