"""What the page makes of the whole study: the group's result, and the BIDS copy."""

from collections.abc import Callable
from pathlib import Path

import inion
from inion.errors import InionError
from inion.live.reports import ReportPlan
from inion.live.study.contract import ApiDayResult
from inion.plural import counted
from inion.recording.names import parse_name


class DayResult:
    """A folder that is made from the recordings that count, and whether it still stands for them."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # One item for each time that it has been asked for and not yet made. A list is safe between threads.
        self._requests: list[None] = []
        self._summary: list[str] | None = None
        self._made_from: object = None

    def expect(self) -> None:
        """It has been asked for, and `make` will follow."""
        self._requests.append(None)

    def make(self, write: Callable[[], list[str]], sources: object) -> None:
        """`write` fills the folder and gives a summary. `sources` stands for the recordings as they are now."""
        self._summary, self._made_from = ["It could not be made."], None
        try:
            self._summary, self._made_from = write(), sources
        except (InionError, OSError) as error:
            self._summary = [str(error)]
        finally:
            self._requests.pop()

    def describe(self, sources: object) -> ApiDayResult | None:
        """None until it is asked for. A summary of other recordings than `sources` is withheld."""
        folder = str(self.folder)
        if self._requests:
            return ApiDayResult(state="working", summary=[], folder=folder)
        if self._summary is None:
            return None
        if self._made_from not in (None, sources):
            return ApiDayResult(state="outdated", summary=[], folder=folder)
        return ApiDayResult(
            state="failed" if self._made_from is None else "current", summary=self._summary, folder=folder
        )


def write_group_result(study: Path, out: Path, plan: ReportPlan, task: str | None) -> list[str]:
    """Analyse the study's recordings of one task, as `inion analyze` does. Returns the findings, in sentences."""
    from inion.study.group import GroupResult
    from inion.study.wording import group_findings, left_out_lines

    counted_paths = sorted(study.glob("sub-*.inion"))
    paths = [path for path in counted_paths if parse_name(path.name).task == task]
    if len({parse_name(path.name).subject for path in paths}) < 2:
        raise InionError("A group's result needs recordings of two participants or more.")
    sources = study if paths == counted_paths else paths
    group = inion.analyze(sources, plan.workflow, out=out, overwrite=True, **plan.options)
    assert isinstance(group, GroupResult)
    return [*group_findings(group), *left_out_lines(group)]


def write_bids_copy(study: Path, root: Path, mains_hz: int) -> list[str]:
    """Export the study as `inion export --bids` does. Returns what was done, in sentences."""
    from inion.study.bids_export import export_folder

    export = export_folder(study, root, mains_hz=mains_hz)
    held = counted(len(export.written) + len(export.unchanged), "recording")
    left_out = [f"{name} is not in it: {why}" for name, why in (export.failed | export.skipped).items()]
    return [f"It holds {held}.", *left_out, *export.notes]
