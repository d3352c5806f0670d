from collections.abc import Iterable, Mapping

from inion.analysis.options import Options
from inion.quality.notices import describe_part
from inion.quality.screening import Screened
from inion.results.description import Chart, Description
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

    def compute(self, recordings: Mapping[str, Screened], options: Options) -> PsdResult:
        psd, notices = power_spectra(recordings[""])
        return self.finish({"": describe_part(recordings[""])}, options, notices, psd=psd)

    def describe(self, result: PsdResult) -> Description:
        return describe(result)

    def figures(self, result: PsdResult, recordings: Mapping[str, Screened]) -> Iterable[Chart]:
        from inion.figures.signal import spectra_chart

        yield spectra_chart(recordings[""])


WORKFLOW = PsdWorkflow()
