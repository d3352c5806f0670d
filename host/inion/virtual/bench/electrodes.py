"""What the amplifier's inputs are joined to: a played signal, through electrodes that have an impedance."""

from math import pi, sin

# The current that is taken to have flowed when the played signal was recorded.
_RECORDED_AMPS = 6e-9
# What is left of the body's common-mode hum between two inputs when the bias drive does not cancel it.
_UNCANCELLED_HUM_V = 300e-6
_FLOATING_REFERENCE_V = 0.05
# The stray capacitance of a loose lead, at 31 Hz.
_LOOSE_OHMS = 25e6
_RAIL_V = 2.5


class Electrodes:
    """`row(n)` gives row n of the signal: a byte that is set if the chip's answer is to be lost on the bus, a bit for
    each electrode that was recorded as off, and 24-bit counts at `gains`. They are played back as they are.

    `loose` holds [electrode, first row, end row] for those that really come off, where the electrode is its place in a
    row, "reference" or "bias". `ohms` holds each electrode's impedance with its lead's resistor.
    """

    def __init__(self, row, gains: list, ohms: list, loose: list, mains_hz: int) -> None:
        self.row = row
        self.gains = gains
        self.movement_volts = 0.0
        self._ohms = ohms
        self._loose = loose
        self._mains_hz = mains_hz

    def loose_at(self, number: int) -> list:
        return [electrode for electrode, first, end in self._loose if first <= number < end]

    def added_volts(self, electrode: int, loose: list, amps: float, alternating: bool) -> float:
        """What a lead-off current adds to the played signal. A direct current with no way back charges to the rail."""
        if electrode in loose or "bias" in loose:
            return amps * _LOOSE_OHMS if alternating else _RAIL_V if amps else 0.0
        return (amps - _RECORDED_AMPS) * self._ohms[electrode] + self.movement_volts

    def hum_volts(self, time_ns: int, loose: list, cancelled: bool) -> float:
        size_v = _FLOATING_REFERENCE_V if "reference" in loose else 0.0 if cancelled else _UNCANCELLED_HUM_V
        return size_v and size_v * sin(2 * pi * self._mains_hz * (time_ns % 1_000_000_000) / 1e9)


def filtered_square_wave(period: int) -> list:
    """One period, in samples, of a wave of ±1 after the chip's filter: three moving means, each a sample long."""
    fine = 16
    count = period * fine
    wave = [1.0 if i < count // 2 else -1.0 for i in range(count)]
    for _ in range(3):
        wave = [sum(wave[i - back] for back in range(fine)) / fine for i in range(count)]
    return [wave[i] for i in range(5, count, fine)]
