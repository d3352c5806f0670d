"""A result's figures, and its signal for MNE. A result keeps no samples, so these analyse its recordings again."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from inion.analysis.analyze import Analysis, analyze
from inion.analysis.plan import Plan
from inion.errors import InionError
from inion.recording.model import Marker
from inion.report.rejections import rejected_runs
from inion.report.sections import describe, result_charts
from inion.results.model import Result

if TYPE_CHECKING:
    import mne
    from matplotlib.figure import Figure


def with_origin(analysis: Analysis) -> Result:
    """The result, able to find its recordings again even after the working folder has changed."""
    plan = analysis.plan
    inputs = [
        replace(each, source=each.source.absolute()) if isinstance(each.source, Path) else each for each in plan.inputs
    ]
    analysis.result._origin = _Origin(replace(plan, inputs=tuple(inputs), edits=plan.edits and plan.edits.absolute()))
    return analysis.result


@dataclass(frozen=True)
class _Origin:
    plan: Plan

    def _again(self, result: Result) -> Analysis:
        analysis = analyze(self.plan)
        if analysis.result != result:
            raise InionError("The recording or its edits have changed since this result was made. Analyse it again.")
        return analysis

    def plot(self, result: Result, name: str | None) -> Figure:
        from inion.figures.signal import signal_charts
        from inion.figures.style import draw_named

        analysis = self._again(result)
        return draw_named([*result_charts(analysis), *signal_charts(analysis.verdicts[0], analysis.signals[0])], name)

    def to_mne(self, result: Result, recording: int) -> mne.io.RawArray:
        verdicts = self._again(result).verdicts
        if not 0 <= recording < len(verdicts):
            raise InionError(f"This result's recordings are numbered from 0 to {len(verdicts) - 1}.")
        verdict, selection = verdicts[recording], verdicts[recording].selection
        whole = selection.recording if selection.options.exclude_trials else selection.whole
        if verdict.findings.recording.duration_s != whole.duration_s:
            raise InionError("This profile closed the recording's gaps, so its times fit no Raw.")
        spans = [
            (run.from_s, run.from_s + run.duration_s, run.check)
            for run in rejected_runs(result.parts()[selection.name])
        ]
        epochs = [epoch for epoch in describe(result).rejected_epochs if epoch.recording == selection.name]
        spans += [(max(epoch.start_s, 0), epoch.end_s, "epoch") for epoch in epochs if epoch.can_be_kept]
        marks = [Marker(start_s, f"BAD_{why}", min(end_s, whole.duration_s) - start_s) for start_s, end_s, why in spans]
        bad = tuple(dict.fromkeys([*verdict.bad, *verdict.left_out, *selection.options.bad]))
        return replace(whole, markers=(*whole.markers, *marks), bad_channels=bad).to_mne()
