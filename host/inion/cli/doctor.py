"""`inion doctor`."""

from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path

import click

from inion.cli.flash import each_option, on_boards
from inion.device.check_result import CheckResult
from inion.device.doctor import examine, examine_source
from inion.errors import InionError
from inion.formats.registry import read
from inion.link import keys
from inion.link.marker_timing import measure_timing, save_timing
from inion.sources.ble import Ble
from inion.sources.usb import WIRED_WARNING, UsbSource

_COLOURS = {"good": "green", "warning": "yellow", "failed": "red", "not measured": None}


@click.command()
@click.option("--device", metavar="NAME", help="The headset, if more than one is in range.")
@click.option(
    "--serial", metavar="PORT", multiple=True, help="Test a board on USB wire by wire, and keep a record of it."
)
@each_option
@click.option("--impedance", is_flag=True, help="Also measure each electrode's impedance.")
@click.option(
    "--timing",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Measure the delay of this recording's software markers against its triggers.",
)
@click.option("--timing-port", metavar="PORT", help="Measure that delay with pulses from this serial port.")
@click.pass_context
def command(
    context: click.Context,
    device: str | None,
    serial: tuple[str, ...],
    each: bool,
    impedance: bool,
    timing: Path | None,
    timing_port: str | None,
) -> None:
    """Check the adapter, link, firmware, battery and each electrode. Exits 1 if any failed."""
    is_wired = bool(serial) or each
    if device is not None and is_wired:
        raise click.UsageError("--device is for the radio, and --serial and --each are for USB. Give one kind.")
    if timing is not None or timing_port is not None:
        if (timing is not None and timing_port is not None) or is_wired or impedance:
            raise click.UsageError("--timing and --timing-port each go with --device alone.")
        _time_markers(device, timing, timing_port)
    elif not is_wired:
        context.exit(_show(examine(device, impedance=impedance)))
    else:
        click.echo(WIRED_WARNING)
        context.exit(on_boards(serial, each, _measure_leads if impedance else _bring_up))


def _show(results: Iterable[CheckResult]) -> int:
    """Print each as it comes. Returns the exit status."""
    failed = False
    for result in results:
        verdict = click.style(f"{result.verdict:<12}", fg=_COLOURS[result.verdict])
        click.echo(f"{result.check:<11}  {verdict}  {result.detail}".rstrip())
        failed |= result.verdict == "failed"
    return int(failed)


def _measure_leads(port: str) -> int:
    return _show(examine_source(UsbSource(port), impedance=True))


def _bring_up(port: str) -> int:
    if not find_spec("mpremote"):
        raise InionError('Testing a board needs mpremote. Run: pip install "inion[flash]"', "missing_extra")
    from inion.device.bringup import bring_up, measure_unit

    unit = measure_unit(port)
    status = _show(bring_up(port, unit))
    click.echo(f"The record of {unit.name} is in {unit.save()}")
    return status


def _time_markers(device: str | None, recording: Path | None, pulse_port: str | None) -> None:
    if device is None:
        if len(names := keys.known_names()) != 1:
            raise click.UsageError("Name the headset with --device, so that the figure is kept for it.")
        device = names[0]
    if recording is not None:
        keys.load_key(device)  # or a mistyped name would keep the figure where no recording finds it
        timing = measure_timing(read(recording).markers)
    else:
        from inion.device.timing import PULSES, time_markers

        click.echo(f"Sending {PULSES} pulses, which takes half a minute.")
        timing = time_markers(Ble(device), str(pulse_port))
    save_timing(device, timing)
    click.echo(
        f"Events come {timing.delay_s * 1000:.1f} ms after their software markers, with a jitter of "
        f"{timing.jitter_s * 1000:.1f} ms (the standard deviation of {timing.count}).\n"
        f"New recordings of {device} on this computer carry that figure, and the erp workflow corrects for it."
    )
