"""The flags that state a file's layout, for every command that reads recordings."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any, TypeVar

import click

from inion.recording.layout import TIME_UNITS, UNITS, Layout

Command = TypeVar("Command", bound=Callable[..., Any])

READING_KEYWORDS = tuple(field.name for field in fields(Layout))
_OPTIONS = (
    click.option("--rate-hz", type=float, help="The sampling rate of a CSV or NPY file that gives none."),
    click.option(
        "--channels",
        metavar="A,B,C",
        help="Names for the file's signal columns, in order, with - to leave one out. Or pairs: 'Right AUX=POz'.",
    ),
    click.option(
        "--unit",
        type=click.Choice(UNITS, case_sensitive=False),
        metavar="|".join(UNITS),
        help="The unit of the file's values, whatever it says.",
    ),
    click.option("--time-unit", type=click.Choice(TIME_UNITS), help="The unit of a CSV's time column."),
    click.option("--marker-column", metavar="NAME", help="The CSV column or EDF signal that holds the markers."),
    click.option("--xdf-stream", metavar="NAME", help="The stream to read from an XDF file that has several."),
    click.option("--events", metavar="FILE", help="A table of onset, duration and text, in place of the markers."),
    click.option(
        "--neuradock-order",
        type=click.Choice(("current", "earlier", "manual")),
        help="Which of NeuraDock's orders its columns are in. Default: the one that the signal clearly fits.",
    ),
)


def reading_options(command: Command) -> Command:
    """Add the flags to a click command. Its function gets READING_KEYWORDS, to pass on to `inion.read` as they are."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command
