"""A study's recordings, checked and sorted into cells. A cell is one person's runs of one session and task."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from inion.analysis.conditions import CONDITION, FactorOptions, MarkerOptions, require_matches
from inion.analysis.edits import read_edits
from inion.analysis.options import Options
from inion.analysis.plan import Plan, PlannedInput
from inion.errors import InionError
from inion.formats.study_reading import study_readings
from inion.plural import listed
from inion.recording.model import Marker
from inion.results.identity import Identity
from inion.study.factors import SESSION, TASK, Factors
from inion.study.job import RESULTS_FOLDER, StudyJob
from inion.study.people import StudyRecording
from inion.workflows import PACKAGES


def cell_plan(plan: Plan, factors: Factors, recordings: Sequence[StudyRecording]) -> Plan:
    """The plan for all the recordings, with only that part of the design which a workflow itself needs."""
    options, baseline = plan.options, factors.baselines.get(CONDITION)
    is_a_task = TASK in factors.baselines and baseline == factors.baselines[TASK]
    if isinstance(options, FactorOptions):
        options = replace(options, within=factors.event_columns)
    if isinstance(options, MarkerOptions):
        options = replace(options, baseline=baseline if options.takes_whole_files or not is_a_task else None)
    elif baseline and not is_a_task:
        tasks = sorted({recording.identity.task for recording in recordings if recording.identity.task})
        known = f"They are {listed(tasks)}." if tasks else "No recording has a task in its name or in a table."
        raise InionError(f"The baseline {baseline!r} is not a condition here. {known}")
    readings = study_readings([recording.path for recording in recordings], plan.reading)
    inputs = tuple(PlannedInput(each.path, each.identity, readings[each.path]) for each in recordings)
    return replace(plan, inputs=inputs, options=options, is_cell=True)


def study_jobs(plan: Plan, factors: Factors, recordings: Sequence[StudyRecording], out: Path | None) -> list[StudyJob]:
    """A job for each cell or, where the workflow does not pool, for each recording. `plan` is from `cell_plan`."""
    inputs = {planned.source: planned for planned in plan.inputs}
    cells: dict[object, list[StudyRecording]] = {}
    for recording in recordings:
        person, levels = recording.identity.participant, factors.levels[recording.name]
        key = (person, *levels.items()) if person and plan.workflow.pools else recording.name
        cells.setdefault(key, []).append(recording)
    jobs, taken = [], {recording.name.casefold() for recording in recordings}
    for runs in cells.values():
        name = runs[0].name if len(runs) == 1 else _cell_name(runs[0], factors.levels[runs[0].name], taken)
        own_plan = replace(plan, inputs=tuple(inputs[run.path] for run in runs))
        folder = out and out / RESULTS_FOLDER / name
        jobs.append(StudyJob(name, tuple(run.name for run in runs), own_plan, folder, PACKAGES[plan.workflow_name]))
    return jobs


def _cell_name(first: StudyRecording, levels: Mapping[str, str], taken: set[str]) -> str:
    """A name for a folder, such as sub-01_task-rest, from texts that may hold anything."""
    parts = [str(first.identity.participant), *(f"{'ses' if key == SESSION else key}-{levels[key]}" for key in levels)]
    name = re.sub(r"[^\w-]", "-", "_".join(parts))[:100]
    while name.casefold() in taken:
        name += "_"
    taken.add(name.casefold())
    return name


def require_names(plan: Plan) -> None:
    """Refuse a condition, a baseline or a column of the events that no recording has, before any is analysed."""
    read_count = 0

    def contents() -> Iterator[tuple[Sequence[Marker], Identity]]:
        nonlocal read_count
        yield from (((), planned.identity) for planned in plan.inputs if planned.identity.task)
        for planned in plan.inputs:
            with suppress(InionError):  # Its job will say why.
                markers = plan.profile.read(Path(str(planned.source)), planned.reading).markers
                read_count += 1
                yield markers, planned.identity

    try:
        if isinstance(plan.options, MarkerOptions):
            require_matches(plan.options, contents())
    except InionError:
        if read_count:
            raise


def require_one_method(plan: Plan, recordings: Sequence[StudyRecording]) -> None:
    """Refuse saved edits by which people, or one person's recordings, would be measured in different ways."""
    first_with: dict[tuple[str, str | None], tuple[str, object]] = {}
    for recording in recordings:
        try:
            saved = read_edits(path) if (path := plan.edits_file(recording.path)) else Options()
        except InionError:  # Its job will say why.
            continue
        ways = {
            ("reference", None): {name.casefold() for name in plan.options.reference or saved.reference},
            ("filter", None): plan.options.filter or saved.filter,
            ("band", recording.identity.participant or recording.name): saved.bands_hz | dict(plan.options.band),
        }
        for (edit, person), way in ways.items():
            other, other_way = first_with.setdefault((edit, person), (recording.name, way))
            if way != other_way:
                raise InionError(
                    f"By their files of edits, {other} and {recording.name} differ in their {edit}, which would "
                    f"pass for an effect. Make them the same, or give --{edit} for the whole study."
                )
