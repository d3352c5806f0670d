from collections.abc import Iterable, Sequence

from inion.analysis.clean_signal import CleanSignal
from inion.analysis.options import WindowOptions
from inion.measures.windows import cut_windows
from inion.results.description import Chart, Description
from inion.results.measured import Measured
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

    def measure(self, signals: Sequence[CleanSignal], options: WindowOptions) -> Measured:
        windows = cut_windows(signals[0], options)
        dynamics, rows = alpha_dynamics(windows, options.bands_hz["alpha"])
        notices = windows.notices + windows.steadiness_notices("weak, baseline or strong")
        return Measured(
            {"posterior": windows.summary, "alpha_dynamics": dynamics, "windows": rows}, notices, [windows.grade]
        )

    def describe(self, result: AlphaResult) -> Description:
        return describe(result)

    def figures(self, result: AlphaResult, signals: Sequence[CleanSignal]) -> Iterable[Chart]:
        from inion.workflows.alpha.figure import alpha_figure

        caption = "Alpha by window. Excluded windows are blank; any green lines are markers."
        yield Chart("alpha", caption, lambda: alpha_figure(result, signals[0]))


WORKFLOW = AlphaWorkflow()
