"""The ESP32-S3's `machine` module and pulse counters, wired to the chip as a board file says."""

from binascii import hexlify

from .chip import Chip
from .clock import NEVER, Clock, Reset
from .runtime import Interpreter, Module

POWER_ON, _HARD_RESET, _WATCHDOG, _DEEP_SLEEP = 1, 2, 3, 4
_SERIAL_NUMBER = b"\x34\x85\x18\x0a\xb1\x2c"
# The depth of MicroPython's queue of soft interrupts. An edge that finds it full is lost.
_SCHEDULER_DEPTH = 8
# Those that MicroPython offers on an S3. The others are USB, the flash, or not there.
_GPIOS = [pin for pin in range(49) if pin < 19 or pin == 21 or pin > 32]
# The level that each of the chip's control pins needs, where a GPIO has it in place of a strap.
_CONTROLS = {"PWDN_PIN": 1, "CLKSEL_PIN": 1, "START_PIN": 0}


class Board:
    """`wiring` holds a board file's names, and `triggers` the moments of rising edges, in rows of the signal."""

    def __init__(self, clock: Clock, chip: Chip, wiring: dict, interpreter: Interpreter, report) -> None:
        self.clock = clock
        self.chip = chip
        self.wiring = wiring
        self.interpreter = interpreter
        self.report = report
        self.battery_mv = 0
        self.triggers = []
        self.pulses_ns = []
        self.names = {pin: name for name, pin in wiring.items() if name.endswith("_PIN") and pin is not None}
        self.watchdog = clock.timer(self._bite)
        self._rtc_memory = b""
        self._trigger_count = 0
        chip.on_drdy = self._on_drdy
        chip.on_write = lambda address, value: report("written", address, value)
        chip.on_change = self._on_chip_change
        self.power_on(POWER_ON)

    def power_on(self, cause: int) -> None:
        """The chip and the clock's memory outlive any reset but a loss of power."""
        self.cause = cause
        self.handler: tuple | None = None
        self.counter: PCNT | None = None
        # For each GPIO, [mode, pull, level].
        self.pads = {pin: [Pin.IN, None, 0] for pin in range(49)}
        self.chip.unset = {name for name in _CONTROLS if self.wiring.get(name) is not None}
        self.watchdog.due_ns = NEVER
        self.clock.scheduled.clear()
        self.clock.halted = False
        if cause == POWER_ON:
            self._rtc_memory = b""
            self.chip.power_on()

    def reset(self, cause: int, off_us: int = 0) -> None:
        self.clock.halted = True
        raise Reset(cause, off_us)

    def modules(self) -> dict:
        Pin.board = SPI.board = ADC.board = WDT.board = PCNT.board = self
        machine = Module(
            Pin=Pin,
            SPI=SPI,
            ADC=ADC,
            WDT=WDT,
            RTC=lambda: Module(memory=self._memory),
            freq=self._set_frequency,
            deepsleep=self._deep_sleep,
            reset=lambda: self.reset(_HARD_RESET),
            reset_cause=lambda: self.cause,
            unique_id=lambda: _SERIAL_NUMBER,
        )
        return {"machine": machine}

    def drive(self, name: "str | None", level: int) -> None:
        """It must not allocate for CS, which the firmware drives with its heap locked."""
        if self.clock.halted:
            return
        if name == "CS_PIN":
            self.chip.set_cs(level)
        elif name == "RESET_PIN":
            self.chip.set_reset(level)
        elif name == "LED_PIN":
            self.report("led", level)
        elif name in _CONTROLS:
            (self.chip.unset.discard if level == _CONTROLS[name] else self.chip.unset.add)(name)

    def level(self, number: int) -> int:
        """What a pad reads: a short, then an output on its net, then the chip, and last its own weak resistor."""
        name, defect = self.names.get(number), self.chip.defect
        if name == "SCK_PIN" and defect == "sck_grounded":
            return 0
        net = [number]
        if name in ("SCK_PIN", "MOSI_PIN") and defect == "sck_mosi_bridged":
            net = [self.wiring["SCK_PIN"], self.wiring["MOSI_PIN"]]
        for pin in net:
            if self.pads[pin][0] == Pin.OUT:
                return self.pads[pin][2]
        if name == "DRDY_PIN" and defect not in ("absent", "no_drdy"):
            return self.chip.drdy
        data_out = "MOSI_PIN" if defect == "miso_mosi_swapped" else "MISO_PIN"
        selected = self.pads[self.wiring["CS_PIN"]][0] == Pin.OUT and self.chip.selected
        if name == data_out and selected and defect not in ("absent", "cs_open", "miso_open"):
            return 0
        return int(self.pads[number][1] == Pin.PULL_UP)

    def trigger_count(self) -> int:
        """The rising edges so far. A photodiode or an optocoupler only pulls up, so it needs the pull-down."""
        now_ns, first_ns = self.clock.now_ns, self.chip.first_row_ns
        seen = self.pads[self.wiring["TRIGGER_PIN"]][1] == Pin.PULL_DOWN
        was_locked = self.interpreter.leave_firmware()
        while self.triggers and first_ns is not None and first_ns + self.triggers[-1] * self.chip.period_ns <= now_ns:
            self.triggers.pop()
            self._trigger_count += seen
        while self.pulses_ns and self.pulses_ns[0] <= now_ns:
            self.pulses_ns.pop(0)
            self._trigger_count += seen
        self.interpreter.enter_firmware(was_locked)
        return self._trigger_count

    def _on_drdy(self) -> None:
        if self.counter is not None:
            self.counter.count += 1
        if self.handler is not None and len(self.clock.scheduled) < _SCHEDULER_DEPTH:
            self.clock.scheduled.append(self.handler)

    def _on_chip_change(self) -> None:
        was_locked = self.interpreter.leave_firmware()
        self.report("registers", hexlify(self.chip.registers).decode())
        self.interpreter.enter_firmware(was_locked)

    def _bite(self) -> None:
        self.report("watchdog")
        self.reset(_WATCHDOG)

    def _deep_sleep(self, duration_ms: int) -> None:
        self.report("deep_sleep")
        self.reset(_DEEP_SLEEP, duration_ms * 1000)

    def _memory(self, data: "bytes | None" = None) -> bytes:
        if data is not None:
            self._rtc_memory = bytes(data)
        return self._rtc_memory

    def _set_frequency(self, hz: int) -> None:
        if hz not in (20_000_000, 40_000_000, 80_000_000, 160_000_000, 240_000_000):
            raise ValueError("frequency must be 20MHz, 40MHz, 80Mhz, 160MHz or 240MHz")
        self.report("frequency", hz)


