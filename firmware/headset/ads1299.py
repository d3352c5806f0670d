"""The TI ADS1299, register by register. Values and waits are from its data sheet, SBAS499C.

Every register is read back as it is written. The lead-off current is set and confirmed before any electrode is
connected to it, and a register that will not hold its value resets the chip, which turns every current off.
"""

from time import sleep_ms, sleep_us

import board
from machine import SPI, Pin
from micropython import const

RAW_BYTES = const(27)
# The input multiplexer's settings, the low bits of CHnSET.
ELECTRODES = const(0)
SHORTED = const(1)
TEST_SIGNAL = const(5)

START = const(0x08)
_WAKEUP = const(0x02)
_STANDBY = const(0x04)
_RESET = const(0x06)
_STOP = const(0x0A)
_RDATAC = const(0x10)
_SDATAC = const(0x11)
_RREG = const(0x20)
_WREG = const(0x40)

_ID = const(0x00)
_CONFIG1 = const(0x01)
_CONFIG2 = const(0x02)
_CONFIG3 = const(0x03)
_LOFF = const(0x04)
_CH1SET = const(0x05)
_BIAS_SENSP = const(0x0D)
_BIAS_SENSN = const(0x0E)
_LOFF_SENSP = const(0x0F)
_LOFF_SENSN = const(0x10)
_LOFF_FLIP = const(0x11)
_MISC1 = const(0x15)
_CONFIG4 = const(0x17)

# CONFIG3: the internal reference and the bias drive around mid-supply, or neither.
_ANALOG_ON = const(0xEC)
_ANALOG_OFF = const(0x60)
# LOFF: 6 nA either way. Direct current trips a comparator at 95 % of the supply, and 31.25 Hz measures impedance.
_DIRECT_6_NA = const(0x00)
_ALTERNATING_6_NA = const(0x02)
_OFF_AND_SHORTED = const(0x81)

_GAINS = (1, 2, 4, 6, 8, 12, 24)
# A sample takes 0.1 ms, and a byte takes the four chip clocks that a command needs to be decoded.
_SPI_HZ = const(2_000_000)
# The chip's short waits are 2 or 4 clocks, 2 µs at most. But the ESP32's `sleep_us` returns at once below 5 µs.
_PAUSE_US = const(10)


def channel_gains() -> list[int]:
    """The board file gives one gain for all the channels, or one for each."""
    return [board.GAIN] * len(board.CHANNELS) if isinstance(board.GAIN, int) else list(board.GAIN)


