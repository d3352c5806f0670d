from collections.abc import Sequence

from inion.analysis.clean_signal import CleanSignal
from inion.analysis.options import Options
from inion.results.description import Description
from inion.results.measured import Measured
from inion.results.model import QualityResult
from inion.workflows.workflow import Workflow


class QualityWorkflow(Workflow[Options, QualityResult]):
    name = "quality"
    title = "Signal quality"
    summary = "Which seconds and channels are usable, and why."
    options = Options
    result = QualityResult
    estimates = False

    def measure(self, signals: Sequence[CleanSignal], options: Options) -> Measured:
        return Measured({})

    def describe(self, result: QualityResult) -> Description:
        clean_s = result.quality.clean_sample_count / result.recording.rate_hz
        return Description(
            findings=[f"{clean_s:,.0f} s of signal can be used."],
            limits=["Passing these checks does not prove that the signal comes from the brain."],
        )


WORKFLOW = QualityWorkflow()
