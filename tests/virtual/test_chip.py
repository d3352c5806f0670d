"""The stand-in must refuse what the data sheet says that the ADS1299 refuses."""

import pytest

from inion.virtual.bench.chip import Chip
from inion.virtual.bench.clock import Clock

SDATAC, READ_ID = [0x11], [0x20, 0, 0]


def chip_after(power_on_ms=200, wait_us=20):
    clock = Clock(0)
    chip = Chip(clock, lambda _: b"\0" + b"\0\0\x64" * 7, list(range(7)), 24, 0, None)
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


@pytest.mark.parametrize(
    ("config3", "ch1set", "misc1", "count"),
    [(0xE0, 0x60, 0x20, 100), (0xE0, 0x50, 0x20, 50), (0x60, 0x60, 0x20, 0), (0xE0, 0x60, 0, 2**23 - 1)],
)
def test_a_conversion_depends_on_the_reference_the_gain_and_srb1(config3, ch1set, misc1, count):
    clock, chip, send = chip_after()
    send(SDATAC, [0x43, 0, config3], [0x45, 0, ch1set], [0x55, 0, misc1], [0x08], [0x10])
    clock.sleep_ms(200)
    raw = bytearray(27)
    assert chip.drdy == 0
    chip.set_cs(0)
    chip.read_sample(raw)
    assert (raw[0], int.from_bytes(raw[3:6]), chip.drdy) == (0xC0, count, 1)
