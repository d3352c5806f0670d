"""The stand-in must refuse what the data sheet says that the ADS1299 refuses."""

import pytest

from inion.virtual.bench.chip import Chip
from inion.virtual.bench.clock import Clock
from inion.virtual.bench.electrodes import Electrodes

SDATAC, READ_ID = [0x11], [0x20, 0, 0]


def chip_after(power_on_ms=200, wait_us=20, loose=()):
    clock = Clock(0)
    electrodes = Electrodes(
        lambda _: b"\0\0" + b"\0\0\x64" * 7, [24] * 7, [10_000] * 7, [(e, 0, 1e9) for e in loose], 50
    )
    chip = Chip(clock, electrodes, list(range(7)), False, 0, None)
    clock.sleep_ms(power_on_ms)
    chip.set_reset(0)
    clock.sleep_us(5)
    chip.set_reset(1)
    clock.sleep_us(wait_us)

    def send(*commands, byte_us=4, select=True, hold_us=5):
        for command in commands:
            chip.set_cs(not select)
            answers = []
            for byte in command:
                clock.now_ns += byte_us * 1000
                answers.append(chip.exchange(byte))
            clock.sleep_us(hold_us)
            chip.set_cs(1)
        return answers[-1]

    return clock, chip, send


def test_it_gives_its_id_only_after_the_whole_power_up_sequence():
    assert chip_after()[2](SDATAC, READ_ID) == 0x3E
    assert chip_after()[2](READ_ID) == 0
    assert chip_after(power_on_ms=100)[2](SDATAC, READ_ID) == 0
    assert chip_after(wait_us=0)[2](SDATAC, READ_ID) == 0
    assert chip_after()[2](SDATAC, READ_ID, byte_us=1) == 0
    assert chip_after()[2](SDATAC, READ_ID, select=False) == 0


def test_a_command_is_lost_if_cs_rises_after_a_sleep_too_short_for_the_esp32():
    assert chip_after()[2](SDATAC, READ_ID, hold_us=4) == 0


CONFIG3, LOFF, CH1SET, CH2SET, BIAS_SENSP, LOFF_SENSP, MISC1, CONFIG4 = 3, 4, 5, 6, 0x0D, 0x0F, 0x15, 0x17
WORN = {CONFIG3: 0xEC, CH1SET: 0x60, CH2SET: 0x60, BIAS_SENSP: 3, LOFF_SENSP: 3, MISC1: 0x20, CONFIG4: 2}
RAIL = 2**23 - 1


def convert(changes, loose=()):
    """The last status word, and five conversions of the first input."""
    clock, chip, send = chip_after(loose=loose)
    send(SDATAC, *([0x40 + address, 0, value] for address, value in (WORN | changes).items()), [0x08], [0x10])
    clock.sleep_ms(200)
    raw, counts = bytearray(27), []
    for _ in range(5):
        clock.sleep_ms(4)
        assert chip.drdy == 0
        chip.set_cs(0)
        chip.read_sample(raw)
        counts.append(int.from_bytes(raw[3:6], signed=True))
        assert chip.drdy == 1
    return int.from_bytes(raw[:3]), counts


@pytest.mark.parametrize(
    ("changes", "count"),
    [
        ({}, 100),
        ({CH1SET: 0x50}, 50),
        ({CONFIG3: 0x6C}, 0),
        ({MISC1: 0}, RAIL),
        ({CH1SET: 0x68}, RAIL),
        ({LOFF: 0x04}, 100 + 8053),  # 18 nA more through 10 kΩ is 180 µV
        ({LOFF: 0x0C}, RAIL),
    ],
)
def test_a_conversion_depends_on_the_reference_the_gain_the_switches_and_the_current(changes, count):
    assert convert(changes) == (0xC00000, [count] * 5)


@pytest.mark.parametrize("changes", [{CONFIG3: 0xE8}, {CONFIG3: 0xE4}, {BIAS_SENSP: 0}])
def test_without_the_bias_drive_there_is_hum(changes):
    counts = convert(changes)[1]
    assert max(counts) - min(counts) > 400 / 0.02235


def test_a_loose_electrode_saturates_and_spoils_the_others_while_it_is_in_the_bias_sum():
    assert convert({}, loose=[0]) == (0xC01000, [RAIL] * 5)
    assert convert({CONFIG4: 0}, loose=[0])[0] == 0xC00000
    assert len(set(convert({}, loose=[1])[1])) > 1
    assert convert({BIAS_SENSP: 1}, loose=[1]) == (0xC02000, [100] * 5)
