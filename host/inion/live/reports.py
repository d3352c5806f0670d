"""The report on a recording that the live view has just made, and its verdict for the page."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import inion
from inion.errors import InionError
from inion.live.contract import ApiReport
from inion.live.experiment.protocol import AnyProtocol, BlockProtocol
from inion.workflows import PACKAGES

_DEFAULT_WORKFLOW = "load"
# With either of these, the recording itself is why the workflow failed.
_SHORTFALLS = {"too_short": "The recording is too short", "no_markers": "The recording lacks markers"}


@dataclass(frozen=True)
class ReportPlan:
    """The workflow to run on each recording, with keywords for `inion.analyze`."""

    workflow: str
    options: Mapping[str, Any] = field(default_factory=dict)


def plan_reports(workflow: str | None, protocol: AnyProtocol | None = None) -> ReportPlan:
    """`workflow` is the user's choice, which goes before the protocol's."""
    name = (workflow or (protocol.workflow if protocol else _DEFAULT_WORKFLOW)).lower()
    if name not in PACKAGES:
        raise InionError(f"There is no workflow {name!r}. Choose from {', '.join(PACKAGES)}.")
    if protocol is None:
        return ReportPlan(name)
    from inion.workflows.workflow import find_workflow

    options = find_workflow(name).options
    chosen = dict(protocol.analysis) if name == protocol.workflow.lower() else {}
    if unknown := [option for option in chosen if option not in options.specs()]:
        raise InionError(
            f"The protocol's [analysis] has {unknown[0]}, which the {name} workflow does not take. Choose from "
            f"{', '.join(options.specs())}."
        )
    window_s = getattr(options(**chosen), "window_s", 0)
    if "baseline" not in options.specs():
        return ReportPlan(name, chosen)
    blocks = protocol.blocks if isinstance(protocol, BlockProtocol) else []
    if short := [block for block in blocks if block.duration_s < window_s]:
        raise InionError(
            f"The block {short[0].name!r} lasts {short[0].duration_s:g} s, and the {name} workflow measures windows of "
            f"{window_s:g} s. Lengthen the block, or add --workflow quality."
        )
    if len(set(protocol.names)) > 1:
        chosen.setdefault("baseline", protocol.baseline or protocol.names[0])
    return ReportPlan(name, chosen)


def make_report(path: Path, folder: Path, plan: ReportPlan) -> ApiReport:
    """Where the workflow cannot be run, the report is a check of quality, and the summary says why.

    A grade says whether a recording serves its workflow. So one that lacks what the workflow needs is unusable, however
    well it passes that check: a study would leave it out, and the operator must learn that while the person is there.
    """
    from inion.report.sections import findings, retention

    shortfalls, is_unusable = [], False
    try:
        result = inion.analyze(path, plan.workflow, out=folder, overwrite=True, **plan.options)
    except InionError as error:
        result = inion.analyze(path, out=folder, overwrite=True)
        is_unusable = error.reason in _SHORTFALLS
        if is_unusable:
            shortfalls.append(f"{_SHORTFALLS[error.reason]} for the {plan.workflow} workflow.")
        shortfalls.append(f"Only its quality was checked. {error}")
    recording, stopped_early = result.recording, []
    length = recording.sample_count + sum(gap.sample_count for gap in recording.gaps)
    if recording.gaps and (last := recording.gaps[-1]).start_sample + last.sample_count == length:
        seconds = last.sample_count / recording.rate_hz
        stopped_early = [f"The stream stopped before you did, so the file ends in a gap of {seconds:.1f} s."]
    # A notice that set the grade begins with the grade's reason, which then need not be said twice.
    notices, reason = [str(notice) for notice in result.notices], result.quality.grade_reason
    reason_lines = [reason] if reason and not any(reason in notice for notice in notices) else []
    return ApiReport(
        quality_status="warning" if stopped_early else result.quality.status,
        summary=[
            *stopped_early,
            *shortfalls,
            *reason_lines,
            *notices,
            *retention(result),
            *findings(result),
        ],
        folder=folder.name,
        recording=path.name,
        grade="unusable" if is_unusable else result.quality.grade or "unusable",
    )
