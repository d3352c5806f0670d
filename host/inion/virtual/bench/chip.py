"""An ADS1299 at the level of its pins and registers, after the data sheet (SBAS499C)."""

from .clock import NEVER, Clock

# A row of the played signal: UNREADABLE or a bit for each electrode that is off, then seven 24-bit counts.
ROW_BYTES = 22
UNREADABLE = 0x80

_CLOCK_NS = 488  # 2.048 MHz
_DEFAULTS = bytes((0x3E, 0x96, 0xC0, 0x60, 0x00)) + b"\x61" * 8 + bytes(7) + b"\x0f" + bytes(3)
_CONFIG1, _CONFIG2, _CONFIG3, _CH1SET, _LOFF_SENSP, _MISC1, _CONFIG4 = 0x01, 0x02, 0x03, 0x05, 0x0F, 0x15, 0x17
_READ_ONLY = (0x00, 0x12, 0x13)
_GAINS = (1, 2, 4, 6, 8, 12, 24, 0)


class Chip:
    """`row(n)` gives row n of the signal, in counts at `gain`. Electrode i is wired to `inputs[i]`, counted from 0.

    `defect` is None, "absent", "no_drdy", "noisy" or "dead_input".
    """

    def __init__(self, clock: Clock, row, inputs: list, gain: int, ppm: float, defect: "str | None") -> None:
        self.drdy = 1
        self.on_drdy = lambda: None
        self.defect = defect
        self._clock = clock
        self._row = row
        self._inputs = inputs
        self._gain = gain
        self._speed = 1 + ppm / 1e6
        self._timer = clock.timer(self._convert)
        self._first_row_ns = None
        self._noise = 1
        self._selected = False
        self._reset_low_ns = None
        self.power_on()

    def power_on(self) -> None:
        self._powered_ns = self._clock.now_ns
        self._reset()
        self._ready_ns = NEVER  # until a reset that follows the power-on wait

    def set_reset(self, level: int) -> None:
        now_ns = self._clock.now_ns
        if not level:
            self._reset_low_ns = now_ns
        elif self._reset_low_ns is not None:
            low_ns, self._reset_low_ns = self._reset_low_ns, None
            if now_ns - low_ns >= 2 * _CLOCK_NS and low_ns - self._powered_ns >= _CLOCK_NS << 18:
                self._reset()

    def set_cs(self, level: int) -> None:
        self._selected = not level
        if level:
            self._opcode = None
            self._decode()

    def _decode(self) -> None:
        """A command of one byte is lost if CS rises, or the next byte ends, within four clocks."""
        byte, self._undecoded = self._undecoded, None
        if byte is not None and self._clock.now_ns - self._byte_ns >= 4 * _CLOCK_NS:
            self._command(byte)

    def read_sample(self, raw: bytearray) -> None:
        """A transfer of 27 zero bytes. It must not allocate, as it runs under the firmware's heap lock."""
        if self._selected and self._continuous and self.defect != "absent":
            self.drdy = 1
            raw[:] = self._latest
        else:
            raw[:] = self._silence

    def exchange(self, byte: int) -> int:
        """One byte each way, ending now."""
        now_ns = self._clock.now_ns
        if not self._selected or self.defect == "absent" or now_ns < self._ready_ns:
            return 0
        self.drdy = 1
        too_soon = now_ns - self._byte_ns < 4 * _CLOCK_NS
        self._decode()
        self._byte_ns = now_ns
        if self._opcode is None and byte < 0x20:
            self._undecoded = byte
        elif self._opcode is None:
            self._command(byte)
        elif too_soon:
            self._opcode = None
        elif self._left is None:
            self._left = (byte & 0x1F) + 1
        else:
            return self._register(self._opcode, self._left, byte)
        return 0

    def _reset(self) -> None:
        self.registers = bytearray(_DEFAULTS)
        self.drdy = 1
        self._silence = self._latest = bytes(27)
        self._continuous = True
        self._opcode = self._left = self._undecoded = None
        self._byte_ns = 0
        self._reference_ns = NEVER
        self._ready_ns = self._clock.now_ns + 18 * _CLOCK_NS
        self._timer.due_ns = NEVER

    def _command(self, byte: int) -> None:
        if byte == 0x06:
            self._reset()
        elif byte == 0x08:
            self._start()
        elif byte == 0x0A:
            self._timer.due_ns = NEVER
        elif byte in (0x10, 0x11):
            self._continuous = byte == 0x10
        elif byte & 0xE0 in (0x20, 0x40) and not self._continuous:
            self._opcode, self._left = byte, None

    def _register(self, opcode: int, left: int, byte: int) -> int:
        address = opcode & 0x1F
        self._opcode, self._left = (opcode + 1 if left > 1 else None), left - 1
        if address >= len(self.registers):
            return 0
        if opcode & 0x20:
            return self.registers[address]
        if address == _CONFIG3:
            self._reference_ns = min(self._reference_ns, self._clock.now_ns + 150_000_000) if byte & 0x80 else NEVER
        if address not in _READ_ONLY:
            self.registers[address] = byte
        return 0

    def _start(self) -> None:
        registers = self.registers
        self._period_ns = round((62_500 << (registers[_CONFIG1] & 7)) / self._speed)
        # The digital filter settles for four periods before the first result.
        self._timer.due_ns = first_ns = self._clock.now_ns + 4 * self._period_ns
        self._count = 0
        settings = [registers[_CH1SET + number] for number in self._inputs]
        self._worn = any(setting & 0x87 == 0 for setting in settings)
        # The usual case, in which a row needs no arithmetic.
        plain = [_GAINS.index(self._gain) << 4] * 7
        self._plain = settings == plain and self._inputs == list(range(7)) and registers[_MISC1] == 0x20
        if self._worn:
            if self._first_row_ns is None:
                self._first_row_ns = first_ns
            # The wearer does not wait for a reboot.
            self._count = round((first_ns - self._first_row_ns) / self._period_ns)
        self._next_ns = first_ns

    def _convert(self) -> None:
        self._timer.due_ns = self._next_ns = self._next_ns + self._period_ns
        row = self._row(self._count) if self._worn else bytes(ROW_BYTES)
        self._count += 1
        if row[0] & UNREADABLE:
            self._latest = self._silence
        else:
            off = 0
            if row[0] and self.registers[_CONFIG4] & 0x02:
                off = sum(1 << number for i, number in enumerate(self._inputs) if row[0] >> i & 1)
                off &= self.registers[_LOFF_SENSP]
            status = bytes((0xC0 | off >> 4, off << 4 & 0xF0, 0))
            if self._clock.now_ns < self._reference_ns:
                self._latest = status + bytes(24)
            elif self._plain:
                self._latest = status + row[1:] + b"\0\0\0"
            else:
                self._latest = status + b"".join(self._input(number, row) for number in range(8))
        if self.defect != "no_drdy":
            self.drdy = 0
            self.on_drdy()

    def _input(self, number: int, row: bytes) -> bytes:
        setting = self.registers[_CH1SET + number]
        gain, source = _GAINS[setting >> 4 & 7], setting & 7
        count = 0
        if setting & 0x80 or (self.defect == "dead_input" and number == 2):
            pass
        elif source == 0 and number in self._inputs:
            at = 1 + 3 * self._inputs.index(number)
            count = ((row[at] ^ 0x80) << 16 | row[at + 1] << 8 | row[at + 2]) - 0x800000
            # Without SRB1 the negative input floats to a rail.
            count = count * gain // self._gain if self.registers[_MISC1] & 0x20 else 0x7FFFFF
        else:
            # An offset, and about 1 µV of noise from peak to peak at gain 24.
            self._noise = self._noise * 75 % 65537
            spread = (16 + gain) * (20 if self.defect == "noisy" else 1)
            count = 30 * gain + self._noise % spread
            if source == 5 and self.registers[_CONFIG2] & 0x10:
                count += gain * 0x800000 // 2400 * (1 if self._count & 128 else -1)
        return (max(-0x800000, min(0x7FFFFF, count)) & 0xFFFFFF).to_bytes(3, "big")
