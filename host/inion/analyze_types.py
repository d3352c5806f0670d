"""`inion.analyze` as a type checker sees it: each workflow gives its own kind of result."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias, overload

from inion.analysis import analyze as run
from inion.report.request import RecordingSource
from inion.results.model import QualityResult, Result
from inion.workflows.alpha.result import AlphaResult
from inion.workflows.compare.result import CompareResult
from inion.workflows.conditions.result import ConditionsResult
from inion.workflows.erp.result import ErpResult
from inion.workflows.load.result import LoadResult
from inion.workflows.psd.result import PsdResult
from inion.workflows.ssvep.result import SsvepResult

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
def analyze(files: _Files, workflow: Literal["erp"], **options: Any) -> ErpResult: ...
@overload
def analyze(files: _Files, workflow: str, **options: Any) -> Result: ...
def analyze(files: _Files, workflow: str = "quality", **options: Any) -> Result:
    """Check a recording's quality, and run a workflow on what is clean. `help(inion.analyze)` gives every option."""
    return run.analyze(files, workflow, **options)
