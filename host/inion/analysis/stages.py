"""The stages of the main path, each over all the recordings of one result."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from inion.analysis.clean_signal import CleanSignal
from inion.analysis.cleaning import clean
from inion.analysis.conditions import MarkerOptions, require_matches
from inion.analysis.edits import combine_edits, read_edits
from inion.analysis.options import Options
from inion.analysis.plan import Plan, PlannedInput
from inion.analysis.selection import AnalysisInput, Selection, on_common_sites, select
from inion.errors import InionError
from inion.notice import Notice
from inion.quality.grade import NothingToMeasure
from inion.quality.seconds import GateSetup
from inion.quality.verdict import Verdict
from inion.recording.photodiode import on_triggers
from inion.results.measured import Measured
from inion.results.totals import naming


@contextmanager
def naming_files(plan: Plan) -> Iterator[None]:
    """An error in this block says which files it is about."""
    with naming(" and ".join(map(str, plan.paths))):
        yield


def read(plan: Plan, planned: PlannedInput) -> AnalysisInput:
    source = planned.source
    recording = plan.profile.read(source, planned.reading) if isinstance(source, Path) else source
    recording = plan.profile.prepare(on_triggers(recording))
    if plan.workflow.estimates:
        with naming(str(source) if isinstance(source, Path) else ""):
            recording.require_unit()
            recording.require_sites()
    if plan.hardware:
        recording = replace(recording, hardware=plan.hardware)
    edits_file = plan.edits_file(source)
    return AnalysisInput("", planned.identity, recording, read_edits(edits_file) if edits_file else Options())


def edit(plan: Plan, inputs: Sequence[AnalysisInput]) -> list[Selection]:
    """Each recording gets its name in the result, and its own edits. All are measured in one way, at the same sites."""
    workflow, names = plan.workflow, plan.workflow.roles
    if len(inputs) != len(names):
        names = [f"Recording {number}" for number in range(1, len(inputs) + 1)]
    if isinstance(plan.options, MarkerOptions) and not plan.is_cell:
        require_matches(plan.options, ((each.recording.markers, each.identity) for each in inputs))
    selections = []
    for name, given in zip(names, inputs, strict=True):
        with naming(name):
            options = combine_edits(plan.options, given.saved_edits, given.recording)
            plan.profile.check_options(options)
            options = plan.profile.with_own_marks(options, given.recording)
            sites = options.site_contrast or options.sites or workflow.sites(given.recording.channels)
            selections.append(select(replace(given, name=name), options, sites))
    if len({(each.options.band, each.options.reference, each.options.filter) for each in selections}) > 1:
        raise InionError("The edits of these recordings differ in band, reference or filter. Make them the same.")
    return on_common_sites(selections)


def judge(plan: Plan, selections: Sequence[Selection]) -> list[Verdict]:
    """A channel that is bad in one recording is left out of all, so that no difference is a change of sites."""
    workflow, verdicts = plan.workflow, []
    for selection in selections:
        recording, options = selection.recording, selection.options
        stimulus_hz = workflow.stimulus_hz(recording.markers, options)
        setup = GateSetup(recording.signal, options.mains_hz, stimulus_hz, workflow.ignored_checks)
        with naming(selection.name):
            verdicts.append(plan.profile.decide(selection, plan.profile.inspect(selection, setup)))
    return leave_out(plan, verdicts, ()) if len(verdicts) > 1 else verdicts


def leave_out(plan: Plan, verdicts: Sequence[Verdict], channels: Collection[str]) -> list[Verdict]:
    """The verdicts again, without these channels or any that is left out of one recording.

    A run with no good site at all says nothing about which sites to use: it is lost, and the others go on.
    """
    left_out = {*channels, *(name for verdict in verdicts if verdict.sites for name in verdict.left_out)}
    return [plan.profile.decide(verdict.selection, verdict.findings, left_out) for verdict in verdicts]


def find_bad_sites(plan: Plan, verdicts: Sequence[Verdict], signals: Sequence[CleanSignal]) -> Notice | None:
    """Sites that pass the checks and are no use to this workflow. They are looked for before any reference."""

    def as_recorded() -> Iterator[CleanSignal]:
        for verdict, signal in zip(verdicts, signals, strict=True):
            if verdict.reference and verdict.selection.options.has_average_reference:
                yield clean(replace(verdict, sites=verdict.reference, reference=()), plan.profile.estimators)
            elif verdict.sites:
                yield signal

    return plan.workflow.find_bad_sites(as_recorded(), _shared_options(plan, verdicts))


def measure(plan: Plan, verdicts: Sequence[Verdict], signals: Sequence[CleanSignal]) -> Measured:
    """A recording that is too poor for its workflow gives a result with no measurements, and the reason."""
    workflow, options = plan.workflow, _shared_options(plan, verdicts)
    usable = [signal for signal in signals if signal.channels]
    try:
        if workflow.estimates and len(usable) < (1 if workflow.pools else len(signals)):
            raise NothingToMeasure("Every site that is needed is bad.")
        if options.site_contrast and usable and (bad := usable[0].sites_left_out):
            raise NothingToMeasure(f"{bad[0]} is bad, and the contrast of the two sites needs both.")
        return workflow.measure(usable if workflow.estimates else signals, options)
    except NothingToMeasure as error:
        return Measured.nothing(str(error))


def _shared_options(plan: Plan, verdicts: Sequence[Verdict]) -> Options:
    """The plan's options, with the edits that all its recordings have in common."""
    first = verdicts[0].selection.options
    if len(verdicts) == 1:
        return first
    kept = {name for verdict in verdicts for name in verdict.selection.options.kept_channels}
    shared = {name: getattr(first, name) for name in ("band", "reference", "filter", "site_contrast")}
    return replace(plan.options, keep=tuple(sorted(kept)), **shared)
