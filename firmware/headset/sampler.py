"""Takes each sample as the chip signals it, checks it, and keeps it in a ring of frames. Sampling allocates nothing."""

from array import array
from math import cos, pi
from os import urandom

import board
from esp32 import PCNT
from machine import Pin
from micropython import const

from . import kernels, lis3dh, memory
from .ads1299 import ELECTRODES, RAW_BYTES, Ads1299, channel_gains
from .kernels import check_sample, copy

FRAME_SAMPLES = const(8)
# A 24-bit count for each channel, then a byte for each flag.
SAMPLE_BYTES = 3 * len(board.CHANNELS) + len(kernels.FLAGS)
# A slot of the ring: a bit for each sample that was taken, the samples, the accelerometer's part if there is one, a bit
# for each trigger, and the mode.
_NO_MOTION = b"" if board.ACCEL_SDA_PIN is None else lis3dh.NO_READING
_MOTION_AT = 1 + FRAME_SAMPLES * SAMPLE_BYTES
_TRIGGERS_AT = _MOTION_AT + len(_NO_MOTION)
SLOT_BYTES = _TRIGGERS_AT + 2
# Counters wrap before they become big ints.
COUNTER_MASK = const(0xFFFFFFF)

_EEG = const(0)
_IMPEDANCE = const(1)
_SETTLING = const(2)
_FRAMES_A_SECOND = board.RATE_HZ // FRAME_SAMPLES

_STEP_UV = const(150)
_EXTREME_UV = const(250)
# A pulse counter has 16 bits, and returns to zero at this count.
_EDGE_WRAP = const(32000)
_LEAST_FRAMES = const(32)


def check_state(inputs: list[int], negative: bool) -> array:
    """The state that `check_sample` starts from."""
    state = array("i", [0] * (kernels.FIRST_CHANNEL + len(inputs) * kernels.CHANNEL_WORDS))
    notch = 2 * cos(2 * pi * board.MAINS_HZ / board.RATE_HZ)
    # A jump passes the notch whole at any rate, so its limit does not follow the rate.
    step_gain = 2 - 2 * cos(2 * pi * board.MAINS_HZ / 250)
    state[kernels.NOTCH_Q8] = round(notch * 256)
    state[kernels.CHANNEL_COUNT] = len(inputs)
    state[kernels.NEGATIVE] = int(negative)
    state[kernels.FLAT_SAMPLES] = board.RATE_HZ // 10
    state[kernels.BASELINE_SHIFT] = 7 if board.RATE_HZ == 500 else 6
    for channel, (number, gain) in enumerate(zip(inputs, channel_gains())):
        words = kernels.FIRST_CHANNEL + channel * kernels.CHANNEL_WORDS
        # The kernel works in units of 16 counts, and its notch has a gain of 2 - 2 cos(w) for slow signals.
        units_per_uv = gain * 2**23 / 4.5e6 / 16
        state[words + kernels.INPUT] = number
        state[words + kernels.STEP_LIMIT] = round(_STEP_UV * units_per_uv * step_gain)
        state[words + kernels.EXTREME_LIMIT] = round(_EXTREME_UV * units_per_uv * (2 - notch))
    return state


