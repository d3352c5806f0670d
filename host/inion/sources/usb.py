"""A headset on the bench, over its USB serial port. The messages are the radio's, with the same tags."""

import errno
import re
from contextlib import suppress
from time import sleep

import serial
from serial.tools.list_ports import comports

from inion.errors import InionError
from inion.link import host_clock, wire
from inion.link.keys import load_key
from inion.link.receiver import Receiver
from inion.link.source import Event
from inion.sources.headset import HeadsetSource

WIRED_WARNING = "Wired by USB, for the bench. Nobody may wear a wired headset: the cable joins it to the mains."
# Opening the port restarts some boards, and the self-test takes 3 s.
_ANSWER_S = 8.0
_WAIT_S = 0.1
_NAME = re.compile(rb"inion: this is ([\w-]+)\r*\n")
_PORT_CAUSES: dict[int | None, str] = {
    errno.ENOENT: "there is no such port. Check that the cable carries data, and not only power.",
    errno.EACCES: "you may not use it. Join the group that owns it, usually `dialout`, and log in again.",
    errno.EBUSY: "another program has it. Close any serial monitor.",
}


def open_port(port: str, timeout_s: float) -> serial.Serial:
    """A read waits for `timeout_s`. The error lists the ports that there are."""
    try:
        return serial.Serial(port, baudrate=115_200, timeout=timeout_s, write_timeout=2)
    except (OSError, ValueError) as error:
        ports = ", ".join(found.device for found in comports() if found.vid) or "none"
        # On Windows pyserial gives no errno, and only its text has the cause.
        general = f"{error}. Check its name, and close any program that uses it."
        cause = _PORT_CAUSES.get(getattr(error, "errno", None), general)
        raise InionError(f"{port} cannot be opened: {cause} USB serial ports here: {ports}.", "port") from error


def close_port(line: serial.Serial) -> None:
    """Windows would drop DTR before RTS, which resets the board. A pseudo-terminal has neither."""
    with suppress(OSError):
        line.rts = False
        line.dtr = False
    with suppress(OSError):
        line.close()


class UsbSource(HeadsetSource):
    """A Source. It asks the board for its name, and so finds its key. A pulled cable is waited for."""

    def __init__(self, port: str) -> None:
        self._port = port
        self._line: serial.Serial | None = open_port(port, _WAIT_S)
        try:
            name = _ask_name(self._line, port)
            super().__init__(Receiver(load_key(name)), name, notes=(WIRED_WARNING,))
        except BaseException:
            close_port(self._line)
            raise
        self._packets = wire.SerialPackets()
        self._has_connected = False

    def poll(self) -> list[Event] | None:
        try:
            self._exchange()
        except OSError:
            self._lose_port()
        if self.receiver.status is None and self.receiver.silent_for_s(self.now_s()) > _ANSWER_S:
            raise InionError(f"{self.name} stopped answering on {self._port}. Check the cable.", "link")
        return None if self._has_ended() else self._described(self.receiver.take())

    def close(self) -> list[Event]:
        if self._line is not None:
            with suppress(OSError):
                self._line.write(b"".join(map(wire.serial_command, self.receiver.farewell())))
            close_port(self._line)
        return self._described(self.receiver.finish())

    def _exchange(self) -> None:
        if self._line is None:
            try:
                self._line = open_port(self._port, _WAIT_S)
            except InionError:
                sleep(_WAIT_S)
                return
        if not self._has_connected:
            self._has_connected = True
            self.receiver.connect(self.now_s())
        if commands := self.receiver.commands(self.now_s()):
            self._line.write(b"".join(map(wire.serial_command, commands)))
        for packet in self._packets.add(self._line.read(max(1, self._line.in_waiting))):
            self._receive(packet, self.now_s())

    def _lose_port(self) -> None:
        if self._line is not None:
            close_port(self._line)
        self._line, self._has_connected = None, False
        self.receiver.disconnect()
        self.receiver.last_error = f"{self._port} has gone. Check the cable."


def _ask_name(line: serial.Serial, port: str) -> str:
    heard, deadline_s = b"", host_clock.now_s() + _ANSWER_S
    with suppress(OSError):
        while host_clock.now_s() < deadline_s:
            line.write(b"\n?\n")
            heard = heard[-64:] + line.read(4096)
            if found := _NAME.search(heard):
                return found[1].decode()
    raise InionError(
        f"No headset answers on {port}. Tap RESET, and try again. If the board is blank, or has firmware 1, which "
        f"cannot stream over USB, run `inion flash {port}`.",
        "no_answer",
    )
