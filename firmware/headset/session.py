"""The handshake, the commands, and the choice of what to send next. It only reads what the sampler has stored."""

from os import urandom
from time import ticks_diff, ticks_ms

import board
from micropython import const

from .cmac import Cmac
from .diagnosis import Diagnosis
from .kernels import difference
from .messages import TAG_BYTES, Messages
from .radio import Radio
from .sampler import COUNTER_MASK, Sampler
from .usb import Usb

_HELLO = const(1)
_OPEN = const(2)
_RESEND = const(3)
_IMPEDANCE = const(4)
_CLOSE = const(5)
_HELLO_BYTES = const(9)
_COMMAND_BYTES = const(20)
_SIGNED_BYTES = const(12)

# Fragment headers name a frame by the low 15 bits of its number, and the other messages by these.
_CHALLENGE_ID = const(0x8000)
_INFO_ID = const(0x8001)
_DETAILS_ID = const(0x8002)
_FIRST_PART_ID = const(0x8010)
_STATUS_ID = const(0xC000)

_STATUS_MS = const(250)
# The Details go again with every so many statuses, in case a change in them was lost.
_DETAILS_EVERY = const(16)
# Long enough to answer a pairing dialog. After it, a central without the key makes room for one with it.
_HANDSHAKE_MS = const(30_000)
# BlueZ keeps a link up after its program has died, and a connected headset cannot be found by the next one.
_SILENCE_MS = const(8000)
_MOST_IMPEDANCE_S = const(10)


