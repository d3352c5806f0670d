"""An ADS1299 at the level of its pins and registers, after the data sheet (SBAS499C)."""

from .clock import NEVER, Clock
from .electrodes import Electrodes, filtered_square_wave

_CLOCK_NS = 488  # 2.048 MHz
_DEFAULTS = bytes((0x3E, 0x96, 0xC0, 0x60, 0x00)) + b"\x61" * 8 + bytes(7) + b"\x0f" + bytes(3)
_CONFIG1, _CONFIG2, _CONFIG3, _LOFF, _CH1SET, _BIAS_SENSP, _BIAS_SENSN = 0x01, 0x02, 0x03, 0x04, 0x05, 0x0D, 0x0E
_LOFF_SENSP, _LOFF_SENSN, _LOFF_FLIP, _MISC1, _CONFIG4 = 0x0F, 0x10, 0x11, 0x15, 0x17
_READ_ONLY = (0x00, 0x12, 0x13)
_GAINS = (1, 2, 4, 6, 8, 12, 24, 0)
_LEAD_OFF_AMPS = (6e-9, 24e-9, 6e-6, 24e-6)
# With these, no command reaches the chip; and with those, no answer comes back.
_DEAF = ("absent", "cs_open", "mosi_open", "sck_open", "sck_grounded", "sck_mosi_bridged", "miso_mosi_swapped")
_DEAF += ("clksel_low", "pwdn_low")
_MUTE = _DEAF + ("miso_open",)


