"""The main path: read, edit, judge, clean, measure. No file is written here."""

from collections.abc import Sequence
from dataclasses import dataclass

from inion.analysis import stages
from inion.analysis.assembly import assemble
from inion.analysis.clean_signal import CleanSignal
from inion.analysis.cleaning import clean
from inion.analysis.plan import Plan
from inion.analysis.selection import AnalysisInput
from inion.quality.verdict import Verdict
from inion.results.model import Result


@dataclass(frozen=True, eq=False)
class Analysis:
    """A result, with the verdict on each of its recordings and each one's clean signal, which figures are made from."""

    plan: Plan
    result: Result
    verdicts: Sequence[Verdict]
    signals: Sequence[CleanSignal]


def analyze(plan: Plan, inputs: Sequence[AnalysisInput] | None = None) -> Analysis:
    """`inputs` are the plan's recordings, if they have been read already."""
    inputs = inputs or [stages.read(plan, planned) for planned in plan.inputs]
    with stages.naming_files(plan):
        selections = stages.edit(plan, inputs)
        verdicts = stages.judge(plan, selections)
        signals = [clean(verdict, plan.profile.estimators) for verdict in verdicts]
        if bad_sites := stages.find_bad_sites(plan, verdicts, signals):
            verdicts = stages.leave_out(plan, verdicts, bad_sites.channels)
            signals = [clean(verdict, plan.profile.estimators) for verdict in verdicts]
        measured = stages.measure(plan, verdicts, signals)
    return Analysis(plan, assemble(plan, verdicts, signals, measured, bad_sites), verdicts, signals)
