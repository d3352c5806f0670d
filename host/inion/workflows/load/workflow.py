from collections.abc import Iterable, Sequence

from inion.analysis.clean_signal import CleanSignal
from inion.analysis.options import WindowOptions
from inion.measures.windows import cut_windows
from inion.results.description import Chart, Description
from inion.results.measured import Measured
from inion.workflows.load.compute import visual_load
from inion.workflows.load.result import LoadResult
from inion.workflows.load.wording import describe
from inion.workflows.workflow import PosteriorWorkflow


class LoadWorkflow(PosteriorWorkflow[WindowOptions, LoadResult]):
    name = "load"
    title = "Visual cognitive load"
    summary = "Windows ranked within one recording."
    options = WindowOptions
    result = LoadResult

    def measure(self, signals: Sequence[CleanSignal], options: WindowOptions) -> Measured:
        windows = cut_windows(signals[0], options)
        load, rows = visual_load(windows)
        notices = windows.notices + windows.steadiness_notices("low, medium or high")
        return Measured({"posterior": windows.summary, "load": load, "windows": rows}, notices, [windows.grade])

    def describe(self, result: LoadResult) -> Description:
        return describe(result)

    def figures(self, result: LoadResult, signals: Sequence[CleanSignal]) -> Iterable[Chart]:
        from inion.workflows.load.figure import load_figure

        caption = "Load and alpha by window. Excluded windows are blank; any green lines are markers."
        yield Chart("load", caption, lambda: load_figure(result, signals[0]))


WORKFLOW = LoadWorkflow()
