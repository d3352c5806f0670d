from collections.abc import Iterable, Sequence

from inion.analysis.clean_signal import CleanSignal
from inion.analysis.options import Options
from inion.results.description import Chart, Description
from inion.results.measured import Measured
from inion.workflows.psd.compute import power_spectra
from inion.workflows.psd.result import PsdResult
from inion.workflows.psd.wording import describe
from inion.workflows.workflow import Workflow


class PsdWorkflow(Workflow[Options, PsdResult]):
    name = "psd"
    title = "Power spectrum"
    summary = "Each channel's spectrum and five band powers."
    options = Options
    result = PsdResult
    main_measure = "log_alpha_power"

    def measure(self, signals: Sequence[CleanSignal], options: Options) -> Measured:
        psd, notices = power_spectra(signals[0], options)
        return Measured({"psd": psd}, notices)

    def describe(self, result: PsdResult) -> Description:
        return describe(result)

    def figures(self, result: PsdResult, signals: Sequence[CleanSignal]) -> Iterable[Chart]:
        from inion.figures.signal import spectra_chart

        yield spectra_chart(signals[0], result.psd.bands_hz["alpha"])


WORKFLOW = PsdWorkflow()
