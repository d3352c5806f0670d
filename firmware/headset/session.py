"""The handshake, the commands, and the choice of what to send next. It only reads what the sampler has stored."""

from os import urandom
from time import ticks_diff, ticks_ms

from micropython import const

from .cmac import Cmac
from .kernels import difference
from .messages import TAG_BYTES, Messages
from .radio import Radio
from .sampler import COUNTER_MASK, FRAME_MASK, Sampler

_HELLO = const(1)
_OPEN = const(2)
_RESEND = const(3)
_HELLO_BYTES = const(9)
_COMMAND_BYTES = const(20)
_SIGNED_BYTES = const(12)

# Fragment headers name a frame by the low 15 bits of its number, and the other messages by these.
_CHALLENGE_ID = const(0x8000)
_INFO_ID = const(0x8001)
_STATUS_ID = const(0xC000)

_STATUS_MS = const(250)
# Long enough to answer a pairing dialog. After it, a central without the key makes room for one with it.
_HANDSHAKE_MS = const(30_000)
# BlueZ keeps a link up after its program has died, and a connected headset cannot be found by the next one.
_SILENCE_MS = const(8000)


class Session:
    """`open` is true while the connected central has shown that it has the key."""

    def __init__(self, key: bytes, sampler: Sampler, messages: Messages, radio: Radio) -> None:
        self.open = False
        self.refused = 0
        self._sampler = sampler
        self._messages = messages
        self._radio = radio
        self._cmac = Cmac(key, 1 + 8 + _SIGNED_BYTES)
        self._host_nonce = b""
        self._own_nonce = b""
        self._counter = 0
        self._waiting_since_ms = ticks_ms()
        self._challenge_due = False
        self._info_due = False
        self._status_due = False
        self._status_ms = 0
        self._status_count = 0
        self._next_live = 0
        self._wanted = bytearray(sampler.slot_mask + 1)
        self._any_wanted = False

    def listen(self) -> None:
        radio = self._radio
        if radio.poll():
            self._close()
            self._waiting_since_ms = ticks_ms()
        while radio.commands:
            if not self._obey(radio.commands.pop(0)):
                self.refused = (self.refused + 1) & COUNTER_MASK
            elif self.open:
                self._waiting_since_ms = ticks_ms()
        if radio.connection is None:
            self._waiting_since_ms = ticks_ms()
        elif ticks_diff(ticks_ms(), self._waiting_since_ms) > (_SILENCE_MS if self.open else _HANDSHAKE_MS):
            self._waiting_since_ms = ticks_ms()
            radio.disconnect()

    def send(self, battery_mv: int) -> None:
        """Send until the stack is full or nothing is left. Allocates nothing."""
        # Bounded, so that the watchdog and the commands get their turn on a stack that is never full.
        for _ in range(32):
            if not self._radio.flush() or not self._begin_next(battery_mv):
                return

    def _close(self) -> None:
        self.open = self._challenge_due = self._info_due = False
        self._host_nonce = self._own_nonce = b""

    def _obey(self, command: bytes) -> bool:
        if len(command) == _HELLO_BYTES and command[0] == _HELLO:
            if command[1:] != self._host_nonce:  # the same again only asks for the challenge again
                self._close()
                self._host_nonce = command[1:]
                self._own_nonce = urandom(8)
                self._counter = 0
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
            if not self.open:
                self._radio.bonds.save()
                self._next_live = self._sampler.frame
                self.open = True
            self._info_due = self._status_due = True
        elif command[0] == _RESEND and self.open:
            self._want(command)
        else:
            return False
        return True

    def _want(self, command: bytes) -> None:
        sampler = self._sampler
        first = command[4] << 8 | command[5]
        for offset in range(48):
            age = (sampler.frame - first - offset) & FRAME_MASK
            if command[6 + (offset >> 3)] >> (offset & 7) & 1 and 0 < age <= sampler.held:
                self._wanted[(first + offset) & sampler.slot_mask] = 1
                self._any_wanted = True

    def _begin_next(self, battery_mv: int) -> bool:
        radio = self._radio
        messages = self._messages
        if self._challenge_due:
            self._challenge_due = False
            messages.begin(self._host_nonce, self._own_nonce)
            radio.begin(messages.challenge(), _CHALLENGE_ID)
            return True
        if not self.open:
            return False
        if self._info_due:
            self._info_due = False
            radio.begin(messages.info(), _INFO_ID)
            return True

        # The sampler's interrupt can come between any two lines. `held` is read first, so it is never too large.
        held = self._sampler.held
        filling = self._sampler.frame
        unsent = min((filling - self._next_live) & FRAME_MASK, self._sampler.capacity)
        if self._status_due or ticks_diff(ticks_ms(), self._status_ms) >= _STATUS_MS:
            self._status_due = False
            self._status_ms = ticks_ms()
            self._status_count = (self._status_count + 1) & 0x3FFF
            status = messages.status(filling, unsent, radio.mtu, battery_mv, self.refused, radio.busy_count)
            radio.begin(status, _STATUS_ID | self._status_count)
            return True
        # New frames go first, to keep the delay short. Then the oldest that was asked for, as it is lost soonest.
        age = unsent or self._take_wanted(filling, held)
        if not age:
            return False
        frame = (filling - age) & FRAME_MASK
        if unsent:
            self._next_live = (frame + 1) & FRAME_MASK
        radio.begin(messages.frame(frame), frame & 0x7FFF)
        return True

    def _take_wanted(self, filling: int, held: int) -> int:
        """The age of the oldest frame that the host has asked for, or zero."""
        if self._any_wanted:
            wanted = self._wanted
            mask = self._sampler.slot_mask
            for age in range(held, 0, -1):
                if wanted[(filling - age) & mask]:
                    wanted[(filling - age) & mask] = 0
                    return age
            self._any_wanted = False
        return 0
