import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from inion.cli.progress import showing_progress
from inion.cli.reading import reading_options
from inion.errors import InionError
from inion.formats.registry import WRITERS, read, write
from inion.output import claim_folder, refuse_existing
from inion.plural import counted, listed
from inion.recording.model import Recording
from inion.recording.names import RecordingName, parse_name
from inion.recording.sites import printable

_DEFAULT_SUBJECT, _DEFAULT_TASK = "01", "rest"
_MOST_NAMED = 5


@click.command()
@click.argument("file", metavar="FILE | FOLDER", type=click.Path(path_type=Path))
@click.argument("out", type=click.Path(path_type=Path))
@click.option("--bids", is_flag=True, help="Add the recordings to the BIDS data set in the folder OUT.")
@click.option("--subject", help=f"The BIDS subject label. Default for a FILE: {_DEFAULT_SUBJECT}.")
@click.option("--session", help="The BIDS session label.")
@click.option("--task", help=f"The BIDS task label. Default: {_DEFAULT_TASK}.")
@click.option("--run", type=click.IntRange(min=0), help="The BIDS run number.")
@click.option("--mains-hz", type=click.Choice([50, 60]), help="The mains frequency, for the BIDS sidecar.")
@reading_options
@click.option("--overwrite", is_flag=True, help="Replace OUT if it exists.")
def command(file: Path, out: Path, bids: bool, mains_hz: int | None, overwrite: bool, **reading: Any) -> None:
    """Write the recording FILE as OUT: .bdf, .edf, .csv, .npz or NeuraDock .txt, or a BIDS folder.

    With --bids, a FOLDER gives all its recordings, by names such as sub-07_ses-1_task-rest_run-1.inion, or by its
    table of file, person and condition. The flags give the parts that those lack. A second run adds what is new.
    """
    labels = {part: reading.pop(part) for part in ("subject", "session", "task", "run")}
    if out.exists() and file.exists() and out.samefile(file):
        raise click.UsageError(f"OUT is the {'folder' if file.is_dir() else 'recording'} itself. Choose another name.")
    if bids:
        _export_bids(file, out, labels, mains_hz, overwrite, reading)
        return
    if file.is_dir():
        raise click.UsageError("A FOLDER can be exported only with --bids.")
    if out.suffix.lower() not in WRITERS:
        raise click.UsageError(f"OUT must end in {', '.join(WRITERS)}, or be a folder with --bids.")
    refuse_existing(out, overwrite)
    with showing_progress("Reading") as progress:
        recording = read(file, **reading)
        progress("Writing")
        notes = write(recording, out, overwrite=overwrite)
    unused = [f"--{name}" for name, value in (labels | {"mains-hz": mains_hz}).items() if value is not None]
    _tell(out, recording, notes + [f"{flag} is for --bids, and was not used." for flag in unused])


def _tell(written: object, recording: Recording, notes: list[str]) -> None:
    for note in (*recording.notes, *notes):
        click.echo(f"Note: {note}", err=True)
    click.echo(
        f"Wrote {written}: {len(recording.channels)} channels, {recording.sample_count:,} samples, "
        f"{counted(len(recording.gaps), 'gap')}, {counted(len(recording.markers), 'marker')}."
    )


def _export_bids(
    source: Path, root: Path, labels: dict[str, Any], mains_hz: int | None, overwrite: bool, reading: dict[str, Any]
) -> None:
    from inion.formats.bids import add_recording, bids_name, check_room

    stated, is_folder = bids_name(**labels), source.is_dir()
    if is_folder:
        plan = _plan_folder(source, root, stated)
    else:
        plan = {replace(stated, subject=stated.subject or _DEFAULT_SUBJECT): source}
        if stated.subject is None and parse_name(source.name).subject not in (None, _DEFAULT_SUBJECT):
            click.echo(f"Note: The subject is {_DEFAULT_SUBJECT}, whatever the file's name. See --subject.", err=True)
    if any(name.task is None for name in plan):
        plan = _with_default_task(plan)
    failures = 0
    with claim_folder(root):
        held = _already_exported(root, plan, reading) if is_folder and not overwrite else set()
        new = {name: path for name, path in plan.items() if name not in held}
        check_room(root, list(new), overwrite)
        for name, path in new.items():
            try:
                with showing_progress(f"Exporting {name.stem}"):
                    recording = read(path, **reading)
                    faults, notes = _channel_faults(recording, mains_hz)
                    notes += add_recording(recording, root, name, mains_hz, faults)
            except InionError as error:
                if not is_folder or error.reason == "cannot_write":
                    raise
                failures += 1
                click.echo(f"Failed: {name.stem}: {printable(str(error))}", err=True)
            else:
                _tell(name.stem if is_folder else root, recording, notes)
    if failures:
        raise InionError(f"{failures} of {counted(len(plan), 'recording')} could not be exported to {root}.")
    if is_folder:
        _tell_contents(root, source, plan, len(held))


