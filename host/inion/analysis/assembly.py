"""A result, from what the checks found and what the workflow measured. Its grade covers every doubt of either."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from itertools import combinations

import numpy as np

from inion.analysis.clean_signal import CleanSignal
from inion.analysis.conditions import event_markers
from inion.analysis.plan import Plan
from inion.notice import Notice
from inion.quality.causes import narrow_line_notices
from inion.quality.channel_order import check_channel_order
from inion.quality.grade import GradeReason, by_doubts, worst
from inion.quality.summary import describe_part, grade_signal
from inion.quality.verdict import Verdict
from inion.results.measured import Measured
from inion.results.model import Result, UnmeasuredResult
from inion.results.totals import named, named_notices, total_quality, total_recording
from inion.unused import Unused


def assemble(
    plan: Plan,
    verdicts: Sequence[Verdict],
    signals: Sequence[CleanSignal],
    measured: Measured,
    bad_sites: Notice | None,
) -> Result:
    workflow = plan.workflow
    parts = {
        signal.name: describe_part(verdict, plan.profile, signal.steps, measured.needed.get(signal.name))
        for verdict, signal in zip(verdicts, signals, strict=True)
    }
    first = next(iter(parts.values()))
    recording = total_recording(parts) if len(parts) > 1 else first.recording
    quality = total_quality(parts) if len(parts) > 1 else first.quality
    unused = _account(plan, verdicts, measured)
    notices = [
        *filter(None, [bad_sites]),
        *measured.notices,
        *_notices_on_inputs(verdicts),
        *(Notice(f"unused_{each.kind}", str(each)) for each in unused if each.in_doubt),
    ]
    reasons = [
        *_signal_grades(plan, verdicts, measured),
        *measured.grades,
        *by_doubts([*quality.notices, *notices]),
    ]
    grade = worst(reasons)
    is_only_short = all(reason.is_shortage for reason in reasons if reason.grade == "unusable")
    graded = {"grade": grade.grade, "grade_reason": grade.reason, "only_short": is_only_short}
    options = verdicts[0].selection.options if len(verdicts) == 1 else plan.options
    shared = {
        "workflow": workflow.name,
        "status": "warning" if notices or quality.notices else "pass",
        "warnings": list(map(str, notices)),
        "notices": [*quality.notices, *notices],
        "unused": unused,
        # As results.json will give them back.
        "settings": json.loads(json.dumps(asdict(options))),
        "recording": recording,
        "quality": quality.model_copy(update=graded),
        "caveats": plan.profile.caveats,
    }
    if measured.fields is None:
        nulls = dict.fromkeys(workflow.result.model_fields.keys() - UnmeasuredResult.model_fields.keys())
        why = {"why_not_measured": measured.grades[0].reason, "recordings": parts if len(parts) > 1 else {}}
        return UnmeasuredResult.model_validate(shared | why | dict(sorted(nulls.items())))
    return workflow.result.model_validate(shared | workflow.result.with_parts(measured.fields, parts))


def _signal_grades(plan: Plan, verdicts: Sequence[Verdict], measured: Measured) -> list[GradeReason]:
    """A person's runs are pooled and then graded. Recordings that are set against each other must each be good."""
    if plan.workflow.pools:
        return grade_signal(verdicts, measured.needed)
    return [
        reason._replace(reason=named(verdict.selection.name, reason.reason))
        for verdict in sorted(verdicts, key=lambda verdict: verdict.kept.mean())
        for reason in grade_signal([verdict], measured.needed)
    ]


def _account(plan: Plan, verdicts: Sequence[Verdict], measured: Measured) -> list[Unused]:
    """All that was given and not used: by the plan, by the readers, and of the markers by the workflow."""
    unused = [*plan.unused, *(each for verdict in verdicts for each in verdict.selection.recording.unused)]
    used = set(measured.used_markers)
    markers = [marker for verdict in verdicts for marker in event_markers(verdict.selection.recording.markers)]
    texts = tuple(dict.fromkeys(marker.text for marker in markers if marker not in used))
    if texts and measured.fields is not None:
        why = "no condition takes them" if used else f"the {plan.workflow_name} workflow did not cut at markers"
        unused.append(Unused("marker", texts, why))
    if auxiliary := [each.name for verdict in verdicts for each in verdict.selection.whole.auxiliary]:
        unused.append(Unused("channel", tuple(dict.fromkeys(auxiliary)), "only EEG enters an estimate"))
    return list(dict.fromkeys(unused))


def _notices_on_inputs(verdicts: Sequence[Verdict]) -> list[Notice]:
    """These question the labels, the design or the checks' own reading, and so leave `quality.status` as it is."""
    notices = []
    for verdict in verdicts:
        selection = verdict.selection
        guesses = [
            each.sentence
            for each in selection.whole.assumed
            if each.fact == "channel_names" or each.state_before == "analysis"
        ]
        notices += named_notices(selection.name, [Notice("assumed", sentence) for sentence in guesses])
        order = check_channel_order(selection.whole, [*set(verdict.bad) & set(verdict.left_out)])
        notices += named_notices(selection.name, [*filter(None, [order]), *narrow_line_notices(verdict)])
    selections = [verdict.selection for verdict in verdicts]
    for one, other in combinations(selections, 2):
        # The first second settles nearly every pair.
        stops = (round(one.whole.rate_hz), None)
        if all(np.array_equal(one.whole.data_uv[:, :n], other.whole.data_uv[:, :n], equal_nan=True) for n in stops):
            finding = f"{one.name} and {other.name} are the same signal."
            notices.append(Notice("same_recording", finding, (), "one file was given twice", "check the files"))
    if len({selection.identity.participant for selection in selections} - {None}) > 1:
        notices.append(Notice("different_people", "By their names, these recordings are of different people."))
    if len({(each.whole.hardware, each.whole.rate_hz // 1) for each in selections}) > 1:
        finding = "The recordings differ in hardware or sampling rate, which can change a measure by itself."
        notices.append(Notice("different_hardware", finding))
    usable = [verdict for verdict in verdicts if verdict.sites]
    bad = {name for verdict in usable for name in verdict.bad if name in verdict.left_out}
    if len(usable) > 1 and (left_out := [name for name in selections[0].sites if name in bad]):
        finding = f"{', '.join(left_out)}: left out of every recording, so that all are measured at the same sites."
        notices.append(Notice("sites_left_out_of_all", finding, tuple(left_out), in_doubt=False))
    return notices
