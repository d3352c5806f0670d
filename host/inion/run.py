"""`inion.analyze`, and the one function that runs a Plan for every front end."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, overload

from inion.analysis import analyze as main_path
from inion.analysis.plan import Plan, RecordingSource
from inion.analysis.plan_file import read_plan
from inion.errors import InionError
from inion.report.folder import analyze_into
from inion.report.handoff import with_origin

if TYPE_CHECKING:
    from inion.results.model import QualityResult, Result
    from inion.study.group import GroupResult
    from inion.workflows.alpha.result import AlphaResult
    from inion.workflows.compare.result import CompareResult
    from inion.workflows.conditions.result import ConditionsResult
    from inion.workflows.cvep.result import CvepResult
    from inion.workflows.erp.result import ErpResult
    from inion.workflows.load.result import LoadResult
    from inion.workflows.psd.result import PsdResult
    from inion.workflows.ssvep.result import SsvepResult
    from inion.workflows.tfr.result import TfrResult

_Files: TypeAlias = "RecordingSource | Sequence[RecordingSource] | Mapping[str, RecordingSource]"


@overload
def analyze(files: _Files, workflow: Literal["quality"] = ..., **options: Any) -> QualityResult: ...
@overload
def analyze(files: _Files, workflow: Literal["psd"], **options: Any) -> PsdResult: ...
@overload
def analyze(files: _Files, workflow: Literal["alpha"], **options: Any) -> AlphaResult: ...
@overload
def analyze(files: _Files, workflow: Literal["load"], **options: Any) -> LoadResult: ...
@overload
def analyze(files: _Files, workflow: Literal["compare"], **options: Any) -> CompareResult: ...
@overload
def analyze(files: _Files, workflow: Literal["conditions"], **options: Any) -> ConditionsResult: ...
@overload
def analyze(files: _Files, workflow: Literal["ssvep"], **options: Any) -> SsvepResult: ...
@overload
def analyze(files: _Files, workflow: Literal["cvep"], **options: Any) -> CvepResult: ...
@overload
def analyze(files: _Files, workflow: Literal["erp"], **options: Any) -> ErpResult: ...
@overload
def analyze(files: _Files, workflow: Literal["tfr"], **options: Any) -> TfrResult: ...
@overload
def analyze(files: _Files, workflow: str, **options: Any) -> Any: ...
def analyze(
    files: _Files,
    workflow: str | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> Result | GroupResult:
    """Check a recording's quality, run a workflow on what is clean, and give the result.

    Parameters
    ----------
    files
        A path, an `inion.Recording` or an MNE Raw, whose bad channels and `BAD_` annotations are honoured. A workflow
        that compares or pools recordings takes a list of one person's. In a mapping, each key names its recording's
        condition. A folder, or the files of several people, is a study. An `analysis.toml` repeats its run.
    workflow
        Its name, which is "quality" by default. `inion analyze --help` lists them.
    out
        A folder for the report, results.json, the tables and the clean data. Without it nothing is written.
    overwrite
        Whether to replace a result that is already in `out`.
    jobs, scheduler
        For a study: how many processes to start, or the address of a Dask cluster. By default all is done in this
        process. A script that gives `jobs` must call this under `if __name__ == "__main__":`.
    options
        Every other flag of `inion analyze`, as text or as Python values. For any workflow: `sites=["O1", "O2"]`,
        `bad="O1"`, `keep="Oz"`, `reject=[(10, 40)]` and `crop=(5, 65)` in seconds, `reference="average"`,
        `band={"alpha": (7, 12)}` and `filter=(1, 20)` in hertz, `edits=PATH`, `profile="published"`, `figures=False`,
        `signal=False`, and the keywords of `inion.read`, such as `channels`. For workflows on markers:
        `condition={"closed": ["eyes closed"]}`, `baseline="open"`, `span=(1, 5)` and `stimulus={"left": 13}`. For a
        study: `within="session"`, `between="group"` and `exclude_people=["03"]`.

    Returns
    -------
    results.json as attributes, with `to_dataframe()`, `to_csv()`, `plot()` and `to_mne()`. For a study it is
    group.json, with the first three of those.

    Examples
    --------
    >>> result = inion.analyze("demo/session.inion", "psd", sites=["O1", "Oz", "O2"])
    >>> result.quality.grade, result.psd.iaf_hz
    """
    if isinstance(files, str | os.PathLike) and is_plan_file(Path(files)):
        plan = read_plan(Path(files), changes=options | ({"workflow": workflow} if workflow else {}))
    else:
        plan = Plan.of(files, workflow or "quality", options)
    in_this_process = plan.is_study and not scheduler and jobs is None
    folder = None if out is None else Path(out)
    return run(plan, folder, overwrite=overwrite, jobs=1 if in_this_process else jobs, scheduler=scheduler)


def is_plan_file(path: Path) -> bool:
    return path.suffix.lower() == ".toml"


def run(
    plan: Plan,
    out: Path | None = None,
    *,
    overwrite: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Callable[[str], None] = lambda stage: None,
) -> Result | GroupResult:
    """`progress` is told each stage as it begins. By default, a study takes a process for each core."""
    if plan.is_study:
        from inion.study.run import run_study

        return run_study(plan, out, overwrite=overwrite, jobs=jobs, scheduler=scheduler, progress=progress)
    if jobs is not None or scheduler:
        raise InionError("--jobs and --scheduler are for a study of several recordings.")
    analysis = analyze_into(out, plan, overwrite, progress) if out else main_path.analyze(plan)
    return with_origin(analysis)