def _with_default_task(plan: dict[RecordingName, Path]) -> dict[RecordingName, Path]:
    click.echo(f"Note: Where no task is given, it is called {_DEFAULT_TASK}. See --task.", err=True)
    named: dict[RecordingName, Path] = {}
    for name, path in plan.items():
        _add(named, replace(name, task=name.task or _DEFAULT_TASK), path)
    return named


def _add(plan: dict[RecordingName, Path], name: RecordingName, path: Path) -> None:
    if plan.setdefault(name, path) != path:
        raise InionError(f"{plan[name]} and {path} would both be {name.stem}. Put run-1 and run-2 in their names.")


def _already_exported(root: Path, plan: dict[RecordingName, Path], reading: dict[str, Any]) -> set[RecordingName]:
    """A name is not enough to go by, as two days' folders may each have a sub-01."""
    from inion.formats.bids import already_holds, names_in

    held = set()
    with showing_progress("Comparing with the data set"):
        for name in names_in(root) & plan.keys():
            with suppress(InionError):  # One that cannot be read is not the same.
                if already_holds(root, name, read(plan[name], **reading)):
                    held.add(name)
    return held


def _tell_contents(root: Path, folder: Path, plan: dict[RecordingName, Path], held_count: int) -> None:
    from inion.formats.bids import names_in

    names = names_in(root)
    if held_count:
        click.echo(f"Left alone, as already there: {counted(held_count, 'recording')}. --overwrite writes them again.")
    if others := sorted(name.stem for name in names - plan.keys()):
        shown = listed(others[:_MOST_NAMED] + ["others"] * (len(others) > _MOST_NAMED))
        advice = "If you have set one aside or changed its id, export to a new folder."
        click.echo(f"Note: {root} also has {shown}, which did not come from {folder} this time. {advice}", err=True)
    subjects = {name.subject for name in names}
    click.echo(f"{root} now has {counted(len(names), 'recording')}, of {counted(len(subjects), 'subject')}.")


def _plan_folder(folder: Path, root: Path, stated: RecordingName) -> dict[RecordingName, Path]:
    """Each recording by its name in the data set."""
    from inion.study.discovery import find_recordings
    from inion.study.people import find_table, identities

    table_name, table = find_table(folder)
    whose, absent = identities(
        [name for name in find_recordings(folder, root) if name != table_name], table_name, table
    )
    if absent:
        click.echo(
            printable(f"Note: {table_name} lists {listed(absent[:_MOST_NAMED])}, which the folder lacks."), err=True
        )
    subjects = _labels({its.participant for its in whose.values()}, "sub-")
    tasks = _labels({its.task for its in whose.values()}, "task-")
    plan: dict[RecordingName, Path] = {}
    for relative, its in whose.items():
        found = replace(parse_name(relative), subject=subjects.get(its.participant), task=tasks.get(its.task))
        own = {part: value for part, value in vars(found).items() if value is not None}
        name, path = replace(stated, **own), folder / relative
        if name.subject is None:
            click.echo(f"Note: {printable(str(path))} has no sub- in its name, and was left out.", err=True)
            continue
        _add(plan, name, path)
        for part in ("subject", "session", "run"):
            if getattr(stated, part) not in (None, getattr(name, part)):
                click.echo(f"Note: {name.stem} keeps the {part} in its name, and --{part} was not used.", err=True)
    if not plan:
        raise InionError(
            f"{folder} has no recording with a name such as sub-07_task-rest_run-1.inion. Rename them, or put a CSV "
            "table with the columns file, person and condition in it."
        )
    return plan


def _labels(texts: set[str | None], prefix: str) -> dict[str | None, str]:
    """BIDS allows only letters and digits, so a table's "P-01" is P01. Two texts must not become one label."""
    labels: dict[str | None, str] = {}
    texts_by_label: dict[str, str] = {}
    for text in sorted(filter(None, texts)):
        bare = text.removeprefix(prefix)
        labels[text] = label = re.sub("[^A-Za-z0-9]", "", bare)
        if not label:
            raise InionError(f"{text!r} cannot be a BIDS label, which needs letters from A to Z or digits.")
        if texts_by_label.setdefault(label, bare) != bare:
            raise InionError(f"{texts_by_label[label]!r} and {text!r} would both be {prefix}{label}. Change one.")
    return labels


def _channel_faults(recording: Recording, mains_hz: int | None) -> tuple[Mapping[str, str] | None, list[str]]:
    """Why the quality checks find each bad channel bad, and notes. None where they cannot be run."""
    from inion import analyze

    try:
        quality = analyze(recording, "quality", mains_hz=mains_hz).quality
    except InionError as error:
        return None, [f"The channels' status is n/a, since their quality could not be checked: {error}"]
    bad = (channel for channel in quality.channels if channel.name in quality.bad_channel_candidates)
    return {one.name: f"Inion's quality checks: {(one.main_issue or 'bad').replace('_', ' ')}" for one in bad}, []
