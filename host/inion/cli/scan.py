"""`inion scan`."""

import click

from inion.device.scan import scan
from inion.errors import InionError


@click.command()
@click.option("--duration", metavar="S", type=click.FloatRange(0.5, 600), default=4.0, help="How long to listen.")
def command(duration: float) -> None:
    """List the headsets in range, the strongest first."""
    if not (sightings := scan(duration)):
        raise InionError("No headset is in range. Turn it on, and close any other program that is connected to it.")
    for seen in sightings:
        key = "key here" if seen.has_key else "no key on this computer"
        click.echo(f"{seen.name:<20}  {seen.rssi_dbm:>4} dBm  {seen.address}  {key}")
