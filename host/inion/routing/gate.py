"""`inion.Gate`: the gate for a program of the user's own, and for `inion gate run`."""

import os
import warnings
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from inion.errors import InionError
from inion.link import host_clock
from inion.recording.model import Block
from inion.routing import sound
from inion.routing.calibration import Calibration, load_calibration
from inion.routing.calls import printable
from inion.routing.closure import ALPHA_BAND_HZ
from inion.routing.decoders import (
    DECODER_TIMEOUT_S,
    EPILEPSY_WARNING,
    BuiltInDecoder,
    Decoder,
    FlickerDecoder,
    TimedDecoder,
)
from inion.routing.fitting import cautions, virtual_calibration
from inion.routing.keeper import GateDecision, Gatekeeper
from inion.routing.presenters import EYES_INSTRUCTION, TonePresenter, VirtualPresenter
from inion.routing.tools import AllowList, ToolSource, load_tools
from inion.routing.windows import LONGEST_WINDOW_S, WINDOW_S
from inion.sources.wearer.source import wearer_of
from inion.streaming.stream import Stream

_BOTH_CUES = "A live wearer needs both `cue` and `open_cue`, or neither. One tone alone cannot give a challenge."
_NO_CALIBRATION = "Only a virtual wearer needs no calibration. Run `inion gate calibrate`, and give its file."


class GateWarning(UserWarning):
    """Something that whoever runs the gate must know. The log has it too."""


def _print_prompt(action: str, description: str) -> None:
    print(f"[{action}] {description}\n{EYES_INSTRUCTION}", flush=True)


def _check_range(name: str, value_s: float, range_s: tuple[float, float]) -> None:
    if not range_s[0] <= value_s <= range_s[1]:
        raise InionError(f"{name} must be from {range_s[0]:g} to {range_s[1]:g} s, not {value_s}.")


def check_headset(calibration: Calibration, headset: str | None) -> None:
    """Raise an error if the calibration was made on a headset of another name."""
    if headset and calibration.headset not in (None, headset):
        raise InionError(
            f"The calibration was made on {printable(calibration.headset or '')}, and this headset is {headset}. "
            f"Run `inion gate calibrate --device {headset}`.",
            "no_calibration",
        )


def flicker_decoder(flicker: Mapping[str, float], allowed: AllowList) -> FlickerDecoder:
    """The decoder for these lights, if the gate can be used with them."""
    for action in flicker:
        allowed.require(action)
    decoder, least_hz = FlickerDecoder(flicker), ALPHA_BAND_HZ[1] + 1
    if (slowest_hz := min(decoder.stimulus_hz)) < least_hz:
        raise InionError(
            f"A flicker at {slowest_hz:g} Hz evokes waves in the band that shows closed eyes, so open eyes could pass "
            f"for closed ones. Choose {least_hz:g} Hz or more."
        )
    return decoder


