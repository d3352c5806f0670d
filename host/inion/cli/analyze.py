import os
from itertools import pairwise
from pathlib import Path
from typing import Any, get_args

import click

from inion.analysis.analyze import analyze_into
from inion.analysis.options import OptionSpec, flag_of
from inion.cli.progress import showing_progress
from inion.cli.reading import reading_options
from inion.errors import InionError
from inion.recording.signal import Hardware
from inion.report.folder import FIGURE_FORMATS, ReportOptions
from inion.report.request import AnalysisRequest, identity_of
from inion.report.sections import findings, grade_line, identities, retention
from inion.workflows import PACKAGES
from inion.workflows.workflow import all_workflows, find_workflow

_WORKFLOWS = "inion.workflows"


class _AnalyzeCommand(click.Command):
    """Its workflows and their flags are read from the registry each time, so a new workflow needs no line here."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # Importing every workflow takes a tenth of a second, and is needed only for the flags of the others.
        named = [find_workflow(name) for flag, name in pairwise(args) if flag == "--workflow" and name in PACKAGES]
        if named and "-h" not in args:
            ctx.meta[_WORKFLOWS] = named
            known = {flag for parameter in self.get_params(ctx) for flag in parameter.opts} - {"--help"}
            if not {word.partition("=")[0] for word in args if word.startswith("--")} <= known:
                del ctx.meta[_WORKFLOWS]
        return super().parse_args(ctx, args)

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        specs: dict[str, OptionSpec] = {}
        takers: dict[str, list[str]] = {}
        for workflow in ctx.meta.get(_WORKFLOWS) or all_workflows():
            for name, spec in workflow.options.specs().items():
                specs.setdefault(name, spec)
                takers.setdefault(name, []).append(workflow.name)
        flags = [click.Option(["--workflow"], required=True, type=click.Choice(list(PACKAGES), case_sensitive=False))]
        for name, spec in specs.items():
            only = "" if len(takers[name]) == len(PACKAGES) else f" For {', '.join(takers[name])}."
            flags.append(
                click.Option([flag_of(name)], help=spec.help + only, metavar=spec.metavar, multiple=spec.repeatable)
            )
        return [*flags, *super().get_params(ctx)]

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Workflows"):
            formatter.write_dl([(workflow.name, workflow.summary) for workflow in all_workflows()])


@click.command(cls=_AnalyzeCommand)
@click.argument("files", metavar="FILE... | FOLDER", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--out", required=True, type=click.Path(path_type=Path), help="The folder for the results.")
@reading_options
@click.option(
    "--edits", type=click.Path(path_type=Path), help="A file of edits. Default: NAME.edits.toml, if there is one."
)
@click.option("--hardware", type=click.Choice(get_args(Hardware)), help="Whose quality limits to use.")
@click.option("--no-figures", is_flag=True, help="Draw no figures, and leave out the viewer.")
@click.option("--no-signal", is_flag=True, help="Leave the EEG itself out of the report.")
@click.option("--figure-format", type=click.Choice(FIGURE_FORMATS, case_sensitive=False), default="png")
@click.option("--explain", is_flag=True, help="Also write llm_interpretation.md.")
@click.option("--jobs", type=click.IntRange(min=1), help="Recordings of a FOLDER to do at once. Default: one a core.")
@click.option("--scheduler", metavar="ADDRESS", help="Analyse a FOLDER on this Dask cluster.")
@click.option("--overwrite", is_flag=True, help="Replace results that are in the folder.")
def command(files: tuple[Path, ...], out: Path, workflow: str, explain: bool, overwrite: bool, **options: Any) -> None:
    """Run a workflow on a recording and write a report.

    A FOLDER is a study: it gives a report for each recording, index.html, and results across people. A second run does
    only what is missing. Several FILEs are a study too, unless the workflow compares or pools one person's recordings.
    """
    report_options = ReportOptions(
        not options.pop("no_figures"), not options.pop("no_signal"), options.pop("figure_format")
    )
    workers = {name: options.pop(name) for name in ("jobs", "scheduler")}
    options = {name: value for name, value in options.items() if value not in (None, ())}
    is_study = _is_study(files, workflow)
    if is_study and len(roles := find_workflow(workflow).inputs) > 1:
        raise click.UsageError(
            f"The {workflow} workflow takes files, {' and then '.join(roles)}, and not a folder. "
            "To compare conditions across a folder of people, use --workflow conditions."
        )
    if is_study and (explain or "edits" in options):
        raise click.UsageError(f"{'--explain' if explain else '--edits'} takes one recording, not several.")
    if not is_study and any(workers.values()):
        raise click.UsageError("--jobs and --scheduler are for a study of several recordings.")
    try:
        request = AnalysisRequest.of(files[0] if is_study else files, workflow, options)
    except InionError as error:
        raise click.UsageError(str(error)) from error

    if is_study:
        _study(files, out, workflow=workflow, report_options=report_options, overwrite=overwrite, **workers, **options)
        return
    with showing_progress("Starting") as progress:
        result = analyze_into(out, request, report_options, overwrite, progress)
        if explain:
            from inion.agent.explain import explain as write_interpretation

            progress("Writing the interpretation")
            write_interpretation(result, out)
    _say(grade_line(result), *(identities(result) if len(files) > 1 else ()))
    _say(f"Quality: {result.quality.status}. {' '.join(retention(result))}")
    _say(*(f"Note: {note}" for note in result.recording.notes))
    _say(*(f"Warning: {notice}" for notice in result.notices))
    _say(" ".join(findings(result)))
    if explain:
        _say(f"Interpretation: {out / 'llm_interpretation.md'}")
    _say(f"Report: {out / 'report.html'}")


def _say(*lines: str) -> None:
    """A file's name or a marker's text must not steer the terminal."""
    for line in lines:
        click.echo("".join(letter if letter.isprintable() else "?" for letter in line))


def _is_study(files: tuple[Path, ...], name: str) -> bool:
    workflow = find_workflow(name)
    if len(files) == 1:
        return files[0].is_dir()
    if workflow.pools:
        return len({identity_of(file).participant for file in files} - {None}) > 1
    return len(workflow.inputs) == 1


def _study(files: tuple[Path, ...], out: Path, **options: Any) -> None:
    from inion.study.run import INDEX, SUMMARY, run_study
    from inion.study.wording import group_findings, left_out_lines

    folder, names = files[0], []
    if len(files) > 1:
        paths = [Path(os.path.abspath(file)) for file in files]
        if len({path.anchor for path in paths}) > 1:
            raise click.UsageError("The files of one study must be on one drive.")
        folder = Path(os.path.commonpath([path.parent for path in paths]))
        names = [path.relative_to(folder).as_posix() for path in paths]
    with showing_progress("Looking for recordings") as progress:
        study = run_study(
            folder, out, names=names, progress=lambda *counts: progress("{} of {} analysed".format(*counts)), **options
        )
    failed, reused = [row for row in study.rows if row.error], sum(row.reused for row in study.rows)
    _say(*(f"Failed: {row.reason if row.name in row.reason else f'{row.name}: {row.reason}'}" for row in failed))
    _say(f"{len(study.rows) - len(failed) - reused} analysed, {reused} already done, {len(failed)} failed.")
    _say(*(f"Repeat {row.name}: it is unusable. {row.reason}" for row in study.rows if row.grade == "unusable"))
    _say(*(f"Warning: {note}" for note in study.group.notes))
    if study.group.conditions:
        _say(*(f"Not in the group: {line}" for line in left_out_lines(study.group)), *group_findings(study.group))
    _say(f"Summary: {out / SUMMARY}", f"Front page: {out / INDEX}")
    if len(failed) == len(study.rows):
        raise InionError(f"Nothing in {folder} could be analysed.")
