"""A MicroPython board on a serial port: its prompt through pyserial, and its files through mpremote."""

import re
import subprocess
import sys
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import serial
from serial.tools.list_ports import comports

from inion.errors import InionError
from inion.sources.usb import close_port, open_port

_MPREMOTE_S = 180.0
# Firmware that has crashed leaves its watchdog running at the prompt, where it would cut every update short.
_LENGTHEN_WATCHDOG = "import machine; machine.WDT(timeout=3600000)"

# Run at the prompt, this puts the board's firmware on its path, as `folder`. Proven firmware comes first: see main.py.
FIND_FIRMWARE = """
import os, sys
folder = '/' + ([name for name in ('app', 'app.old', 'app.next', 'app.trial') if name in os.listdir('/')] + ['app'])[0]
sys.path.insert(0, folder)
for name in ('identity', 'stamp'): sys.modules.pop(name, None)
"""

_ESPRESSIF = 0x303A
# The USB product ids of an ESP32-S3's ROM, on its Serial/JTAG and its OTG controller.
LOADER_PRODUCTS = (0x1001, 0x0009)


def espressif_ports(products: Collection[int] = ()) -> set[str]:
    """The ports that are an ESP32's own USB. Its ROM and MicroPython are different devices, under different names."""
    return {found.device for found in comports() if found.vid == _ESPRESSIF and (not products or found.pid in products)}


@contextmanager
def _open(port: str) -> Iterator[serial.Serial]:
    line = open_port(port, 0.2)
    try:
        yield line
    finally:
        close_port(line)


def _listen(port: str, opening: bytes, again: bytes, pattern: bytes, timeout_s: float) -> re.Match[bytes] | None:
    heard = b""
    deadline_s = time.monotonic() + timeout_s
    with _open(port) as line:
        try:
            line.reset_input_buffer()
            line.write(opening)
            while (match := re.search(pattern, heard)) is None and time.monotonic() < deadline_s:
                line.write(again)
                heard = heard[-4096:] + line.read(4096)
        except OSError:
            return None
    return match


def interrupt(port: str, timeout_s: float) -> bool:
    """Stop whatever runs. True if MicroPython's prompt appears."""
    # Ctrl-C is repeated, as one that lands in an interrupt handler ends only the handler. Ctrl-B leaves the raw prompt.
    if _listen(port, b"", b"\r\x03\x02", rb">>> ", timeout_s) is None:
        return False
    _listen(port, f"\r{_LENGTHEN_WATCHDOG}\r".encode(), b"", rb"(?s)WDT\(.*>>> ", timeout_s)
    return True


def restart(port: str, pattern: bytes, timeout_s: float) -> re.Match[bytes] | None:
    """Run main.py, and wait for it to print this. A soft reset (Ctrl-D) keeps a native USB port open."""
    return _listen(port, b"\r\x02\x04", b"", pattern, timeout_s)


def enter_loader(port: str) -> None:
    """From MicroPython's prompt, restart into the ROM's loader."""
    _listen(port, b"\rimport machine; machine.bootloader()\r", b"", rb"(?s)bootloader\(\).*>>> ", 1.0)


def mpremote(port: str, folder: Path, *commands: list[str], failure: str = "was not updated") -> str:
    """Run these in one connection. Local names are relative to `folder`, as a colon means "on the board"."""
    # Again, as opening the port resets some boards.
    commands = (["exec", _LENGTHEN_WATCHDOG], *commands)
    arguments = [word for command in commands for word in (*command, "+")][:-1]
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-m", "mpremote", "connect", f"port:{port}", *arguments],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_MPREMOTE_S,
            check=False,
        )
    except subprocess.TimeoutExpired:
        said = "it stopped answering"
    else:
        if done.returncode == 0:
            return done.stdout.decode(errors="replace")
        said = ((done.stderr or done.stdout).decode(errors="replace").strip().splitlines() or ["no answer"])[-1]
    raise InionError(
        f"The board on {port} {failure}: {said.rstrip('.')}. It still has whatever firmware it had. "
        "Check the cable, and run this again.",
        "mpremote",
    )
