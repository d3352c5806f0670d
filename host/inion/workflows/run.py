"""Recordings in, a result out: the steps that every workflow shares. No file is read or written here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from inion.analysis.edits import combine_edits
from inion.analysis.identity import Identity
from inion.analysis.options import Options, flag_of
from inion.errors import InionError
from inion.notice import Notice
from inion.quality.causes import narrow_line_notices
from inion.quality.channel_order import check_channel_order
from inion.quality.screening import Screened, on_common_sites, screen
from inion.recording.model import Recording
from inion.results.model import Result
from inion.results.totals import named_notices, naming
from inion.workflows.workflow import Workflow, all_workflows


@dataclass(frozen=True, eq=False)
class AnalysisInput:
    recording: Recording
    identity: Identity
    # From the file of edits beside it.
    edits: Options | None = None


def check_count(workflow: Workflow[Any, Any], count: int) -> None:
    if count == len(workflow.inputs) or (workflow.pools and count):
        return
    wanted = "one recording or more" if workflow.pools else "one recording"
    if len(workflow.inputs) > 1:
        number = "two" if len(workflow.inputs) == 2 else len(workflow.inputs)
        wanted = f"{number} recordings, {' and then '.join(workflow.inputs)}"
    raise InionError(f"The {workflow.name} workflow takes {wanted}, and was given {count}.")


def unused_options(workflow: Workflow[Any, Any], given: Mapping[str, Any]) -> list[str]:
    """The given options that only other workflows take. One that no workflow takes, or a wrong value, is an error."""
    unused = []
    for name in [name for name, value in given.items() if value is not None and name not in workflow.options.specs()]:
        taker = next((other for other in all_workflows() if name in other.options.specs()), None)
        if taker is None:
            raise InionError(f"No workflow has an option {name!r}.")
        if taker.options.parse({name: given[name]}) != taker.options():
            unused.append(name)
    return unused


def screen_all(workflow: Workflow[Any, Any], inputs: Sequence[AnalysisInput], options: Options) -> dict[str, Screened]:
    """Each recording through the quality gate, under the name that it has in the result."""
    if options.exclude_trials and len(inputs) > 1:
        raise InionError("--exclude-trials does not say which of two batches it means. Remove the trials first.")
    names = workflow.inputs
    if len(inputs) != len(names):
        names = [f"Recording {number}" for number in range(1, len(inputs) + 1)]
    screened = {}
    for name, each in zip(names, inputs, strict=True):
        with naming(name):
            its = combine_edits(options, each.edits, each.recording)
            screened[name] = screen(
                each.recording,
                its,
                its.sites or workflow.sites(each.recording.channels),
                each.identity,
                stimulus_hz=workflow.stimulus_hz(each.recording, its),
                ignored_checks=workflow.ignored_checks,
            )
    if len({(its.options.band, its.options.reference, its.options.filter) for its in screened.values()}) > 1:
        raise InionError("The edits of these recordings differ in band, reference or filter. Make them the same.")
    return on_common_sites(screened) if len(screened) > 1 else screened


def run_workflow(
    workflow: Workflow[Any, Any], screened: Mapping[str, Screened], options: Options, unused: Sequence[str] = ()
) -> Result:
    result = workflow.compute(screened, screened[""].options if "" in screened else options)
    notices = _notices_on_inputs(screened)
    for name in unused:
        notices.append(Notice("unused_option", f"{flag_of(name)} was not used: the {workflow.name} workflow has none."))
    if not notices:
        return result
    more = {"notices": result.notices + notices, "warnings": result.warnings + list(map(str, notices))}
    return result.model_copy(update=more | {"status": "warning"})


def _notices_on_inputs(screened: Mapping[str, Screened]) -> list[Notice]:
    """These question the labels, the design or the gate's own reading, and so leave `quality.status` as it is."""
    notices = []
    for name, each in screened.items():
        order = check_channel_order(each.whole, [*each.left_out, *each.options.bad])
        notices += named_notices(name, [*filter(None, [order]), *narrow_line_notices(each)])
    for (name, one), (other_name, other) in combinations(screened.items(), 2):
        # The first second settles nearly every pair.
        stops = (one.segment_samples, None)
        if all(np.array_equal(one.whole.data_uv[:, :n], other.whole.data_uv[:, :n], equal_nan=True) for n in stops):
            finding = f"{name} and {other_name} are the same signal."
            notices.append(
                Notice("same_recording", finding, cause="one file was given twice", remedy="check the files")
            )
    if len({each.identity.participant for each in screened.values()} - {None}) > 1:
        notices.append(Notice("different_people", "By their names, these recordings are of different people."))
    first = next(iter(screened.values()))
    if left_out := [name for name in first.sites if name in first.also_left_out]:
        finding = f"{', '.join(left_out)}: left out of every recording, so that all are measured at the same sites."
        notices.append(Notice("sites_left_out_of_all", finding, tuple(left_out)))
    return notices
