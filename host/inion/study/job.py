"""One recording of a study: the work that a worker does, and the receipt that spares a second run from repeating it."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from inion import __version__
from inion.analysis.analyze import analyze_into
from inion.errors import InionError
from inion.formats.registry import side_files
from inion.output import replacing
from inion.report.folder import ReportOptions, result_files
from inion.report.request import AnalysisRequest
from inion.results.identity import Identity
from inion.results.model import Headline, MeasureRow
from inion.workflows import register_workflow

RECEIPT = "receipt.json"


@dataclass(frozen=True)
class StudyJob:
    name: str
    source: Path
    out: Path
    request: AnalysisRequest
    report_options: ReportOptions
    # A worker is a new process, which knows only the workflows that come with Inion.
    workflow_package: str

    @property
    def identity(self) -> Identity:
        return self.request.identities[0]


@dataclass(frozen=True)
class StudyRow:
    name: str
    identity: Identity
    headline: Headline = field(default_factory=dict)
    measures: list[MeasureRow] = field(default_factory=list)
    error: str | None = None
    reused: bool = False

    @property
    def grade(self) -> str:
        return "failed" if self.error else str(self.headline["grade"])

    @property
    def reason(self) -> str:
        return self.error or str(self.headline["grade_reason"])


def _depends_on(job: StudyJob) -> dict[str, Any]:
    request = job.request
    files = filter(None, [job.source, *side_files(job.source), request.edits_file(job.source)])
    content = {
        "inion_version": __version__,
        "files": {path.name: [path.stat().st_size, path.stat().st_mtime_ns] for path in files},
        "workflow": request.workflow,
        "options": [asdict(request.options), request.layout, request.hardware, request.unused],
        "identity": asdict(job.identity),
        "report": asdict(job.report_options),
    }
    return json.loads(json.dumps(content))


def finished_row(job: StudyJob) -> StudyRow | None:
    """The row from an earlier run, if it did the same work and all its files are still there."""
    try:
        receipt = json.loads((job.out / RECEIPT).read_bytes())
        if receipt["request"] == _depends_on(job) and all((job.out / name).is_file() for name in receipt["files"]):
            measures = [MeasureRow(*row) for row in receipt["measures"]]
            return StudyRow(job.name, job.identity, dict(receipt["headline"]), measures, reused=True)
    except (OSError, ValueError, KeyError, TypeError, InionError):
        pass
    return None


def run_job(job: StudyJob) -> StudyRow:
    """Safe to repeat after a worker died part-way: the receipt goes first, and comes back last."""
    try:
        register_workflow(job.workflow_package)
        (job.out / RECEIPT).unlink(missing_ok=True)
        if job.source.is_dir():
            raise InionError("This folder could not be listed.")
        depends_on = _depends_on(job)
        result = analyze_into(job.out, job.request, job.report_options, overwrite=True)
        row = StudyRow(job.name, job.identity, result.headline(), result.measures())
        files = sorted(path.relative_to(job.out).as_posix() for path in result_files(job.out))
        receipt = {"request": depends_on, "files": files, "headline": row.headline, "measures": row.measures}
        with replacing(job.out / RECEIPT) as scratch:
            scratch.write_text(json.dumps(receipt), "utf-8")
        return row
    except InionError as error:
        message = str(error)
    except OSError as error:
        message = f"{error.filename}: {error.strerror}."
    except Exception as error:  # Even a fault of ours on one file must not cost the rest of the study.
        message = f"{type(error).__name__}: {error}"
    return StudyRow(job.name, job.identity, error=message.replace(str(job.source), job.name))
