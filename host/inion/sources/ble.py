"""A real headset over Bluetooth Low Energy, through bleak."""

import asyncio
import math
import sys
from contextlib import suppress

from bleak import BleakClient
from bleak.backends.device import BLEDevice

from inion.errors import InionError
from inion.link import host_clock, wire
from inion.link.keys import load_key
from inion.link.marker_timing import load_timing
from inion.link.receiver import Receiver
from inion.link.source import Event
from inion.sources import adapter
from inion.sources.bluez_agent import pairing_agent
from inion.sources.headset import HeadsetSource

_POLL_S = 0.1
_SCAN_S = 5.0
_RETRY_S = 0.3
# The headset holds 11 s, so a stuck attempt is given up early enough for the next to lose nothing.
_STUCK_S = 6.0
# The first connection may wait for someone to answer a pairing dialog.
_PAIRING_S = 30.0
# A headset that advertises but never answers has lost its half of the pairing, as erasing it does. Within a recording
# that is far less likely than a weak signal, and pairing again costs a gap, so it takes more to believe it.
_UNPAIR_AFTER = 2
_UNPAIR_IN_RECORDING_AFTER = 8
_FORGET = (
    "If this goes on, open System Settings > Bluetooth and choose Forget This Device, so that it pairs afresh."
    if sys.platform == "darwin"
    else "If this goes on, turn the headset and this computer's Bluetooth off and on again."
)


class Ble(HeadsetSource):
    """A Source. Until the headset first answers, trouble is an error; from then on it reconnects for ever.

    `find_within_s` outlasts the 30 s for which a headset stays connected to a system that has only paired with it.
    """

    def __init__(self, name: str, *, find_within_s: float = 40.0) -> None:
        super().__init__(Receiver(load_key(name)), name, load_timing(name))
        self._name = name
        self._find_within_s = find_within_s
        # Its loop is made, run and closed on the Stream's thread, so it never meets a loop of the caller's.
        self._runner = asyncio.Runner()
        self._task: asyncio.Task[None] | None = None
        self._news = asyncio.Event()
        self._failure: InionError | None = None
        self._unanswered = 0

    def poll(self) -> list[Event] | None:
        self._runner.get_loop().run_until_complete(self._wait())
        if self._failure is not None:
            raise self._failure
        return None if self._has_ended() else self._described(self.receiver.take())

    def close(self) -> list[Event]:
        if self._task is not None:
            self._task.cancel()
            self._runner.run(asyncio.wait([self._task], timeout=_STUCK_S))
        self._runner.close()
        return self._described(self.receiver.finish())

    @property
    def _patience_s(self) -> float:
        """How long a link may be silent. From the first handshake on, the headset's buffer is running out meanwhile."""
        return _PAIRING_S if self.receiver.status is None else _STUCK_S

    async def _wait(self) -> None:
        if self._task is None:
            self._task = asyncio.create_task(self._stay_connected())
        with suppress(TimeoutError):
            async with asyncio.timeout(_POLL_S):
                await self._news.wait()
        self._news.clear()
        if self._task.done():
            self._task.result()

    async def _stay_connected(self) -> None:
        give_up_s = host_clock.now_s() + self._find_within_s
        while True:
            try:
                if (device := await adapter.find(self._name, min(_SCAN_S, self._find_within_s))) is None:
                    raise InionError(
                        f"{self._name} was not found. Turn it on, bring it near, and close any other program that is "
                        "connected to it. `inion scan` lists the headsets in range.",
                        "not_found",
                    )
                trouble = await self._attempt(device)
            except InionError as error:
                trouble = error
            passing = trouble.reason in ("not_found", "link") and host_clock.now_s() < give_up_s
            if self.receiver.status is None and not passing:
                raise trouble
            # Where no error is ever going to come, the user must be told what is being waited for.
            if self.receiver.status is not None or give_up_s == math.inf:
                self.receiver.last_error = str(trouble)
            await asyncio.sleep(_RETRY_S)

    async def _attempt(self, device: BLEDevice) -> InionError:
        """One connection, to its end. Returns what ended it."""
        self.receiver.answered = False
        try:
            await self._converse(device)
            message = f"The link to {self._name} dropped. Bring it nearer, and check its battery."
        # Each back end raises its own kinds, and none of them may end a recording.
        except Exception as error:
            message = f"The link to {self._name} failed ({str(error) or 'no answer'})."
        self._unanswered = 0 if self.receiver.answered else self._unanswered + 1
        if self._unanswered >= (_UNPAIR_AFTER if self.receiver.status is None else _UNPAIR_IN_RECORDING_AFTER):
            self._unanswered = 0
            with suppress(Exception):  # macOS cannot, and there may be no pairing to remove
                async with asyncio.timeout(_STUCK_S):
                    await BleakClient(device).unpair()
        return InionError(message if self.receiver.answered else f"{message} {_FORGET}", "link")

    async def _converse(self, device: BLEDevice) -> None:
        receiver = self.receiver
        patience_s = self._patience_s
        # bleak's own timeout covers neither pairing on Windows nor discovery on macOS. It must still come first, since
        # macOS withdraws a connection request only then.
        connecting = asyncio.timeout(patience_s + 2)

        def on_disconnected(_: BleakClient) -> None:
            # On Linux bleak would try again for all its timeout, many times a second, with a pairing that cannot work.
            with suppress(RuntimeError):  # it is past connecting
                connecting.reschedule(0)

        # A new client each time: one that has been disconnected is not reliable on every back end. Linux and Windows
        # pair on request. macOS cannot, and pairs when the first write is refused.
        client = BleakClient(device, on_disconnected, services=[wire.SERVICE_UUID], pair=True, timeout=patience_s)
        try:
            async with connecting, pairing_agent(device):
                await client.connect()
                await client.start_notify(wire.DATA_UUID, self._on_notify)
            if receiver.status is None:
                receiver.last_error = None
            receiver.connect(host_clock.now_s())
            while client.is_connected and receiver.silent_for_s(host_clock.now_s()) < self._patience_s:
                for command in receiver.commands(host_clock.now_s()):
                    # Only HELLO, which macOS must see refused, asks for a response. A headset that is catching up has
                    # no buffer to send one in, and would refuse the write. A lost command is sent again anyway.
                    async with asyncio.timeout(self._patience_s):
                        await client.write_gatt_char(wire.COMMAND_UUID, command, response=command[0] == wire.HELLO)
                await asyncio.sleep(0.05)
        finally:
            receiver.disconnect()
            with suppress(Exception):
                # BlueZ waits 2 s before it drops a link.
                async with asyncio.timeout(4.0):
                    await client.disconnect()

    def _on_notify(self, _: object, packet: bytearray) -> None:
        try:
            if self._receive(bytes(packet), host_clock.now_s()):
                self._news.set()
        except InionError as error:
            self._failure = error
