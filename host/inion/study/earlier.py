"""What an earlier run of a study left in the folder of results, and what of it a new run may replace."""

import csv
import json
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

from inion.analysis.edits import read_toml
from inion.analysis.options import Design, flag_of
from inion.analysis.plan import READING_KEYWORDS, Plan
from inion.analysis.plan_file import PLAN_FILE
from inion.errors import InionError
from inion.output import refuse_existing, replacing
from inion.plural import listed
from inion.recording.spreadsheet import from_text
from inion.report.folder import TRACE, result_files
from inion.study.discovery import MARKER
from inion.study.job import INDEX, RECEIPT, RESULTS_FOLDER
from inion.workflows.workflow import find_workflow

STUDY_VERSION = 1
SUMMARY, MEASURES, TRIALS, GROUP = "summary.csv", "measures.csv", "trials.csv", "group.json"
FIGURES = "figures"
GROUP_FIGURES = ("group.png", "group.svg")
_OWN_FILES = (SUMMARY, RESULTS_FOLDER, INDEX, MEASURES, TRIALS, GROUP, PLAN_FILE, FIGURES, *GROUP_FIGURES)


def take_over(out: Path, plan: Plan, overwrite: bool) -> None:
    """A study updates its own files, and touches nobody else's, nor results of another kind, unless told to."""
    try:
        marker = json.loads((out / MARKER).read_bytes())
        if marker["study_version"] > STUDY_VERSION:
            raise InionError(f"{out} holds a study from a newer Inion. Upgrade, or name another folder.")
        own = {MARKER, SUMMARY, RESULTS_FOLDER, *marker.get("files", ())}
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        own = set()
    for name in (*_OWN_FILES, MARKER):
        refuse_existing(out / name, overwrite or name in own)
    if not overwrite and (changes := _changes(out, plan)):
        raise InionError(
            f"{out} holds results that were measured in another way: {changes}. Name another folder to keep them, or "
            "pass --overwrite to replace them.",
            "exists",
        )
    with replacing(out / MARKER) as scratch:
        scratch.write_bytes(json.dumps({"study_version": STUDY_VERSION, "files": _OWN_FILES}).encode() + b"\n")


def _changes(out: Path, plan: Plan) -> str:
    """How the way of measuring differs from that of the results in `out`. The design may change freely."""
    earlier = _earlier_keywords(out)
    if earlier is None:
        return ""
    if earlier.get("workflow") != plan.workflow_name:
        return f"the workflow was {earlier.get('workflow')}"
    before, now = vars(find_workflow(plan.workflow_name).options.parse(earlier)), vars(plan.options)
    differing = [
        name for name in now if name not in Design.specs() and str(before[name]).casefold() != str(now[name]).casefold()
    ]
    stated = plan.keywords()
    # A fact that the files lacked may be added, since they could not be analysed without it.
    for name in (*READING_KEYWORDS, "hardware"):
        was, is_now = (json.dumps(each.get(name), default=str) for each in (earlier, stated))
        if name != "events" and was != is_now and (name in earlier or name == "hardware"):
            differing.append(name)
    return (
        f"{listed(list(map(flag_of, differing)))} {'differs' if len(differing) == 1 else 'differ'}" if differing else ""
    )


def _earlier_keywords(out: Path) -> dict[str, Any] | None:
    """A study that has no analysis.toml has its workflow and options in each receipt."""
    if (out / PLAN_FILE).is_file():
        return read_toml(out / PLAN_FILE, "Remove it, or pass --overwrite.")
    for receipt in sorted((out / RESULTS_FOLDER).rglob(RECEIPT))[:1]:
        try:
            request = json.loads(receipt.read_bytes())["request"]
            options, reading, hardware, _ = request["options"]
            stated = {**options, **reading, "hardware": hardware, "workflow": request["workflow"]}
            return {name: value for name, value in stated.items() if value is not None}
        except (OSError, ValueError, KeyError, TypeError):
            return {"workflow": "not recorded"}
    return None


def earlier_names(out: Path) -> set[str]:
    """The recordings that have a result in the summary."""
    with suppress(OSError, KeyError, ValueError, csv.Error), (out / SUMMARY).open(encoding="utf-8", newline="") as file:
        return {from_text(row["file"]) for row in csv.DictReader(file) if row["status"] != "failed"}
    return set()


def earlier_sources(out: Path) -> tuple[list[Path], list[Path]]:
    """Those of them that still exist, and the folders that their names are seen from."""
    names, sources, roots = earlier_names(out), [], set()
    for receipt in sorted((out / RESULTS_FOLDER).rglob(RECEIPT)):
        with suppress(OSError, ValueError, LookupError, TypeError):
            folder_name = receipt.parent.relative_to(out / RESULTS_FOLDER).as_posix()
            own_names = json.loads(receipt.read_bytes()).get("recordings", [folder_name])
            for name, traced in zip(
                own_names, json.loads(receipt.with_name(TRACE).read_bytes())["inputs"], strict=True
            ):
                if name in names and (source := Path(traced["path"])).is_file():
                    sources.append(source)
                    roots.add(source.parents[len(PurePosixPath(name).parts) - 1])
    return sources, sorted(roots)


def remove_other_results(out: Path, names: Collection[str]) -> None:
    """Remove the reports of recordings that have left the study, so that none stays under a name that was changed."""
    for receipt in sorted((out / RESULTS_FOLDER).rglob(RECEIPT)):
        if receipt.parent.relative_to(out / RESULTS_FOLDER).as_posix() not in names:
            for path in [*result_files(receipt.parent), receipt]:
                path.unlink()
            for folder in (receipt.parent / FIGURES, receipt.parent):
                with suppress(OSError):
                    folder.rmdir()
