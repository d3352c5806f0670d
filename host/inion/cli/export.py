from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from inion.cli.progress import showing_progress
from inion.cli.reading import reading_options
from inion.errors import InionError
from inion.formats.registry import WRITERS, read, write
from inion.output import refuse_existing
from inion.plural import counted, listed
from inion.recording.model import Recording
from inion.recording.names import RecordingName, parse_name
from inion.recording.sites import printable


@click.command()
@click.argument("file", metavar="FILE | FOLDER", type=click.Path(path_type=Path))
@click.argument("out", type=click.Path(path_type=Path))
@click.option("--bids", is_flag=True, help="Add the recordings to the BIDS data set in the folder OUT.")
@click.option("--subject", help="The BIDS subject label. Default for a FILE: the one in its name, or else 01.")
@click.option("--session", help="The BIDS session label.")
@click.option("--task", help="The BIDS task label. Default: the one in the name, or else rest.")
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
        from inion.formats.bids.write import bids_name

        export = _export_folder_to_bids if file.is_dir() else _export_file_to_bids
        export(file, out, bids_name(**labels), mains_hz, overwrite, reading)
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


def _export_file_to_bids(
    path: Path, root: Path, stated: RecordingName, mains_hz: int | None, overwrite: bool, reading: dict[str, Any]
) -> None:
    from inion.study.bids_export import DEFAULT_SUBJECT, DEFAULT_TASK, export_file

    own = parse_name(path.name)
    if stated.subject is None:
        # A file that says whose it is must not be published as another person's.
        stated = replace(own, **{part: value for part, value in vars(stated).items() if value is not None})
    if (stated.task or own.task) is None:
        click.echo(f"Note: Where no task is given, it is called {DEFAULT_TASK}. See --task.", err=True)
    name = replace(stated, subject=stated.subject or DEFAULT_SUBJECT, task=stated.task or own.task or DEFAULT_TASK)
    with showing_progress(f"Exporting {name.stem}"):
        recording, notes = export_file(path, root, name, mains_hz, overwrite, reading)
    _tell(root, recording, notes)


def _export_folder_to_bids(
    folder: Path, root: Path, stated: RecordingName, mains_hz: int | None, overwrite: bool, reading: dict[str, Any]
) -> None:
    from inion.formats.bids.write import names_in
    from inion.study.bids_export import export_folder

    def tell(name: RecordingName, recording: Recording, notes: list[str]) -> None:
        _tell(name.stem, recording, notes)

    done = export_folder(folder, root, mains_hz, stated=stated, overwrite=overwrite, reading=reading, on_written=tell)
    lines = [f"Note: {note}" for note in done.notes]
    lines += [f"Skipped: {stem}: {why}." for stem, why in done.skipped.items()]
    lines += [f"Failed: {stem}: {why}" for stem, why in done.failed.items()]
    for line in lines:
        click.echo(printable(line), err=True)
    if done.removed:
        click.echo(f"Removed, as their files were renamed or set aside: {listed(done.removed)}.")
    if done.failed:
        total = counted(len(done.failed) + len(done.written) + len(done.unchanged), "recording")
        raise InionError(f"{len(done.failed)} of {total} could not be exported to {root}.")
    if done.unchanged:
        count = counted(len(done.unchanged), "recording")
        click.echo(f"Left alone, as already there: {count}. --overwrite writes them again.")
    names = names_in(root)
    subjects = {name.subject for name in names}
    click.echo(f"{root} now has {counted(len(names), 'recording')}, of {counted(len(subjects), 'subject')}.")
