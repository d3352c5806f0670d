from collections.abc import Iterable, Mapping

from inion.analysis.options import WindowOptions
from inion.measures.windows import cut_windows
from inion.quality.notices import describe_part
from inion.quality.screening import Screened
from inion.results.description import Chart, Description
from inion.results.totals import named, named_notices, naming
from inion.workflows.compare.compute import contrast
from inion.workflows.compare.result import ComparedRecording, CompareResult
from inion.workflows.compare.wording import describe
from inion.workflows.workflow import PosteriorWorkflow


class CompareWorkflow(PosteriorWorkflow[WindowOptions, CompareResult]):
    name = "compare"
    title = "Rest against Task"
    summary = "One person's Rest/Task pair."
    options = WindowOptions
    result = CompareResult
    inputs = ("Rest", "Task")

    def compute(self, recordings: Mapping[str, Screened], options: WindowOptions) -> CompareResult:
        windows, parts = {}, {}
        for name, screened in recordings.items():
            with naming(name):
                windows[name] = its = cut_windows(screened, options)
            fields = dict(describe_part(screened)) | {"posterior": its.summary, "windows": its.rows()}
            parts[name] = ComparedRecording.model_validate(fields)
        found, notices = contrast(windows["Rest"], windows["Task"], options)
        notices += [notice for name, its in windows.items() for notice in named_notices(name, its.notices)]
        grades = [its.grade._replace(reason=named(name, its.grade.reason)) for name, its in windows.items()]
        return self.finish(parts, options, notices, grades, contrast=found, rest=parts["Rest"], task=parts["Task"])

    def describe(self, result: CompareResult) -> Description:
        return describe(result)

    def figures(self, result: CompareResult, recordings: Mapping[str, Screened]) -> Iterable[Chart]:
        from inion.workflows.compare.figure import rest_against_task

        yield Chart("compare", "Rest against Task.", lambda: rest_against_task(result, recordings))


WORKFLOW = CompareWorkflow()
