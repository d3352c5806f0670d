"""The TI ADS1299, register by register. Values and waits are from its data sheet, SBAS499C."""

from time import sleep_ms, sleep_us

import board
from machine import SPI, Pin
from micropython import const

RAW_BYTES = const(27)
# The input multiplexer's settings, the low bits of CHnSET.
ELECTRODES = const(0)
SHORTED = const(1)
TEST_SIGNAL = const(5)

_START = const(0x08)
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
_MISC1 = const(0x15)
_CONFIG4 = const(0x17)

_GAINS = (1, 2, 4, 6, 8, 12, 24)
# A sample takes 0.1 ms of its 4, and a byte takes the four chip clocks that a command needs to be decoded.
_SPI_HZ = const(2_000_000)
# The chip's short waits are 2 or 4 clocks, 2 µs at most. But the ESP32's `sleep_us` returns at once below 5 µs.
_PAUSE_US = const(10)


class Ads1299:
    def __init__(self) -> None:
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
        self.inputs = [number - 1 for _, number in board.CHANNELS]

    def power_up(self) -> int:
        """Reset the chip and turn its reference on. Returns its ID register."""
        sleep_ms(500)  # 2^18 clocks are 128 ms; the rest is for VCAP1's 100 µF to pass 1.1 V
        self._reset.value(0)
        sleep_us(_PAUSE_US)
        self._reset.value(1)
        sleep_us(20)  # 18 clocks
        self._send(_SDATAC)  # it wakes in RDATAC, where it ignores register commands
        self._write(_CONFIG3, 0xEC)  # internal reference, and the bias drive around mid-supply
        sleep_ms(150)
        return self._send(_RREG | _ID, 0, 0)

    def start(self, source: int) -> bool:
        """Convert ELECTRODES, SHORTED or TEST_SIGNAL. False if a register does not read back as it was written."""
        self.stop()
        used = sum(1 << number for number in self.inputs)
        worn = used if source == ELECTRODES else 0
        setting = _GAINS.index(board.GAIN) << 4 | source
        registers = [(_CH1SET + i, setting if used >> i & 1 else 0x81) for i in range(8)]  # 0x81: off and shorted
        registers += [
            (_CONFIG1, 0x96),  # 250 Hz
            (_CONFIG2, 0xD0 if source == TEST_SIGNAL else 0xC0),
            (_LOFF, 0x00),  # 6 nA of direct current, tripping at 95 % of the supply
            (_BIAS_SENSP, worn),
            (_BIAS_SENSN, worn),
            (_LOFF_SENSP, worn),
            (_MISC1, 0x20 if worn else 0),  # every input against SRB1
            (_CONFIG4, 0x02 if worn else 0),  # lead-off comparators
        ]
        for address, value in registers:
            self._write(address, value)
        held = all(self._send(_RREG | address, 0, 0) == value for address, value in registers)
        self._send(_START)
        self._send(_RDATAC)
        return held

    def stop(self) -> None:
        self._send(_SDATAC)
        self._send(_STOP)

    def read_into(self, raw: bytearray) -> bool:
        """Fetch the latest conversion. False if its status word does not start with 1100, as every true one does."""
        self._cs.value(0)
        self._spi.readinto(raw, 0)
        self._cs.value(1)
        return raw[0] & 0xF0 == 0xC0

    def _write(self, address: int, value: int) -> None:
        self._send(_WREG | address, 0, value)

    def _send(self, *command: int) -> int:
        """Returns the last byte that the chip answered."""
        answer = bytearray(len(command))
        self._cs.value(0)
        self._spi.write_readinto(bytes(command), answer)
        sleep_us(_PAUSE_US)  # a command is lost if CS rises before it has been decoded
        self._cs.value(1)
        sleep_us(_PAUSE_US)
        return answer[-1]
