"""The inner loops, as viper machine code.

Viper's int is the machine word, and a ptr32 load is signed on a 32-bit board but not on a 64-bit host. So every
value that is stored here is non-negative, and every value that is computed fits 31 bits.
"""

import micropython
from micropython import const

TYPE_CHECKING = const(0)
if TYPE_CHECKING:
    # Viper turns any buffer into a pointer, which the stubs' own types do not allow.
    from typing import Any as ptr8
    from typing import Any as ptr32

# The bytes that end each sample, in order. Each has a bit for each channel. The headset tells the host these names.
FLAGS = ("clipped", "lead_off", "flat", "step", "extreme")

# The words of `check_sample`'s state: shared ones first, then CHANNEL_WORDS for each channel.
NOTCH_Q8 = const(0)
RUN = const(1)
CHANNEL_COUNT = const(2)
# 1 if the electrodes are on the chip's negative inputs.
NEGATIVE = const(3)
# 0.1 s within one count of a level is flat. The amplifier's own noise spans over 15 counts at every gain.
FLAT_SAMPLES = const(4)
# The baseline follows the electrode's offset with a time constant of 2 ** this samples (0.6 Hz).
BASELINE_SHIFT = const(5)
FIRST_CHANNEL = const(6)
CHANNEL_WORDS = const(9)
INPUT = const(0)
_PREVIOUS = const(1)
_BEFORE_PREVIOUS = const(2)
_NOTCHED = const(3)
_BASELINE = const(4)
_FLAT_LEVEL = const(5)
_FLAT_RUN = const(6)
STEP_LIMIT = const(7)
EXTREME_LIMIT = const(8)

# The last 0.1 % of the range: an overdriven modulator does not always reach the rail.
_CLIP_MARGIN = const(8192)


@micropython.viper
def check_sample(raw: ptr8, state: ptr32, out: ptr8, at: int):
    """Write the chip's 27 bytes to `out[at:]` as one sample: electrode less reference, and what is wrong with it."""
    negative = state[NEGATIVE]
    inputs_off = (raw[negative] << 4) | (raw[negative + 1] >> 4)
    flat_samples = state[FLAT_SAMPLES]
    shift = state[BASELINE_SHIFT]
    end = 1 << state[CHANNEL_COUNT]
    notch_q8 = state[NOTCH_Q8]
    run = state[RUN]
    clipped = 0
    lead_off = 0
    flat = 0
    step = 0
    extreme = 0
    words = FIRST_CHANNEL
    bit = 1
    while bit < end:
        source = state[words + INPUT]
        if (inputs_off >> source) & 1:
            lead_off |= bit
        source = 3 * source + 3
        level = ((raw[source] ^ 0x80) << 16) | (raw[source + 1] << 8) | raw[source + 2]  # offset binary
        if negative:
            level = 0x1000000 - level
            level -= level >> 24  # the lowest count has no opposite
        out[at] = ((level >> 16) & 0xFF) ^ 0x80
        out[at + 1] = (level >> 8) & 0xFF
        out[at + 2] = level & 0xFF
        at += 3

        if level < _CLIP_MARGIN or level > 0xFFFFFF - _CLIP_MARGIN:
            clipped |= bit

        change = level - state[words + _FLAT_LEVEL]
        if change > 1 or change < -1 or run == 0:
            state[words + _FLAT_LEVEL] = level
            state[words + _FLAT_RUN] = 1
        elif state[words + _FLAT_RUN] < flat_samples - 1:
            state[words + _FLAT_RUN] = state[words + _FLAT_RUN] + 1
        else:
            flat |= bit

        # x[n] - 2 cos(w) x[n-1] + x[n-2] has a zero at the mains frequency. Twenty bits leave room for the product.
        level >>= 4
        previous = state[words + _PREVIOUS]
        notched = (((level + state[words + _BEFORE_PREVIOUS]) << 8) + (1 << 29) - notch_q8 * previous) >> 8
        if run < 3:
            # The filter still holds samples from before a break.
            state[words + _BASELINE] = notched << shift
        else:
            change = notched - state[words + _NOTCHED]
            limit = state[words + STEP_LIMIT]
            if change > limit or 0 - change > limit:
                step |= bit
            baseline = state[words + _BASELINE]
            change = notched - (baseline >> shift)
            limit = state[words + EXTREME_LIMIT]
            if change > limit or 0 - change > limit:
                extreme |= bit
            state[words + _BASELINE] = baseline + change
        state[words + _BEFORE_PREVIOUS] = previous
        state[words + _PREVIOUS] = level
        state[words + _NOTCHED] = notched
        words += CHANNEL_WORDS
        bit <<= 1

    if run < 3:
        state[RUN] = run + 1
    out[at] = clipped
    out[at + 1] = lead_off
    out[at + 2] = flat
    out[at + 3] = step
    out[at + 4] = extreme


@micropython.viper
def copy(out: ptr8, at: int, source: ptr8, source_at: int, count: int):
    """A slice assignment would allocate."""
    for i in range(count):
        out[at + i] = source[source_at + i]


@micropython.viper
def xor_block(out: ptr8, at: int, block: ptr8):
    for i in range(16):
        out[at + i] = out[at + i] ^ block[i]


@micropython.viper
def difference(one: ptr8, at: int, other: ptr8, count: int) -> int:
    """Zero if `one[at:]` starts as `other` does. It takes the same time wherever they differ."""
    bits = 0
    for i in range(count):
        bits |= one[at + i] ^ other[i]
    return bits
