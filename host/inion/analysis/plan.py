"""What to analyse and how, as one checked value. Every front end builds a Plan, and `inion.run` runs it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeAlias, get_args

from inion.analysis.command_line import files_in_a_line, flags, shell_line
from inion.analysis.edits import edits_path
from inion.analysis.options import Design, Options, ReportOptions, flag_of
from inion.errors import InionError
from inion.quality.profile import Profile
from inion.quality.published import PublishedProfile
from inion.recording.layout import Layout, split_channels
from inion.recording.mne_raw import is_raw
from inion.recording.model import Recording
from inion.recording.signal import Hardware
from inion.results.identity import Identity, identity_of
from inion.unused import Unused
from inion.workflows.workflow import Workflow, all_workflows, find_workflow

if TYPE_CHECKING:
    import mne

RecordingSource: TypeAlias = "str | os.PathLike[str] | Recording | mne.io.BaseRaw"
PROFILES: dict[str, Profile] = {"default": Profile(), "published": PublishedProfile()}
READING_KEYWORDS = tuple(each.name for each in fields(Layout))


@dataclass(frozen=True, eq=False)
class PlannedInput:
    """A recording, or a study's folder. `reading` holds the keywords of `inion.read` for it."""

    source: Path | Recording
    identity: Identity
    reading: Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Plan:
    workflow_name: str
    inputs: tuple[PlannedInput, ...]
    options: Options
    design: Design = field(default_factory=Design)
    report: ReportOptions = field(default_factory=ReportOptions)
    # The keywords of `inion.read`, as the user gave them.
    reading: Mapping[str, Any] = field(default_factory=dict)
    hardware: Hardware | None = None
    # A file of edits, in place of the one beside the recording.
    edits: Path | None = None
    unused: tuple[Unused, ...] = ()
    # An option such as `codes` holds what its file held. These are the files, for the plan's command.
    option_files: Mapping[str, Path] = field(default_factory=dict)
    # A study runs a plan for each of its cells. A name then has to match something in the study, and not in each cell.
    is_cell: bool = False

    @classmethod
    def of(cls, files: Any, workflow_name: str, given: Mapping[str, Any]) -> Self:
        """From the arguments of `inion.analyze`. Whatever can be checked without reading a file is checked here."""
        workflow = find_workflow(workflow_name)
        given = {name: value for name, value in given.items() if value is not None}
        reading = {name: given.pop(name) for name in READING_KEYWORDS if name in given}
        hardware, edits = given.pop("hardware", None), given.pop("edits", None)
        if hardware not in (None, *get_args(Hardware)):
            raise InionError(f"The hardware is one of {', '.join(get_args(Hardware))}, not {hardware!r}.")
        design = Design.parse(given)
        plan = cls(
            workflow_name=workflow_name,
            inputs=_inputs(files, reading),
            options=workflow.options.parse(given | {"baseline": design.baselines.get("condition")}),
            design=design,
            report=ReportOptions.parse(given),
            reading=reading,
            hardware=hardware,
            edits=edits and Path(edits),
            option_files={name: Path(given[name]) for name in ["codes"] if isinstance(given.get(name), str | Path)},
        )
        plan.profile.check_options(plan.options)
        plan._check_inputs()
        if not plan.is_study:
            identities = [each.identity for each in plan.inputs]
            plan = replace(plan, inputs=tuple(plan.inputs[at] for at in workflow.arrange(identities, plan.options)))
        return replace(plan, unused=plan._unused_among(given))

    @property
    def workflow(self) -> Workflow[Any, Any]:
        return find_workflow(self.workflow_name)

    @property
    def profile(self) -> Profile:
        return PROFILES[self.options.profile]

    @property
    def paths(self) -> list[Path]:
        return [each.source for each in self.inputs if isinstance(each.source, Path)]

    @property
    def is_study(self) -> bool:
        """A folder is a study. So are several files, unless the workflow compares them or pools them."""
        if self.is_cell or len(self.paths) < len(self.inputs) or self.inputs[0].identity.task_is_stated:
            return False
        if len(self.paths) == 1:
            return self.paths[0].is_dir()
        if not self.workflow.pools:
            return len(self.workflow.roles) == 1
        people = {each.identity.participant for each in self.inputs} - {None}
        return len(people) > 1 or self.design.is_across_files

    def edits_file(self, source: Path | Recording) -> Path | None:
        if self.edits or isinstance(source, Recording):
            return self.edits
        return edits_path(source) if edits_path(source).is_file() else None

    def keywords(self) -> dict[str, Any]:
        """All that differs from the defaults, as keywords that `of` takes back."""
        others = {"hardware": self.hardware, "edits": self.edits}
        stated = {**self.reading, **others, **self.options.stated(), **self.design.stated(), **self.report.stated()}
        return {name: value for name, value in stated.items() if value is not None}

    def command(self, out: Path | str = "DIR") -> str:
        """The line that runs this plan in the user's shell. FILE stands for a recording that is only in memory."""
        files = [each.source if isinstance(each.source, Path) else Path("FILE") for each in self.inputs]
        specs = self.options.specs() | self.design.specs() | self.report.specs()
        keywords = self.keywords()
        if "codes" in keywords:
            keywords["codes"] = self.option_files.get("codes", "CODES.toml")
        arguments = ["--workflow", self.workflow_name, *flags(keywords, specs), "--out", str(out)]
        return f"inion analyze {files_in_a_line(files)} {shell_line(arguments)}"

    def _check_inputs(self) -> None:
        workflow, count = self.workflow, len(self.inputs)
        if self.edits and (count > 1 or self.is_study):
            raise InionError("--edits takes one recording, not several. Put each recording's file of edits beside it.")
        if self.options.exclude_trials and count > 1 and not self.is_study:
            raise InionError("--exclude-trials does not say which of two batches it means. Remove the trials first.")
        roles = " and then ".join(workflow.roles)
        if len(workflow.roles) > 1 and self.is_study:
            raise InionError(
                f"The {workflow.name} workflow takes files, {roles}, and not a folder. "
                "To compare conditions across a folder of people, use --workflow conditions."
            )
        if not (self.is_study or workflow.pools or count == len(workflow.roles)):
            wanted = f"two recordings, {roles}" if roles else "one recording"
            raise InionError(f"The {workflow.name} workflow takes {wanted}, and was given {count}.")

    def _unused_among(self, given: Mapping[str, Any]) -> tuple[Unused, ...]:
        """The options that this run has no use for. One that no workflow takes, or a wrong value, is an error."""
        taken = self.options.specs() | self.report.specs()
        unused = []
        of_events = {"condition", *(name.casefold() for name in self.design.within)}
        if not self.is_study and "baseline" in taken and self.design.baselines.keys() - of_events:
            unused.append(Unused("option", ("--baseline",), "the factor that it names is a study's", in_doubt=True))
        for name in [name for name in given if name not in taken]:
            group = Design if name in Design.specs() else _options_taking(name)
            if group.parse({name: given[name]}) == group() or (group is Design and self.is_study):
                continue
            why = "it is for a study" if group is Design else f"the {self.workflow_name} workflow has none"
            unused.append(Unused("option", (flag_of(name),), why, in_doubt=True))
        return tuple(unused)


