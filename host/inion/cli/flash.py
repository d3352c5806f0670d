"""`inion flash`."""

from importlib.util import find_spec
from pathlib import Path

import click

from inion.errors import InionError
from inion.link.selftest import self_test_problem

_FILE = click.Path(dir_okay=False, path_type=Path)


def _new_board(context: click.Context, _: click.Parameter, path: Path | None) -> None:
    if path is None:
        return
    from inion.device.board import write_default_board

    write_default_board(path)
    click.echo(f"Wrote {path}. Edit it to match your board, then run: inion flash PORT --board {path}")
    context.exit()


@click.command()
@click.argument("port")
@click.option(
    "--board", metavar="FILE", type=_FILE, help="Pins, gain and mains frequency. By default it keeps its own."
)
@click.option(
    "--new-board",
    metavar="FILE",
    type=_FILE,
    is_eager=True,
    expose_value=False,
    callback=_new_board,
    help="Only write a board file for you to edit. It needs no PORT.",
)
@click.option("--image", metavar="FILE", type=_FILE, help="Erase the board and write this MicroPython image.")
@click.option("--name", metavar="NAME", help="What the headset advertises. By default it keeps its name.")
@click.option("--new-key", is_flag=True, help="Replace its key, which locks every other computer out.")
def command(port: str, board: Path | None, image: Path | None, name: str | None, new_key: bool) -> None:
    """Put the firmware and a key on the board at PORT, such as /dev/ttyACM0 or COM5.

    A board without MicroPython is erased and given the official image. Nobody may wear it while it is on USB.
    """
    if not all(map(find_spec, ("esptool", "mpremote", "mpy_cross"))):
        raise InionError('Flashing needs three more packages. Run: pip install "inion[flash]"', "missing_extra")
    from inion.device.flash import flash

    done = flash(port, board, image_file=image, name=name, new_key=new_key, say=click.echo)
    key = (
        "a new key. `inion keys export` copies it for another computer"
        if done.key_is_new
        else "the key that it had, which this computer now has too"
    )
    click.echo(f"{done.name} is running, with {key}.")
    if problem := self_test_problem(done.self_test_failures):
        raise InionError(f"{problem} `inion doctor --serial {port}` tests each wire.", "self_test")
    click.echo(
        f"It passed its self-test. Unplug it before anyone wears it, then run: inion doctor --device {done.name}"
    )
