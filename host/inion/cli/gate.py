"""`inion gate calibrate`, `inion gate run` and `inion gate mcp`."""

import math
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from inion.cli.progress import showing_progress
from inion.cli.sources import SourceCommand, chosen_source
from inion.cli.stopping import stopped_as_by_ctrl_c
from inion.errors import InionError
from inion.formats.registry import read
from inion.output import refuse_existing, unused
from inion.plural import counted
from inion.routing import fitting, sound
from inion.routing.calibration import DEFAULT_ALPHA, Calibration, load_calibration, usual_calibration
from inion.routing.calls import printable
from inion.routing.challenges.rule import LEAST_ALPHA
from inion.routing.decoders import DECODER_TIMEOUT_S, EyeSwitch, load_decoder
from inion.routing.gate import Gate, GateWarning
from inion.routing.guided import WearerSitting
from inion.routing.log import DEFAULT_LOG, Chain, Log, free_log_name
from inion.routing.presenters import EYES_INSTRUCTION
from inion.routing.tools import load_tools
from inion.sources.table import SourceOptions, choose_source
from inion.streaming.stream import Stream

_FILE = click.Path(dir_okay=False, path_type=Path)
_DEFAULT_ACTION = "note"
_RUN_TOOLS = click.option("--run-tools", is_flag=True, help="Run your tools even if the signal is not a live wearer's.")


def _test_sounds() -> None:
    """The wearer hears the tones first, so that a missing device is found now."""
    click.echo("You should hear a high tone and then a low one.")
    sound.play()
    sound.play_low()


@click.group()
def command() -> None:
    """The gate between EEG commands and tools. Never for medical or safety-critical control."""


@command.command()
@click.argument("eyes_open", metavar="[EYES_OPEN_FILE]...", nargs=-1, type=_FILE)
@click.option("--closed", multiple=True, type=_FILE, help="A recording with eyes closed throughout. May be repeated.")
@click.option("--device", metavar="NAME", help="Guide the wearer of this headset, in place of recordings.")
@click.option("--alpha", type=click.FloatRange(LEAST_ALPHA, 0.5), default=DEFAULT_ALPHA, show_default=True,
              help="The bound on false accepts, for each challenge.")  # fmt: skip
@click.option("--person", default="wearer", show_default=True, help="An id for the log.")
@click.option("--out", type=_FILE, help="Default: calibration.json in Inion's settings folder.")
@click.option("--overwrite", is_flag=True, help="Replace an earlier calibration.")
def calibrate(
    eyes_open: tuple[Path, ...],
    closed: tuple[Path, ...],
    device: str | None,
    alpha: float,
    person: str,
    out: Path | None,
    overwrite: bool,
) -> None:
    """Fit the eyes-closed confirmation to one wearer, and say how well it will work.

    In the eyes-open recordings, spans marked "eyes closed" count as closed. Flashing codes are calibrated on the page
    of `inion live --gate`.
    """
    if bool(eyes_open) == bool(device) or (device and closed):
        raise click.UsageError("Give either recordings with eyes open, or --device.")
    if math.isnan(alpha):
        raise click.BadParameter("It must be a number.", param_hint="--alpha")
    out, person = out or usual_calibration(), printable(person)
    refuse_existing(out, overwrite)
    if out.exists() and any(path.exists() and path.samefile(out) for path in (*eyes_open, *closed)):
        raise InionError(f"{out} is one of the recordings. Choose another name.")
    if device:
        calibration = _guide(device, alpha, person, unused(out.parent, out.stem, ".inion"))
    else:
        with showing_progress("Calibrating"):
            opened, shut = ([(str(path), read(path)) for path in paths] for paths in (eyes_open, closed))
            calibration = fitting.from_recordings(opened, shut, alpha, person)
    calibration.save(out)
    click.echo("\n".join([f"Wrote {out}.", *fitting.expectations(calibration)]))


