"""MicroPython behind a pseudo-terminal, behaving as a board does: it outlives a soft reset, and keeps its disk.

`python -m hil_tests.rig.serial_board [BOARD_FILE]` serves one until Ctrl-C, to try `inion flash` and every
command with `--serial` on. Each of its electrodes is a resistor of 10 kΩ.
"""

import argparse
import json
import os
import pty
import select
import signal
import subprocess
import tempfile
import threading
import time
import tty
from contextlib import suppress
from pathlib import Path
from typing import get_args

from hil_tests.rig.tools import on_micropython

from inion.errors import InionError
from inion.link.board import read_board
from inion.link.firmware import DEFAULT_BOARD
from inion.recording.signal import ads1299_signal
from inion.sources.bench import hardware_settings
from inion.sources.faults import Defect, Faults

_RAW_PROMPT, _PROMPT = b"raw REPL; CTRL-B to exit", b">>> "
_DAY_S = 86_400


def blank_disk(path):
    path.write_bytes(b"\xff" * 4096 * 128)
    return path


def _hardware_file(disk, wiring=DEFAULT_BOARD, defect=None, lifted=()):
    board = read_board(Path(wiring))
    signal = ads1299_signal(tuple(name for name, _ in board.CHANNELS), rate_hz=board.RATE_HZ)
    path = Path(f"{disk}.hardware")
    if unknown := set(lifted) - set(signal.channels):
        raise InionError(f"{wiring} has no channel {', '.join(sorted(unknown))}.")
    faults = Faults(defect=defect, battery_v=3.9, loose=tuple((name, 0, _DAY_S) for name in lifted))
    path.write_text(json.dumps([dict(board), hardware_settings(faults, signal)]))
    return path


def run_on(disk, script=None, writes_left=-1, defect=None):
    """Power the board up with no cable, and run this script, or main.py until it advertises."""
    command = [*on_micropython("serial_boot.py"), disk, str(writes_left), "script" if script else "once"]
    return subprocess.run(
        [*command, _hardware_file(disk, defect=defect)],
        input=script,
        capture_output=True,
        encoding="utf-8",
        timeout=60,
        check=False,
    )


class SerialBoard:
    """`port` is its serial port. Cable and power are pulled after `cut_after` bytes; `meddle` may alter them."""

    def __init__(self, disk, *, wiring=DEFAULT_BOARD, defect=None, lifted=(), cut_after=None, meddle=lambda data: data):
        self._wiring, self._watchdog = _hardware_file(disk, wiring, defect, lifted), Path(f"{disk}.watchdog")
        self._watchdog.write_text("")
        self._disk, self._left, self._meddle = disk, cut_after, meddle
        self._cable, self._far_end = pty.openpty()
        tty.setraw(self._far_end)
        os.set_blocking(self._cable, False)
        self.port = os.ttyname(self._far_end)
        self._stopping = False
        self._powered = threading.Event()
        self._thread = threading.Thread(target=self._supervise, daemon=True)
        self._thread.start()

    def __enter__(self):
        # Setting the emulation up can take seconds on a busy machine, and is no part of a board's own start.
        self._powered.wait(60)
        return self

    def __exit__(self, *_):
        self._stopping = True
        self._thread.join()

    @property
    def watchdog_s(self):
        """Its latest timeout, or infinity if it is off."""
        return float(["inf", *self._watchdog.read_text().split()][-1]) / 1000

    def _supervise(self):
        raw = False
        try:
            while not self._stopping:
                raw = self._run_until_reset(raw)
                self._say(b"MPY: soft reboot\r\n")
        finally:
            os.close(self._cable)
            os.close(self._far_end)

    def _say(self, data):
        while data and select.select([], [self._cable], [], 1)[1]:
            data = data[os.write(self._cable, data) :]

    def _run_until_reset(self, raw):
        """The unix port exits at a soft reset. A board comes back in the mode it was in, and if raw skips main.py."""
        console, child_end = pty.openpty()
        tty.setraw(child_end)
        micropython, *arguments = on_micropython("serial_boot.py")
        command = [micropython, "-i", *arguments, self._disk, "-1", "prompt" if raw else "main", self._wiring]
        child = subprocess.Popen(command, stdin=child_end, stdout=child_end, stderr=child_end)
        os.close(child_end)
        said, powered, at_prompt, hushed = b"", False, False, raw
        fed_s = time.monotonic()
        try:
            while not self._stopping:
                if not at_prompt:
                    fed_s = time.monotonic()
                elif time.monotonic() - fed_s > self.watchdog_s:
                    self._watchdog.write_text("")
                    return False
                listening = [console, self._cable] if powered and not hushed else [console]
                ready = select.select(listening, [], [], 0.1)[0]
                if console in ready:
                    try:
                        data = os.read(console, 4096)
                    except OSError:
                        break
                    said = said[-40:] + data
                    powered |= b"powered" in said
                    if powered:
                        self._powered.set()
                    if _PROMPT in said or _RAW_PROMPT in said:
                        at_prompt, raw = True, said.rfind(_RAW_PROMPT) > said.rfind(_PROMPT)
                    if not hushed:
                        self._say(data)
                    elif at_prompt:
                        hushed = False
                        os.write(console, b"\x01")
                if self._cable in ready:
                    self._hear(os.read(self._cable, 4096), console, at_prompt)
        finally:
            child.kill()
            child.wait()
            os.close(console)
        return raw

    def _hear(self, data, console, at_prompt):
        if self._left is not None:
            self._left -= len(data)
            self._stopping |= self._left < 0
        os.write(console, self._meddle(data) if at_prompt else data)


def main():
    parser = argparse.ArgumentParser(description="Print the port of an emulated board, and serve it until Ctrl-C.")
    parser.add_argument("board_file", nargs="?", default=DEFAULT_BOARD, help="how the board is wired")
    parser.add_argument("--defect", choices=get_args(Defect), help="a fault of the wiring or of the chip")
    parser.add_argument("--lifted", metavar="CHANNEL", action="append", default=[], help="a lead that is open")
    given = parser.parse_args()
    # Or a plain `kill` would leave MicroPython running.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as folder:
        try:
            disk = blank_disk(Path(folder, "disk"))
            board = SerialBoard(disk, wiring=given.board_file, defect=given.defect, lifted=given.lifted)
        except (InionError, OSError) as error:
            parser.error(str(error))
        with board, suppress(KeyboardInterrupt):
            print(board.port, flush=True)
            threading.Event().wait()


if __name__ == "__main__":
    main()
