"""The kinds of source. `record`, `live`, `gate run` and `inion.stream` take their options from this one table.

A row imports its source only when it is opened, so that a command loads no library that it does not use.
"""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from inion.errors import InionError
from inion.link.source import Source
from inion.recording.layout import Layout, split_channels
from inion.recording.signal import HEADSET_SIGNAL, Signal


@dataclass(frozen=True, kw_only=True)
class SourceOptions:
    """How a source is to be opened. A kind uses those that it names in `takes`, and all may use `patient`."""

    # Run ahead of real time.
    fast: bool = False
    # For the virtual headset: a board file or some of its settings, the fields of `Faults`, and a folder of firmware.
    board: str | os.PathLike[str] | Mapping[str, Any] | None = None
    faults: Mapping[str, Any] | None = None
    firmware: str | os.PathLike[str] | None = None
    # Names for the channels, and their unit, as `inion.read` takes them.
    channels: str | Sequence[str] | None = None
    unit: str | None = None
    # Wait for ever for the first sample, as the live view does, where a command would give up.
    patient: bool = False

    @property
    def patience_s(self) -> float:
        return math.inf if self.patient else 10.0

    @property
    def layout(self) -> Layout:
        return Layout(channels=split_channels(self.channels), unit=self.unit)


@dataclass(frozen=True)
class SourceKind:
    """`name` is a keyword of `inion.stream` and, with dashes, a flag. `open` gets what the user gave for it."""

    name: str
    open: Callable[[Any, SourceOptions], Source]
    metavar: str = "NAME"
    help: str = ""
    # What the live page calls the source. The user's value goes in the braces.
    title: str = "{}"
    # The fields of SourceOptions that it can honour.
    takes: tuple[str, ...] = ()
    # The value is a file, which is played. Nobody is wearing anything, or can hear a cue.
    is_file: bool = False
    # What the live page shows until the source has described itself.
    expected: Signal | None = None

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    def describe(self, value: object) -> str:
        return self.title.format(Path(str(value)).name if self.is_file else value)

    def check(self, options: Mapping[str, object]) -> None:
        """Refuse an option that this kind would ignore."""
        for name, value in options.items():
            if value and name not in ("patient", *self.takes):
                flags = " or ".join(kind.flag for kind in SOURCES if name in kind.takes)
                raise InionError(f"--{name} goes with {flags}, and not with {self.flag}.")

    def start(self, value: object, options: SourceOptions) -> Source:
        self.check(vars(options))
        return self.open(value, options)


def _headset(name: str, options: SourceOptions) -> Source:
    from inion.sources.ble import Ble

    return Ble(str(name), find_within_s=math.inf) if options.patient else Ble(str(name))


def _replay(recording: Any, options: SourceOptions) -> Source:
    from inion.formats.registry import is_capture
    from inion.link.board import board_settings
    from inion.link.firmware import DEFAULT_BOARD, FIRMWARE
    from inion.sources.captured import CapturedLink
    from inion.sources.faults import checked_faults
    from inion.sources.replay import Replay

    if isinstance(recording, str | os.PathLike) and is_capture(Path(recording)):
        if options.board or options.faults or options.firmware:
            raise InionError(f"{recording} is a capture, which has its own board, firmware and faults. Give none.")
        return CapturedLink(Path(recording), fast=options.fast)
    board = board_settings(options.board) if options.board else None
    faults = checked_faults(options.faults) if options.faults else None
    name = Path(options.board if isinstance(options.board, str | os.PathLike) else DEFAULT_BOARD).name
    firmware = Path(options.firmware or FIRMWARE)
    return Replay(recording, fast=options.fast, board=board, board_name=name, faults=faults, firmware=firmware)


def _wearer(answers: str, options: SourceOptions) -> Source:
    return import_module("inion.sources.wearer.source").WornHeadset(answers, fast=options.fast)


def _serial(port: str, _: SourceOptions) -> Source:
    from inion.sources.usb import UsbSource

    return UsbSource(str(port))


def _tcp(address: str, options: SourceOptions) -> Source:
    from inion.sources.tcp import Tcp

    return Tcp(address, options.layout, patience_s=options.patience_s)


def _lsl(name: str, options: SourceOptions) -> Source:
    from inion.sources.lsl_inlet import LslSource

    return LslSource(name, options.layout, patience_s=options.patience_s)


def _brainflow(address: str, options: SourceOptions) -> Source:
    from inion.sources.brainflow_board import BrainFlowSource

    return BrainFlowSource(address, options.layout, patience_s=options.patience_s)


SOURCES = [
    SourceKind("device", _headset, "NAME", "The headset, as `inion scan` names it.", expected=HEADSET_SIGNAL),
    SourceKind(
        "replay",
        _replay,
        "FILE",
        "Play this recording through a virtual headset, or this capture of a link.",
        title="Replay of {} on a virtual headset",
        takes=("fast", "board", "faults", "firmware"),
        is_file=True,
    ),
    SourceKind(
        "wearer",
        _wearer,
        "yes|no|away",
        "A virtual wearer, for rehearsal. A list, as in yes,no, answers in turn.",
        title="Virtual wearer ({}) on a virtual headset",
        takes=("fast",),
        expected=HEADSET_SIGNAL,
    ),
    SourceKind("serial", _serial, "PORT", "A headset on USB, for the bench. Nobody may wear it.", "USB port {}"),
    SourceKind(
        "tcp",
        _tcp,
        "HOST:PORT",
        "NeuraDock's desktop program, which listens on port 9600.",
        "NeuraDock at {}",
        ("channels",),
    ),
    SourceKind("from_lsl", _lsl, "NAME", "The LSL EEG stream of this name.", "LSL stream {}", ("channels", "unit")),
    SourceKind(
        "brainflow",
        _brainflow,
        "BOARD[:PORT]",
        "A board that BrainFlow drives, as in cyton:COM3 or synthetic.",
        title="BrainFlow board {}",
        takes=("channels", "unit"),
    ),
]


def choose_source(given: Mapping[str, object]) -> tuple[SourceKind, Any]:
    """The one kind that `given` has a value for, and that value."""
    kinds = {kind.name: kind for kind in SOURCES}
    if unknown := [name for name, value in given.items() if name not in kinds and value is not None]:
        raise TypeError(f"{unknown[0]!r} is not a kind of source. They are {', '.join(kinds)}.")
    chosen = [(kinds[name], value) for name, value in given.items() if value is not None]
    if len(chosen) != 1:
        raise InionError(f"Name one source: {', '.join(kinds)}.")
    return chosen[0]
