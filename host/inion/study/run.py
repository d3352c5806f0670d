"""`inion analyze FOLDER`: a folder of results for each cell, and the tables and front page of the whole study.

recordings -> cells (person × session × task, runs pooled) -> one long table -> statistics -> page
"""

import os
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import closing, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

from inion.analysis.conditions import FactorOptions
from inion.analysis.plan import Plan, PlannedInput
from inion.analysis.plan_file import PLAN_FILE, plan_text
from inion.dsp.threads import usable_cores
from inion.errors import InionError
from inion.output import claim_folder, replacing
from inion.results.identity import Identity
from inion.study import earlier
from inion.study.cells import cell_plan, require_names, require_one_method, study_jobs
from inion.study.discovery import find_recordings
from inion.study.duplicates import find_repeats
from inion.study.factors import Factors, find_factors
from inion.study.files import write_study
from inion.study.group import GroupResult
from inion.study.job import RESULTS_FOLDER, JobOutcome, StudyJob, finished_outcome, run_job
from inion.study.people import StudyRecording, describe_recordings, find_tables
from inion.study.summing_up import group_result
from inion.study.workers import MAX_LOCAL_JOBS, dask_cluster, local_processes, run_all
from inion.unused import Unused

# Enough to keep a large cluster busy.
_CLUSTER_TASKS_AT_ONCE = 1000
_MOST_NAMED = 10

Runner = Callable[[Sequence[StudyJob]], Generator[JobOutcome, None, None]]


def run_study(
    plan: Plan,
    out: Path | None,
    *,
    overwrite: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Callable[[str], None] = lambda stage: None,
) -> GroupResult:
    """Only what is missing, failed or changed is analysed, unless `overwrite`. With no `out`, nothing is written."""
    if jobs is not None and jobs < 1:
        raise InionError(f"The number of jobs is at least 1, not {jobs}.")
    out = out and out.resolve()
    progress("Looking for recordings")
    plan, recordings, unused = _gather(plan, out)
    factors = find_factors(plan.design, recordings, isinstance(plan.options, FactorOptions))
    require_one_method(plan, recordings)
    of_cells = cell_plan(plan, factors, recordings)
    with claim_folder(out) if out else nullcontext():
        names_before = earlier.earlier_names(out) if out else set()
        if out:
            earlier.take_over(out, plan, overwrite)
        work = _Work(
            plan, out, partial(_outcomes, jobs=jobs, scheduler=scheduler, progress=progress), progress, overwrite
        )
        outcomes, repeats = work.analyse_all(of_cells, factors, recordings)
        if not any(outcome.digest for outcome in outcomes):
            errors = dict.fromkeys(error for outcome in outcomes for error in outcome.errors.values())
            raise InionError(" ".join(["Nothing in the study could be analysed.", *list(errors)[:_MOST_NAMED]]))
        if gone := tuple(sorted(names_before - {recording.name for recording in recordings})):
            unused.append(Unused("file", gone, "an earlier run of this study had them, and they are gone"))
        progress("Summing up")
        group = group_result(of_cells, factors, recordings, outcomes, repeats, unused)
        if out:
            work.save_plan()
            write_study(out, group, plan.report)
        if out and overwrite:
            earlier.remove_other_results(out, {outcome.name for outcome in outcomes})
    return group


def _gather(plan: Plan, out: Path | None) -> tuple[Plan, list[StudyRecording], list[Unused]]:
    """The study's recordings. Files that were named join those of a study that is already in `out`."""
    if plan.paths[0].is_dir() and len(plan.paths) == 1:
        folder = plan.paths[0].resolve()
        if out and (folder == out or folder.is_relative_to(out / RESULTS_FOLDER)):
            raise InionError(f"The results need a folder of their own, such as {folder / 'results'}.")
        paths = {name: folder / name for name in find_recordings(folder, out)}
    else:
        sources, roots = earlier.earlier_sources(out) if out else ([], [])
        files = sorted({*sources, *(path.parent.resolve() / path.name for path in plan.paths)})
        if len({path.anchor for path in files}) > 1:
            raise InionError("The files of one study must be on one drive.")
        folder = _data_set_around(Path(os.path.commonpath([*roots, *(path.parent for path in files)])))
        paths = {path.relative_to(folder).as_posix(): path for path in files}
        plan = replace(plan, inputs=tuple(PlannedInput(path, Identity(), plan.reading) for path in files))
    tables = find_tables(folder)
    paths = {name: path for name, path in sorted(paths.items()) if name not in (tables.files_name, tables.people_name)}
    if not paths:
        raise InionError(f"{folder} holds no recording.")
    recordings, absent = describe_recordings(paths, tables)
    unused = []
    if absent and len(plan.paths) == 1:
        unused.append(Unused("row", tuple(absent), f"{tables.files_name} lists them, and the folder lacks them", True))
    return plan, recordings, unused