class Session:
    """Talks to one host, on USB if one is there and else by radio. `open` is true once it has shown the key."""

    def __init__(
        self, key: bytes, sampler: Sampler, messages: Messages, radio: Radio, usb: Usb, diagnosis: Diagnosis
    ) -> None:
        self.open = False
        self.refused = 0
        self._sampler = sampler
        self._messages = messages
        self._radio = radio
        self._usb = usb
        self._link: Radio | Usb = radio
        self._diagnosis = diagnosis
        self._cmac = Cmac(key, 1 + 8 + _SIGNED_BYTES)
        self._host_nonce = self._own_nonce = b""
        self._counter = self._mtu = 0
        self._waiting_since_ms = ticks_ms()
        self._challenge: bytearray | None = None
        self._info: bytearray | None = None
        self._details: bytearray | None = None
        # The parts of the description, and a bit for each that the host lacks.
        self._parts: list[bytearray] = []
        self._parts_due = 0
        self._challenge_due = self._info_due = self._details_due = self._status_due = False
        self._status_ms = self._status_count = 0
        # Frames from `_next_new` on have never been sent. Those asked for again lie from `_wanted_from` up to
        # `_wanted_until`, and have their slots marked.
        self._next_new = self._wanted_from = self._wanted_until = 0
        self._wanted = bytearray(board.BUFFER_FRAMES)

    @property
    def connected(self) -> bool:
        return self._radio.connection is not None or self._usb.connection is not None

    def listen(self) -> None:
        radio_lost = self._radio.poll()
        link = self._radio if self._usb.connection is None else self._usb
        if link is not self._link or (radio_lost and link is self._radio):
            self._link = link
            self._close()
            self._waiting_since_ms = ticks_ms()
        if link is self._usb and self._radio.commands:
            self._radio.commands.clear()
            self._radio.disconnect()
        if link.commands or self._diagnosis.changed or link.mtu != self._mtu:
            self._take_news()
        if link.connection is None:
            self._waiting_since_ms = ticks_ms()
        elif ticks_diff(ticks_ms(), self._waiting_since_ms) > (_SILENCE_MS if self.open else _HANDSHAKE_MS):
            self._waiting_since_ms = ticks_ms()
            link.disconnect()

    def send(self, battery_mv: int) -> None:
        """Send until the link is full or nothing is left. Allocates nothing."""
        # Bounded, so that the watchdog and the commands get their turn on a link that is never full.
        for _ in range(8 if self._link is self._usb else 32):
            if not self._link.flush() or not self._begin_next(battery_mv):
                return

    def _take_news(self) -> None:
        link = self._link
        while link.commands:
            if not self._obey(link.commands.pop(0)):
                self.refused = (self.refused + 1) & COUNTER_MASK
            elif self.open:
                self._waiting_since_ms = ticks_ms()
        if self._diagnosis.changed:
            self._diagnosis.changed = False
            self._details = self._messages.details(link.interval_us)
            self._details_due = True
        self._mtu = link.mtu
        for message in (self._challenge, self._info, self._details) + tuple(self._parts) + self._messages.buffers():
            if message is not None:
                link.prepare(len(message))

    def _close(self) -> None:
        self.open = self._challenge_due = False
        self._host_nonce = self._own_nonce = b""
        self._sampler.measure_impedance(0)

    def _obey(self, command: bytes) -> bool:
        if len(command) == _HELLO_BYTES and command[0] == _HELLO:
            if command[1:] != self._host_nonce:  # the same again only asks for the challenge again
                self._close()
                self._host_nonce = command[1:]
                self._own_nonce = urandom(8)
                self._counter = 0
                self._challenge = self._messages.challenge(self._host_nonce, self._own_nonce)
            self._challenge_due = True
            return True
        if len(command) != _COMMAND_BYTES or not self._own_nonce:
            return False
        tag = self._cmac.tag(b"C" + self._own_nonce + command)
        counter = command[1] << 16 | command[2] << 8 | command[3]
        if difference(command, _SIGNED_BYTES, tag, TAG_BYTES) or counter <= self._counter:
            return False
        self._counter = counter
        if command[0] == _OPEN:
            self._on_open(command[5] << 16 | command[6] << 8 | command[7])
        elif not self.open:
            return False
        elif command[0] == _RESEND:
            self._want(command)
        elif command[0] == _IMPEDANCE:
            self._sampler.measure_impedance(min(command[4], _MOST_IMPEDANCE_S))
        elif command[0] == _CLOSE:
            self._link.disconnect()
        else:
            return False
        return True

    def _on_open(self, parts_held: int) -> None:
        if not self.open:
            self._link.trust()
            self._info = self._messages.open()
            self._parts = self._messages.description_parts()
            self._diagnosis.changed = True
            self._next_new = self._wanted_from = self._wanted_until = self._sampler.frame
            self._wanted[:] = bytes(len(self._wanted))
            self.open = True
        self._parts_due = (1 << len(self._parts)) - 1 & ~parts_held
        self._info_due = self._details_due = self._status_due = True

    def _want(self, command: bytes) -> None:
        sampler = self._sampler
        filling = sampler.frame
        # The command has 16 bits of the first frame's number, which may be a little ahead of this one.
        first = filling + 48 - ((filling + 48 - (command[4] << 8 | command[5])) & 0xFFFF)
        oldest = max(0, filling - sampler.capacity)
        for offset in range(48):
            frame = first + offset
            if command[6 + (offset >> 3)] >> (offset & 7) & 1 and oldest <= frame < self._next_new:
                self._wanted[frame % sampler.slots] = 1
                idle = self._wanted_from >= self._wanted_until
                self._wanted_from = frame if idle else min(self._wanted_from, frame)
                self._wanted_until = frame + 1 if idle else max(self._wanted_until, frame + 1)

    def _begin_next(self, battery_mv: int) -> bool:
        link = self._link
        if self._challenge_due and self._challenge is not None:
            self._challenge_due = False
            link.begin(self._challenge, _CHALLENGE_ID)
        elif not self.open:
            return False
        elif self._parts_due:
            number = 0
            while not self._parts_due >> number & 1:
                number += 1
            self._parts_due ^= 1 << number
            link.begin(self._parts[number], _FIRST_PART_ID + number)
        elif self._info_due and self._info is not None:
            self._info_due = False
            link.begin(self._info, _INFO_ID)
        elif self._details_due and self._details is not None:
            self._details_due = False
            link.begin(self._details, _DETAILS_ID)
        elif self._status_due or ticks_diff(ticks_ms(), self._status_ms) >= _STATUS_MS:
            self._begin_status(battery_mv)
        else:
            frame = self._next_frame()
            if frame < 0:
                return False
            link.begin(self._messages.frame(frame), frame & 0x7FFF)
        return True

    def _begin_status(self, battery_mv: int) -> None:
        link = self._link
        self._status_due = False
        self._status_ms = ticks_ms()
        self._status_count = (self._status_count + 1) & 0x3FFF
        if self._status_count % _DETAILS_EVERY == 0:
            self._details_due = True
        filling = self._sampler.frame
        unsent = min(filling - self._next_new, self._sampler.capacity)
        status = self._messages.status(filling, unsent, link.mtu, battery_mv, self.refused, link.busy_count)
        link.begin(status, _STATUS_ID | self._status_count)

    def _next_frame(self) -> int:
        """The oldest frame that is owed, as it is the first that the ring will lose, or -1."""
        sampler = self._sampler
        filling = sampler.frame
        oldest = filling - sampler.capacity
        if self._next_new < oldest:
            self._next_new = oldest
        while self._wanted_from < self._wanted_until:
            frame = self._wanted_from
            self._wanted_from += 1
            if self._wanted[frame % sampler.slots]:
                self._wanted[frame % sampler.slots] = 0
                if frame >= oldest:
                    return frame
        if self._next_new == filling:
            return -1
        self._next_new += 1
        return self._next_new - 1
