from itertools import pairwise
from pathlib import Path
from typing import Any, get_args

import click

from inion.analysis.options import Design, OptionSpec, ReportOptions, flag_of
from inion.analysis.plan import Plan
from inion.analysis.plan_file import read_plan
from inion.cli.progress import showing_progress
from inion.cli.reading import reading_options
from inion.errors import InionError
from inion.recording.signal import Hardware
from inion.report.sections import summary_lines
from inion.results.model import Result
from inion.run import is_plan_file, run
from inion.workflows import PACKAGES
from inion.workflows.workflow import all_workflows, find_workflow

_WORKFLOWS = "inion.workflows"


def _flag(name: str, spec: OptionSpec, note: str = "") -> click.Option:
    if spec.switch_flag:
        turns_on = not spec.switch_flag.startswith("--no-")
        return click.Option([spec.switch_flag, name], is_flag=True, flag_value=turns_on, default=None, help=spec.help)
    return click.Option([flag_of(name)], help=spec.help + note, metavar=spec.metavar, multiple=spec.repeatable)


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
        shared = Design.specs() | ReportOptions.specs()
        specs: dict[str, OptionSpec] = {}
        takers: dict[str, list[str]] = {}
        for workflow in ctx.meta.get(_WORKFLOWS) or all_workflows():
            for name, spec in workflow.options.specs().items():
                specs.setdefault(name, spec)
                takers.setdefault(name, []).append(workflow.name)
        notes = {name: f" For {', '.join(names)}." for name, names in takers.items() if len(names) < len(PACKAGES)}
        return [
            click.Option(["--workflow"], type=click.Choice(list(PACKAGES), case_sensitive=False)),
            *(_flag(name, spec, notes.get(name, "")) for name, spec in specs.items() if name not in shared),
            *(_flag(name, spec) for name, spec in shared.items()),
            *super().get_params(ctx),
        ]

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Workflows"):
            formatter.write_dl([(workflow.name, workflow.summary) for workflow in all_workflows()])


@click.command(cls=_AnalyzeCommand)
@click.argument(
    "files", metavar="FILE... | FOLDER | analysis.toml", nargs=-1, required=True, type=click.Path(path_type=Path)
)
@click.option("--out", type=click.Path(path_type=Path), help="The folder for the results.")
@reading_options
@click.option(
    "--edits", type=click.Path(path_type=Path), help="A file of edits. Default: NAME.edits.toml, if there is one."
)
@click.option("--hardware", type=click.Choice(get_args(Hardware)), help="Whose quality limits to use.")
@click.option("--explain", is_flag=True, help="Also write llm_interpretation.md.")
@click.option("--jobs", type=click.IntRange(min=1), help="Recordings of a FOLDER to do at once. Default: one a core.")
@click.option("--scheduler", metavar="ADDRESS", help="Analyse a FOLDER on this Dask cluster.")
@click.option("--overwrite", is_flag=True, help="Replace results that are in the folder.")
def command(files: tuple[Path, ...], out: Path | None, explain: bool, overwrite: bool, **options: Any) -> None:
    """Run a workflow on a recording and write a report.

    A FOLDER is a study: it gives index.html, results across people, and a report for each person's recordings. A second
    run does only what is missing. Several FILEs are a study too, unless the workflow compares or pools one person's
    recordings. Every run writes analysis.toml, which repeats it, with any flags that you add.
    """
    workers = {name: options.pop(name) for name in ("jobs", "scheduler")}
    plan = _plan(files, {name: value for name, value in options.items() if value not in (None, ())})
    if out is None and not is_plan_file(files[0]):
        raise click.UsageError("Missing option '--out'.")
    out = out or files[0].parent
    if plan.is_study and explain:
        raise click.UsageError("--explain takes one recording, not several.")
    if not plan.is_study and any(workers.values()):
        raise click.UsageError("--jobs and --scheduler are for a study of several recordings.")

    with showing_progress("Starting") as progress:
        result = run(plan, out, overwrite=overwrite, progress=progress, **workers)
        if explain and isinstance(result, Result):
            from inion.agent.explain import explain as write_interpretation

            progress("Writing the interpretation")
            write_interpretation(result, out)
    if isinstance(result, Result):
        _say(*summary_lines(result))
        _say(
            *([f"Interpretation: {out / 'llm_interpretation.md'}"] if explain else []), f"Report: {out / 'report.html'}"
        )
    else:
        from inion.study.wording import study_summary

        _say(*study_summary(result), f"Summary: {out / 'summary.csv'}", f"Front page: {out / 'index.html'}")


def _plan(files: tuple[Path, ...], options: dict[str, Any]) -> Plan:
    if is_plan_file(files[0]):
        return read_plan(files[0], files[1:], options)
    if "workflow" not in options:
        raise click.UsageError(f"Missing option '--workflow'. Choose from {', '.join(PACKAGES)}.")
    try:
        return Plan.of(files, options.pop("workflow"), options)
    except InionError as error:
        raise click.UsageError(str(error)) from error


def _say(*lines: str) -> None:
    """A file's name or a marker's text must not steer the terminal."""
    for line in lines:
        click.echo("".join(letter if letter.isprintable() else "?" for letter in line))
