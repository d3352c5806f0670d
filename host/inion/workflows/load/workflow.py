from collections.abc import Iterable, Mapping

from inion.analysis.options import WindowOptions
from inion.measures.windows import cut_windows
from inion.quality.notices import describe_part
from inion.quality.screening import Screened
from inion.results.description import Chart, Description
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

    def compute(self, recordings: Mapping[str, Screened], options: WindowOptions) -> LoadResult:
        windows = cut_windows(recordings[""], options)
        load, rows = visual_load(windows)
        notices = windows.notices + windows.steadiness_notices("low, medium and high")
        parts = {"": describe_part(windows.screened)}
        return self.finish(parts, options, notices, [windows.grade], posterior=windows.summary, load=load, windows=rows)

    def describe(self, result: LoadResult) -> Description:
        return describe(result)

    def figures(self, result: LoadResult, recordings: Mapping[str, Screened]) -> Iterable[Chart]:
        from inion.workflows.load.figure import load_figure

        caption = "Load and alpha by window. Excluded windows are blank; any green lines are markers."
        yield Chart("load", caption, lambda: load_figure(result))


WORKFLOW = LoadWorkflow()
