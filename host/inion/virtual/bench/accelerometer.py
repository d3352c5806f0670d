"""A LIS3DH at the level of its registers, on MicroPython's `machine.I2C`.

The fields, rates and sensitivities are those of ST's own driver (lis3dh_reg.h and lis3dh_reg.c). The turn-on time and
the self-test's force are from the data sheet (DocID17530 Rev 2, section 3.2).
"""

from .clock import Clock
from .runtime import Interpreter

_ADDRESS = 0x19  # SA0 has a pull-up
_WHO_AM_I, _CTRL_REG1, _CTRL_REG4, _STATUS_REG, _OUT_X_L = 0x0F, 0x20, 0x23, 0x27, 0x28
_RATES_HZ = (0, 1, 10, 25, 50, 100, 200, 400, 1620, 1344, 0, 0, 0, 0, 0, 0)
_LOW_POWER = 0x08  # in CTRL_REG1
_BIG_ENDIAN, _HIGH_RESOLUTION, _SELF_TEST = 0x40, 0x08, 0x06  # in CTRL_REG4
# ST does not say what the chip gives while it turns on. Here it announces readings, which rise to their true size.
_TURN_ON_READINGS = 7
_SELF_TEST_MG = 300  # a guess at its size
# For each full scale, in the 12 bits of high resolution.
_MG_PER_DIGIT = (1, 2, 4, 12)
_ENODEV = 19
# In a row of the signal, the count that stands for no reading.
_NO_READING = 0x7FFF


class Accelerometer:
    """`felt` holds the three axes as 16-bit counts of 1/8 mg, and `shake_mg` is added to the first."""

    def __init__(self, clock: Clock, interpreter: Interpreter, report) -> None:
        self.felt = b"\0\0\0\0\x1f\x40"
        self.shake_mg = 0.0
        self.is_connected = True
        self._clock = clock
        self._interpreter = interpreter
        self._report = report
        self._bit_ns = 0
        self._is_wired = False
        self.power_on()

    def power_on(self) -> None:
        self._registers = bytearray(0x80)
        self._registers[_WHO_AM_I], self._registers[_CTRL_REG1] = 0x33, 0x07
        self._read_ns = self._changed_ns = self._clock.now_ns

    def bus(self, number: int, *, sda, scl, freq: int, timeout: int = 50_000) -> "Accelerometer":
        """Stands in for `machine.I2C`."""
        if number not in (0, 1):
            raise ValueError("no such I2C bus")
        self._is_wired = (sda.name, scl.name) == ("ACCEL_SDA_PIN", "ACCEL_SCL_PIN") and freq <= 400_000
        self._bit_ns = 1_000_000_000 // freq
        return self

    def readfrom_mem_into(self, address: int, register: int, buffer: bytearray) -> None:
        was_locked = self._interpreter.leave_firmware()
        try:
            self._transfer(address, 3 + len(buffer))
            buffer[:] = self._read(register, len(buffer))
        finally:
            self._interpreter.enter_firmware(was_locked)

    def writeto_mem(self, address: int, register: int, data: bytes) -> None:
        self._transfer(address, 2 + len(data))
        self._report("accelerometer_written", register, data[-1])
        if _CTRL_REG1 <= register < _STATUS_REG and self._registers[register] != data[-1]:
            self._registers[register], self._changed_ns = data[-1], self._clock.now_ns

    def _read(self, register: int, count: int) -> bytes:
        self._convert()
        # Without the top bit, every byte comes from the same register.
        places = [(register & 0x7F) + i * (register >> 7) for i in range(count)]
        data = bytes(self._registers[place] for place in places)
        if _OUT_X_L + 5 in places:
            self._registers[_STATUS_REG], self._read_ns = 0, self._clock.now_ns
        return data

    def _transfer(self, address: int, byte_count: int) -> None:
        answers = self._is_wired and self.is_connected and address == _ADDRESS
        # The driver's own work is a guess.
        self._clock.now_ns += 9 * (byte_count if answers else 1) * self._bit_ns + 100_000
        if not answers:
            raise OSError(_ENODEV)

    def _convert(self) -> None:
        control, scale = self._registers[_CTRL_REG1], self._registers[_CTRL_REG4]
        rate_hz = _RATES_HZ[control >> 4]
        counts = [((self.felt[at] ^ 0x80) << 8 | self.felt[at + 1]) - 0x8000 for at in (0, 2, 4)]
        if (self._clock.now_ns - self._read_ns) * rate_hz < 1_000_000_000 or _NO_READING in counts:
            return
        self._registers[_STATUS_REG] = 0x0F
        turn_on_ns = (_TURN_ON_READINGS if scale & _HIGH_RESOLUTION else 1) * 1_000_000_000 // rate_hz
        settled = min(1, (self._clock.now_ns - self._changed_ns) / turn_on_ns)
        for axis, count in enumerate(counts):
            mg = settled * (count / 8 + (self.shake_mg if axis == 0 else 0))
            mg += _SELF_TEST_MG if scale & _SELF_TEST else 0
            digits = max(-2048, min(2047, round(mg / _MG_PER_DIGIT[scale >> 4 & 3]))) * (control >> axis & 1)
            # Left-justified: 8 bits in low power, 12 in high resolution, and otherwise 10.
            word = digits << 4 & (0xFF00 if control & _LOW_POWER else 0xFFF0 if scale & _HIGH_RESOLUTION else 0xFFC0)
            order = "big" if scale & _BIG_ENDIAN else "little"
            self._registers[_OUT_X_L + 2 * axis : _OUT_X_L + 2 * axis + 2] = word.to_bytes(2, order)
