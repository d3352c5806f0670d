"""A study's group result in sentences, by topic, and the readout of whatever a folder of results holds."""

import csv
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from inion.agent.queries.figures import group_figures
from inion.agent.queries.readout import Readout, result_readout
from inion.agent.summary import Masks
from inion.errors import InionError
from inion.plural import counted, listed
from inion.results.model import Result
from inion.study.earlier import GROUP, MEASURES, SUMMARY
from inion.study.group import GroupResult, StudiedRecording
from inion.study.wording import group_findings, left_out_lines, to_repeat
from inion.workflows.stored import load_result

_MOST_NAMED = 8


def _some(lines: Sequence[str]) -> str:
    more = f" There are {len(lines) - _MOST_NAMED} more." if len(lines) > _MOST_NAMED else ""
    return " ".join(lines[:_MOST_NAMED]) + more


def _graded(recording: StudiedRecording) -> str:
    return f"{recording.file} is {recording.grade}: {recording.reason}"


def _table(folder: Path | None, group: GroupResult, name: str) -> Sequence[Mapping[str, Any]]:
    if folder is None or not (folder / name).is_file():
        return group.all_tables().get(Path(name).stem, [])
    with (folder / name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def _trial_counts(summary: Sequence[Mapping[str, Any]]) -> str:
    """A cell's runs each repeat its counts, so they are taken once for each report."""
    of_person: dict[str, dict[str, float]] = {}
    for row in summary:
        if counts := [float(count) for name, count in row.items() if name.startswith("trial_count[") and count]:
            of_person.setdefault(row.get("person") or row["file"], {})[row.get("report") or row["file"]] = sum(counts)
    totals = sorted((sum(cells.values()), person) for person, cells in of_person.items())
    fewest, most = (
        listed([f"{person} ({count:g})" for count, person in part]) for part in (totals[:3], totals[::-1][:3])
    )
    return f"The fewest trials were kept for {fewest}, and the most for {most}." if totals else ""


def _topics(group: GroupResult, summary: Sequence[Mapping[str, Any]]) -> dict[str, str]:
    grades = listed([f"{count} {grade}" for grade, count in group.grade_counts.most_common()])
    not_good = [_graded(each) for each in group.recordings if each.grade != "good"]
    repeats = _some(to_repeat(group)) or "None is unusable, so none needs repeating."
    doubts = [f"{each.file}: {' '.join(each.doubts)}" for each in group.recordings if each.doubts]
    kept = sorted((float(row["retention_rate"]), row["file"]) for row in summary if row.get("retention_rate"))
    least, most = (listed([f"{file} ({share:.1%})" for share, file in part]) for part in (kept[:3], kept[::-1][:3]))
    lost = [
        f"{row['file']} lost {row['lost_sample_count']} samples."
        for row in summary
        if float(row.get("lost_sample_count") or 0)
    ]
    bad = [f"{row['file']}: {row['bad_channel_candidates']}." for row in summary if row.get("bad_channel_candidates")]
    retention = f"The least signal was kept in {least}, and the most in {most}." if kept else ""
    findings = " ".join(group_findings(group))
    return {
        "findings": findings,
        "contrast": findings,
        "left_out": _some([f"Left out: {line}" for line in left_out_lines(group)]) or "Nobody was left out.",
        "grade": f"The recordings are graded {grades}. {repeats} {_some(not_good)}".strip() if grades else "",
        "notices": _some([*group.notes, *doubts]) or "No recording is in doubt.",
        "people": f"The group has {counted(len(group.people), 'person', 'people')}, "
        f"from {counted(len(group.recordings), 'recording')}.",
        "sites": f"Everybody is measured at {listed(group.sites)}." if group.sites else "",
        "method": group.methods,
        "unused": _some(list(map(str, group.unused))) or "Everything that was given was used.",
        "trials": _trial_counts(summary),
        "status": retention,
        "worst": retention,
        "lost": (_some(lost) or "No sample was lost.") if summary else "",
        "verdicts": (f"These have bad channels. {_some(bad)}" if bad else "No channel was marked bad.")
        if summary
        else "",
    }


def group_readout(group: GroupResult, folder: Path | None = None) -> Readout:
    """`folder` is where the study was written, if it was."""

    def of_person(person: str) -> list[Readout]:
        recordings = [each for each in group.recordings if each.person == person]
        reports = dict.fromkeys(folder / each.report for each in recordings if folder and each.report)
        if readouts := [result_readout(load_result(report)) for report in reports if report.is_dir()]:
            return readouts
        return [Readout(group.workflow, "", Masks(), {"grade": _some(list(map(_graded, recordings)))}, ["grade"], {})]

    figures = group_figures(group, _table(folder, group, MEASURES))
    doubted = [each.file for each in group.recordings if each.doubts]
    doubted = doubted if len(doubted) < 3 else [counted(len(doubted), "recording")]
    left_out = f"The group lacks {counted(len(group.left_out), 'recording or person', 'recordings or people')}."
    files = [name for each in group.recordings for name in (each.file, Path(each.file).name)]
    return Readout(
        workflow=group.workflow,
        origin="From the group's result" + (f" in {folder.resolve().name}." if folder else "."),
        masks=Masks(
            figures.channels,
            condition=[*group.conditions, *figures.levels, *figures.factors],
            name=[*figures.people, *files, *(each.file for each in group.left_out)],
        ),
        topics=_topics(group, _table(folder, group, SUMMARY)),
        main_topics=["findings" if group.means else "grade"],
        cautions={
            "left_out": left_out if group.left_out else "",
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