def _guide(device: str, alpha: float, person: str, kept: Path) -> Calibration:
    """Calibrate the wearer of a headset, and keep the signal, so that a poor sitting can be looked into."""
    _test_sounds()
    kept.parent.mkdir(parents=True, exist_ok=True)
    headset, _ = choose_source({"device": device})
    with stopped_as_by_ctrl_c(), Stream(headset.open(device, SourceOptions()), record=kept) as stream:
        click.echo(f"The signal is kept in {kept}.")

        def cue(is_high: bool) -> None:
            sound.play(sound.HIGH_HZ if is_high else sound.LOW_HZ)
            stream.mark(fitting.CLOSED_MARKER if is_high else "eyes open")

        sitting = WearerSitting(stream, alpha, click.echo)
        return sitting.calibration(person, device, sitting.eyes(cue), None)


def _parse_request(text: str) -> tuple[str, float]:
    action, _, at = text.partition("@")
    with suppress(ValueError):
        if 0 <= (at_s := float(at or 0)) < math.inf:
            return action, at_s
    raise click.BadParameter(f"{text!r} is not ACTION or ACTION@SECONDS.", param_hint="--request")


def _parse_flickers(texts: tuple[str, ...]) -> dict[str, float]:
    flickers = {}
    for text in texts:
        action, _, hz = (part.strip() for part in text.partition("="))
        if action in flickers:
            raise click.BadParameter(f"{action} is given twice.", param_hint="--flicker")
        try:
            flickers[action] = float(hz.lower().removesuffix("hz"))
        except ValueError:
            raise click.BadParameter(f"{text!r} is not ACTION=HZ, as in lamp=17.", param_hint="--flicker") from None
    return flickers


@contextmanager
def _summed_up(gate: Gate, log: Path) -> Iterator[None]:
    """However the run ends, the log's last signature is printed, by which it can be told from any other log."""
    try:
        with gate:
            yield
    except BaseException:
        with suppress(InionError, OSError):
            if any(record.end != "closed" for record in Chain(log, None).records()):
                _sum_up(log)
            else:
                # It holds nothing, and would only make the same command fail on the next try.
                log.unlink()
        raise
    _sum_up(log)


def _sum_up(log: Path) -> None:
    chain = Chain(log, None)
    routed = [record.decision == "routed" for record in chain.records() if record.is_decision]
    click.echo(
        f"Routed {sum(routed)} of {counted(len(routed), 'decision')} in {log}, which ends in {chain.last_mac[:16]}."
    )


def _take_typed_lines(gate: Gate) -> None:
    commands = {"!no": gate.decline, "!renew": gate.renew}
    for line in filter(None, map(str.strip, sys.stdin)):
        if line in commands:
            commands[line]()
        else:
            gate.request(line)


def _chosen_calibration(path: Path | None, is_virtual: bool, challenge: str | None) -> Calibration:
    """The calibration, with only the kind of challenge that this run can give."""
    if challenge == "code" and not is_virtual:
        raise click.UsageError("A person sees flashing codes on the page of `inion live --gate`, and not here.")
    if is_virtual and path is None:
        calibration = fitting.virtual_calibration()
    else:
        calibration = load_calibration(path or usual_calibration())
    if challenge == "eyes" or not is_virtual:
        calibration = calibration.model_copy(update={"codes": None})
    if not (calibration.codes if challenge == "code" else calibration.codes or calibration.eyes):
        raise InionError("The calibration is not for this kind of challenge. Calibrate again.", "no_calibration")
    return calibration


