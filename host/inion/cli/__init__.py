"""The `inion` command. Each subcommand is the `command` of the module of its name, imported only when it runs."""

import atexit
import codecs
import gc
import glob
import io
import os
import sys
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import Any

import click

from inion import __version__
from inion.errors import InionError

COMMANDS = {
    "demo": "Record, analyse and question a synthetic session, with no hardware.",
    "record": "Record a headset, another amplifier or a replayed file.",
    "live": "Watch and record a session in the browser.",
    "analyze": "Run a workflow on recordings and write a report.",
    "export": "Write a recording as BDF, EDF, CSV, NPZ, text or BIDS.",
    "repair": "Save what is intact in a damaged .inion file.",
    "ask": "Ask what the headset and its results can tell you.",
    "scan": "List the headsets in range.",
    "flash": "Put MicroPython, the firmware and a key on a board.",
    "doctor": "Check the adapter, the link and each electrode.",
    "keys": "List headset keys, remove them, or move them to another laptop.",
    "units": "List the headsets, with their builds and last tests.",
    "gate": "Calibrate and run the gate between EEG commands and tools.",
    "audit": "Audit a gate's log, or attack the gate with recordings.",
    "mcp": "Offer the workflows to your own assistant.",
}

# Redirected on Windows, output has a code page that lacks some of these signs, and most scripts.
_SPELLED = {"−": "-", "–": "-", "—": "-", "’": "'", "α": "alpha", "µ": "u", "μ": "u", "Ω": "ohm", "²": "^2", "×": "x"}


def _spell(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    text = error.object[error.start : error.end].translate(str.maketrans(_SPELLED))
    return text.encode("ascii", "backslashreplace").decode("ascii"), error.end


def _expand_wildcards(arguments: Sequence[str]) -> list[str]:
    """Windows's shells leave * and ? to the program. Click would also expand [ ], $ and %, which names may hold."""
    expanded = []
    for argument in arguments:
        if argument.startswith(("~/", "~\\")):
            argument = os.path.expanduser(argument)
        matches = glob.glob(argument.replace("[", "[[]"), recursive=True) if {"*", "?"} & set(argument) else []
        expanded += sorted(matches) or [argument]
    return expanded


@cache
def _load_command(name: str) -> click.Command:
    # No command multiplies large matrices with NumPy, and starting its idle threads costs a tenth of a second.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Pydantic would search every installed package for plugins, and show each of them the results.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    # Imports make many objects and free few, so looking for cycles among them is a tenth of a short run.
    gc.disable()
    try:
        return import_module(f"inion.cli.{name}").command
    finally:
        gc.freeze()
        gc.set_threshold(50_000)
        gc.enable()


class _Commands(click.Group):
    def main(self, args: Sequence[str] | None = None, *others: Any, **options: Any) -> Any:
        codecs.register_error("inion-spell", _spell)
        for output in (sys.stdout, sys.stderr):
            if isinstance(output, io.TextIOWrapper):
                output.reconfigure(errors="inion-spell")
        if args is None:
            # Python's last search for cycles takes a tenth of a short run, and frees only what the system frees anyway.
            atexit.register(gc.freeze)
        if args is None and sys.platform == "win32":
            args = _expand_wildcards(sys.argv[1:])
        return super().main(args, *others, **options)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _load_command(cmd_name) if cmd_name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except InionError as error:
            raise click.ClickException(str(error)) from error
        except MemoryError as error:
            raise click.ClickException(
                "There is not enough memory for this. Close other programs, or split the recording."
            ) from error
        except BrokenPipeError:
            raise
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{place}{error.strerror or error}") from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="inion")
def main() -> None:
    """An open stack for a seven-channel EEG headset. For research only."""
