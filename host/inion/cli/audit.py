"""`inion audit`."""

import math
from pathlib import Path

import click

from inion.audit.report import beside_the_paper, challenge_table, flicker_table, unknowns
from inion.audit.review import outcome_in_words
from inion.audit.run import audit
from inion.cli.progress import showing_progress
from inion.errors import InionError
from inion.output import unused
from inion.plural import counted
from inion.routing.calibration import DEFAULT_ALPHA
from inion.routing.calls import printable
from inion.routing.challenges.rule import LEAST_ALPHA

_FAILING = {"broken": "BROKEN CHAIN", "unfinished": "UNFINISHED"}
# The report has them all.
_MOST_ROUTED_SHOWN = 20


@click.command()
@click.argument("source", metavar="LOG_OR_FOLDER", type=click.Path(path_type=Path))
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), help="A folder. Default: inion-audit.")
@click.option("--key", type=click.Path(dir_okay=False, path_type=Path), help="The log's key, if it is not this user's.")
@click.option(
    "--alpha",
    type=click.FloatRange(LEAST_ALPHA, 0.5),
    help=f"Recordings: the gate's α. Default: {DEFAULT_ALPHA}.",
)
@click.option(
    "--noise", type=click.Path(dir_okay=False, path_type=Path), help="Codes or eyes: a recording to add as noise."
)
@click.option("--quick", is_flag=True, help="Recordings: a small run, as a check for CI.")
@click.option("--overwrite", is_flag=True, help="Replace an earlier audit in --out.")
def command(
    source: Path,
    out: Path | None,
    key: Path | None,
    alpha: float | None,
    noise: Path | None,
    quick: bool,
    overwrite: bool,
) -> None:
    """Check and list a gate's log or a folder of logs, or test the gate on a folder of recordings.

    A broken or unfinished log exits with 1.
    """
    if alpha is not None and math.isnan(alpha):
        raise click.BadParameter("It must be a number.", param_hint="--alpha")
    out = out or unused(Path(), "inion-audit")
    with showing_progress("Auditing") as say:
        findings = audit(source, out, key_file=key, alpha=alpha, quick=quick, noise=noise, overwrite=overwrite, say=say)
    chains = findings["chains"]
    lines = [f"{chain['log']}: {chain['message']}" for chain in chains if chain["status"] not in _FAILING]
    if "ssvep" in findings:
        lines += [
            f"{person}: {right} right, {wrong} wrong, {missed} missed; false commands a minute at rest: {false}"
            for person, right, wrong, missed, false in flicker_table(findings["ssvep"]).rows
        ]
    if experiment := findings.get("experiment") or findings.get("ssvep"):
        table = beside_the_paper(findings)
        for title, published, *shares in table.rows:
            lines.append(f"{title}{f' (the paper: {published})' if published else ''}")
            lines += [
                f"    {name.partition(',')[0]:8} {share}" for name, share in zip(table.header[2:], shares, strict=True)
            ]
        lines += [
            f"{point['form'].capitalize()}, α = {point['alpha']:g}: utility {point['utility']:.3f}, "
            f"false accepts {point['false_accept_rate']:.3f}"
            for point in findings["frontier"]
            if point["alpha"] in (0.005, 0.1) and None not in (point["utility"], point["false_accept_rate"])
        ]
        lines += experiment["notes"]
    elif findings["challenges"]:
        for challenge in findings["challenges"]:
            lines += [
                f"{name}: confirmed {confirmed}, declined {str(declined).partition(' ')[0]}, mean {mean_s} s"
                for name, confirmed, declined, mean_s in challenge_table(challenge).rows
            ]
            lines += challenge["notes"]
    else:
        routed = [each for each in findings["decisions"] if each["decision"] == "routed"]
        lines += [
            f"{each['time']}: routed {each['tool']}. {outcome_in_words(each)}" for each in routed[:_MOST_ROUTED_SHOWN]
        ]
        lines += [
            f"Policy {each['policy']}: routed {each['routed']:,} of {counted(each['decisions'], 'decision')}."
            for each in findings["policies"]
            if each["routed"] is not None
        ]
    for line in (*lines, *unknowns(findings), f"Report: {out / 'report.html'}"):
        click.echo(printable(line))
    if failing := [chain for chain in chains if chain["status"] in _FAILING]:
        lines = [printable(f"{_FAILING[chain['status']]}: {chain['log']}: {chain['message']}") for chain in failing]
        is_broken = any(chain["status"] == "broken" for chain in failing)
        raise InionError("\n".join(lines), "broken_chain" if is_broken else "unfinished_log")
