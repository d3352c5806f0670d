"""A study's measures across people.

People are the unit. A person's runs are first averaged into one value for each condition, over the sites that all their
recordings have in common, so neither a second run nor a bad electrode can move a contrast.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

import numpy as np

from inion.analysis.conditions import Contrast, marker_key
from inion.measures.statistics import mean_interval
from inion.plural import listed
from inion.recording.names import parse_name
from inion.results.model import MeasureRow, ResultModel
from inion.results.tables import Rows
from inion.study.job import StudyRow

GROUP_VERSION = 1
# For each measure and condition, each person's value.
ByPerson = dict[str, dict[str, dict[str, float]]]


class GroupContrast(Contrast):
    """The mean of people's own differences."""

    people: int
    # That mean over their standard deviation (Cohen's d_z).
    effect_size: float | None
    lower_count: int
    by_person: dict[str, float]


class GroupMean(ResultModel):
    condition: str
    measure: str
    mean: float
    interval_95: tuple[float, float] | None
    people: int
    by_person: dict[str, float]


class LeftOut(ResultModel):
    """A recording that was left out or, with no file, a person who is missing from a contrast."""

    person: str | None
    file: str | None
    reason: str


class GroupResult(ResultModel):
    group_version: int = GROUP_VERSION
    workflow: str
    people: list[str]
    # The baseline is the first.
    conditions: list[str]
    contrasts: list[GroupContrast]
    means: list[GroupMean]
    left_out: list[LeftOut]
    notes: list[str]


def _why_left_out(row: StudyRow) -> str | None:
    if row.error:
        return "It could not be analysed."
    if row.grade == "unusable":
        return f"It is unusable. {row.reason}"
    if row.identity.participant is None:
        return "Nothing says whose it is. Put sub-NAME in its name, or add a table of file and person."
    return None


def _design_notes(rows: Sequence[StudyRow]) -> list[str]:
    """What is amiss with the folder as one study: it names nobody, or mixes experiments or visits."""
    analysed, notes = [row for row in rows if not row.error], []
    if any(row.measures for row in analysed) and not any(row.identity.participant for row in analysed):
        notes.append(
            "There is no result across people, as nothing says whose each recording is. Name the files as in "
            "sub-01_task-rest.edf, or put a CSV table with the columns file, person and condition in their folder."
        )
    suffix = PurePosixPath(analysed[0].name).suffix if analysed else ""
    tasks = sorted({task for row in analysed if (task := parse_name(row.name).task)})
    # Where each file is one condition, several tasks are the design itself.
    has_own_design = any(len({each.condition for each in row.measures}) > 1 for row in analysed)
    if has_own_design and len(set(map(marker_key, tasks))) > 1:
        notes.append(
            f"The tasks {listed(tasks)} were analysed together. For one alone, name its files in place of the folder, "
            f"as in FOLDER/*task-{tasks[0]}*{suffix}."
        )
    visits = {(row.identity.participant, session) for row in analysed if (session := parse_name(row.name).session)}
    if len(visits) > len({person for person, _ in visits}):
        notes.append(
            "A person's sessions were averaged together. For one alone, name its files in place of the folder, as in "
            f"FOLDER/*ses-{min(session for _, session in visits)}*{suffix}."
        )
    return notes


def _measures(rows: Sequence[StudyRow]) -> dict[str, list[MeasureRow]]:
    """By the recording's name, with each condition in one spelling. If a workflow has none, it is the file's task."""
    spellings: dict[str, str] = {}
    found = {}
    for row in rows:
        has_conditions = any(measure.condition for measure in row.measures)
        names = [each.condition if has_conditions else row.identity.task or "" for each in row.measures]
        names = [spellings.setdefault(marker_key(name), name) for name in names]
        found[row.name] = [each._replace(condition=name) for each, name in zip(row.measures, names, strict=True)]
    return found


def long_table(rows: Sequence[StudyRow]) -> Rows:
    """Every measure of every recording, one to a line, including those that the group leaves out."""
    measures = _measures(rows)
    return [
        {"person": row.identity.participant, "file": row.name, "grade": row.grade, "in_group": not _why_left_out(row)}
        | {name: getattr(each, name) for name in ("condition", "channel", "measure", "value", "weight")}
        for row in rows
        for each in measures[row.name]
    ]


