"""`inion.analyze`: recordings in, a result out, and with `out` a folder of files."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from inion import __version__
from inion.formats.registry import side_files
from inion.output import claim_folder, refuse_existing
from inion.quality.profiles import ProfileName
from inion.recording.model import Recording
from inion.recording.signal import Hardware
from inion.report.folder import ReportOptions, result_files, sha256_of, write_result
from inion.report.request import AnalysisRequest, RecordingSource
from inion.results.model import Result

TRACE_VERSION = 1


def analyze(
    files: RecordingSource | Sequence[RecordingSource] | Mapping[str, RecordingSource],
    workflow: str = "quality",
    *,
    out: str | os.PathLike[str] | None = None,
    profile: ProfileName = "default",
    window_s: float | None = None,
    step_s: float | None = None,
    mains_hz: int | None = None,
    exclude_trials: str | Iterable[int] = (),
    rate_hz: float | None = None,
    hardware: Hardware | None = None,
    figures: bool = True,
    overwrite: bool = False,
    signal: bool = True,
    figure_format: str = "png",
    **options: Any,
) -> Result:
    """Check a recording's quality, run a workflow on what is clean, and give the result.

    Parameters
    ----------
    files
        A path, an `inion.Recording` or an MNE Raw, whose bad channels and `BAD_` annotations are honoured. A workflow
        that compares or pools recordings takes a list of one person's. In a mapping, each key names its recording's
        condition.
    workflow
        Its name. `inion analyze --help` lists them.
    out
        A folder for the report, results.json, the tables and the clean data. Without it nothing is written.
    profile
        "default", or "published" for the NeuraDock Agent's numbers.
    window_s, step_s
        The length of a window and the time from one to the next, in seconds. By default 4 and 1.
    mains_hz
        50 or 60, to check only that mains frequency.
    exclude_trials
        Trials of an .npy batch to leave out, counted from 1: "1,8-10" or a list.
    rate_hz
        The sampling rate of a CSV or NPY file that gives none.
    hardware
        Whose quality limits to use in place of the file's: "inion", "neuradock" or "unknown".
    figures, signal, figure_format
        Whether the report has figures, whether it holds the EEG itself, and "png" or "svg".
    overwrite
        Whether to replace a result that is already in `out`.
    options
        Every other flag of `inion analyze`, as text or as Python values. For any workflow: `sites=["O1", "O2"]`,
        `bad="O1"`, `keep="Oz"`, `reject=[(10, 40)]` and `crop=(5, 65)` in seconds, `reference="average"`,
        `band={"alpha": (7, 12)}` and `filter=(1, 20)` in hertz, `edits=PATH`, and the keywords of `inion.read`, such as
        `channels`. For workflows on markers: `condition={"closed": ["eyes closed"]}`, `baseline="open"`, `span=(1, 5)`
        and `stimulus={"left": 13}`.

    Returns
    -------
    results.json as attributes, with `to_dataframe()`, `to_csv()`, `plot()` and `to_mne()`.

    Examples
    --------
    >>> result = inion.analyze("demo/session.inion", "psd", sites=["O1", "Oz", "O2"])
    >>> result.quality.grade, result.psd.iaf_hz
    """
    options |= {"profile": profile, "window_s": window_s, "step_s": step_s, "mains_hz": mains_hz}
    options |= {"exclude_trials": exclude_trials, "rate_hz": rate_hz, "hardware": hardware}
    request = AnalysisRequest.of(files, workflow, options)
    if out is None:
        return request.run()[0]
    return analyze_into(Path(out), request, ReportOptions(figures, signal, figure_format), overwrite)


def analyze_into(
    out: Path,
    request: AnalysisRequest,
    options: ReportOptions,
    overwrite: bool,
    progress: Callable[[str], None] = lambda stage: None,
) -> Result:
    """`progress` is told each stage as it begins."""
    started_at, start_s = datetime.now(UTC), time.monotonic()
    with claim_folder(out):
        for path in result_files(out):
            refuse_existing(path, overwrite)
        progress("Reading and analysing")
        result, screened = request.run()
        trace = {
            "trace_version": TRACE_VERSION,
            "inion_version": __version__,
            "started_at": started_at.isoformat(timespec="seconds"),
            "analysis_s": round(time.monotonic() - start_s, 3),
            "workflow": request.workflow,
            "settings": result.settings.model_dump(),
            "inputs": [_traced_input(source, request) for source in request.sources],
        }
        write_result(out, result, screened, trace, options, overwrite, progress)
    return result


def _traced(path: Path) -> dict[str, Any]:
    return {"path": str(path.resolve()), "size_bytes": path.stat().st_size, "sha256": sha256_of(path)}


def _traced_input(source: Path | Recording, request: AnalysisRequest) -> dict[str, Any] | None:
    if isinstance(source, Recording):
        return None
    edits = request.edits_file(source)
    return _traced(source) | {"side_files": list(map(_traced, side_files(source))), "edits": edits and _traced(edits)}