class Gate(Gatekeeper):
    """The only way from a decoded command, or an assistant's call, to a tool. One Gate serves one stream.

    A tool runs only if the wearer confirms it, by closing and opening their eyes at tones that come at random times.
    Never use it for medical or safety-critical control.

    Parameters
    ----------
    calibration
        The file that `inion gate calibrate` wrote for this wearer. None will do for a virtual wearer.
    log
        The name of a new file, which gets a signed record of every decision. Close the gate to finish it.
    decoder
        A function that gets the last `window_s` once a second, as channels × samples in µV, and also `channels` and
        `rate_hz` if it has such parameters. It returns an action, (action, margin) or None, on a thread of its own.
    window_s
        How many seconds `decoder` gets, from 1 to 10.
    decoder_timeout_s
        How long the gate waits for `decoder` before it logs a refusal and goes on.
    flicker
        In place of `decoder`, each action's frequency in Hz, as in {"lamp": 17, "fan": 21}. The wearer proposes an
        action by looking at a light of yours that flickers at that rate. Flicker can cause epileptic seizures.
    tools
        An allow-list in TOML, or functions by name. By default the tools are the built-in `note` and `chime`.
    run_tools
        Run your tools even if the signal is not a live wearer's.
    headset
        The name of the headset in use. A calibration that was made on another is refused.
    prompt
        `prompt(action, description)` shows the wearer what is proposed. The description has a line for each argument,
        and must be shown whole.
    cue, open_cue
        The first sounds the high tone, and the second the low one. A live wearer needs both or neither.
    realtime
        False for a recording. Time is then counted in samples alone.

    Examples
    --------
    >>> tools = {"save": lambda text: len(text)}
    >>> with inion.stream(wearer="yes", fast=True) as stream:
    ...     with inion.Gate(None, "example-log.jsonl", tools=tools, run_tools=True, prompt=lambda *_: None) as gate:
    ...         gate.start(stream)
    ...         decision = gate.propose("save", {"text": "milk"})
    >>> decision.reason, decision.result
    ('confirmed', 4)
    """

    def __init__(
        self,
        calibration: Calibration | str | os.PathLike[str] | None,
        log: str | os.PathLike[str],
        *,
        decoder: Decoder | None = None,
        window_s: float = WINDOW_S,
        decoder_timeout_s: float = DECODER_TIMEOUT_S,
        flicker: Mapping[str, float] | None = None,
        tools: ToolSource = None,
        run_tools: bool = False,
        headset: str | None = None,
        prompt: Callable[[str, str], object] = _print_prompt,
        cue: Callable[[], object] | None = None,
        open_cue: Callable[[], object] | None = None,
        realtime: bool = True,
    ) -> None:
        _check_range("A decoder's window", window_s, (1, LONGEST_WINDOW_S))
        _check_range("A decoder's time limit", decoder_timeout_s, (0.01, 3600))
        self._has_one_cue = (cue is None) != (open_cue is None)
        if self._has_one_cue and realtime:
            raise InionError(_BOTH_CUES)
        if not isinstance(calibration, Calibration | None):
            calibration = load_calibration(Path(calibration))
        told = []
        if calibration:
            check_headset(calibration, headset)
            told += cautions(calibration)
        allowed = load_tools(tools)
        if flicker is not None:
            if decoder is not None:
                raise InionError("Give either a decoder or flicker frequencies, and not both.")
            decoder = flicker_decoder(flicker, allowed)
            told.append(EPILEPSY_WARNING)
        for text in told:
            warnings.warn(text, GateWarning, stacklevel=2)

        self._prompt = prompt
        if cue is None and open_cue is None and realtime:
            presenter = TonePresenter(prompt, sound.play, sound.play_low, sound.play_done)
        else:
            low = open_cue or (lambda: None)
            presenter = TonePresenter(prompt, cue or (lambda: None), low, low)
        timed = decoder if isinstance(decoder, BuiltInDecoder | None) else TimedDecoder(decoder, decoder_timeout_s)
        super().__init__(
            calibration,
            Path(log),
            allowed,
            presenter,
            clock=host_clock.now_s if realtime else None,
            decoder=timed,
            window_s=window_s,
            run_tools=run_tools,
            headset=headset,
            told=told,
        )

    def run(self, stream: Stream) -> Iterator[GateDecision]:
        """Follow the stream to its end, and give each decision. A virtual wearer answers flashing codes if they can."""
        if wearer := wearer_of(stream.source):
            calibration = self.machine.calibration = self.machine.calibration or virtual_calibration()
            self.router.presenter = VirtualPresenter(wearer, "code" if calibration.codes else "eyes", self._prompt)
            self.router.clock = stream.source.now_s
        return super().run(stream)

    def feed(self, block: Block) -> list[GateDecision]:
        """Take the stream's next Block, if you read it yourself. Tools run inside this call."""
        if self.machine.calibration is None:
            raise InionError(_NO_CALIBRATION, "no_calibration")
        if self._has_one_cue and block.origin == "live":
            raise InionError(_BOTH_CUES)
        return super().feed(block)