@command.command(cls=SourceCommand)
@click.option("--fast", is_flag=True, help="Run a replay or a virtual wearer as fast as possible.")
@click.option("--duration", metavar="S", type=click.FloatRange(0, min_open=True), help="Stop after this many seconds.")
@click.option("--calibration", type=_FILE, help="Default: the one that `inion gate calibrate` wrote.")
@click.option("--tools", type=_FILE, help="An allow-list in TOML. Default: the built-in note and chime.")
@click.option("--log", type=_FILE, help="A new file. Default: gate-log.jsonl, or the next free name.")
@click.option("--decoder", metavar="FILE.py:FUNCTION", help="Your own decoder, in place of the eye switch.")
@click.option("--decoder-timeout", metavar="S", type=float, default=DECODER_TIMEOUT_S, show_default=True,
              help="How long to wait for your own decoder.")  # fmt: skip
@click.option("--flicker", "flickers", metavar="ACTION=HZ", multiple=True,
              help="Propose this when the wearer looks at your light of this frequency. May be repeated. "
                   "Flicker can cause seizures in people with photosensitive epilepsy.")  # fmt: skip
@click.option("--action", metavar="NAME", help="What the eye switch proposes. Default: note, if it is allowed.")
@click.option("--request", "requests", metavar="ACTION[@SECONDS]", multiple=True,
              help="Propose this as the operator, and turn off the eye switch unless --action is given.")  # fmt: skip
@click.option("--challenge", type=click.Choice(["code", "eyes"]), help="What a virtual wearer answers. Default: code.")
@_RUN_TOOLS
def run(
    fast: bool,
    duration: float | None,
    calibration: Path | None,
    tools: Path | None,
    log: Path | None,
    decoder: str | None,
    decoder_timeout: float,
    flickers: tuple[str, ...],
    action: str | None,
    requests: tuple[str, ...],
    challenge: str | None,
    run_tools: bool,
    **source_flags: Any,
) -> None:
    """Decode, prompt, confirm, log and run, until the source ends or Ctrl-C.

    The wearer proposes an action by closing their eyes for 4 s and opening them, or with --flicker by looking at a
    light. On a terminal, the operator proposes one by typing its name. The wearer confirms it by closing their eyes at
    each high tone and opening them at each low one. A virtual wearer's run ends with its last --request.
    """
    kind, value = chosen_source(source_flags, fast=fast)
    if sum(map(bool, (decoder, flickers, action))) > 1:
        raise click.UsageError("Choose one of --action (the eye switch), --flicker and --decoder.")
    is_virtual, flicker = kind.name == "wearer", _parse_flickers(flickers) or None
    planned, allowed, log = list(map(_parse_request, requests)), load_tools(tools), log or free_log_name()
    fitted = _chosen_calibration(calibration, is_virtual, challenge)
    if action is None and not (decoder or flicker or planned or is_virtual) and _DEFAULT_ACTION in allowed.tools:
        action = _DEFAULT_ACTION
    for name in filter(None, (action, *(name for name, _ in planned))):
        allowed.require(name)
    if action and not fitted.eyes:
        raise InionError("The eye switch needs a calibration of closed eyes.", "no_calibration")
    decode = load_decoder(decoder) if decoder else EyeSwitch(fitted.eyes, action) if action and fitted.eyes else None
    has_person = not (kind.is_file or is_virtual)
    if has_person:
        _test_sounds()
    elif kind.is_file:
        click.echo(
            "A recording cannot answer a challenge, so nothing will be confirmed. To rehearse, use --wearer yes."
        )
    source = kind.open(value, SourceOptions(fast=fast))

    def prompt(name: str, description: str) -> None:
        click.echo(f"[{name}] Shall I {description}? {EYES_INSTRUCTION if has_person else ''}".strip())

    silence = None if has_person else lambda: None
    with warnings.catch_warnings(record=True, action="always", category=GateWarning) as cautions:
        gate = Gate(
            fitted,
            log,
            decoder=decode,
            decoder_timeout_s=decoder_timeout,
            flicker=flicker,
            tools=allowed,
            run_tools=run_tools,
            headset=value if kind.name == "device" else None,
            prompt=prompt,
            cue=silence,
            open_cue=silence,
            realtime=not fast,
        )
    for caution in cautions or ():
        click.echo(f"Warning: {caution.message}", err=True)
    with (
        stopped_as_by_ctrl_c(),
        _summed_up(gate, log),
        Stream(source, duration_s=duration) as stream,
        suppress(KeyboardInterrupt),
    ):
        for name, at_s in planned:
            gate.request(name, at_s)
        listed = ", ".join(allowed.tools) or "none"
        click.echo(f"Calibration of {printable(fitted.person)}, α = {fitted.alpha:g}. Tools: {listed}.")
        if allowed.servers:
            click.echo("The allow-list's servers are not used here. They are for `inion gate mcp`.")
        if action:
            click.echo(f"To propose {action}, close your eyes for 4 s and open them.")
        for name, hz in (flicker or {}).items():
            click.echo(f"To propose {name}, look at the {hz:g} Hz light.")
        # A pipe could carry a program's text, which is not the operator's.
        if sys.stdin.isatty():
            click.echo("As the operator, type a tool's name to propose it, !no to decline, or !renew for a new budget.")
            threading.Thread(target=_take_typed_lines, args=(gate,), daemon=True).start()
        # A virtual wearer's stream has no end of its own.
        awaited_count = len(planned) if is_virtual and planned and not duration else math.inf
        for decision in gate.run(stream):
            # An ordinary marker names no tool. It is logged, but is not news.
            if decision.action or decision.origin != "context":
                click.echo(decision)
            if decision.origin == "operator":
                awaited_count -= 1
            if awaited_count == 0:
                break