class Ads1299:
    """`inputs` are the board's, counted from 0, and `used` has a bit for each."""

    def __init__(self) -> None:
        # The internal oscillator, power on, and conversions started by command.
        for number, level in ((board.CLKSEL_PIN, 1), (board.PWDN_PIN, 1), (board.START_PIN, 0)):
            if number is not None:
                Pin(number, Pin.OUT, value=level)
        self._cs = Pin(board.CS_PIN, Pin.OUT, value=1)
        self._reset = Pin(board.RESET_PIN, Pin.OUT, value=1)
        self.drdy = Pin(board.DRDY_PIN, Pin.IN, Pin.PULL_UP)
        self._spi = SPI(
            board.SPI_BUS,
            baudrate=_SPI_HZ,
            polarity=0,
            phase=1,
            sck=Pin(board.SCK_PIN),
            mosi=Pin(board.MOSI_PIN),
            miso=Pin(board.MISO_PIN),
        )
        self._one = bytearray(1)
        self._three = bytearray(3)
        self.inputs = [number - 1 for _, number in board.CHANNELS]
        self.used = sum(1 << number for number in self.inputs)
        # With the reference on SRB2, the electrodes are on the negative inputs.
        self.negative = board.REFERENCE == "SRB2"

    def power_up(self) -> int:
        """Reset the chip and turn its reference on. Returns its ID register."""
        sleep_ms(500)  # 2^18 clocks are 128 ms; the rest is for VCAP1's 100 µF to pass 1.1 V
        self.command(_WAKEUP)  # only the ESP32 may have restarted, with the chip still in standby
        self.pulse_reset()
        self.wake()
        return self.read(_ID)

    def pulse_reset(self) -> None:
        self._reset.value(0)
        sleep_us(_PAUSE_US)
        self._reset.value(1)
        sleep_us(20)  # 18 clocks
        self.command(_SDATAC)  # it wakes in RDATAC, where it ignores register commands

    def wake(self) -> None:
        self.command(_WAKEUP)
        self.write(_CONFIG3, _ANALOG_ON)
        sleep_ms(150)

    def start(self, source: int, rate_hz: int) -> bool:
        """Convert ELECTRODES, SHORTED or TEST_SIGNAL. False, with the chip reset, if a register does not read back."""
        self.stop()
        worn = self.used if source == ELECTRODES else 0
        on_negative = worn if self.negative else 0
        on_positive = worn ^ on_negative
        settings = [_OFF_AND_SHORTED] * 8
        for number, gain in zip(self.inputs, channel_gains()):
            settings[number] = _GAINS.index(gain) << 4 | (0x08 if on_negative else 0) | source  # 0x08 joins SRB2
        registers = [
            (_CONFIG1, 0x95 if rate_hz == 500 else 0x96),
            (_CONFIG2, 0xD0 if source == TEST_SIGNAL else 0xC0),
            (_CONFIG3, _ANALOG_ON),
            (_LOFF, _DIRECT_6_NA),
            (_LOFF_FLIP, 0),
        ]
        registers += [(_CH1SET + number, setting) for number, setting in enumerate(settings)]
        registers += [
            (_MISC1, 0x20 if on_positive else 0),  # every input against SRB1
            (_CONFIG4, 0x02 if worn else 0),  # lead-off comparators
            (_BIAS_SENSP, worn),
            (_BIAS_SENSN, worn),
            (_LOFF_SENSP, on_positive),
            (_LOFF_SENSN, on_negative),
        ]
        if not all(self._set(address, value) for address, value in registers):
            return False
        self.command(START)
        self.command(_RDATAC)
        return True

    def set_alternating(self, on: bool) -> None:
        """Change the lead-off current between two conversions. Allocates nothing."""
        self.command(_SDATAC)
        self._set(_LOFF, _ALTERNATING_6_NA if on else _DIRECT_6_NA)
        self.command(_RDATAC)

    def set_bias_inputs(self, inputs: int) -> None:
        """Choose, between two conversions, the inputs whose mean the bias drive cancels. Allocates nothing."""
        self.command(_SDATAC)
        if self._set(_BIAS_SENSP, inputs):
            self._set(_BIAS_SENSN, inputs)
        self.command(_RDATAC)

    def holds_settings(self) -> bool:
        """Whether it answers, and has not been reset. Follow it with `resume`. Allocates nothing."""
        self.command(_SDATAC)
        return self.read(_CONFIG3) == _ANALOG_ON

    def resume(self) -> None:
        """Have it put each conversion on its output again."""
        self.command(_RDATAC)

    def stop(self) -> None:
        self.command(_SDATAC)
        self.command(_STOP)

    def stand_by(self) -> None:
        """No current, no bias drive and no conversions, until `wake`."""
        self.stop()
        self._set(_LOFF_SENSP, 0)
        self._set(_LOFF_SENSN, 0)
        self._set(_CONFIG3, _ANALOG_OFF)
        self.command(_STANDBY)

    def read_into(self, raw: bytearray) -> bool:
        """Fetch the latest conversion. False if its status word does not start with 1100, as every true one does."""
        self._cs.value(0)
        self._spi.readinto(raw, 0)
        self._cs.value(1)
        return raw[0] & 0xF0 == 0xC0

    def command(self, opcode: int) -> None:
        self._one[0] = opcode
        self._transfer(self._one)

    def write(self, address: int, value: int) -> None:
        self._register(_WREG | address, value)

    def read(self, address: int) -> int:
        value = self._register(_RREG | address, 0)
        # CONFIG3's lowest bit is a status, which cannot be written.
        return value & 0xFE if address == _CONFIG3 else value

    def _set(self, address: int, value: int) -> bool:
        for _ in range(2):
            self.write(address, value)
            if self.read(address) == value:
                return True
        self.command(_RESET)
        self.pulse_reset()
        return False

    def _register(self, opcode: int, value: int) -> int:
        buffer = self._three
        buffer[0] = opcode
        buffer[1] = 0
        buffer[2] = value
        self._transfer(buffer)
        return buffer[2]

    def _transfer(self, buffer: bytearray) -> None:
        self._cs.value(0)
        self._spi.write_readinto(buffer, buffer)
        sleep_us(_PAUSE_US)  # a command is lost if CS rises before it has been decoded
        self._cs.value(1)
        sleep_us(_PAUSE_US)
