"""`inion doctor`."""

import click

from inion.device.doctor import examine

_COLOURS = {"good": "green", "warning": "yellow", "failed": "red", "not measured": None}


@click.command()
@click.option("--device", metavar="NAME", help="The headset, if more than one is in range.")
@click.pass_context
def command(context: click.Context, device: str | None) -> None:
    """Check the adapter, permissions, link, self-test, battery and each electrode. Exits 1 if any failed."""
    failed = False
    for finding in examine(device):
        verdict = click.style(f"{finding.verdict:<12}", fg=_COLOURS[finding.verdict])
        click.echo(f"{finding.check:<11}  {verdict}  {finding.detail}".rstrip())
        failed |= finding.verdict == "failed"
    context.exit(int(failed))
