"""Measures a new board wire by wire, for `inion doctor --serial`, which runs it from the prompt and judges the result.

The running firmware never imports this, so it costs a headset no memory.
"""

import json
from struct import unpack
from time import sleep_ms, sleep_us, ticks_diff, ticks_ms

import board
from esp32 import PCNT
from machine import Pin

from .ads1299 import SHORTED, START, Ads1299
from .lis3dh import Lis3dh
from .panel import Panel
from .selftest import SelfTest

_OUTPUTS = ("SCK_PIN", "MOSI_PIN", "CS_PIN", "RESET_PIN", "START_PIN", "PWDN_PIN", "CLKSEL_PIN")
_INPUTS = ("MISO_PIN", "DRDY_PIN")
# Two legal values for each register that the firmware writes, ending on a harmless one. None raises the current.
_TRIALS = {0x01: (0x95, 0x96), 0x02: (0xD5, 0xC0), 0x03: (0xE0, 0xEC), 0x04: (0xE3, 0x00), 0x15: (0x20, 0x00)}
_TRIALS.update({address: (0x15, 0xE1) for address in range(0x05, 0x0D)})
_TRIALS.update({address: (0xFF, 0x00) for address in range(0x0D, 0x12)})
_TRIALS[0x17] = (0x0A, 0x00)


def run() -> None:
    """Prints one line of JSON. A step is left out if an earlier one makes it meaningless or unsafe."""
    facts: dict = {"channels": board.CHANNELS, "gain": board.GAIN, "rate_hz": board.RATE_HZ}
    pins = {name: getattr(board, name) for name in _OUTPUTS + _INPUTS if getattr(board, name) is not None}
    facts["pins"] = pins
    facts["battery_mv"] = None if board.BATTERY_PIN is None else Panel().battery_mv
    if board.ACCEL_SDA_PIN is not None and board.ACCEL_SCL_PIN is not None:
        facts["acceleration_mg"] = _acceleration_mg(Lis3dh(board.ACCEL_SDA_PIN, board.ACCEL_SCL_PIN, 31))
    facts["stuck"], facts["bridged"] = _shorts(pins)
    if not facts["stuck"] and not facts["bridged"]:
        facts["floating"] = _floating(pins)
        _measure_chip(facts)
    print(json.dumps(facts))


def _acceleration_mg(accelerometer: Lis3dh) -> list[int]:
    """Along each axis, or nothing if the chip gives no reading."""
    reading = bytearray(7)
    accelerometer.start()
    sleep_ms(100)
    accelerometer.read_into(reading, 0)
    has_reading = accelerometer.working
    accelerometer.stop()
    return [count // 8 for count in unpack(">3h", reading[1:])] if has_reading else []


def _pulled(number: int, level: int) -> int:
    """What a pin reads while the ESP32's weak resistor pulls it towards this level."""
    pin = Pin(number, Pin.IN, Pin.PULL_UP if level else Pin.PULL_DOWN)
    sleep_us(100)
    return pin.value()


def _shorts(pins: dict) -> tuple[list, list]:
    """Outputs that cannot reach a level, with the level that they keep; and pairs of pins that move together."""
    stuck, bridged = [], []
    for name in [name for name in _OUTPUTS if name in pins]:
        followers = [other for other in pins if other != name]
        for level in (0, 1):
            pin = Pin(pins[name], Pin.OUT, value=level)
            sleep_us(10)
            if pin.value() != level:
                stuck.append([name, 1 - level])
                followers = []
            followers = [other for other in followers if _pulled(pins[other], 1 - level) == level]
        Pin(pins[name], Pin.IN)
        bridged += [[name, other] for other in followers if [other, name] not in bridged]
    return stuck, bridged


def _floating(pins: dict) -> list[str]:
    """Which of the data pins nothing drives while the chip is selected. Only DIN should be among them."""
    for name, level in (("CLKSEL_PIN", 1), ("PWDN_PIN", 1), ("START_PIN", 0), ("RESET_PIN", 1), ("CS_PIN", 0)):
        if name in pins:
            Pin(pins[name], Pin.OUT, value=level)
    sleep_ms(200)
    names = ("MOSI_PIN", "MISO_PIN", "DRDY_PIN")
    return [name for name in names if _pulled(pins[name], 1) and not _pulled(pins[name], 0)]


def _measure_chip(facts: dict) -> None:
    chip = Ads1299()
    edges = PCNT(0, pin=chip.drdy, falling=PCNT.INCREMENT, max=32000, filter=8)
    edges.start()
    facts["chip_id"] = chip.power_up()
    chip.command(START)
    facts["converts"] = _rate_hz(edges, 200) > 0
    chip.stop()
    if facts["chip_id"] & 0x1F == 0x1E:
        facts["stops"] = _rate_hz(edges, 200) == 0
        facts["registers"] = _try_registers(chip)
        chip.pulse_reset()
        facts["resets"] = chip.read(0x05) == 0x61
        if chip.start(SHORTED, board.RATE_HZ):
            facts["drdy_hz"] = _rate_hz(edges, 2000)
            test = SelfTest(chip)
            facts["test_span_nv"], facts["noise_span_nv"] = test.test_span_nv, test.noise_span_nv
    chip.stand_by()


def _try_registers(chip: Ads1299) -> list:
    """[address, written, read] for each trial."""
    results = []
    for address in sorted(_TRIALS):
        for value in _TRIALS[address]:
            chip.write(address, value)
            results.append([address, value, chip.read(address)])
    return results


def _rate_hz(edges: PCNT, duration_ms: int) -> float:
    sleep_ms(50)  # the chip's filter settles first
    edges.value(0)
    started_ms = ticks_ms()
    sleep_ms(duration_ms)
    return edges.value() * 1000 / ticks_diff(ticks_ms(), started_ms)
