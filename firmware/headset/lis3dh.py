"""The optional ST LIS3DH accelerometer: one reading a frame, and whether the head is moving.

It is on I2C, and not on the ADS1299's SPI bus as on a Cyton. The two chips need different SPI modes, and MicroPython
changes an ESP32's mode by freeing the bus and making it again.
"""

from array import array
from time import ticks_diff, ticks_ms

import board
from machine import I2C, Pin
from micropython import const

# What it adds to a frame: a byte for each flag, with a bit for each sample, then a 16-bit count for each channel.
FRAME_FLAGS = ("movement",)
CHANNELS = [{"name": "Accel" + axis, "kind": "accelerometer", "unit": "g", "step": 0.000125} for axis in "XYZ"]
# The chip leaves a count's low four bits clear, so it never gives this one.
NO_READING = b"\0" + b"\x7f\xff" * 3

_ADDRESSES = (0x18, 0x19)  # as SA0 is low or high
_WHO_AM_I = const(0x0F)
_CTRL_REG1 = const(0x20)
_CTRL_REG4 = const(0x23)
# STATUS_REG, with the bit that makes a read go on through the six output registers.
_STATUS_AND_OUTPUTS = const(0xA7)
_ID = const(0x33)
_NEW_DATA = const(0x08)
# Three axes at 100 Hz, so that every frame has a new reading.
_RUNNING = const(0x57)
_POWERED_DOWN = const(0x00)
# Both bytes of a count from one reading, ±4 g, and 12 bits. A count is then 1/8 mg.
_SCALE = const(0x98)
_COUNTS_PER_MG = const(8)
# In 12 bits the chip takes seven readings to turn on, and one more allows for its clock.
_TURN_ON_MS = const(80)


class Lis3dh:
    """It is not `working` once it fails to answer or loses its settings. The EEG goes on, and `start` tries again."""

    def __init__(self, sda: int, scl: int, frames_a_second: int) -> None:
        self.working = False
        # A read takes 0.25 ms. The timeout keeps a stuck line from costing a sample.
        self._bus = I2C(0, sda=Pin(sda), scl=Pin(scl), freq=400_000, timeout=1000)
        self._address = _ADDRESSES[0]
        self._answers = self._has_baseline = self._is_turning_on = False
        self._started_ms = 0
        self._raw = bytearray(7)
        self._one = bytearray(1)
        self._baselines = array("i", (0, 0, 0))
        self._limit = board.MOVEMENT_MG * _COUNTS_PER_MG
        # The baseline follows the head's tilt in a quarter of a second. An electrode takes twice that to settle.
        self._baseline_frames = frames_a_second // 4
        self._settling_frames = frames_a_second // 2
        self._frames_left = 0

    def start(self) -> bool:
        """False if no LIS3DH answers."""
        for address in _ADDRESSES:
            try:
                self._bus.readfrom_mem_into(address, _WHO_AM_I, self._one)
                if self._one[0] == _ID:
                    self._address = address
                    self._write(_CTRL_REG4, _SCALE)
                    self._write(_CTRL_REG1, _RUNNING)
                    if not self.working:
                        self._is_turning_on, self._started_ms = True, ticks_ms()
                    self.working = self._answers = True
                    return True
            except OSError:
                pass
        return False

    def stop(self) -> None:
        self.working = self._answers = self._has_baseline = False
        try:
            self._write(_CTRL_REG1, _POWERED_DOWN)
        except OSError:
            return

    def read_into(self, frame: bytearray, at: int) -> None:
        """Write over NO_READING at `frame[at:]`, if there is a new reading. Allocates nothing."""
        if not self._answers or (self._is_turning_on and ticks_diff(ticks_ms(), self._started_ms) < _TURN_ON_MS):
            return
        self._is_turning_on = False
        raw = self._raw
        try:
            self._bus.readfrom_mem_into(self._address, _STATUS_AND_OUTPUTS, raw)
        except OSError:
            self._answers = False
            raw[0] = 0
        self.working = raw[0] & _NEW_DATA != 0
        if not self.working:
            return
        for axis in range(3):
            frame[at + 1 + 2 * axis] = high = raw[2 + 2 * axis]
            frame[at + 2 + 2 * axis] = low = raw[1 + 2 * axis] & 0xF0
            level = (high ^ 0x80) << 8 | low
            baseline = self._baselines[axis] if self._has_baseline else level
            if abs(level - baseline) > self._limit:
                self._frames_left = self._settling_frames
            self._baselines[axis] = baseline + (level - baseline) // self._baseline_frames
        self._has_baseline = True
        if self._frames_left:
            self._frames_left -= 1
            frame[at] = 0xFF

    def _write(self, register: int, value: int) -> None:
        self._one[0] = value
        self._bus.writeto_mem(self._address, register, self._one)
