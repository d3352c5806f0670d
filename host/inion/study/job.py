"""One cell of a study: the work that a worker does, and the receipt that spares a second run from repeating it."""

import errno
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any

from inion import __version__
from inion.analysis import stages
from inion.analysis.analyze import analyze
from inion.analysis.plan import Plan, PlannedInput
from inion.analysis.selection import AnalysisInput
from inion.errors import InionError
from inion.formats.registry import side_files
from inion.output import replacing
from inion.report.folder import RESULTS, analyze_into, result_files, sha256_of
from inion.results.model import AppliedEdits, Result
from inion.study.digest import Digest
from inion.study.duplicates import Sketch, find_repeats, sketch_of
from inion.workflows import register_workflow
from inion.workflows.stored import load_result

RECEIPT, RESULTS_FOLDER, INDEX = "receipt.json", "recordings", "index.html"


@dataclass(frozen=True, eq=False)
class StudyJob:
    """`name` is that of its folder of results, and `recordings` are the names of its plan's inputs."""

    name: str
    recordings: tuple[str, ...]
    plan: Plan
    out: Path | None
    # A worker is a new process, which knows only the workflows that come with Inion.
    workflow_package: str


@dataclass(frozen=True, eq=False)
class JobOutcome:
    """Each recording is in the digest, or has an error, or repeats another of the cell."""

    name: str
    digest: Digest | None = None
    errors: Mapping[str, str] = field(default_factory=dict)
    sketches: Mapping[str, Sketch] = field(default_factory=dict)
    reused: bool = False


def _depends_on(job: StudyJob) -> dict[str, Any]:
    def of_input(planned: PlannedInput) -> dict[str, Any]:
        source, events = Path(str(planned.source)), planned.reading.get("events")
        files = filter(None, [source, *side_files(source), job.plan.edits_file(source), events and Path(events)])
        return {
            "files": [[path.name, path.stat().st_size, path.stat().st_mtime_ns] for path in files],
            "identity": asdict(planned.identity),
            "reading": {name: str(value) for name, value in sorted(planned.reading.items()) if name != "events"},
        }

    plan = job.plan
    content = {
        "inion_version": __version__,
        "workflow": plan.workflow_name,
        "options": [plan.options.stated(), plan.report.stated(), plan.hardware, list(map(str, plan.unused))],
        "recordings": dict(zip(job.recordings, map(of_input, plan.inputs), strict=True)),
    }
    return json.loads(json.dumps(content))


def finished_outcome(job: StudyJob) -> JobOutcome | None:
    """The outcome of an earlier run, if it did the same work and all its files are still there."""
    if job.out is None:
        return None
    try:
        receipt = json.loads((job.out / RECEIPT).read_bytes())
        is_whole = all((job.out / name).is_file() for name in receipt["files"])
        if is_whole and receipt["request"] == _depends_on(job) and receipt["sha256"] == sha256_of(job.out / RESULTS):
            sketches = {name: Sketch(*sketch) for name, sketch in receipt["sketches"].items()}
            digest = _digest(job, load_result(job.out), receipt["recordings"])
            return JobOutcome(job.name, digest, sketches=sketches, reused=True)
    except (OSError, ValueError, KeyError, TypeError, InionError):
        pass
    return None


def _digest(job: StudyJob, result: Result, names: list[str]) -> Digest:
    return Digest.of(result, names, AppliedEdits.of(job.plan.options))


def run_job(job: StudyJob) -> JobOutcome:
    """A run that cannot be read costs only itself. An earlier result stays as it is unless a new one replaces it."""
    register_workflow(job.workflow_package)
    inputs: dict[str, AnalysisInput] = {}
    errors, sketches = {}, {}
    depends_on = None
    with suppress(OSError):  # Reading the file will say why.
        depends_on = _depends_on(job)
    for name, planned in zip(job.recordings, job.plan.inputs, strict=True):
        try:
            inputs[name] = _read(job.plan, planned)
            sketches[name] = sketch_of(inputs[name].recording)
        except Exception as error:
            errors[name] = _message(error, job)
    for name in find_repeats(sketches):
        del inputs[name]
    if not inputs:
        return JobOutcome(job.name, errors=errors)
    planned_inputs = dict(zip(job.recordings, job.plan.inputs, strict=True))
    plan = replace(job.plan, inputs=tuple(planned_inputs[name] for name in inputs))
    try:
        if job.out is None:
            result = analyze(plan, list(inputs.values())).result
        else:
            front_page = "../" * (len(PurePosixPath(job.name).parts) + 1) + INDEX
            result = analyze_into(job.out, plan, True, inputs=list(inputs.values()), study_page=front_page).result
            _write_receipt(job.out, None if errors else depends_on, list(inputs), sketches)
        return JobOutcome(job.name, _digest(job, result, list(inputs)), errors, sketches)
    except Exception as error:
        return JobOutcome(job.name, errors=errors | dict.fromkeys(inputs, _message(error, job)))


def _read(plan: Plan, planned: PlannedInput) -> AnalysisInput:
    """Whatever is wrong with this recording alone is found here, before it is pooled with others."""
    if Path(str(planned.source)).is_dir():
        raise InionError("This folder could not be listed.")
    given = stages.read(plan, planned)
    stages.edit(plan, [given])
    return given


def _write_receipt(
    out: Path, depends_on: dict[str, Any] | None, names: list[str], sketches: Mapping[str, Sketch]
) -> None:
    receipt = {
        "request": depends_on,
        "recordings": names,
        "files": sorted(path.relative_to(out).as_posix() for path in result_files(out)),
        "sha256": sha256_of(out / RESULTS),
        "sketches": sketches,
    }
    with replacing(out / RECEIPT) as scratch:
        scratch.write_text(json.dumps(receipt), "utf-8")


def _message(error: Exception, job: StudyJob) -> str:
    """Even a fault of ours on one file must not cost the rest of the study. A fault of the computer ends it."""
    is_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EFBIG)
    if is_full or (isinstance(error, InionError) and error.reason in ("cannot_write", "busy")):
        raise InionError(f"{error} The study is not finished: run it again to go on.", "cannot_write") from error
    if isinstance(error, InionError):
        message = str(error)
    elif isinstance(error, OSError):
        message = f"{error.filename}: {error.strerror}."
    else:
        message = f"{type(error).__name__}: {error}"
    for name, planned in zip(job.recordings, job.plan.inputs, strict=True):
        message = message.replace(str(planned.source), name)
    return message
