"""Boots the firmware on the stand-ins, and keeps step with the parent process over standard input and output.

A message is a line with its length, then that much JSON. The parent sends the settings. From then on the bench
sends [time in µs, events, first row wanted or null] and waits for [actions, rows in hex]. Only null ends a
step. Time counts from the first advertisement. The bench ends when its input does.
"""

import builtins
import json
import os
import sys
from binascii import hexlify, unhexlify

from .board import POWER_ON
from .clock import NEVER, Reset
from .hardware import VirtualHardware
from .runtime import Interpreter, Module

# The ROM, MicroPython's start and the imports, before main.py does anything.
_BOOT_US = 700_000
_FLASH_WRITE_NS = 50_000_000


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


class BenchLoop:
    """The virtual headset's own process."""

    def __init__(self, interpreter: Interpreter, settings: dict) -> None:
        self._interpreter = interpreter
        self._settings = settings
        self._events = []
        self._origin_ns = None
        self._rows = b""
        self._first_row = 0
        self._random = settings["seed"] % 0x7FFFFFFE + 1
        self._open = builtins.open

        names = _run_file(settings["board_file"])
        self._wiring = {name: value for name, value in names.items() if name.isupper()}
        self._wiring.update(settings["board"])
        self._row_bytes = settings["row_bytes"]
        self._hardware = VirtualHardware(interpreter, self._wiring, settings, self._row, self._report)
        self._clock = self._hardware.clock
        self._step = self._clock.timer(self._keep_step)

    def run(self) -> None:
        settings, hardware = self._settings, self._hardware
        sys.path.insert(0, settings["firmware"])
        sys.modules.update(hardware.devices())
        sys.modules.update(hardware.system())
        stand_ins = {
            "os": Module(urandom=self._urandom, rename=getattr(os, "replace", os.rename)),
            "board": Module(**self._wiring),
            "stamp": Module(FIRMWARE_HASH=settings["firmware_hash"], BOARD_FILE=settings["board_name"]),
            "identity": Module(NAME=settings["name"], KEY=unhexlify(settings["key"])),
        }
        sys.modules.update(stand_ins)  # pyright: ignore
        builtins.print = self._print
        builtins.open = self._open_on_flash
        off_us = 0
        while True:
            try:
                self._clock.rest_us(off_us + _BOOT_US)
                self._boot()
            except Reset as reset:
                cause, off_us = reset.args
                for name in [name for name in sys.modules if name.split(".")[0] == "headset"]:
                    del sys.modules[name]
                hardware.board.power_on(cause)
                hardware.radio.power_on()

    def _boot(self) -> None:
        self._hardware.heap.power_on()
        self._interpreter.before_main()
        try:
            # Not main.py, which only chooses among the folders of a board's disk.
            __import__("headset.app").app.run()
        except OSError as error:
            if self._origin_ns is None or isinstance(error, getattr(builtins, "BrokenPipeError", ())):
                raise
            self._report("crash", str(error))
        self._clock.rest_us(NEVER // 2000)  # at the prompt, until the watchdog

    def _print(self, *words: object) -> None:
        line = " ".join(str(word) for word in words)
        self._report("print", line)
        self._report("serial", hexlify(line.encode() + b"\r\n").decode())

    def _open_on_flash(self, path: str, mode: str = "r"):
        if mode == "rb":  # the bench's own reading
            return self._open(path, mode)
        if self._settings["disk"] is None:
            raise OSError(19, "ENODEV")
        if mode == "w":
            self._clock.stall(_FLASH_WRITE_NS)
            self._clock.rest_us(0)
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
        at = (number - self._first_row) * self._row_bytes
        if not 0 <= at < len(self._rows):
            self._first_row, at = number, 0
            self._rows = unhexlify(self._exchange([], number)[1])
        return self._rows[at : at + self._row_bytes]

    def _keep_step(self) -> None:
        self._step.due_ns = min(NEVER, self._clock.now_ns + self._settings["step_us"] * 1000)
        events, self._events = self._events, []
        for action in self._exchange(events, None)[0]:
            self._act(action[0], action[1:])

    def _act(self, name: str, arguments: list) -> None:
        hardware, origin_ns = self._hardware, self._origin_ns or 0
        if name == "reboot":
            hardware.board.reset(POWER_ON)
        elif name == "stop_in":
            self._step.due_ns = min(self._step.due_ns, self._clock.now_ns + arguments[0] * 1000)
        elif name == "stall":
            self._clock.stall(arguments[0] * 1000)
        elif name == "brown_out":
            hardware.chip.reset()
        elif name == "ignore_rdatac":
            hardware.chip.ignores_next_rdatac = True
        elif name == "accelerometer":
            hardware.accelerometer.is_connected = arguments[0]
            hardware.accelerometer.power_on()
        elif name == "defect":
            hardware.chip.defect = arguments[0]
        elif name == "battery":
            hardware.board.battery_mv = arguments[0]
        elif name == "pulse":
            hardware.board.pulses_ns.append(origin_ns + arguments[0] * 1000)
        elif name == "outage":
            hardware.radio.on_outage(*[origin_ns + time_us * 1000 for time_us in arguments])
        elif name == "serial":
            hardware.console.on_serial(arguments[0])
        elif name == "ask_spin":
            self._report("spun_us", self._clock.spun_ns // 1000)
        else:
            getattr(hardware.radio, "on_" + name)(*arguments)

    def _exchange(self, events: list, row_wanted: "int | None") -> "dict | list":
        message = json.dumps([self._time_us(), events, row_wanted]).encode()
        sys.stdout.buffer.write(str(len(message)).encode() + b"\n" + message)
        sys.stdout.flush()
        return _receive()


def main(interpreter: Interpreter) -> None:
    settings = _receive()
    assert isinstance(settings, dict)
    if settings["disk"] is not None:
        os.chdir(settings["disk"])
    BenchLoop(interpreter, settings).run()
