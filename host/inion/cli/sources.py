"""The flags that choose a source, for every command that streams."""

from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import click

from inion.errors import InionError
from inion.sources.table import SOURCES, SourceKind, choose_source


@cache
def _option(kind: SourceKind) -> click.Option:
    value_type = click.Path(path_type=Path) if kind.is_file else str
    return click.Option(
        [kind.flag, kind.name], metavar=kind.metavar, help=kind.help, type=value_type, multiple=True, callback=_only_one
    )


def _only_one(_: click.Context, option: click.Parameter, values: tuple[object, ...]) -> object:
    if len(values) > 1:
        raise click.UsageError(f"{option.opts[0]} was given {len(values)} times, and a stream has one source.")
    return values[0] if values else None


class SourceCommand(click.Command):
    """A command with a flag for each row of the table of sources. Its function takes them as `**source`."""

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.params[:0] = map(_option, SOURCES)

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        """A row may have been added since the command was made."""
        later = [option for option in map(_option, SOURCES) if option not in self.params]
        return [*later, *super().get_params(ctx)]


def layout_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """--channels and --unit, for an amplifier that does not describe itself rightly."""
    names = "For another amplifier: a name for each channel, in order, or OLD=NEW pairs. A dash leaves one out."
    command = click.option("--unit", metavar="UNIT", help="For LSL or BrainFlow: the true unit, as in uV or V.")(
        command
    )
    return click.option("--channels", metavar="A,B,C", help=names)(command)


def chosen_source(flags: Mapping[str, object], **options: object) -> tuple[SourceKind, Any]:
    """The kind that the flags name, and its value. Anything else is wrong usage."""
    if sum(value is not None for value in flags.values()) != 1:
        *others, last = (kind.flag for kind in SOURCES)
        raise click.UsageError(f"Give one of {', '.join(others)} and {last}.")
    kind, value = choose_source(flags)
    try:
        kind.check(options)
    except InionError as error:
        raise click.UsageError(str(error)) from error
    return kind, value
