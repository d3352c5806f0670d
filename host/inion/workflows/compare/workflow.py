import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from inion.analysis.clean_signal import CleanSignal
from inion.analysis.options import WindowOptions, option
from inion.errors import InionError
from inion.measures.windows import cut_windows
from inion.quality.grade import NothingToMeasure
from inion.results.description import Chart, Description
from inion.results.identity import Identity
from inion.results.measured import Measured
from inion.results.totals import named, named_notices
from inion.workflows.compare.compute import contrast
from inion.workflows.compare.result import CompareResult
from inion.workflows.compare.wording import describe
from inion.workflows.workflow import PosteriorWorkflow

# Words in a recording's name that say which of the two it is. The first that is in one name alone decides.
_ROLE_WORDS = (
    *((word, "Rest") for word in ("rest|resting|restingstate", "baseline", "control", "pre|pretest|before")),
    *((word, "Task") for word in ("task", "post|posttest|after")),
)


def _order_by_words(names: Sequence[str], role_words: Iterable[tuple[str, str]]) -> tuple[int, int] | None:
    """A capital letter may begin a word, as in EyesClosedRest."""
    spellings = [f"{name} {re.sub('(?<=[a-z])(?=[A-Z])', ' ', name)}" for name in names]
    for words, role in role_words:
        first, second = (bool(re.search(rf"(?i)(?<![a-z])(?:{words})(?![a-z])", name)) for name in spellings)
        if first != second:
            return (0, 1) if first == (role == "Rest") else (1, 0)
    return None


def _places(one: Identity, other: Identity) -> list[str]:
    """For each of the two, its file's name and those of its folders that the other lacks."""
    return [
        " ".join([each.file or "", *(folder for folder in each.folders if folder not in beside.folders)])
        for each, beside in ((one, other), (other, one))
    ]


@dataclass(frozen=True)
class CompareOptions(WindowOptions):
    baseline: str | None = option(None, "Which of the two recordings is Rest, by its task or file name.", str, "NAME")


class CompareWorkflow(PosteriorWorkflow[CompareOptions, CompareResult]):
    name = "compare"
    title = "Rest against Task"
    summary = "One person's Rest/Task pair."
    options = CompareOptions
    result = CompareResult
    roles = ("Rest", "Task")

    def arrange(self, identities: Sequence[Identity], options: CompareOptions) -> Sequence[int]:
        """A shell's wildcard gives files in the order of the alphabet, so their names count for more."""
        names = [identity.whole_file_condition or "" for identity in identities]
        role_words = [(re.escape(options.baseline), "Rest")] if options.baseline else _ROLE_WORDS
        if order := _order_by_words(names, role_words):
            return order
        tasks = {identity.task for identity in identities if not identity.task_is_stated} - {None}
        if options.baseline or not (len(tasks) > 1 or identities[0].task_is_stated):
            order = _order_by_words(_places(*identities), role_words)
            if order:
                return order
        if options.baseline or len(tasks) > 1:
            raise InionError(f"Say which of {names[0]!r} and {names[1]!r} is Rest, as in --baseline {names[0]}.")
        return (0, 1)

    def measure(self, signals: Sequence[CleanSignal], options: CompareOptions) -> Measured:
        pair = []
        for signal in signals:
            try:
                pair.append(cut_windows(signal, options))
            except NothingToMeasure as error:
                raise NothingToMeasure(named(signal.name, str(error))) from error
        rest, task = ({"posterior": windows.summary, "windows": windows.rows()} for windows in pair)
        return Measured(
            {"contrast": contrast(*pair), "rest": rest, "task": task},
            [notice for windows in pair for notice in named_notices(windows.signal.name, windows.notices)],
            [windows.grade._replace(reason=named(windows.signal.name, windows.grade.reason)) for windows in pair],
        )

    def describe(self, result: CompareResult) -> Description:
        return describe(result)

    def figures(self, result: CompareResult, signals: Sequence[CleanSignal]) -> Iterable[Chart]:
        from inion.workflows.compare.figure import rest_against_task

        yield Chart("compare", "Rest against Task.", lambda: rest_against_task(result, signals))


WORKFLOW = CompareWorkflow()
