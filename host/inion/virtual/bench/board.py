"""The ESP32-S3's `machine` and `esp32` modules, wired to the chip as a board file says."""

from .chip import Chip
from .clock import NEVER, Clock, Reset

# The depth of MicroPython's queue of soft interrupts. An edge that finds it full is lost.
_SCHEDULER_DEPTH = 8
# Those that MicroPython offers on an S3. The others are USB, the flash, or not there.
_GPIOS = [pin for pin in range(49) if pin < 19 or pin == 21 or pin > 32]


class Module:
    """Anything with attributes can be imported once it is in `sys.modules`."""

    def __init__(self, **names: object) -> None:
        for name, value in names.items():
            setattr(self, name, value)


class Board:
    """`wiring` holds a board file's names. `guard` wraps an interrupt handler, to run it with the heap locked."""

    def __init__(self, clock: Clock, chip: Chip, wiring: dict, battery_mv: int, guard, report) -> None:
        self.clock = clock
        self.chip = chip
        self.wiring = wiring
        self.battery_mv = battery_mv
        self.guard = guard
        self.report = report
        self.watchdog = clock.timer(self._bite)
        chip.on_drdy = self._on_drdy
        self.power_on()

    def power_on(self) -> None:
        self.handler: tuple | None = None
        self.counter: PCNT | None = None
        self.watchdog.due_ns = NEVER
        self.clock.scheduled.clear()

    def modules(self) -> dict:
        Pin.board = SPI.board = ADC.board = WDT.board = PCNT.board = self
        return {
            "machine": Module(Pin=Pin, SPI=SPI, ADC=ADC, WDT=WDT, freq=_set_frequency),
            "esp32": Module(PCNT=PCNT),
        }

    def _on_drdy(self) -> None:
        if self.counter is not None:
            self.counter.count_edge()
        if self.handler is not None and len(self.clock.scheduled) < _SCHEDULER_DEPTH:
            self.clock.scheduled.append(self.handler)

    def _bite(self) -> None:
        self.report("watchdog")
        raise Reset


def _set_frequency(hz: int) -> None:
    if hz not in (20_000_000, 40_000_000, 80_000_000, 160_000_000, 240_000_000):
        raise ValueError("frequency must be 20MHz, 40MHz, 80Mhz, 160MHz or 240MHz")


class Pin:
    IN, OUT, PULL_UP, IRQ_RISING, IRQ_FALLING = 1, 3, 2, 1, 2
    board: Board

    def __init__(self, number: int, mode: int = -1, pull: int = -1, *, value: "int | None" = None) -> None:
        if number not in _GPIOS and self.board.wiring["CHIP"] == "esp32s3":
            raise ValueError("invalid pin")
        self.number = number
        self._level = 0
        chip, wiring = self.board.chip, self.board.wiring
        self.is_drdy = number == wiring["DRDY_PIN"]
        outputs = {wiring["CS_PIN"]: chip.set_cs, wiring["RESET_PIN"]: chip.set_reset, wiring["LED_PIN"]: self._light}
        self._drive = outputs.get(number) if mode == Pin.OUT else None
        if value is not None:
            self.value(value)

    def value(self, level: "int | None" = None) -> "int | None":
        if level is None:
            return self.board.chip.drdy if self.is_drdy else self._level
        if self._drive is not None:
            self._drive(level)
        self._level = level
        return None

    def irq(self, handler, trigger: int = 3) -> None:
        if self.is_drdy:
            wanted = handler is not None and trigger & Pin.IRQ_FALLING
            self.board.handler = (self.board.guard(handler), self) if wanted else None

    def _light(self, level: int) -> None:
        if level != self._level:
            self.board.report("led", level)


class SPI:
    board: Board

    def __init__(self, bus: int, *, baudrate: int, polarity: int, phase: int, sck: Pin, mosi: Pin, miso: Pin) -> None:
        if bus not in (1, 2):
            raise ValueError("no such SPI bus")
        wiring = self.board.wiring
        wired = (sck.number, mosi.number, miso.number) == (wiring["SCK_PIN"], wiring["MOSI_PIN"], wiring["MISO_PIN"])
        self._understood = wired and (polarity, phase) == (0, 1) and baudrate <= 20_000_000
        self._byte_ns = 8_000_000_000 // baudrate

    def readinto(self, buffer: bytearray, write: int = 0) -> None:
        if self._understood and write == 0 and len(buffer) == 27:
            self.board.chip.read_sample(buffer)
            self.board.clock.now_ns += 27 * self._byte_ns
        else:
            self.write_readinto(bytes((write,)) * len(buffer), buffer)

    def write_readinto(self, sent: bytes, answer: bytearray) -> None:
        if len(sent) != len(answer):
            raise ValueError("buffers must be the same length")
        for i, byte in enumerate(sent):
            self.board.clock.now_ns += self._byte_ns
            answer[i] = self.board.chip.exchange(byte) if self._understood else 0xFF


class ADC:
    ATTN_11DB = 3
    board: Board

    def __init__(self, pin: Pin, *, atten: int = 0) -> None:
        if not 1 <= pin.number <= 20 and self.board.wiring["CHIP"] == "esp32s3":
            raise ValueError("invalid pin")
        self._wired = pin.number == self.board.wiring["BATTERY_PIN"]
        self._range_uv = 3_100_000 if atten == ADC.ATTN_11DB else 950_000

    def read_uv(self) -> int:
        at_pin_uv = self.board.battery_mv * 10 * self.board.wiring["BATTERY_DIVIDER_PERCENT"]
        return min(at_pin_uv, self._range_uv) if self._wired else 0


class WDT:
    board: Board

    def __init__(self, *, timeout: int) -> None:
        self._timeout_ns = timeout * 1_000_000
        self.board.report("watchdog_set", timeout)
        self.feed()

    def feed(self) -> None:
        self.board.watchdog.due_ns = self.board.clock.now_ns + self._timeout_ns


class PCNT:
    INCREMENT = 1
    board: Board

    def __init__(self, unit: int, *, pin: Pin, falling: int, max: int, filter: int = 0) -> None:
        if not (0 <= unit < 4 and 0 < max <= 32767 and 0 <= filter <= 1023):
            raise ValueError("invalid PCNT setting")
        # An unread DRDY is high for only four chip clocks: 156 periods of the filter's 80 MHz.
        self._counts = pin.is_drdy and falling == PCNT.INCREMENT and filter < 156
        self._max = max
        self._value = 0

    def start(self) -> None:
        self.board.counter = self if self._counts else None

    def count_edge(self) -> None:
        self._value = (self._value + 1) % self._max

    def value(self, reset: "int | None" = None) -> int:
        value = self._value
        if reset == 0:
            self._value = 0
        return value
