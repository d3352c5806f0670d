"""The power-up test of the amplifier: its ID, its internal square wave, and its noise with the inputs shorted."""

from time import sleep_us, ticks_diff, ticks_ms

from micropython import const

from .ads1299 import RAW_BYTES, SHORTED, TEST_SIGNAL, Ads1299, channel_gains

# Bits of `SelfTest.failures`.
NO_CHIP = const(1)
NO_SAMPLES = const(2)
BAD_REGISTERS = const(4)
BAD_TEST_SIGNAL = const(8)
NOISY = const(16)
NO_ACCELEROMETER = const(32)

# The square wave is ±1.875 mV, and a little over half of its 256-sample period shows both levels.
_TEST_NV = const(3_750_000)
_TEST_SAMPLES = const(160)
_NOISE_SAMPLES = const(125)


class SelfTest:
    """Runs when it is made. Spans are peak to peak for each channel, and empty where they were not measured."""

    def __init__(self, chip: Ads1299) -> None:
        self.test_span_nv: list[int] = []
        self.noise_span_nv: list[int] = []
        self.failures = 0
        self.chip_id = chip.power_up()
        if self.chip_id & 0x1F != 0x1E:
            self.failures = NO_CHIP
            return
        self.test_span_nv = self._spans_nv(chip, TEST_SIGNAL, _TEST_SAMPLES)
        if any(abs(span - _TEST_NV) > _TEST_NV // 10 for span in self.test_span_nv):
            self.failures |= BAD_TEST_SIGNAL
        self.noise_span_nv = self._spans_nv(chip, SHORTED, _NOISE_SAMPLES)
        # About three times the data sheet's typical noise, which is 1 µV at gain 24 and 9 µV at gain 1.
        if any(span > 2000 + 24_000 // gain for span, gain in zip(self.noise_span_nv, channel_gains())):
            self.failures |= NOISY
        chip.stop()

    def _spans_nv(self, chip: Ads1299, source: int, count: int) -> list[int]:
        if not chip.start(source, 250):
            self.failures |= BAD_REGISTERS
            return []
        raw = bytearray(RAW_BYTES)
        lows = [1 << 24] * len(chip.inputs)
        highs = [0] * len(chip.inputs)
        for _ in range(count):
            if not _await_sample(chip) or not chip.read_into(raw):
                self.failures |= NO_SAMPLES
                return []
            for channel, number in enumerate(chip.inputs):
                at = 3 + 3 * number
                level = (raw[at] ^ 0x80) << 16 | raw[at + 1] << 8 | raw[at + 2]
                lows[channel] = min(lows[channel], level)
                highs[channel] = max(highs[channel], level)
        # A count is 4.5 V / 2^23 = 536 nV at gain 1. The cap keeps a wild span within 32 bits.
        return [min((highs[i] - lows[i]) * 536 // gain, 1_000_000_000) for i, gain in enumerate(channel_gains())]


def _await_sample(chip: Ads1299) -> bool:
    started_ms = ticks_ms()
    while chip.drdy.value():
        if ticks_diff(ticks_ms(), started_ms) > 100:
            return False
        sleep_us(500)
    return True
