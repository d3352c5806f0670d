"""Takes each sample as the chip signals it, checks it, and keeps it in a ring of frames. Nothing here allocates."""

from array import array
from math import cos, pi

import board
from esp32 import PCNT
from machine import Pin
from micropython import const

from . import kernels
from .ads1299 import ELECTRODES, RAW_BYTES, Ads1299
from .kernels import SAMPLE_BYTES, add_to_index, check_sample, copy

FRAME_SAMPLES = const(8)
# A slot of the ring: the first sample's 64-bit index, a bit for each sample that was taken, and the samples.
TAKEN_AT = const(8)
SAMPLES_AT = const(9)
SLOT_BYTES = const(217)
# Frames are addressed by the low bits of their number, and counters wrap before they become big ints.
FRAME_MASK = const(0xFFFF)
COUNTER_MASK = const(0xFFFFFFF)

_STEP_UV = const(150)
_EXTREME_UV = const(250)
# The pulse counter has 16 bits, and returns to zero at this count.
_EDGE_WRAP = const(32000)


def check_state(inputs: list[int]) -> array:
    """The state that `check_sample` starts from."""
    state = array("i", [0] * (kernels.FIRST_CHANNEL + kernels.CHANNEL_COUNT * kernels.CHANNEL_WORDS))
    notch = 2 * cos(2 * pi * board.MAINS_HZ / 250)
    # The kernel works in units of 16 counts, and its notch has a gain of 2 - 2 cos(w) for slow signals.
    units_per_uv = board.GAIN * 2**23 / 4.5e6 / 16 * (2 - notch)
    state[kernels.NOTCH_Q8] = round(notch * 256)
    state[kernels.STEP_LIMIT] = round(_STEP_UV * units_per_uv)
    state[kernels.EXTREME_LIMIT] = round(_EXTREME_UV * units_per_uv)
    for channel, number in enumerate(inputs):
        state[kernels.FIRST_CHANNEL + channel * kernels.CHANNEL_WORDS] = number
    return state


class Sampler:
    """`frame` is the one being filled, and the `held` frames before it can be read from `ring`."""

    def __init__(self, chip: Ads1299) -> None:
        self.ring = bytearray(board.BUFFER_FRAMES * SLOT_BYTES)
        self.slot_mask = board.BUFFER_FRAMES - 1
        # One slot is being filled, and one may be taken over while the sender is about to copy it.
        self.capacity = board.BUFFER_FRAMES - 2
        self.frame = 0
        self.held = 0
        self.missed = 0
        self._chip = chip
        self._raw = bytearray(RAW_BYTES)
        self._blank = bytes(SAMPLE_BYTES)
        self._state = check_state(chip.inputs)
        self._slot_at = 0
        self._position = 0
        self._edges_seen = 0
        # The interrupt can wait behind other work, and the chip keeps no sample for us. Counting its pulses in
        # hardware tells exactly how many went by, which the tick clock could not: the chip's is off by up to 2.5 %.
        self._edges = PCNT(0, pin=chip.drdy, falling=PCNT.INCREMENT, max=_EDGE_WRAP, filter=8)

    def start(self) -> None:
        self._edges.value(0)
        self._edges.start()
        self._chip.start(ELECTRODES)
        self._chip.drdy.irq(self._on_drdy, Pin.IRQ_FALLING)

    def stop(self) -> None:
        self._chip.drdy.irq(None)
        self._chip.stop()

    def _on_drdy(self, _: Pin) -> None:
        edges = self._edges.value()
        due = (edges - self._edges_seen) % _EDGE_WRAP
        if due == 0:
            return  # it queued behind a call that has already taken this sample
        sound = self._chip.read_into(self._raw)
        if self._edges.value() != edges:
            return  # the next conversion cut into the read, and its own interrupt follows
        self._edges_seen = edges
        for _i in range(due - 1):
            self._miss()
        if not sound:
            self._miss()
            return
        at = self._slot_at
        check_sample(self._raw, self._state, self.ring, at + SAMPLES_AT + self._position * SAMPLE_BYTES)
        self.ring[at + TAKEN_AT] |= 1 << self._position
        self._advance()

    def _miss(self) -> None:
        copy(self.ring, self._slot_at + SAMPLES_AT + self._position * SAMPLE_BYTES, self._blank, 0, SAMPLE_BYTES)
        self._state[kernels.RUN] = 0
        self.missed = (self.missed + 1) & COUNTER_MASK
        self._advance()

    def _advance(self) -> None:
        self._position += 1
        if self._position < FRAME_SAMPLES:
            return
        frame = (self.frame + 1) & FRAME_MASK
        at = (frame & self.slot_mask) * SLOT_BYTES
        add_to_index(self.ring, at, self._slot_at, FRAME_SAMPLES)
        self.ring[at + TAKEN_AT] = 0
        self._slot_at = at
        self._position = 0
        self.frame = frame
        if self.held < self.capacity:
            self.held += 1
