"""`inion gate calibrate` and `inion gate run`."""

import math
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import click

from inion.cli.progress import showing_progress
from inion.cli.sources import SourceCommand, chosen_source
from inion.cli.stopping import stopped_as_by_ctrl_c
from inion.errors import InionError
from inion.formats.registry import read
from inion.home import home
from inion.output import refuse_existing, unused
from inion.plural import counted
from inion.routing import fitting, sound
from inion.routing.calibration import DEFAULT_ALPHA, load_calibration
from inion.routing.challenge import CUE_DELAY_S, HOLD_S
from inion.routing.decoders import DECODER_TIMEOUT_S, EyeSwitch, load_decoder, printable
from inion.routing.gate import Gate, GateWarning
from inion.routing.log import Chain
from inion.routing.tools import load_tools
from inion.sources.table import SourceOptions, choose_source
from inion.streaming.stream import Stream

_FILE = click.Path(dir_okay=False, path_type=Path)
_DEFAULT_ACTION = "note"
# The reasons of the decisions that can come while a challenge stays open.
_BESIDE_A_CHALLENGE = ("context_origin", "not_allowed", "busy", "other_action")


def _usual_calibration() -> Path:
    return home() / "calibration.json"


def _sounds(is_live: bool) -> tuple[Callable[[], None], Callable[[], None]]:
    """The cues to close the eyes and to open them. A wearer hears a test first, so a missing device is found now."""
    if not is_live:
        click.echo("A recording cannot hear, so the cues are printed and not sounded.")
        return lambda: click.echo("(cue)"), lambda: click.echo("(cue to open)")
    click.echo("You should hear a high tone, which means close your eyes, and a low one, which means open them.")
    sound.play(sound.CUE_HZ)
    sound.play_low()
    return sound.play, sound.play_low


@click.group()
def command() -> None:
    """The gate between EEG commands and tools. Never for medical or safety-critical control."""


