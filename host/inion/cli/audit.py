"""`inion audit`."""

import math
from pathlib import Path

import click

from inion.errors import InionError
from inion.output import unused
from inion.routing.audit.report import beside_the_paper, unknowns
from inion.routing.audit.run import audit
from inion.routing.decoders import printable


@click.command()
@click.argument("source", metavar="LOG_OR_FOLDER", type=click.Path(path_type=Path))
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), help="A folder. Default: inion-audit.")
@click.option("--key", type=click.Path(dir_okay=False, path_type=Path), help="The log's key, if it is not this user's.")
@click.option("--alpha", type=click.FloatRange(0, 0.5, min_open=True), help="Recordings: the gate's α. Default: 0.005.")
@click.option("--quick", is_flag=True, help="Recordings: barely trained decoders and no sweep, as a check for CI.")
@click.option("--overwrite", is_flag=True, help="Replace an earlier audit in --out.")
def command(
    source: Path, out: Path | None, key: Path | None, alpha: float | None, quick: bool, overwrite: bool
) -> None:
    """Check and summarise a gate's log or a folder of logs, or attack the gate with a folder of EEGMMI recordings.

    A broken chain exits with 1.
    """
    if alpha is not None and math.isnan(alpha):
        raise click.BadParameter("It must be a number.", param_hint="--alpha")
    out = out or unused(Path(), "inion-audit")
    findings = audit(
        source,
        out,
        key_file=key,
        alpha=alpha,
        quick=quick,
        overwrite=overwrite,
        say=lambda line: click.echo(line, err=True),
    )
    lines = [f"{chain['log']}: {chain['message']}" for chain in findings["chains"] if chain["status"] != "broken"]
    if "experiment" in findings:
        table = beside_the_paper(findings)
        for title, published, *shares in table.rows:
            lines.append(f"{title}{f' (the paper: {published})' if published else ''}")
            lines += [
                f"    {name.partition(',')[0]:8} {share}" for name, share in zip(table.header[2:], shares, strict=True)
            ]
        lines += [
            f"{point['form'].capitalize()}, α = {point['alpha']:g}: utility {point['utility']:.3f}, "
            f"false accepts {point['false_accept_rate']:.3f}"
            for point in (*findings["frontier"], *findings["frontier_cued"])
            if point["alpha"] in (0.005, 0.1) and None not in (point["utility"], point["false_accept_rate"])
        ]
        lines += findings["experiment"]["notes"]
    else:
        lines += [
            f"Policy {each['policy']}: {each['routed']:,} of {each['decisions']:,} decisions were routed."
            for each in findings["policies"]
            if each["routed"] is not None
        ]
    for line in (*lines, *unknowns(findings), f"Report: {out / 'report.html'}"):
        click.echo(printable(line))
    if broken := [f"{chain['log']}: {chain['message']}" for chain in findings["chains"] if chain["status"] == "broken"]:
        raise InionError("\n".join(map(printable, broken)), "broken_chain")
