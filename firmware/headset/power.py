"""When the amplifier runs: not when nobody has come for a long time, and not on a flat cell."""

from time import ticks_diff, ticks_ms

import board
import machine
from micropython import const

from .ads1299 import Ads1299
from .diagnosis import Diagnosis
from .radio import Radio
from .sampler import Sampler

CPU_HZ = const(240_000_000)
# The least at which Bluetooth works.
_STANDBY_CPU_HZ = const(80_000_000)
# Below this a 3.3 V regulator drops out, and the amplifier's supply sags with each burst of the radio.
_FLAT_MV = const(3350)
# No cell reads this low, as its protection circuit would have cut it off. The board is on USB with none fitted.
_NO_CELL_MV = const(2500)
# Time for the host to fetch the last frames and the reason.
_FAREWELL_MS = const(20_000)
# It then looks this often whether the cell has been charged.
_SLEEP_MS = const(600_000)
_SILENT_CHIP_MS = const(2000)


class Power:
    """`standby` is true while the amplifier is off for want of a host."""

    def __init__(self, chip: Ads1299, sampler: Sampler, radio: Radio, diagnosis: Diagnosis) -> None:
        self.standby = False
        self._chip = chip
        self._sampler = sampler
        self._radio = radio
        self._diagnosis = diagnosis
        self._used_ms = self._sampled_ms = self._flat_ms = ticks_ms()
        self._frame = 0

    def wake(self) -> None:
        machine.freq(CPU_HZ)
        self.standby = self._radio.slowly = False
        self._chip.wake()
        if not self._sampler.start():
            raise OSError("the ADS1299's registers did not read back")
        self._used_ms = self._sampled_ms = ticks_ms()

    def check(self, in_use: bool, battery_mv: int) -> None:
        """Call it a few times a second. It raises if the chip has stopped, so that the board restarts."""
        now_ms = ticks_ms()
        if in_use:
            self._used_ms = now_ms
        if self._diagnosis.battery_flat:
            if ticks_diff(now_ms, self._flat_ms) > _FAREWELL_MS:
                machine.deepsleep(_SLEEP_MS)
        elif _NO_CELL_MV < battery_mv < _FLAT_MV:
            if not self.standby:
                self._sampler.stop()
            self.standby = False
            self._flat_ms = now_ms
            self._diagnosis.battery_flat = self._diagnosis.changed = True
        elif self._sampler.running:
            self._watch_chip()
            if self._sampler.accelerometer and not self._sampler.accelerometer.working:
                self._sampler.accelerometer.start()
            if 0 < board.STANDBY_MINUTES * 60_000 < ticks_diff(now_ms, self._used_ms):
                self._sampler.stop()
                self.standby = self._radio.slowly = True
                machine.freq(_STANDBY_CPU_HZ)

    def _watch_chip(self) -> None:
        """A dip in its supply resets the chip, and so does a register that will not hold its value."""
        if self._sampler.chip_failed:
            raise OSError("the ADS1299 gives no sound samples")
        if self._sampler.frame != self._frame:
            self._frame = self._sampler.frame
            self._sampled_ms = ticks_ms()
        elif ticks_diff(ticks_ms(), self._sampled_ms) > _SILENT_CHIP_MS:
            raise OSError("the ADS1299 stopped converting")