@command.command()
@click.argument("eyes_open", metavar="[EYES_OPEN_FILE]...", nargs=-1, type=_FILE)
@click.option("--closed", multiple=True, type=_FILE, help="A recording with eyes closed throughout. May be repeated.")
@click.option("--device", metavar="NAME", help="Guide the wearer of this headset, in place of recordings.")
@click.option("--alpha", type=click.FloatRange(0, 0.5, min_open=True), default=DEFAULT_ALPHA, show_default=True,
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

    In the eyes-open recordings, spans marked "eyes closed" count as closed.
    """
    if bool(eyes_open) == bool(device) or (device and closed):
        raise click.UsageError("Give either recordings with eyes open, or --device.")
    if math.isnan(alpha):
        raise click.BadParameter("It must be a number.", param_hint="--alpha")
    out, person = out or _usual_calibration(), printable(person)
    refuse_existing(out, overwrite)
    if out.exists() and any(path.exists() and path.samefile(out) for path in (*eyes_open, *closed)):
        raise InionError(f"{out} is one of the recordings. Choose another name.")
    if device:
        cue, done = _sounds(is_live=True)
        # The signal is kept, so that Ctrl-C or a lost link does not cost the wearer the minutes before it.
        kept = unused(out.parent, out.stem, ".inion")
        out.parent.mkdir(parents=True, exist_ok=True)
        headset, _ = choose_source({"device": device})
        with stopped_as_by_ctrl_c(), Stream(headset.open(device, SourceOptions()), record=kept) as stream:
            click.echo(f"The signal is kept in {kept}.")
            calibration = fitting.guided(
                stream, alpha, person, say=click.echo, cue=cue, done=done, mark=stream.mark, headset=device
            )
    else:
        with showing_progress("Calibrating"):
            opened, shut = ([(str(path), read(path)) for path in paths] for paths in (eyes_open, closed))
            calibration = fitting.from_recordings(opened, shut, alpha, person)
    calibration.save(out)
    click.echo("\n".join([f"Wrote {out}.", *fitting.expectations(calibration)]))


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


def _take_typed_requests(gate: Gate) -> None:
    for line in sys.stdin:
        if line.strip():
            gate.request(line.strip())


@command.command(cls=SourceCommand)
@click.option("--fast", is_flag=True, help="Replay as fast as possible.")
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
@click.option("--cue-after", metavar="S", type=click.FloatRange(*CUE_DELAY_S), help="Replays: fix the cue's delay.")
@click.option("--open-after", metavar="S", type=click.FloatRange(*HOLD_S),
              help="With --cue-after: the time until the second cue. Without it, there is none.")  # fmt: skip
@click.option("--run-tools", is_flag=True, help="Run the allow-list's programs even on a replay or synthetic signal.")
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
    cue_after: float | None,
    open_after: float | None,
    run_tools: bool,
    **source_flags: Any,
) -> None:
    """Decode, prompt, confirm, log and run, until the source ends or Ctrl-C.

    The wearer proposes an action by closing their eyes for 4 s and opening them, or with --flicker by looking at a
    light. On a terminal, the operator proposes one by typing its name. The wearer then confirms it by closing their
    eyes at the high tone and opening them at the low one.
    """
    kind, value = chosen_source(source_flags, fast=fast)
    if cue_after and not kind.is_file:
        raise click.UsageError("--cue-after goes with --replay.")
    if open_after and not cue_after:
        raise click.UsageError("--open-after goes with --cue-after.")
    if sum(map(bool, (decoder, flickers, action))) > 1:
        raise click.UsageError("Choose one of --action (the eye switch), --flicker and --decoder.")
    flicker = _parse_flickers(flickers) or None
    calibration, log = calibration or _usual_calibration(), log or unused(Path(), "gate-log", ".jsonl")
    planned, allowed, fitted = list(map(_parse_request, requests)), load_tools(tools), load_calibration(calibration)
    if action is None and not (decoder or flicker or planned) and _DEFAULT_ACTION in allowed:
        action = _DEFAULT_ACTION
    if unknown := [name for name in (action, *(name for name, _ in planned)) if name not in (None, *allowed)]:
        raise InionError(f"{unknown[0]!r} is not on the allow-list, which has: {', '.join(allowed)}.")
    decode = load_decoder(decoder) if decoder else EyeSwitch(fitted, action) if action else None
    cue, done = _sounds(is_live=not kind.is_file)
    source, are_closed = kind.open(value, SourceOptions(fast=fast)), False

    def prompt(name: str, description: str) -> None:
        click.echo(f"[{name}] Shall I {description}? To confirm, close your eyes from the high tone until the low one.")

    def sound_cue(to_close: bool) -> None:
        nonlocal are_closed
        (cue if to_close else done)()
        are_closed = to_close

    with warnings.catch_warnings(record=True, action="always", category=GateWarning) as cautions:
        gate = Gate(
            calibration,
            log,
            decoder=decode,
            decoder_timeout_s=decoder_timeout,
            flicker=flicker,
            tools=tools,
            run_tools=run_tools,
            headset=value if kind.name == "device" else None,
            prompt=prompt,
            cue=lambda: sound_cue(to_close=True),
            open_cue=lambda: sound_cue(to_close=False),
            cue_after_s=cue_after,
            open_after_s=open_after,
            realtime=not fast,
        )
    for caution in cautions or ():
        click.echo(f"Warning: {caution.message}", err=True)
    with stopped_as_by_ctrl_c(), _summed_up(gate, log), Stream(source, duration_s=duration) as stream:
        for name, at_s in planned:
            gate.request(name, at_s)
        click.echo(f"Calibration of {printable(fitted.person)}, α = {fitted.alpha:g}. Tools: {', '.join(allowed)}.")
        if action:
            click.echo(f"To propose {action}, close your eyes for 4 s and open them.")
        for name, hz in (flicker or {}).items():
            click.echo(f"To propose {name}, look at the {hz:g} Hz light.")
        # A pipe could carry a program's text, which is not the operator's.
        if sys.stdin.isatty():
            click.echo("To propose a tool as the operator, type its name and Enter.")
            threading.Thread(target=_take_typed_requests, args=(gate,), daemon=True).start()
        with suppress(KeyboardInterrupt):
            for decision in gate.run(stream):
                # An ordinary marker names no tool. It is logged, but is not news.
                if decision.action or decision.origin != "context":
                    click.echo(decision)
                # A challenge that was cut short must not leave the wearer waiting with closed eyes.
                if are_closed and decision.reason not in _BESIDE_A_CHALLENGE and not kind.is_file:
                    sound_cue(to_close=False)