@command.command()
@click.option("--tools", type=_FILE, required=True, help="The allow-list, with a [servers.NAME] for each MCP server.")
@click.option("--log", type=_FILE, help="A log of this assistant's calls. If it exists, the next free name is taken.")
@click.option("--wearer", metavar="yes|no|away", help="A virtual wearer, in place of a running `inion live --gate`.")
@click.option("--fast", is_flag=True, help="Run the virtual wearer as fast as possible.")
@_RUN_TOOLS
def mcp(tools: Path, log: Path | None, wearer: str | None, fast: bool, run_tools: bool) -> None:
    """Offer an assistant the tools of your MCP servers, on standard input and output.

    A tool that the allow-list does not let pass waits for the wearer's yes. The wearer is asked by a running
    `inion live --gate` that was given the same allow-list.
    """
    if not find_spec("mcp"):
        raise InionError("`inion gate mcp` needs an extra: pip install 'inion[mcp]'.", "missing_extra")
    if fast and wearer is None:
        raise click.UsageError("--fast goes with --wearer.")
    from inion.routing.assistant.line import GateLine, find_line
    from inion.routing.assistant.proxy import serve_assistant

    allowed = load_tools(tools)
    if not allowed.servers:
        raise InionError(f"{tools} has no [servers.NAME], so there are no tools to offer.")
    with ExitStack() as stack:
        stack.enter_context(stopped_as_by_ctrl_c())
        stack.enter_context(suppress(KeyboardInterrupt))
        if wearer is None:
            own_log = stack.enter_context(closing(Log(free_log_name(log)))) if log else None
            return serve_assistant(allowed, lambda: find_line(tools), run_tools, own_log)

        def prompt(name: str, description: str) -> None:
            click.echo(f"[{name}] Shall I {description}", err=True)

        calibration = fitting.virtual_calibration()
        source = choose_source({"wearer": wearer})[0].open(wearer, SourceOptions(fast=fast))
        stream = stack.enter_context(Stream(source))
        # An assistant starts its servers in any folder, and again with the same flags.
        log = free_log_name(log or tools.parent / DEFAULT_LOG)
        gate = stack.enter_context(Gate(calibration, log, tools=allowed, prompt=prompt))
        gate.start(stream)
        line = stack.enter_context(GateLine(gate))
        serve_assistant(allowed, lambda: line.address, run_tools, None)
