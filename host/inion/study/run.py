"""`inion analyze FOLDER`: a folder of results for each recording, and the tables and front page of the whole study."""

import csv
import json
import os
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from inion.dsp.threads import usable_cores
from inion.errors import InionError
from inion.output import claim_folder, refuse_existing, replacing
from inion.plural import counted, listed
from inion.recording.spreadsheet import from_text
from inion.report.document import Picture, to_html
from inion.report.folder import TRACE, ReportOptions, result_files
from inion.report.request import AnalysisRequest
from inion.results.tables import write_rows
from inion.study.discovery import MARKER, find_recordings
from inion.study.front_page import RESULTS_FOLDER, front_page
from inion.study.group import GroupResult, group_result, long_table
from inion.study.job import RECEIPT, StudyJob, StudyRow, finished_row, run_job
from inion.study.people import find_table, identities
from inion.study.wording import leading_measures
from inion.study.workers import MAX_LOCAL_JOBS, dask_cluster, local_processes, run_all
from inion.workflows import PACKAGES

STUDY_VERSION = 1
SUMMARY, INDEX, MEASURES, GROUP = "summary.csv", "index.html", "measures.csv", "group.json"
_FIGURES = ("group.png", "group.svg")
_MEASURE_COLUMNS = ("person", "file", "grade", "in_group", "condition", "channel", "measure", "value", "weight")
# Enough to keep a large cluster busy.
_CLUSTER_TASKS_AT_ONCE = 1000
_MOST_NAMED = 5


@dataclass(frozen=True)
class Study:
    # In order of name.
    rows: list[StudyRow]
    group: GroupResult


def run_study(
    folder: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    workflow: str,
    names: Sequence[str] = (),
    report_options: ReportOptions | None = None,
    scheduler: str | None = None,
    jobs: int | None = None,
    overwrite: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
    **options: Any,
) -> Study:
    """Analyse each recording under `folder`, or those in `names` together with what is already in `out`.

    Only what is missing, failed or changed is done, unless `overwrite`. `progress` is called with (done, total).
    Workers are spawned, so a script calls this under `if __name__ == "__main__":`.
    """
    folder, out, report_options = Path(folder).resolve(), Path(out).resolve(), report_options or ReportOptions()
    # A mistake in the options is refused once, not once a recording. The baseline is the group's, in any workflow.
    request = AnalysisRequest.of(folder, workflow, options)
    request = replace(request, unused=tuple(name for name in request.unused if name != "baseline"))
    if jobs is not None and jobs < 1:
        raise InionError(f"The number of jobs is at least 1, not {jobs}.")
    if (folder == out and not names) or folder.is_relative_to(out / RESULTS_FOLDER):
        raise InionError(f"The results need a folder of their own, such as {folder / 'results'}.")
    asked, others, notes = _plan(folder, out, names, request, report_options)
    with claim_folder(out):
        earlier_names = _take_over(out, overwrite)
        rows = {job.name: row for job in ([] if overwrite else asked) + others if (row := finished_row(job))}
        missing = [job for job in asked if job.name not in rows]
        total = len(rows) + len(missing)
        progress(len(rows), total)
        with closing(_run(missing, scheduler, jobs)) as finished:
            for row in finished:
                rows[row.name] = row
                progress(len(rows), total)
        if dropped := sorted(earlier_names - rows.keys()):
            named = listed(dropped[:_MOST_NAMED] + ["others"] * (len(dropped) > _MOST_NAMED))
            notes.append(
                f"{counted(len(dropped), 'recording')} of the earlier summary {'is' if len(dropped) == 1 else 'are'} "
                f"no longer in it, being gone, changed or analysed with other options: {named}."
            )
        ordered = [rows[name] for name in sorted(rows)]
        stated = getattr(request.options, "condition", ())
        baseline = options.get("baseline") or (stated[0][0] if stated else None)
        study = Study(ordered, group_result(workflow, ordered, baseline, notes))
        _write(out, study, report_options)
    return study


