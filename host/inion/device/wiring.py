"""Names the wire or part at fault, from what `firmware/headset/bringup.py` measured on a board. No I/O."""

import math
from collections.abc import Iterator

from pydantic import BaseModel

from inion.device.check_result import CheckResult
from inion.link.selftest import FAILURES, NO_ACCELEROMETER

# The ADS1299's name for the other end of each of the board file's pins.
_WIRES = {"SCK_PIN": "SCLK", "MOSI_PIN": "DIN", "MISO_PIN": "DOUT"}
_OTHER_PARTS = {0x1C: "an ADS1299-4", 0x1D: "an ADS1299-6"}
_REGISTERS = {0x01: "CONFIG1", 0x02: "CONFIG2", 0x03: "CONFIG3", 0x04: "LOFF", 0x0D: "BIAS_SENSP", 0x0E: "BIAS_SENSN"}
_REGISTERS |= {0x0F: "LOFF_SENSP", 0x10: "LOFF_SENSN", 0x11: "LOFF_FLIP", 0x15: "MISC1", 0x17: "CONFIG4"}
_REGISTERS |= {0x05 + i: f"CH{i + 1}SET" for i in range(8)}
# The internal oscillator is within 2.5 % over the chip's whole range of temperature.
_RATE_TOLERANCE = 0.03
# The test signal is 3.75 mV from peak to peak. The limits on it and on noise are the firmware's own at power-up.
_TEST_NV = 3_750_000
_GAIN_TOLERANCE = 0.1
# Soldering leaves each axis of a LIS3DH with an offset of some tens of mg.
_GRAVITY_TOLERANCE = 0.2


class BoardMeasurements(BaseModel):
    """None is for a step that an earlier failure ruled out."""

    channels: list[tuple[str, int]]
    gain: int | list[int]
    rate_hz: int
    pins: dict[str, int]
    battery_mv: int | None
    stuck: list[tuple[str, int]]
    bridged: list[tuple[str, str]]
    floating: list[str] = []
    chip_id: int | None = None
    converts: bool | None = None
    stops: bool | None = None
    resets: bool | None = None
    registers: list[tuple[int, int, int]] | None = None
    drdy_hz: float | None = None
    test_span_nv: list[int] = []
    noise_span_nv: list[int] = []
    # None on a board with no accelerometer, and empty if it gave no reading.
    acceleration_mg: list[int] | None = None

    @property
    def gains(self) -> list[int]:
        return [self.gain] * len(self.channels) if isinstance(self.gain, int) else self.gain

    def wire(self, pin: str) -> str:
        """As in "DOUT (GPIO 13)"."""
        return f"{_WIRES.get(pin, pin.removesuffix('_PIN'))} (GPIO {self.pins[pin]})"


def wiring_findings(board: BoardMeasurements) -> Iterator[CheckResult]:
    """In the order of the bring-up, stopping where later steps could only repeat a failure."""
    for check in (_pins, _chip_id, _control_pins, _registers, _drdy, _test_signal, _noise):
        yield (result := check(board))
        if result.verdict == "failed" and check is not _control_pins:
            return


def motion_findings(board: BoardMeasurements) -> list[CheckResult]:
    """Nothing for a board with no accelerometer. One that lies still feels gravity alone."""
    if board.acceleration_mg is None:
        return []
    if not board.acceleration_mg:
        return [CheckResult("motion", "failed", " ".join(FAILURES[NO_ACCELEROMETER]))]
    size_g = math.hypot(*board.acceleration_mg) / 1000
    if abs(size_g - 1) > _GRAVITY_TOLERANCE:
        return [
            CheckResult("motion", "failed", f"It feels {size_g:.2f} g. Lay the board still, or replace the LIS3DH.")
        ]
    return [CheckResult("motion", "good", f"The accelerometer feels {size_g:.2f} g.")]


def battery_wiring_finding(board: BoardMeasurements) -> CheckResult:
    """A cell's protection circuit keeps it between about 2.5 V and 4.25 V."""
    if board.battery_mv is None:
        return CheckResult("battery", "not measured", "The board file has no BATTERY_PIN.")
    volts = f"{board.battery_mv / 1000:.2f} V"
    if not 2500 <= board.battery_mv <= 4350:
        remedy = "If one is fitted, check the divider at BATTERY_PIN, and BATTERY_DIVIDER_PERCENT."
        return CheckResult("battery", "warning", f"{volts} is no cell's voltage. {remedy}")
    return CheckResult("battery", "good", f"{volts}.")


def _pins(board: BoardMeasurements) -> CheckResult:
    faults = [f"{board.wire(pin)} is shorted to {'the supply' if level else 'ground'}." for pin, level in board.stuck]
    faults += [f"{board.wire(one)} and {board.wire(other)} are bridged." for one, other in board.bridged]
    if faults:
        return CheckResult("pins", "failed", f"{' '.join(faults)} Look for stray solder.")
    return CheckResult("pins", "good", "Every output reaches both levels, and no two pins move together.")


def _chip_id(board: BoardMeasurements) -> CheckResult:
    chip_id = board.chip_id or 0
    if chip_id & 0x1F == 0x1E:
        return CheckResult("chip id", "good", f"{chip_id:#04x}, an ADS1299 with eight inputs.")
    return CheckResult("chip id", "failed", f"It reads {chip_id:#04x}. {_why_no_id(board, chip_id)}")