def _person_values(measures: Iterable[MeasureRow]) -> dict[tuple[str, str], float]:
    """One person's value for each measure and condition."""
    grouped: dict[str, dict[str, dict[str, list[MeasureRow]]]] = defaultdict(
        lambda: defaultdict(lambda: defaultdict(list))
    )
    for each in measures:
        grouped[each.measure][each.condition][each.channel].append(each)
    values = {}
    for measure, conditions in grouped.items():
        # A site counts if every run of every condition has it.
        complete = [
            {site for site, runs in its.items() if len(runs) == max(map(len, its.values()))}
            for its in conditions.values()
        ]
        common = sorted(set.intersection(*complete))
        for condition, sites in conditions.items() if common else ():
            by_site = [
                np.average([run.value for run in sites[site]], weights=[run.weight for run in sites[site]])
                for site in common
            ]
            values[measure, condition] = float(np.mean(by_site))
    return values


def _contrast(measure: str, condition: str, baseline: str, values: dict[str, dict[str, float]]) -> GroupContrast | None:
    own, base = values.get(condition, {}), values.get(baseline, {})
    by_person = {person: value - base[person] for person, value in own.items() if person in base}
    if not by_person:
        return None
    differences = np.array(list(by_person.values()))
    spread = float(differences.std(ddof=1)) if len(differences) > 1 else 0.0
    return GroupContrast(
        condition=condition,
        baseline=baseline,
        measure=measure,
        difference=float(differences.mean()),
        interval_95=mean_interval(differences),
        people=len(differences),
        effect_size=float(differences.mean()) / spread if spread else None,
        lower_count=int((differences < 0).sum()),
        by_person=by_person,
    )


def _mean(measure: str, condition: str, by_person: dict[str, float]) -> GroupMean:
    values = np.array(list(by_person.values()))
    return GroupMean(
        condition=condition,
        measure=measure,
        mean=float(values.mean()),
        interval_95=mean_interval(values),
        people=len(values),
        by_person=by_person,
    )


def group_result(
    workflow: str, rows: Sequence[StudyRow], baseline: str | None, notes: Sequence[str] = ()
) -> GroupResult:
    left_out = [
        LeftOut(person=row.identity.participant, file=row.name, reason=reason)
        for row in rows
        if (reason := _why_left_out(row))
    ]
    measures, notes = _measures(rows), [*notes, *_design_notes(rows)]
    of_person: dict[str, list[MeasureRow]] = defaultdict(list)
    for row in rows:
        if not _why_left_out(row):
            of_person[str(row.identity.participant)] += measures[row.name]
    values: ByPerson = defaultdict(lambda: defaultdict(dict))
    for person, own in of_person.items():
        for (measure, condition), value in _person_values(own).items():
            values[measure][condition][person] = value

    conditions = list(dict.fromkeys(each.condition for own in of_person.values() for each in own if each.condition))
    conditions.sort(key=lambda name: marker_key(name) != marker_key(baseline or ""))
    contrasted = conditions[1:]
    if baseline and conditions and marker_key(conditions[0]) != marker_key(baseline):
        notes.append(
            f"There is no contrast, as the baseline {baseline!r} is not a condition. They are {listed(conditions)}. "
            "If you expected the texts of markers, leave out --baseline to see them."
        )
        contrasted = []
    found = (_contrast(measure, name, conditions[0], its) for name in contrasted for measure, its in values.items())
    contrasts = [contrast for contrast in found if contrast]
    for person in sorted({str(row.identity.participant) for row in rows if row.identity.participant}):
        has = {each.condition for each in of_person.get(person, ())}
        # A measure with no site, such as a peak's frequency, must not hide that the person's sites do not match.
        by_site = {each.measure for each in of_person.get(person, ()) if each.channel}
        counted_in = {
            each.condition
            for each in contrasts
            if person in each.by_person and (each.measure in by_site or not by_site)
        }
        if missed := [name for name in contrasted if name not in counted_in]:
            lacking = [name for name in (conditions[0], *missed) if name not in has]
            why = (
                f"has no usable {listed(lacking)}" if lacking else "has no good site in common between their recordings"
            )
            left_out.append(
                LeftOut(person=person, file=None, reason=f"Left out of the contrast of {listed(missed)}: {why}.")
            )
    return GroupResult(
        workflow=workflow,
        people=sorted(of_person),
        conditions=conditions,
        contrasts=contrasts,
        means=[_mean(measure, condition, its) for measure, each in values.items() for condition, its in each.items()],
        left_out=left_out,
        notes=notes,
    )
