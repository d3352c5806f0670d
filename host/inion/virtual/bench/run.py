"""Boots the firmware on the stand-ins, and keeps step with the parent process over standard input and output.

A message is a line with its length, then that much JSON. The parent sends the settings. From then on the bench
sends [time in µs, events, first row wanted or null] and waits for [actions, rows in hex]. Time counts from the
first advertisement. The bench ends when its input does.
"""

import builtins
import json
import os
import sys
from binascii import unhexlify

from .board import Board, Module
from .chip import ROW_BYTES, Chip
from .clock import NEVER, Clock, Reset
from .radio import Radio

# The ROM, MicroPython's start and the imports, before main.py does anything.
_BOOT_US = 700_000
_FLASH_WRITE_NS = 50_000_000


class Python:
    """What differs between the two Pythons. As it stands, it suits MicroPython with its heap unlocked."""

    def modules(self) -> dict:
        return {}

    def guarded(self, function):
        """Wraps the firmware's interrupt handler."""
        return function

    def unguarded(self, function):
        """Wraps `gatts_notify`."""
        return function

    def before_main(self) -> None:
        """Called at each boot, once the firmware can be imported."""


def _receive() -> "dict | list":
    length = sys.stdin.buffer.readline()
    if not length:
        sys.exit(0)
    return json.loads(sys.stdin.buffer.read(int(length.decode())))


def _run_file(path: str) -> dict:
    names = {"__name__": "__main__"}
    with open(path, "rb") as file:
        exec(file.read(), names)
    return names


class Bench:
    def __init__(self, python: Python, settings: dict) -> None:
        self._python = python
        self._settings = settings
        self._events = []
        self._origin_ns = None
        self._rows = b""
        self._first_row = 0
        self._random = settings["seed"] % 0x7FFFFFFE + 1
        self._open = builtins.open

        names = _run_file(settings["board_file"])
        self._board_file = {name: value for name, value in names.items() if name.isupper()}
        self._board_file.update(settings["board"])
        self._clock = clock = Clock(settings["first_tick_ms"])
        self._step = clock.timer(self._keep_step)
        inputs = [number - 1 for _, number in self._board_file["CHANNELS"]]
        self._chip = Chip(clock, self._row, inputs, settings["signal_gain"], settings["clock_ppm"], settings["defect"])
        self._board = Board(clock, self._chip, self._board_file, settings["battery_mv"], python.guarded, self._report)
        self._radio = Radio(clock, settings["interval_us"], settings["burst"], self._report, python.unguarded)

    def run(self) -> None:
        settings = self._settings
        sys.path.insert(0, settings["firmware"])
        sys.modules.update(self._python.modules())
        sys.modules.update(self._board.modules())
        sys.modules.update(self._radio.modules())
        stand_ins = {
            "time": self._clock,
            "os": Module(urandom=self._urandom, rename=getattr(os, "replace", os.rename)),
            "board": Module(**self._board_file),
            "identity": Module(NAME=settings["name"], KEY=unhexlify(settings["key"])),
        }
        sys.modules.update(stand_ins)
        builtins.print = lambda *words: self._report("print", " ".join(str(word) for word in words))
        builtins.open = self._open_on_flash
        while True:
            try:
                self._clock.sleep_us(_BOOT_US)
                self._chip.power_on()
                self._python.before_main()
                _run_file(settings["firmware"] + "/main.py")
            except Reset:
                for name in [name for name in sys.modules if name.split(".")[0] == "headset"]:
                    del sys.modules[name]
                self._board.power_on()
                self._radio.power_on()

    def _open_on_flash(self, path: str, mode: str = "r"):
        if mode == "rb":  # the bench's own reading
            return self._open(path, mode)
        if self._settings["disk"] is None:
            raise OSError(19, "ENODEV")
        if mode == "w":
            self._clock.stall(_FLASH_WRITE_NS)
            self._clock.sleep_us(0)
        return self._open(path, mode)

    def _urandom(self, count: int) -> bytes:
        """Seeded, so that both Pythons send the same frames. A replay's key is fresh each time, and is never kept."""
        data = bytearray(count)
        for i in range(count):
            self._random = self._random * 48271 % 0x7FFFFFFF
            data[i] = self._random >> 8 & 0xFF
        return bytes(data)

    def _time_us(self) -> int:
        return 0 if self._origin_ns is None else (self._clock.now_ns - self._origin_ns) // 1000

    def _report(self, kind: str, *details: object) -> None:
        if kind == "advertising" and self._origin_ns is None:
            self._origin_ns = self._step.due_ns = self._clock.now_ns
        elif kind == "notify" and self._settings["prompt"]:
            self._step.due_ns = self._clock.now_ns + 1
        self._events.append([self._time_us(), kind, details])

    def _row(self, number: int) -> bytes:
        at = (number - self._first_row) * ROW_BYTES
        if not 0 <= at < len(self._rows):
            self._first_row, at = number, 0
            self._rows = unhexlify(self._exchange([], number)[1])
        return self._rows[at : at + ROW_BYTES]

    def _keep_step(self) -> None:
        self._step.due_ns = min(NEVER, self._clock.now_ns + self._settings["step_us"] * 1000)
        events, self._events = self._events, []
        for action in self._exchange(events, None)[0]:
            if action[0] == "reboot":
                raise Reset
            if action[0] == "stall":
                self._clock.stall(action[1] * 1000)
            else:
                getattr(self._radio, "on_" + action[0])(*action[1:])

    def _exchange(self, events: list, row_wanted: "int | None") -> "dict | list":
        message = json.dumps([self._time_us(), events, row_wanted]).encode()
        sys.stdout.buffer.write(str(len(message)).encode() + b"\n" + message)
        sys.stdout.flush()
        return _receive()


def main(python: Python) -> None:
    settings = _receive()
    assert isinstance(settings, dict)
    if settings["disk"] is not None:
        os.chdir(settings["disk"])
    Bench(python, settings).run()