def _why_no_id(board: BoardMeasurements, chip_id: int) -> str:
    din, dout = board.wire("MOSI_PIN"), board.wire("MISO_PIN")
    if chip_id not in (0x00, 0xFF):
        if part := _OTHER_PARTS.get(chip_id & 0x1F):
            return f"The part is {part}, and the firmware needs the one with eight inputs."
        return f"That is another part, or {board.wire('SCK_PIN')} is ringing: shorten it, and check the ground."
    if "MISO_PIN" not in board.floating:
        return (
            f"The chip has power and is selected, but obeys nothing. Check {din} and {board.wire('SCK_PIN')}, and "
            "that CLKSEL, PWDN and RESET are high at the chip."
        )
    if board.converts:
        return f"The chip obeys, but its answers do not arrive: {dout} is open."
    if "MOSI_PIN" not in board.floating:
        return f"The chip answers on the wrong wire: {din} and {dout} are swapped."
    if "DRDY_PIN" in board.floating:
        return (
            f"Nothing drives {dout} or {board.wire('DRDY_PIN')}. If those are not your pins, flash again with your "
            "own --board. If they are, the chip has no power: check DVDD and the ground."
        )
    return f"The chip has power, but is never selected: {board.wire('CS_PIN')} is open."


def _control_pins(board: BoardMeasurements) -> CheckResult:
    if not board.resets:
        detail = f"A pulse does not reset the chip: {board.wire('RESET_PIN')} is open."
    elif not board.stops:
        detail = "The chip converts after STOP, so its START pin is high. Tie it to ground."
    else:
        return CheckResult("control", "good", "RESET resets the chip, and STOP stops it.")
    return CheckResult("control", "failed", detail)


def _registers(board: BoardMeasurements) -> CheckResult:
    trials = board.registers or []
    wrong = [f"{_REGISTERS[at]} read {got:#04x} for {wrote:#04x}" for at, wrote, got in trials if wrote != got]
    if wrong or not trials:
        remedy = "If it is always the same register, replace the chip. Otherwise shorten the SPI wires."
        return CheckResult("registers", "failed", f"{'; '.join(wrong[:4])}. {remedy}")
    return CheckResult("registers", "good", f"{len({at for at, _, _ in trials})} were each written and read twice.")


def _drdy(board: BoardMeasurements) -> CheckResult:
    if not board.drdy_hz:
        return CheckResult("DRDY", "failed", f"No pulses come: {board.wire('DRDY_PIN')} is open.")
    facts = f"{board.drdy_hz:.1f} Hz, for {board.rate_hz} Hz."
    if abs(board.drdy_hz / board.rate_hz - 1) > _RATE_TOLERANCE:
        return CheckResult("DRDY", "failed", f"{facts} Its clock is wrong: tie CLKSEL high, or give CLK 2.048 MHz.")
    return CheckResult("DRDY", "good", facts)


def _test_signal(board: BoardMeasurements) -> CheckResult:
    if not board.test_span_nv:
        return CheckResult("gain", "failed", f"Samples arrive damaged. Shorten {board.wire('MISO_PIN')}.")
    gains = [gain * span_nv / _TEST_NV for gain, span_nv in zip(board.gains, board.test_span_nv, strict=True)]
    facts = f"For {board.gain}: {_by_channel(board, gains)}."
    wrong = [abs(span_nv / _TEST_NV - 1) > _GAIN_TOLERANCE for span_nv in board.test_span_nv]
    if all(wrong):
        return CheckResult("gain", "failed", f"{facts} Check the analog supply, AVDD less AVSS, and VREFP's 4.5 V.")
    if any(wrong):
        return CheckResult("gain", "failed", f"{facts} The amplifier of {_inputs(board, wrong)} is damaged.")
    return CheckResult("gain", "good", facts)


def _noise(board: BoardMeasurements) -> CheckResult:
    limits_uv = [2 + 24 / gain for gain in board.gains]
    limit = " or ".join(dict.fromkeys(f"{limit_uv:.0f}" for limit_uv in limits_uv))
    spans_uv = [span_nv / 1000 for span_nv in board.noise_span_nv]
    facts = (
        f"Shorted, in µV from peak to peak: {_by_channel(board, spans_uv)}. The limit is {limit}, about three "
        "times the data sheet's typical figure."
    )
    noisy = [span_uv > limit_uv for span_uv, limit_uv in zip(spans_uv, limits_uv, strict=False)]
    if all(noisy):
        return CheckResult("noise", "failed", f"{facts} Check the VREFP and VCAP capacitors, and the supply's ripple.")
    if any(noisy):
        return CheckResult("noise", "failed", f"{facts} Clean the flux from {_inputs(board, noisy)}.")
    return CheckResult("noise", "good", facts)


def _by_channel(board: BoardMeasurements, values: list[float]) -> str:
    return ", ".join(f"{name} {value:.1f}" for (name, _), value in zip(board.channels, values, strict=False))


def _inputs(board: BoardMeasurements, chosen: list[bool]) -> str:
    pairs = zip(board.channels, chosen, strict=False)
    return " and ".join(f"input {number} ({name})" for (name, number), is_chosen in pairs if is_chosen)
