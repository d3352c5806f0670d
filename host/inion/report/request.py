"""All that one analysis depends on, as a value that a worker can be sent and that a result can keep."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeAlias, get_args

from inion.analysis.edits import edits_path, read_edits
from inion.analysis.identity import Identity
from inion.analysis.options import Options
from inion.errors import InionError
from inion.formats.registry import read
from inion.formats.renaming import apply_layout
from inion.quality.screening import Screened
from inion.recording.layout import Layout, split_channels
from inion.recording.mne_raw import is_raw
from inion.recording.model import Marker, Recording
from inion.recording.names import parse_name
from inion.recording.signal import Hardware
from inion.report.rejections import rejected_runs
from inion.results.model import Result
from inion.workflows.run import AnalysisInput, check_count, run_workflow, screen_all, unused_options
from inion.workflows.workflow import find_workflow

if TYPE_CHECKING:
    import mne
    from matplotlib.figure import Figure

RecordingSource: TypeAlias = "str | os.PathLike[str] | Recording | mne.io.BaseRaw"


def identity_of(path: Path) -> Identity:
    name = parse_name(path)
    return Identity(path.name, name.subject and f"sub-{name.subject}", name.task)


@dataclass(frozen=True, eq=False)
class AnalysisRequest:
    workflow: str
    sources: tuple[Path | Recording, ...]
    identities: tuple[Identity, ...]
    options: Options
    # The keywords of `inion.read`.
    layout: Mapping[str, Any] = field(default_factory=dict)
    hardware: Hardware | None = None
    # A file of edits, in place of the one beside the recording.
    edits: Path | None = None
    # Options that were given, and that only other workflows take.
    unused: tuple[str, ...] = ()

    @classmethod
    def of(cls, files: Any, workflow: str, given: Mapping[str, Any]) -> Self:
        """From what `inion.analyze` takes. Whatever can be checked without reading a file is checked here."""
        given, chosen = dict(given), find_workflow(workflow)
        is_one: bool = isinstance(files, str | os.PathLike | Recording) or is_raw(files)
        several: Any = files.values() if isinstance(files, Mapping) else files
        listed = [files] if is_one else list(several)
        check_count(chosen, len(listed))
        sources = tuple(map(_source, listed))
        identities = [identity_of(Path(source.name)) if isinstance(source, Path) else Identity() for source in sources]
        if isinstance(files, Mapping):
            identities = [
                replace(its, task=str(name), task_is_stated=True) for its, name in zip(identities, files, strict=True)
            ]
        layout = {name: value for name in Layout.__dataclass_fields__ if (value := given.pop(name, None)) is not None}
        hardware, edits = given.pop("hardware", None), given.pop("edits", None)
        if hardware not in (None, *get_args(Hardware)):
            raise InionError(f"The hardware is one of {', '.join(get_args(Hardware))}, not {hardware!r}.")
        if edits is not None and len(sources) > 1:
            raise InionError("--edits is for one recording. Put each recording's file of edits beside it.")
        options, unused = chosen.options.parse(given), tuple(unused_options(chosen, given))
        return cls(workflow, sources, tuple(identities), options, layout, hardware, edits and Path(edits), unused)

    def edits_file(self, source: Path | Recording) -> Path | None:
        if self.edits or isinstance(source, Recording):
            return self.edits
        return edits_path(source) if edits_path(source).is_file() else None

    def run(self) -> tuple[Result, dict[str, Screened]]:
        workflow = find_workflow(self.workflow)
        inputs = [self._read(*pair) for pair in zip(self.sources, self.identities, strict=True)]
        try:
            screened = screen_all(workflow, inputs, self.options)
            result = run_workflow(workflow, screened, self.options, self.unused)
        except InionError as error:
            named = " and ".join(str(source) for source in self.sources if isinstance(source, Path))
            raise InionError(f"{named}: {error}" if named else str(error), error.reason) from error
        # The working folder may have changed by the time the result asks for its recordings.
        sources = tuple(each.absolute() if isinstance(each, Path) else each for each in self.sources)
        result._origin = replace(self, sources=sources, edits=self.edits and self.edits.absolute())
        return result, screened

    def _read(self, source: Path | Recording, identity: Identity) -> AnalysisInput:
        if isinstance(source, Path):
            recording = read(source, **self.layout)
        else:
            recording = apply_layout(source, Layout(channels=split_channels(self.layout.get("channels"))))
        edits = self.edits_file(source)
        return AnalysisInput(
            replace(recording, hardware=self.hardware or recording.hardware), identity, edits and read_edits(edits)
        )

    def _screened_again(self, result: Result) -> dict[str, Screened]:
        again, screened = self.run()
        if again != result:
            raise InionError("The recording or its edits have changed since this result was made. Analyse it again.")
        return screened

    def plot(self, result: Result, name: str | None) -> Figure:
        from inion.figures.signal import signal_charts
        from inion.figures.to_matplotlib import to_figure

        screened = self._screened_again(result)
        charts = [
            *find_workflow(self.workflow).figures(result, screened),
            *signal_charts(next(iter(screened.values()))),
        ]
        for chart in charts:
            if name in (None, chart.name) and (plot := chart.draw()) is not None:
                return to_figure(plot)
        names = ", ".join(dict.fromkeys(chart.name for chart in charts if chart.name != name))
        raise InionError(f"This result has no figure {name!r}. Try {names}.")

    def to_mne(self, result: Result, recording: int) -> mne.io.RawArray:
        pairs = list(zip(self._screened_again(result).values(), result.parts().values(), strict=True))
        if not 0 <= recording < len(pairs):
            raise InionError(f"This result's recordings are numbered from 0 to {len(pairs) - 1}.")
        screened, part = pairs[recording]
        whole = screened.recording if screened.options.exclude_trials else screened.whole
        if screened.profile.joins_signal and whole.gaps:
            raise InionError("The published profile closed this recording's gaps, so its times fit no Raw.")
        spans = [
            Marker(run.from_s, f"BAD_{run.check}", min(run.duration_s, whole.duration_s - run.from_s))
            for run in rejected_runs(part)
        ]
        bad = tuple(dict.fromkeys([*part.quality.bad_channel_candidates, *screened.options.bad]))
        return replace(whole, markers=(*whole.markers, *spans), bad_channels=bad).to_mne()


def _source(given: Any) -> Path | Recording:
    if is_raw(given):
        return Recording.from_mne(given)
    if not isinstance(given, str | os.PathLike | Recording):
        raise InionError(f"A recording is a path, an inion.Recording or an MNE Raw, not a {type(given).__name__}.")
    return given if isinstance(given, Recording) else Path(given)
