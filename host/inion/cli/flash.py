"""`inion flash`, and the way through a batch of boards, which `inion doctor` shares."""

from collections.abc import Callable, Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path

import click

from inion.device.plugged import Sockets
from inion.errors import InionError
from inion.link.firmware import FIRMWARE, firmware_sources
from inion.link.selftest import self_test_problem

_FILE = click.Path(dir_okay=False, path_type=Path)


each_option = click.option("--each", is_flag=True, help="Go on to each board that you plug in, until Ctrl-C.")


def on_boards(ports: Sequence[str], each: bool, work: Callable[[str], int]) -> int:
    """Returns the exit status. `work` returns one board's, and in a batch a board that fails does not stop the rest."""
    if len(ports) == 1 and not each:
        return work(ports[0])
    statuses: list[int] = []
    try:
        for port in _ports(ports, each):
            click.echo(f"Board {len(statuses) + 1}, on {port}:")
            statuses.append(1)  # as it stays if it is interrupted
            try:
                statuses[-1] = work(port)
            except InionError as error:
                click.secho(str(error), fg="red", err=True)
            if each:
                click.echo("Plug in the next board, or press Ctrl-C.")
    except KeyboardInterrupt:
        if not each:
            raise
    click.echo(f"{statuses.count(0)} of {len(statuses)} boards passed. `inion units` lists them.")
    return int(any(statuses))


def _ports(ports: Sequence[str], each: bool) -> Iterator[str]:
    if not each:
        yield from ports
        return
    sockets = Sockets()
    if not ports:
        click.echo("Plug in a board. Those that are plugged in already are left alone.")
    yield from ports
    sockets.resume()
    yield from sockets.new_boards()


def _new_board(context: click.Context, _: click.Parameter, path: Path | None) -> None:
    if path is None:
        return
    from inion.link.board import write_default_board

    write_default_board(path)
    click.echo(f"Wrote {path}. Edit it to match your board, then run: inion flash PORT --board {path}")
    context.exit()


def _new_firmware(context: click.Context, _: click.Parameter, folder: Path | None) -> None:
    if folder is None:
        return
    if folder.exists():
        raise InionError(f"{folder} already exists. Choose another name.", "exists")
    (folder / "headset").mkdir(parents=True)
    for source in firmware_sources(FIRMWARE):
        (folder / "headset" / source.name).write_bytes(source.read_bytes())
    click.echo(f"Wrote {folder}. Edit it, then run: inion flash PORT --firmware {folder}")
    context.exit()


@click.command()
@click.argument("ports", metavar="PORT...", nargs=-1)
@each_option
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
@click.option(
    "--firmware",
    metavar="FOLDER",
    type=click.Path(file_okay=False, path_type=Path),
    default=FIRMWARE,
    help="Your changed copy of the firmware, in place of Inion's own.",
)
@click.option(
    "--new-firmware",
    metavar="FOLDER",
    type=click.Path(file_okay=False, path_type=Path),
    is_eager=True,
    expose_value=False,
    callback=_new_firmware,
    help="Only write a copy of the firmware for you to edit. It needs no PORT.",
)
@click.option("--force", is_flag=True, help="Keep the new firmware even if it fails, as it will on faulty hardware.")
@click.pass_context
def command(
    context: click.Context,
    ports: tuple[str, ...],
    each: bool,
    board: Path | None,
    image: Path | None,
    name: str | None,
    new_key: bool,
    firmware: Path,
    force: bool,
) -> None:
    """Put the firmware and a key on the board at each PORT, such as /dev/ttyACM0 or COM5.

    A board without MicroPython is erased and given the official image. Nobody may wear it while it is on USB.
    """
    if not ports and not each:
        raise click.UsageError("Give the board's PORT, or --each.")
    if name is not None and (each or len(ports) > 1):
        raise click.UsageError("--name goes with one board, since no two may share a name.")
    if not all(map(find_spec, ("esptool", "mpremote", "mpy_cross"))):
        raise InionError('Flashing needs three more packages. Run: pip install "inion[flash]"', "missing_extra")
    from inion.device.flash import check_inputs, flash

    check_inputs(board, image, name, firmware)

    def flash_one(port: str) -> int:
        done = flash(
            port, board, image_file=image, name=name, firmware=firmware, new_key=new_key, force=force, say=click.echo
        )
        key = (
            "a new key. `inion keys export` copies it for another computer"
            if done.key_is_new
            else "the key that it had, which this computer now has too"
        )
        click.echo(f"{done.name} is running, with {key}.")
        if problem := self_test_problem(done.self_test_failures):
            raise InionError(f"{problem} `inion doctor --serial {done.port}` tests each wire.", "self_test")
        click.echo(
            f"It passed its self-test. Unplug it before anyone wears it, then run: inion doctor --device {done.name}"
        )
        return 0

    context.exit(on_boards(ports, each, flash_one))
