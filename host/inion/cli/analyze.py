import os
from pathlib import Path
from typing import Any

import click

from inion.analysis.checks import LIMITS
from inion.analysis.options import PROFILES, Options, parse_trials
from inion.analysis.workflows import WORKFLOWS, find_workflow
from inion.errors import InionError
from inion.report.notebook import findings, retention
from inion.report.run import analyze

_EPILOG = "\b\nWorkflows:\n" + "\n".join(f"  {name:9}{workflow.summary}" for name, workflow in WORKFLOWS.items())


@click.command(epilog=_EPILOG)
@click.argument("files", metavar="FILE... | FOLDER", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--workflow", required=True, type=click.Choice(list(WORKFLOWS), case_sensitive=False))
@click.option("--out", required=True, type=click.Path(path_type=Path), help="The folder for the results.")
@click.option(
    "--profile", default="default", type=click.Choice(PROFILES), help="`published` gives NeuraDock's numbers."
)
@click.option("--exclude-trials", default="", metavar="1,8-10", help="Trials of an .npy batch to leave out, from 1.")
@click.option("--window-s", default=Options.window_s, show_default=True, help="The length of a window.")
@click.option("--step-s", default=Options.step_s, show_default=True, help="The time from one window to the next.")
@click.option("--mains-hz", type=click.Choice([50, 60]), help="Check this mains frequency, instead of both.")
@click.option("--rate-hz", type=float, help="The sampling rate of a CSV or NPY file that gives none.")
@click.option("--hardware", type=click.Choice(list(LIMITS)), help="Whose quality limits to use, instead of the file's.")
@click.option("--no-figures", is_flag=True, help="Draw no figures.")
@click.option("--explain", is_flag=True, help="Also write llm_interpretation.md.")
@click.option("--jobs", type=click.IntRange(min=1), help="Recordings of a FOLDER to do at once. Default: one a core.")
@click.option("--scheduler", metavar="ADDRESS", help="Analyse a FOLDER on this Dask cluster.")
@click.option("--overwrite", is_flag=True, help="Replace results that are in the folder.")
def command(files: tuple[Path, ...], out: Path, no_figures: bool, explain: bool, **options: Any) -> None:
    """Run a workflow on a recording and write a report. `compare` takes two: Rest, then Task.

    A FOLDER, or several files, gives a report for each and summary.csv. A second run does only what is missing.
    """
    workers = {name: options.pop(name) for name in ("jobs", "scheduler")}
    takes_one = WORKFLOWS[options["workflow"]].file_count == 1
    is_study = files[0].is_dir() if len(files) == 1 else takes_one
    if is_study and explain:
        raise click.UsageError("--explain takes one recording, not several.")
    if not is_study and any(workers.values()):
        raise click.UsageError("--jobs and --scheduler are for several recordings.")
    try:
        trials = parse_trials(options["exclude_trials"])
        Options(options["profile"], options["window_s"], options["step_s"], options["mains_hz"], trials)
        find_workflow(options["workflow"], 1 if is_study else len(files))
    except InionError as error:
        raise click.UsageError(str(error)) from error

    if is_study:
        _study(files, out, figures=not no_figures, **workers, **options)
        return
    result = analyze(files, out=out, figures=not no_figures, **options)
    click.echo(f"Quality: {result.quality.status}. {' '.join(retention(result))}")
    click.echo(" ".join(findings(result)))
    for note in result.recording.notes:
        click.echo(f"Note: {note}")
    for warning in (*result.quality.warnings, *result.warnings):
        click.echo(f"Warning: {warning}")
    if explain:
        from inion.agent.explain import explain as write_interpretation

        write_interpretation(result, out)
        click.echo(f"Interpretation: {out / 'llm_interpretation.md'}")
    click.echo(f"Report: {out / 'report.html'}")


def _study(files: tuple[Path, ...], out: Path, **options: Any) -> None:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from inion.study.run import SUMMARY, run_study

    folder, names = files[0], []
    if len(files) > 1:
        paths = [Path(os.path.abspath(file)) for file in files]
        if len({path.anchor for path in paths}) > 1:
            raise click.UsageError("The files of one study must be on one drive.")
        folder = Path(os.path.commonpath([path.parent for path in paths]))
        names = [path.relative_to(folder).as_posix() for path in paths]
    console = Console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Analysing", total=None)
        rows = run_study(
            folder,
            out,
            names=names,
            progress=lambda done, total: bar.update(task, completed=done, total=total),
            **options,
        )
    errors = [row.error if row.name in row.error else f"{row.name}: {row.error}" for row in rows if row.error]
    for error in errors:
        click.echo("Failed: " + "".join(letter if letter.isprintable() else "?" for letter in error))
    reused = sum(row.reused for row in rows)
    click.echo(f"{len(rows) - len(errors) - reused} analysed, {reused} already done, {len(errors)} failed.")
    click.echo(f"Summary: {out / SUMMARY}")
    if len(errors) == len(rows):
        raise InionError(f"Nothing in {folder} could be analysed.")