def _options_taking(name: str) -> type[Options]:
    for workflow in all_workflows():
        if name in workflow.options.specs():
            return workflow.options
    raise InionError(f"No workflow has an option {name!r}.")


def layout_of(reading: Mapping[str, Any]) -> Layout:
    return Layout(**{**reading, "channels": split_channels(reading.get("channels"))})


def _inputs(files: Any, reading: Mapping[str, Any]) -> tuple[PlannedInput, ...]:
    if isinstance(files, Mapping):
        unnamed = _inputs(list(files.values()), reading)
        return tuple(
            replace(each, identity=replace(each.identity, task=str(name), task_is_stated=True))
            for each, name in zip(unnamed, files, strict=True)
        )
    are_several = isinstance(files, Iterable) and not isinstance(files, str) and not is_raw(files)
    sources: Sequence[Any] = list(files) if are_several else [files]
    if not sources:
        raise InionError("Name at least one recording.")
    return tuple(_input(source, reading) for source in sources)


def _input(source: Any, reading: Mapping[str, Any]) -> PlannedInput:
    """A recording in memory has been read already, so the keywords are applied to it here, or refused."""
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        folders = Path(os.path.abspath(path)).parent.parts
        return PlannedInput(path, replace(identity_of(Path(path.name)), folders=folders), reading)
    if is_raw(source):
        from inion.formats.mne_files import recording_from_raw

        return PlannedInput(recording_from_raw(source, layout_of(reading)), Identity(), {})
    if isinstance(source, Recording):
        from inion.formats.renaming import apply_layout

        return PlannedInput(apply_layout(source, layout_of(reading)), Identity(), {})
    raise InionError(f"A recording is a path, an inion.Recording or an MNE Raw, not a {type(source).__name__}.")