class Sampler:
    """`frame` is the number of the one being filled. Up to `capacity` before it are in `ring`, at `frame % slots`."""

    def __init__(self, chip: Ads1299) -> None:
        self.ring = bytearray()
        self.slots = self.capacity = self.frame = self.missed = 0
        self.boot_id = urandom(4)
        self.running = False
        # Set when the chip signals samples but gives none, and no longer holds its settings.
        self.chip_failed = False
        self._unsound_run = 0
        self._chip = chip
        self._raw = bytearray(RAW_BYTES)
        self._blank = bytes(SAMPLE_BYTES)
        self._state = check_state(chip.inputs, chip.negative)
        self._impedance_until = self._settled_at = self._calm_frames = self._biased = 0
        self._slot_at = self._position = self._edges_seen = self._triggers_seen = 0
        self._mode = _EEG
        # The interrupt can wait behind other work, and the chip keeps no sample for us. Counting its pulses in
        # hardware tells exactly how many went by, which the tick clock could not: the chip's is off by up to 2.5 %.
        self._edges = PCNT(0, pin=chip.drdy, falling=PCNT.INCREMENT, max=_EDGE_WRAP, filter=8)
        self._triggers = None
        if board.TRIGGER_PIN is not None:
            # Counted too, so that a pulse between two conversions is not missed. The filter drops those under 13 µs.
            self._triggers = PCNT(1, pin=Pin(board.TRIGGER_PIN), rising=PCNT.INCREMENT, max=_EDGE_WRAP, filter=1023)
            Pin(board.TRIGGER_PIN, Pin.IN, Pin.PULL_DOWN)  # afterwards, as the counter's driver turns the pull-up on
            self._triggers.start()
        self.accelerometer = None
        if board.ACCEL_SDA_PIN is not None and board.ACCEL_SCL_PIN is not None:
            self.accelerometer = lis3dh.Lis3dh(board.ACCEL_SDA_PIN, board.ACCEL_SCL_PIN, _FRAMES_A_SECOND)

    def allocate(self) -> None:
        """Make the ring from the memory that is left. Call it last.

        It is one piece, as the heap then grows by just that much. Many small ones would double the heap, and take what
        the Bluetooth stack needs to pair.
        """
        slots = max(_LEAST_FRAMES, min(board.BUFFER_FRAMES, memory.ring_bytes() // SLOT_BYTES))
        while not self.ring:
            try:
                self.ring = bytearray(slots * SLOT_BYTES)
            except MemoryError:
                if slots <= _LEAST_FRAMES:
                    raise
                slots -= slots // 16
        self.slots = slots
        # One slot is being filled, and one may be taken over while the sender is about to copy it.
        self.capacity = slots - 2

    def start(self) -> bool:
        """Count from zero under a new boot id. False if the chip's registers do not read back."""
        self.boot_id = urandom(4)
        self.frame = self._slot_at = self._position = self._edges_seen = self._impedance_until = 0
        self._state[kernels.RUN] = 0
        self._clear_slot(0)
        if self.accelerometer:
            self.accelerometer.start()
        self._mode = _EEG
        self._biased = self._chip.used
        self._edges.value(0)
        self._edges.start()
        self.running = self._chip.start(ELECTRODES, board.RATE_HZ)
        if self._triggers is not None:
            self._triggers_seen = self._triggers.value()
        if self.running:
            self._chip.drdy.irq(self._on_drdy, Pin.IRQ_FALLING)
        return self.running

    def stop(self) -> None:
        self.running = False
        self._chip.drdy.irq(None)
        self._chip.stand_by()
        if self.accelerometer:
            self.accelerometer.stop()

    def measure_impedance(self, duration_s: int) -> None:
        """Alternate the lead-off current for this long from now. It ends by itself if the host goes away."""
        self._impedance_until = self.frame + duration_s * _FRAMES_A_SECOND

    def _on_drdy(self, _: Pin) -> None:
        edges = self._edges.value()
        due = (edges - self._edges_seen) % _EDGE_WRAP
        if due == 0 or not self.running:
            return  # it queued behind a call that has already taken this sample
        triggers = 0 if self._triggers is None else self._triggers.value()
        sound = self._chip.read_into(self._raw)
        if self._edges.value() != edges:
            return  # the next conversion cut into the read, and its own interrupt follows
        self._edges_seen = edges
        if triggers != self._triggers_seen:
            # After missed samples its moment is unknown, and it goes on the first of them, where no analysis uses it.
            self._triggers_seen = triggers
            self.ring[self._slot_at + _TRIGGERS_AT] |= 1 << self._position
        for _i in range(due - 1):
            self._miss()
        if not sound:
            self._miss()
            self._recover()
            return
        self._unsound_run = 0
        at = self._slot_at
        check_sample(self._raw, self._state, self.ring, at + 1 + self._position * SAMPLE_BYTES)
        self.ring[at] |= 1 << self._position
        self._advance()
        if self._position == FRAME_SAMPLES // 2 and self.accelerometer:
            self.accelerometer.read_into(self.ring, at + _MOTION_AT)
        elif self._position == 0 and self._adjust_chip():
            # A conversion that ended while the chip was taking commands never reached its output.
            edges = self._edges.value()
            for _i in range((edges - self._edges_seen) % _EDGE_WRAP):
                self._miss()
            self._edges_seen = edges

    def _recover(self) -> None:
        """After a bad status word. The chip ignores an RDATAC that comes within four clocks of DRDY."""
        self._unsound_run = (self._unsound_run + 1) % board.RATE_HZ
        if self._unsound_run == 0 and not self._chip.holds_settings():
            self.chip_failed = True
        self._chip.resume()

    def _adjust_chip(self) -> bool:
        """Between two frames, make at most one change to the chip's currents. True if it made one."""
        measuring = self.frame < self._impedance_until
        if measuring != (self._mode == _IMPEDANCE):
            self._chip.set_alternating(measuring)
            self._mode = _IMPEDANCE if measuring else _SETTLING
            self._settled_at = self.frame + _FRAMES_A_SECOND // 2
            return True
        if self._mode == _SETTLING and self.frame >= self._settled_at:
            self._mode = _EEG
        if self._mode != _EEG:
            return False  # the comparators mean nothing under an alternating current
        # A loose electrode sits at a rail. In the bias sum it would saturate the drive, and spoil every channel.
        raw = self._raw
        loose = raw[1] << 4 | raw[2] >> 4 if self._chip.negative else raw[0] << 4 | raw[1] >> 4
        attached = self._chip.used & ~loose
        if attached == self._biased:
            self._calm_frames = 0
            return False
        self._calm_frames += 1
        if self._biased & loose:
            self._biased &= attached
        elif self._calm_frames > _FRAMES_A_SECOND:
            self._biased = attached
        else:
            return False
        self._calm_frames = 0
        self._chip.set_bias_inputs(self._biased)
        return True

    def _miss(self) -> None:
        copy(self.ring, self._slot_at + 1 + self._position * SAMPLE_BYTES, self._blank, 0, SAMPLE_BYTES)
        self._state[kernels.RUN] = 0
        self.missed = (self.missed + 1) & COUNTER_MASK
        self._advance()

    def _advance(self) -> None:
        self._position += 1
        if self._position < FRAME_SAMPLES:
            return
        self.ring[self._slot_at + _TRIGGERS_AT + 1] = self._mode
        self._slot_at = (self.frame + 1) % self.slots * SLOT_BYTES
        self._clear_slot(self._slot_at)
        self._position = 0
        self.frame += 1

    def _clear_slot(self, at: int) -> None:
        self.ring[at] = self.ring[at + _TRIGGERS_AT] = 0
        copy(self.ring, at + _MOTION_AT, _NO_MOTION, 0, len(_NO_MOTION))