def _data_set_around(folder: Path) -> Path:
    """Files that were picked from one person's folder of a BIDS data set still have its participants.tsv."""
    return next(
        (each for each in [folder, *folder.parents][:4] if (each / "dataset_description.json").is_file()), folder
    )


class _Work:
    """Analyses a study's cells, and keeps count."""

    def __init__(self, plan: Plan, out: Path | None, run: Runner, progress: Callable[[str], None], again: bool) -> None:
        self._plan, self._out, self._run, self._progress, self._again = plan, out, run, progress, again
        self._done: dict[tuple[str, ...], JobOutcome] = {}
        self._is_plan_saved = False

    def analyse_all(
        self, of_cells: Plan, factors: Factors, recordings: Sequence[StudyRecording]
    ) -> tuple[list[JobOutcome], dict[str, str]]:
        """The cells' outcomes, and for each recording that repeats another, that one. Each recording counts once."""
        outcomes = self._analyse(of_cells, study_jobs(of_cells, factors, recordings, self._out))
        sketches = {name: sketch for outcome in outcomes for name, sketch in outcome.sketches.items()}
        # Of two copies, the one that is known to be somebody's stays.
        preferred = sorted(recordings, key=lambda recording: recording.identity.participant is None)
        repeats = find_repeats({each.name: sketches[each.name] for each in preferred if each.name in sketches})
        counted = {name for outcome in outcomes if outcome.digest for name in outcome.digest.headlines}
        if counted & repeats.keys():
            others = [recording for recording in recordings if recording.name not in counted & repeats.keys()]
            outcomes = self._analyse(of_cells, study_jobs(of_cells, factors, others, self._out))
        return outcomes, repeats

    def save_plan(self) -> None:
        """From the first result on, analysis.toml says how the results in the folder were measured."""
        if self._out and not self._is_plan_saved:
            with replacing(self._out / PLAN_FILE) as scratch:
                scratch.write_text(plan_text(self._plan, self._out), "utf-8", "backslashreplace", newline="")
            self._is_plan_saved = True

    def _analyse(self, of_cells: Plan, jobs: Sequence[StudyJob]) -> list[JobOutcome]:
        for job in () if self._again else jobs:
            if job.recordings not in self._done and (outcome := finished_outcome(job)):
                self._done[job.recordings] = outcome
        missing = {job.name: job for job in jobs if job.recordings not in self._done}
        if missing:
            require_names(of_cells)
            self._report(jobs)
            with closing(self._run(list(missing.values()))) as outcomes:
                for outcome in outcomes:
                    self._done[missing[outcome.name].recordings] = outcome
                    if outcome.digest:
                        self.save_plan()
                    self._report(jobs)
        return [self._done[job.recordings] for job in jobs]

    def _report(self, jobs: Iterable[StudyJob]) -> None:
        counts = [(len(job.recordings), job.recordings in self._done) for job in jobs]
        self._progress(
            f"{sum(count for count, is_done in counts if is_done)} of {sum(count for count, _ in counts)} analysed"
        )


def _outcomes(
    missing: Sequence[StudyJob], jobs: int | None, scheduler: str | None, progress: Callable[[str], None]
) -> Generator[JobOutcome, None, None]:
    if scheduler:
        at_once, open_executor = jobs or _CLUSTER_TASKS_AT_ONCE, partial(dask_cluster, scheduler, progress)
    elif (jobs or usable_cores()) == 1:
        yield from map(run_job, missing)
        return
    else:
        at_once = min(jobs or usable_cores(), len(missing), MAX_LOCAL_JOBS)
        open_executor = partial(local_processes, at_once)
    with closing(run_all(run_job, missing, open_executor, at_once)) as finished:
        for job, outcome in finished:
            if isinstance(outcome, InionError):
                raise outcome
            if isinstance(outcome, BaseException):
                errors: Mapping[str, str] = dict.fromkeys(job.recordings, f"The worker failed: {outcome}")
                outcome = JobOutcome(job.name, errors=errors)
            yield outcome