class Pin:
    IN, OUT, PULL_DOWN, PULL_UP, IRQ_RISING, IRQ_FALLING = 1, 3, 1, 2, 1, 2
    board: Board

    def __init__(self, number: int, mode: int = -1, pull: "int | None" = -1, *, value: "int | None" = None) -> None:
        if number not in _GPIOS and self.board.wiring["CHIP"] == "esp32s3":
            raise ValueError("invalid pin")
        self.number = number
        self.name = self.board.names.get(number)
        self._pad = self.board.pads[number]
        if mode != -1:
            self._pad[0] = mode
        if pull != -1:
            self._pad[1] = pull
        if value is not None:
            self._pad[2] = None
            self.value(value)

    def value(self, level: "int | None" = None) -> "int | None":
        if level is None:
            return self.board.level(self.number)
        changed = level != self._pad[2]
        self._pad[2] = level
        if changed and self._pad[0] == Pin.OUT:
            self.board.drive(self.name, level)
        return None

    def irq(self, handler, trigger: int = 3) -> None:
        if self.name == "DRDY_PIN":
            wanted = handler is not None and trigger & Pin.IRQ_FALLING
            self.board.handler = (self.board.interpreter.guarded(handler), self) if wanted else None


class SPI:
    board: Board

    def __init__(self, bus: int, *, baudrate: int, polarity: int, phase: int, sck: Pin, mosi: Pin, miso: Pin) -> None:
        if bus not in (1, 2):
            raise ValueError("no such SPI bus")
        wired = (sck.name, mosi.name, miso.name) == ("SCK_PIN", "MOSI_PIN", "MISO_PIN")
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
        board = self.board
        was_locked = board.interpreter.leave_firmware()
        for i, byte in enumerate(sent):
            board.clock.now_ns += self._byte_ns
            answer[i] = board.chip.exchange(byte) if self._understood and not board.clock.halted else 0xFF
        board.interpreter.enter_firmware(was_locked)


class ADC:
    ATTN_11DB = 3
    board: Board

    def __init__(self, pin: Pin, *, atten: int = 0) -> None:
        if not 1 <= pin.number <= 20 and self.board.wiring["CHIP"] == "esp32s3":
            raise ValueError("invalid pin")
        self._wired = pin.name == "BATTERY_PIN" and self.board.chip.defect != "divider_open"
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

    def __init__(self, unit: int, *, pin: Pin, max: int, rising: int = 0, falling: int = 0, filter: int = 0) -> None:
        if not (0 <= unit < 4 and 0 < max <= 32767 and 0 <= filter <= 1023):
            raise ValueError("invalid PCNT setting")
        self.board.pads[pin.number][1] = Pin.PULL_UP  # as ESP-IDF's driver does
        # An unread DRDY is high for only four chip clocks: 156 periods of the filter's 80 MHz.
        self._on_drdy = pin.name == "DRDY_PIN" and (rising, falling) == (0, 1) and filter < 156
        self._on_trigger = pin.name == "TRIGGER_PIN" and (rising, falling) == (1, 0)
        self._started = False
        self._max = max
        self.count = 0

    def start(self) -> None:
        self._started = True
        if self._on_drdy:
            self.board.counter = self

    def value(self, reset: "int | None" = None) -> int:
        value = self.board.trigger_count() if self._on_trigger and self._started else self.count
        if reset == 0:
            self.count = 0
        return value % self._max
