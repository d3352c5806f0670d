"""A study's group result in sentences, by topic, and the readout of whatever a folder of results holds."""

import csv
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from inion.agent.queries.collect import group_figures
from inion.agent.queries.missing import MOST_LISTED
from inion.agent.queries.readout import Readout, result_readout, significant_spans
from inion.agent.summary import Masks
from inion.errors import InionError
from inion.plural import counted, listed
from inion.results.model import Result
from inion.study.earlier import GROUP, MEASURES, SUMMARY, TRIALS
from inion.study.group import GroupResult, StudiedRecording
from inion.study.wording import group_findings, to_repeat
from inion.workflows.stored import load_result

_MOST_NAMED = 8


def _some(lines: Sequence[str]) -> str:
    more = f" There are {len(lines) - _MOST_NAMED} more." if len(lines) > _MOST_NAMED else ""
    return " ".join(lines[:_MOST_NAMED]) + more


def _graded(recording: StudiedRecording) -> str:
    reason = recording.reason.removeprefix(f"{recording.file}: ")
    return f"{recording.file} {'' if recording.grade == 'failed' else 'is '}{recording.grade}: {reason}"


def _table(folder: Path | None, group: GroupResult, name: str) -> Sequence[Mapping[str, Any]]:
    if folder is None or not (folder / name).is_file():
        return group.all_tables().get(Path(name).stem, [])
    with (folder / name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def _of_signal(summary: Sequence[Mapping[str, Any]]) -> dict[str, str]:
    """What summary.csv says of each recording's signal."""
    rows = [row for row in summary if row.get("retention_rate") not in (None, "")]
    if not rows:
        return {}
    kept = sorted((float(row["retention_rate"]), row["file"]) for row in rows)
    least, most = (listed([f"{file} ({share:.1%})" for share, file in part]) for part in (kept[:3], kept[::-1][:3]))
    durations_s = [float(row["duration_s"]) for row in rows]
    lost = [
        f"{row['file']} lost {row['lost_sample_count']} samples." for row in rows if float(row["lost_sample_count"])
    ]
    bad = [f"{row['file']}: {row['bad_channel_candidates']}." for row in rows if row["bad_channel_candidates"]]
    windows = [int(row["valid_window_count"]) for row in rows if row.get("valid_window_count")]
    responders: dict[str, dict[str, None]] = {}
    for row in rows:
        if row.get("response"):
            responders.setdefault(row["response"], {})[row.get("person") or row["file"]] = None
    retention = f"The least signal was kept in {least}, and the most in {most}."
    return {
        "status": f"On average {fmean(share for share, _ in kept):.1%} of a recording was kept. {retention}",
        "worst": retention,
        "recording": f"The recordings are {min(durations_s):g} to {max(durations_s):g} s long, and "
        f"{sum(durations_s) / 60:.0f} minutes in all.",
        "excluded": f"The recordings have {sum(windows):,} valid windows, from {min(windows)} to {max(windows)} each."
        if windows
        else "",
        "lost": _some(lost) or "No sample was lost.",
        "verdicts": f"These have bad channels. {_some(bad)}" if bad else "No channel was marked bad.",
        "response": " ".join(
            f"The response is {verdict} in {len(people)}: {listed(list(people)[:MOST_LISTED])}."
            for verdict, people in sorted(responders.items(), key=lambda pair: len(pair[1]))
        ),
    }


def _people(group: GroupResult) -> str:
    members = [(name, person) for each in group.contrasts for name, own in each.groups.items() for person in own]
    groups = {name: sorted({person for group_name, person in members if group_name == name}) for name, _ in members}
    sizes = [f"“{name}” has {len(people)}: {listed(people[:MOST_LISTED])}." for name, people in groups.items()]
    whole = f"The group has {counted(len(group.people), 'person', 'people')}"
    whole += f", from {counted(len(group.recordings), 'recording')}." if group.recordings else "."
    return " ".join([whole, *(sizes or [f"They are {listed(group.people[:MOST_LISTED])}."]), _lacking(group)]).strip()


def _lacking(group: GroupResult) -> str:
    people = list(dict.fromkeys(each.person or each.file or "" for each in group.left_out))
    names = listed(people) if len(people) <= _MOST_NAMED else counted(len(people), "person", "people")
    return f"Some or all of the results lack {names}." if people else ""


def _left_out(group: GroupResult) -> str:
    """A person's reasons stand together, each once."""
    reasons: dict[str, dict[str, None]] = {}
    for each in group.left_out:
        reasons.setdefault(each.person or each.file or "", {})[each.reason] = None
    return (
        _some([f"{person} was left out. {' '.join(own)}" for person, own in reasons.items()]) or "Nobody was left out."
    )


def _topics(group: GroupResult, summary: Sequence[Mapping[str, Any]]) -> dict[str, str]:
    grades = listed([f"{count} {grade}" for grade, count in group.grade_counts.most_common()])
    by_grade = sorted(group.recordings, key=lambda each: each.grade == "usable")
    not_good = _some([_graded(each) for each in by_grade if each.grade != "good"])
    doubts = [f"{each.file}: {' '.join(each.doubts)}" for each in group.recordings if each.doubts]
    findings = " ".join(group_findings(group))
    spans = significant_spans(group.own_part.differences) if group.workflow == "erp" and group.own_part else ""
    topics = {
        "findings": findings,
        "contrast": findings,
        "significance": f"{findings} {spans}".strip(),
        "left_out": _left_out(group),
        "failed": _some([_graded(each) for each in group.recordings if each.grade == "failed"]) or "No file failed.",
        "repeat": _some(to_repeat(group)) or "No recording is unusable, so none needs repeating.",
        "grade": f"The recordings are graded {grades}. {not_good}".strip() if grades else "",
        "notices": _some([*group.notes, *doubts]) or "No recording is in doubt.",
        "people": _people(group),
        "sites": f"Everybody is measured at {listed(group.sites)}." if group.sites else "",
        "conditions": f"The conditions are {listed(group.conditions)}, of which the first is the baseline."
        if group.conditions
        else "",
        "blocks": "Name a person: their own result counts their blocks." if group.workflow == "conditions" else "",
        "method": group.methods,
        "unused": _some(list(map(str, group.unused))) or "Everything that was given was used.",
    } | _of_signal(summary)
    return topics | {"worst": f"{topics.get('worst', '')} {not_good}".strip(), "causes": topics["left_out"]}


def group_readout(group: GroupResult, folder: Path | None = None) -> Readout:
    """`folder` is where the study was written, if it was."""

    def of_person(person: str) -> list[Readout]:
        recordings = [each for each in group.recordings if each.person == person]
        reports = dict.fromkeys(folder / each.report for each in recordings if folder and each.report)
        if readouts := [result_readout(load_result(report)) for report in reports if report.is_dir()]:
            return readouts
        return [Readout(group.workflow, "", Masks(), {"grade": _some(list(map(_graded, recordings)))}, ["grade"], {})]

    summary = _table(folder, group, SUMMARY)
    figures = group_figures(group, _table(folder, group, MEASURES), _table(folder, group, TRIALS), summary)
    doubted = [each.file for each in group.recordings if each.doubts]
    doubted = doubted if len(doubted) < 3 else [counted(len(doubted), "recording")]
    files = [name for each in group.recordings for name in (each.file, Path(each.file).name)]
    return Readout(
        workflow=group.workflow,
        origin="From the group's result" + (f" in {folder.resolve().name}." if folder else "."),
        masks=Masks(
            figures.channels,
            condition=[*group.conditions, *figures.levels, *figures.factors, *figures.columns],
            name=[*figures.people, *files, *(each.file for each in group.left_out)],
        ),
        topics=_topics(group, summary),
        main_topics=["findings" if group.means else "grade"],
        cautions={
            "left_out": _lacking(group),
            "notices": " ".join([*group.notes, *([f"In doubt: {listed(doubted)}."] if doubted else [])]),
            "synthetic": "This signal is synthetic." if group.synthetic else "",
        },
        tables=[figures],
        of_person=of_person,
    )


def readout_of(result: Result | GroupResult | str | os.PathLike[str], folder: Path | None = None) -> Readout:
    """Of a result, of a result's folder or a study's, or of the results.json or group.json in one."""
    if isinstance(result, GroupResult):
        return group_readout(result, folder)
    if isinstance(result, Result):
        return result_readout(result)
    path = Path(result) / GROUP if Path(result).is_dir() else Path(result)
    if path.name != GROUP or not path.is_file():
        return result_readout(load_result(result), f" in {result}")
    try:
        return group_readout(GroupResult.model_validate_json(path.read_bytes()), path.parent)
    except (OSError, ValueError, KeyError) as error:
        raise InionError(f"{path} is not a study's group result, or it or its tables are damaged.") from error
