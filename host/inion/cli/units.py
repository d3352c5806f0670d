"""`inion units`."""

import csv
import sys
from datetime import datetime

import click

from inion.device.units import Unit, known_units
from inion.link.firmware import firmware_hash
from inion.recording.sites import printable
from inion.recording.spreadsheet import as_text

_COLUMNS = ("name", "serial", "key", "firmware", "board file", "flashed", "tested", "result")


@click.command()
@click.option("--csv", "as_csv", is_flag=True, help="Print the table as CSV.")
def command(as_csv: bool) -> None:
    """List the headsets that were flashed or tested here, or whose keys are here, with their builds and last tests."""
    units, unreadable = known_units()
    rows = [_COLUMNS, *map(_row, units)]
    if as_csv:
        csv.writer(sys.stdout, lineterminator="\n").writerows([map(as_text, row) for row in rows])
    elif units:
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            click.echo("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
        click.echo(f"This Inion's own firmware is {firmware_hash()}.")
    else:
        click.echo("This computer knows no headset. `inion flash` and `inion keys import` add them.")
    for path in unreadable:
        click.echo(f"{path} is damaged or from a newer Inion, and is left out.", err=True)


def _row(unit: Unit) -> tuple[str, ...]:
    cells = (
        unit.name,
        unit.serial_number,
        "here" if unit.has_key else "no",
        unit.firmware_hash,
        unit.build.board_file if unit.build else None,
        _local(unit.build.flashed_at) if unit.build else None,
        _local(unit.test.tested_at) if unit.test else None,
        unit.verdict,
    )
    return tuple(printable(cell or "") for cell in cells)


def _local(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M}"