class Chip:
    """Electrode i of `electrodes` is wired to `inputs[i]`, counted from 0: to its negative side if `negative`, with the
    reference on SRB2, and else to its positive side, with the reference on SRB1.

    `defect` is None, or one of `inion.sources.faults.Defect`. `unset` holds the control pins that are not yet at the
    level that the chip needs.
    """

    def __init__(self, clock: Clock, electrodes: Electrodes, inputs: list, negative: bool, ppm: float, defect) -> None:
        self.drdy = 1
        self.on_drdy = lambda: None
        self.on_change = lambda: None
        self.on_write = lambda address, value: None
        self.defect = defect
        self.unset = set()
        self.selected = False
        self.ignores_next_rdatac = False
        # When the signal's first row is converted, and the time from one to the next.
        self.first_row_ns = None
        self.period_ns = 0
        self._clock = clock
        self._electrodes = electrodes
        self._inputs = inputs
        self._negative = negative
        self._speed = 0.78125 if defect == "wrong_clock" else 1 + ppm / 1e6
        self._timer = clock.timer(self._convert)
        self._noise = 1
        self._waves = {}
        self._played_lead_off = False
        self._reset_low_ns = None
        self.power_on()

    def power_on(self) -> None:
        self._powered_ns = self._clock.now_ns
        self._standby = False
        self.reset()
        if self.defect != "reset_open":
            self._ready_ns = NEVER  # until a reset that follows the power-on wait

    def reset(self) -> None:
        self.registers = bytearray(_DEFAULTS)
        if self.defect == "four_channel_part":
            self.registers[0] = 0x3C
        self.drdy = 1
        self._silence = self._latest = bytes(27)
        self._continuous = True
        self._opcode = self._left = self._undecoded = self._plain = None
        self._byte_ns = 0
        self._reference_ns = NEVER
        self._ready_ns = self._clock.now_ns + 18 * _CLOCK_NS
        self._timer.due_ns = NEVER
        if self.defect == "start_high":
            self._start()

    def set_reset(self, level: int) -> None:
        now_ns = self._clock.now_ns
        if not level:
            self._reset_low_ns = now_ns
        elif self._reset_low_ns is not None:
            low_ns, self._reset_low_ns = self._reset_low_ns, None
            timely = now_ns - low_ns >= 2 * _CLOCK_NS and low_ns - self._powered_ns >= _CLOCK_NS << 18
            if timely and not self._standby and not self.unset and self.defect != "reset_open":
                self.reset()

    def set_cs(self, level: int) -> None:
        self.selected = not level
        if level:
            self._opcode = None
            self._decode()

    def read_sample(self, raw: bytearray) -> None:
        """A transfer of 27 zero bytes. It must not allocate, as it runs under the firmware's heap lock."""
        if self.selected and self._continuous and self.defect not in _MUTE:
            self.drdy = 1
            raw[:] = self._latest
        else:
            raw[:] = self._silence

    def exchange(self, byte: int) -> int:
        """One byte each way, ending now."""
        now_ns = self._clock.now_ns
        if not self.selected or self.defect in _DEAF or self.unset or now_ns < self._ready_ns:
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
            answer = self._register(self._opcode, self._left, byte)
            return 0 if self.defect in _MUTE else answer
        return 0

    def _decode(self) -> None:
        """A command of one byte is lost if CS rises, or the next byte ends, within four clocks."""
        byte, self._undecoded = self._undecoded, None
        if byte is not None and self._clock.now_ns - self._byte_ns >= 4 * _CLOCK_NS:
            self._command(byte)

    def _command(self, byte: int) -> None:
        if self._standby:
            self._standby = byte != 0x02
        elif byte == 0x04:
            self._standby = True
            self._timer.due_ns = NEVER
        elif byte == 0x06:
            self.reset()
        elif byte == 0x08:
            self._start()
        elif byte == 0x0A and self.defect != "start_high":
            self._timer.due_ns = NEVER
        elif byte == 0x10:
            self._read_continuously()
        elif byte == 0x11:
            self._continuous = False
        elif byte & 0xE0 in (0x20, 0x40) and not self._continuous:
            self._opcode, self._left = byte, None
        if byte in (0x04, 0x06):
            self.on_change()

    def _read_continuously(self) -> None:
        """RDATAC, which is lost within four clocks of DRDY (9.5.3.7)."""
        from_drdy_ns = (self._byte_ns - self._timer.due_ns) % self.period_ns if self._timer.due_ns != NEVER else None
        is_near = from_drdy_ns is not None and min(from_drdy_ns, self.period_ns - from_drdy_ns) < 4 * _CLOCK_NS
        is_ignored, self.ignores_next_rdatac = is_near or self.ignores_next_rdatac, False
        if not is_ignored and not self._continuous:
            self._continuous = True
            self.on_change()

    def _register(self, opcode: int, left: int, byte: int) -> int:
        address = opcode & 0x1F
        self._opcode, self._left = (opcode + 1 if left > 1 else None), left - 1
        if address >= len(self.registers):
            return 0
        if opcode & 0x20:
            # CONFIG3's lowest bit is the bias electrode's status, which means nothing unless that is being sensed.
            return self.registers[address] | (address == _CONFIG3)
        self.on_write(address, byte)
        if address == _CONFIG3:
            self._reference_ns = min(self._reference_ns, self._clock.now_ns + 150_000_000) if byte & 0x80 else NEVER
            byte &= 0xFE
        if address == _LOFF and self.defect == "stuck_current_bit":
            byte |= 0x08
        if address not in _READ_ONLY:
            self.registers[address] = byte
            self._plain = None
        return 0

    def _start(self) -> None:
        self.period_ns = round((62_500 << (self.registers[_CONFIG1] & 7)) / self._speed)
        # The digital filter settles for four periods before the first result.
        self._timer.due_ns = self._next_ns = first_ns = self._clock.now_ns + 4 * self.period_ns
        self._count = 0
        self._worn = any(self.registers[_CH1SET + number] & 0x87 == 0 for number in self._inputs)
        if self._worn:
            if self.first_row_ns is None:
                self.first_row_ns = first_ns
            # The wearer does not wait for a reboot.
            self._count = round((first_ns - self.first_row_ns) / self.period_ns)

    def _convert(self) -> None:
        self._timer.due_ns = self._next_ns = self._next_ns + self.period_ns
        row = self._electrodes.row(self._count) if self._worn else bytes(2 + 3 * len(self._inputs))
        loose = self._electrodes.loose_at(self._count) if self._worn else []
        self._count += 1
        self._played_lead_off |= bool(row[1])
        if row[0] or not self._continuous:
            self._latest = self._silence
        elif self._clock.now_ns < self._reference_ns or self.defect == "no_analog_supply":
            self._latest = b"\xc0" + bytes(26)
        elif not loose and not row[1] and not self._electrodes.movement_volts and self._is_plain():
            self._latest = b"\xc0\0\0" + row[2:] + bytes(26 - len(row))
        else:
            off = self._off_inputs(row[1], loose)
            status = (0xC00000 | off << (4 if self._negative else 12)).to_bytes(3, "big")
            hum_v = self._electrodes.hum_volts(self._clock.now_ns, loose, self._bias_works(loose))
            self._latest = status + b"".join(self._input(number, row, loose, hum_v) for number in range(8))
        if self.defect != "no_drdy":
            self.drdy = 0
            self.on_drdy()

    def _is_plain(self) -> bool:
        """Whether the registers are such that a row passes unchanged, which is the usual case and must be quick."""
        if self._plain is None:
            row = b"\0\0" + b"\x01\x02\x03" * len(self._inputs)
            through = b"".join(self._input(number, row, [], 0.0) for number in range(8))
            in_order = self._inputs == list(range(len(self._inputs))) and not self._negative
            direct = not self.registers[_LOFF] & 3
            self._plain = in_order and direct and self._bias_works([]) and through == row[2:] + bytes(26 - len(row))
        return self._plain

    def _sensed(self) -> int:
        return self.registers[_LOFF_SENSN if self._negative else _LOFF_SENSP]

    def _off_inputs(self, recorded_off: int, loose: list) -> int:
        if not self.registers[_CONFIG4] & 0x02 or self.registers[_LOFF] & 3:
            return 0
        off = [n for i, n in enumerate(self._inputs) if recorded_off >> i & 1 or i in loose or "bias" in loose]
        return sum(1 << number for number in off) & self._sensed()

    def _bias_works(self, loose: list) -> bool:
        """It needs its amplifier, its reference, and some input in its sum, but none that is at a rail."""
        summed = self.registers[_BIAS_SENSN if self._negative else _BIAS_SENSP]
        railed = any(summed >> number & 1 and i in loose for i, number in enumerate(self._inputs))
        # A played lead-off flag can make the firmware empty the sum. The played signal already has any hum from that.
        fed = bool(summed) or self._played_lead_off
        return self.registers[_CONFIG3] & 0x0C == 0x0C and fed and not railed and "bias" not in loose

    def _amps(self, number: int) -> float:
        """The lead-off current that leaves this input's electrode now."""
        if not self._sensed() >> number & 1:
            return 0.0
        setting = self.registers[_LOFF]
        amps = _LEAD_OFF_AMPS[setting >> 2 & 3] * (-1 if self.registers[_LOFF_FLIP] >> number & 1 else 1)
        if not setting & 3:
            return amps
        rate_hz = 16_000 >> (self.registers[_CONFIG1] & 7)
        period = (0, rate_hz * 16 // 125, rate_hz * 4 // 125, 4)[setting & 3]  # 7.8 Hz, 31.25 Hz, a quarter of the rate
        if period not in self._waves:
            self._waves[period] = filtered_square_wave(period)
        return amps * self._waves[period][self._count % period]

    def _input(self, number: int, row: bytes, loose: list, hum_v: float) -> bytes:
        setting = self.registers[_CH1SET + number]
        gain, source = _GAINS[setting >> 4 & 7], setting & 7
        count = 0
        if setting & 0x80 or (self.defect == "dead_input" and number == 2):
            pass
        elif source == 0 and number in self._inputs:
            electrode = self._inputs.index(number)
            at = 2 + 3 * electrode
            count = ((row[at] ^ 0x80) << 16 | row[at + 1] << 8 | row[at + 2]) - 0x800000
            alternating = bool(self.registers[_LOFF] & 3)
            volts = hum_v + self._electrodes.added_volts(electrode, loose, self._amps(number), alternating)
            count = count * gain // self._electrodes.gains[electrode] + round(volts * gain * 0x800000 / 4.5)
            on_srb1, on_srb2 = bool(self.registers[_MISC1] & 0x20), bool(setting & 0x08)
            if (on_srb1, on_srb2) != (not self._negative, self._negative):
                count = 0x7FFFFF  # the other input floats to a rail
            elif self._negative:
                count = -count
        else:
            # An offset, and about 1 µV of noise from peak to peak at gain 24.
            self._noise = self._noise * 75 % 65537
            spread = (16 + gain) * (20 if self.defect == "noisy" else 1)
            count = 30 * gain + self._noise % spread
            if source == 5 and self.registers[_CONFIG2] & 0x10:
                half_period = 1 << (13 - (self.registers[_CONFIG1] & 7))
                count += gain * 0x800000 // 2400 * (1 if self._count & half_period else -1)
        return (max(-0x800000, min(0x7FFFFF, count)) & 0xFFFFFF).to_bytes(3, "big")
