"""Notices each board that is plugged in, so that a command can go through a batch of them."""

import time
from collections.abc import Iterator

from serial.tools.list_ports import comports

# Espressif's own USB, and the makers of the UART bridges on ESP32 boards: Silicon Labs, WCH and FTDI.
_VENDORS = (0x303A, 0x10C4, 0x1A86, 0x0403)
# A board that restarts leaves its socket for a moment, and may come back as another device.
_RESTART_S = 3.0
_LOOK_EVERY_S = 0.25


class Sockets:
    """Tells a newly plugged board from one that restarts, by how long its USB socket was empty.

    What is plugged in when this is made is left alone, as it may be anything.
    """

    def __init__(self) -> None:
        self._seen_s = dict.fromkeys(_boards(), time.monotonic())

    def new_boards(self) -> Iterator[str]:
        """The port of each board that is plugged in from now on. It never ends."""
        while True:
            boards, now_s = _boards(), time.monotonic()
            new = [socket for socket in boards if socket not in self._seen_s]
            self._seen_s = {socket: at_s for socket, at_s in self._seen_s.items() if now_s - at_s < _RESTART_S}
            self._seen_s.update((socket, now_s) for socket in boards if socket not in new[1:])
            if new:
                yield boards[new[0]]
                self.resume()
            time.sleep(_LOOK_EVERY_S)

    def resume(self) -> None:
        """Call it after a time in which the sockets were not watched, and in which a board may have restarted."""
        self._seen_s = dict.fromkeys(self._seen_s, time.monotonic())


def _boards() -> dict[str, str]:
    """Each board's port, by its socket. Windows adds the number of the interface to that, after a colon."""
    found = [port for port in comports() if port.vid in _VENDORS]
    return {(port.location or "").partition(":")[0] or port.device: port.device for port in found}
