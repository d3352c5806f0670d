from collections.abc import Iterable, Mapping

from inion.analysis.options import WindowOptions
from inion.measures.windows import cut_windows
from inion.quality.notices import describe_part
from inion.quality.screening import Screened
from inion.results.description import Chart, Description
from inion.workflows.alpha.compute import alpha_dynamics
from inion.workflows.alpha.result import AlphaResult
from inion.workflows.alpha.wording import describe
from inion.workflows.workflow import PosteriorWorkflow


class AlphaWorkflow(PosteriorWorkflow[WindowOptions, AlphaResult]):
    name = "alpha"
    title = "Alpha dynamics"
    summary = "Posterior alpha power over time."
    options = WindowOptions
    result = AlphaResult

    def compute(self, recordings: Mapping[str, Screened], options: WindowOptions) -> AlphaResult:
        windows = cut_windows(recordings[""], options)
        dynamics, rows = alpha_dynamics(windows)
        notices = windows.notices + windows.steadiness_notices("weak, baseline and strong")
        parts = {"": describe_part(windows.screened)}
        return self.finish(
            parts, options, notices, [windows.grade], posterior=windows.summary, alpha_dynamics=dynamics, windows=rows
        )

    def describe(self, result: AlphaResult) -> Description:
        return describe(result)

    def figures(self, result: AlphaResult, recordings: Mapping[str, Screened]) -> Iterable[Chart]:
        from inion.workflows.alpha.figure import alpha_figure

        caption = "Alpha by window. Excluded windows are blank; any green lines are markers."
        yield Chart("alpha", caption, lambda: alpha_figure(result))


WORKFLOW = AlphaWorkflow()