def _plan(
    folder: Path, out: Path, names: Sequence[str], request: AnalysisRequest, report_options: ReportOptions
) -> tuple[list[StudyJob], list[StudyJob], list[str]]:
    """The jobs that were asked for, those whose results may already be in `out`, and what to tell the user."""
    earlier = _earlier_sources(out) if names else {}
    earlier_names = {source: name for name, source in earlier.items()}
    found = sorted(set(names)) or find_recordings(folder, out)
    table_name, table = find_table(folder)
    asked = {earlier_names.get(folder / name, name): folder / name for name in found if name != table_name}
    if not asked:
        raise InionError(f"{folder} holds no recording.")
    whose, absent = identities(list(earlier | asked), table_name, table)
    notes = (
        [f"{table_name} lists {listed(absent[:_MOST_NAMED])}, which the folder lacks."] if absent and not names else []
    )

    def job(name: str, source: Path) -> StudyJob:
        its = replace(request, sources=(source,), identities=(whose[name],))
        return StudyJob(name, source, out / RESULTS_FOLDER / name, its, report_options, PACKAGES[request.workflow])

    others = [job(name, source) for name, source in earlier.items() if name not in asked]
    return [job(name, source) for name, source in asked.items()], others, notes


def _earlier_sources(out: Path) -> dict[str, Path]:
    """Where each recording that has a result in `out` came from, by its name in the study."""
    sources = {}
    for receipt in sorted((out / RESULTS_FOLDER).rglob(RECEIPT)):
        with suppress(OSError, ValueError, LookupError, TypeError):
            source = Path(json.loads(receipt.with_name(TRACE).read_bytes())["inputs"][0]["path"])
            sources[receipt.parent.relative_to(out / RESULTS_FOLDER).as_posix()] = source
    return sources


def _take_over(out: Path, overwrite: bool) -> set[str]:
    """A study updates its own files, and touches nobody else's unless told to. Gives the names in its summary."""
    try:
        marker = json.loads((out / MARKER).read_bytes())
        if marker["study_version"] > STUDY_VERSION:
            raise InionError(f"{out} holds a study from a newer Inion. Upgrade, or name another folder.")
        # The first release wrote no list, and none of the other files.
        own = {MARKER, SUMMARY, RESULTS_FOLDER, *marker.get("files", ())}
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        own = set()
    files = [SUMMARY, RESULTS_FOLDER, INDEX, MEASURES, GROUP, *_FIGURES]
    for name in (*files, MARKER):
        refuse_existing(out / name, overwrite or name in own)
    with replacing(out / MARKER) as scratch:
        scratch.write_bytes(json.dumps({"study_version": STUDY_VERSION, "files": files}).encode() + b"\n")
    with suppress(OSError, KeyError, ValueError, csv.Error), (out / SUMMARY).open(encoding="utf-8", newline="") as file:
        return {from_text(row["file"]) for row in csv.DictReader(file) if row["status"] != "failed"} if own else set()
    return set()


def _run(missing: list[StudyJob], scheduler: str | None, jobs: int | None) -> Generator[StudyRow, None, None]:
    if scheduler:
        at_once, open_executor = jobs or _CLUSTER_TASKS_AT_ONCE, partial(dask_cluster, scheduler)
    else:
        at_once = min(jobs or usable_cores(), len(missing), MAX_LOCAL_JOBS)
        open_executor = partial(local_processes, at_once)
    with closing(run_all(run_job, missing, open_executor, at_once)) as outcomes:
        for job, outcome in outcomes:
            if isinstance(outcome, BaseException):
                outcome = StudyRow(job.name, job.identity, error=f"The worker failed: {outcome}")
            if outcome.error:
                # What is there describes a recording, or options, that are no more.
                for path in result_files(job.out):
                    path.unlink()
            yield outcome


def _write(out: Path, study: Study, options: ReportOptions) -> None:
    summary = [{"file": row.name, "status": "failed", **row.headline} for row in study.rows]
    columns = [*dict.fromkeys(name for row in summary for name in row), "error"]
    with replacing(out / SUMMARY) as scratch:
        write_rows(
            scratch, [cells | {"error": row.error} for cells, row in zip(summary, study.rows, strict=True)], columns
        )
    with replacing(out / MEASURES) as scratch:
        write_rows(scratch, long_table(study.rows), _MEASURE_COLUMNS)
    files, pictures = {}, []
    if options.figures and study.group.contrasts:
        from inion.figures.files import plot_bytes
        from inion.study.figure import paired_figure

        name = f"group.{options.figure_format}"
        files[name] = plot_bytes(paired_figure(study.group, leading_measures(study.group)), options.figure_format)
        pictures = [Picture(name, "Each person's value, and their differences with the mean and its 95% interval.")]
    files[INDEX] = to_html(front_page(study.rows, study.group, pictures), files).encode(errors="backslashreplace")
    files[GROUP] = json.dumps(study.group.model_dump(), indent=1).encode() + b"\n"
    for name in set(_FIGURES) - files.keys():
        (out / name).unlink(missing_ok=True)
    for name, content in files.items():
        with replacing(out / name) as scratch:
            scratch.write_bytes(content)
