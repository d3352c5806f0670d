"""The whole register map, which decides the current through the wearer.

`benchmarks/firmware_mutants.py` shows that no bit escapes. The expected values are built from the fields of the data
sheet (SBAS499C), and not from the driver.
"""

import struct

import numpy as np
import pytest
from tests.firmware.central import SOURCE, Central, only

from inion.link import wire
from inion.link.firmware import FIRMWARE
from inion.sources.faults import Faults

CONFIG3, LOFF = 0x03, 0x04
REFERENCE_ON, BIAS_REFERENCE_INTERNAL, BIAS_ON = 0x80, 0x08, 0x04
ANALOG_OFF = 0x60
ANALOG_ON = ANALOG_OFF | REFERENCE_ON | BIAS_REFERENCE_INTERNAL | BIAS_ON
SIX_NA, DIRECT, AT_31_HZ = 0b00 << 2, 0b00, 0b10
GAIN_24, SRB2, POWERED_DOWN = 0b110 << 4, 0x08, 0x80
ELECTRODE, SHORTED, TEST_SIGNAL = 0b000, 0b001, 0b101
SEVEN = 0b0111_1111


def register_map(source=ELECTRODE, *, current=DIRECT, biased=SEVEN, sensed=SEVEN, analog=ANALOG_ON, **changes):
    worn = source == ELECTRODE
    return {
        "ID": 0x3E,
        "CONFIG1": 0x90 | 0b110,  # 250 samples a second
        "CONFIG2": 0xC0 | (0x10 if source == TEST_SIGNAL else 0),
        "CONFIG3": analog,
        "LOFF": SIX_NA | current,
        **{f"CH{number}SET": GAIN_24 | source for number in range(1, 8)},
        "CH8SET": POWERED_DOWN | SHORTED,
        "BIAS_SENSP": biased * worn,
        "BIAS_SENSN": biased * worn,
        "LOFF_SENSP": sensed * worn,
        **dict.fromkeys(("LOFF_SENSN", "LOFF_FLIP", "LOFF_STATP", "LOFF_STATN"), 0),
        "GPIO": 0x0F,
        "MISC1": 0x20 * worn,
        "MISC2": 0,
        "CONFIG4": 0x02 * worn,
    } | changes


def maps(host):
    """The registers each time that the chip was left to convert, was reset or went to standby."""
    return [dict(zip(register_map(), bytes.fromhex(held), strict=True)) for (held,) in host.happened("registers")]


def test_every_register_is_right_from_power_up_to_standby():
    assert len(check_life_cycle(FIRMWARE)) > 3 * 19


def check_life_cycle(firmware_folder):
    """The self-test, wearing, an impedance check, an electrode that comes off, and standby. Returns every write."""
    faults = Faults(loose=(("PO3", 2.0, 0.2),))
    host = Central(faults, {"STANDBY_MINUTES": 0.05}, firmware=firmware_folder)
    try:
        expected = [register_map(TEST_SIGNAL), register_map(SHORTED), register_map()]
        assert maps(host) == expected
        host.open().write(host.command(wire.IMPEDANCE, b"\x01" + bytes(7)))
        host.listen(1.5)
        host.bench.act("disconnect")
        host.listen(3.5)
        expected += [register_map(current=AT_31_HZ), register_map(), register_map(biased=SEVEN & ~0b100)]
        expected += [register_map(), register_map(sensed=0, analog=ANALOG_OFF)]
        assert maps(host) == expected
        # Not even in passing.
        written = host.happened("written")
        assert {value for address, value in written if address == LOFF} == {SIX_NA | DIRECT, SIX_NA | AT_31_HZ}
        assert {value for address, value in written if address == CONFIG3} == {ANALOG_ON, ANALOG_OFF}
        return written
    finally:
        host.bench.close()


def test_the_accelerometer_is_set_up_read_once_it_has_turned_on_and_powered_down():
    check_accelerometer(FIRMWARE)


def check_accelerometer(firmware_folder):
    """Power-up, standby and waking, with a head that is still. The fields are those of ST's lis3dh_reg.h."""
    ctrl_reg1, at_100_hz, three_axes = 0x20, 5 << 4, 0b111
    ctrl_reg4, block_update, four_g, high_resolution = 0x23, 1 << 7, 1 << 4, 1 << 3
    start = [[ctrl_reg4, block_update | four_g | high_resolution], [ctrl_reg1, at_100_hz | three_axes]]
    board = {"STANDBY_MINUTES": 0.02, "ACCEL_SDA_PIN": 6, "ACCEL_SCL_PIN": 7}
    host = Central(Faults(), board, firmware=firmware_folder)
    try:
        host.listen(3)
        assert host.happened("accelerometer_written") == [*start, *start, [ctrl_reg1, 0]]
        host.open().write(host.command(wire.RESEND, b"\0\0\xff" + bytes(5)))
        frames = sorted(only(wire.Frame, host.listen(1)), key=lambda frame: frame.first_sample)
        # After its eight samples, a frame has the byte of the movement flag, and three counts of 1/8 mg.
        readings = [struct.unpack_from(">B3h", frame.payload, 8 * (3 * 7 + 5)) for frame in frames]
        assert frames[0].first_sample == 0 and set(readings[3:]) == {(0, 0, 0, 8000)}
        assert set(readings[:3]) <= {(0, 0, 0, 8000), (0, 0x7FFF, 0x7FFF, 0x7FFF)}
    finally:
        host.bench.close()


def test_an_srb2_board_senses_its_negative_inputs(central):
    host = central(board={"REFERENCE": "SRB2", "RATE_HZ": 500, "GAIN": 12})
    channels = {f"CH{number}SET": 0b101 << 4 | SRB2 for number in range(1, 8)}
    assert maps(host)[-1] == register_map(sensed=0, LOFF_SENSN=SEVEN, MISC1=0, CONFIG1=0x90 | 0b101, **channels)


def test_a_current_bit_that_sticks_never_reaches_an_electrode(central):
    host = central(defect="stuck_current_bit")
    assert not only(wire.Frame, host.open().listen(1))
    assert not any(value for address, value in host.happened("written") if address in (0x0F, 0x10))


def test_a_current_bit_that_sticks_while_worn_resets_the_chip(central):
    host = central().open()
    host.listen(0.3)
    host.bench.act("defect", "stuck_current_bit")
    host.write(host.command(wire.IMPEDANCE, b"\x03" + bytes(7)))
    host.listen(0.2)
    assert (maps(host)[-1]["LOFF"], maps(host)[-1]["LOFF_SENSP"]) == (0, 0)


def test_a_loose_electrode_is_flagged_and_spoils_the_others_for_one_frame_at_most(central):
    frames = only(wire.Frame, central(loose=(("PO3", 1.01, 1),)).open().listen(4))
    counts, flags = wire.unpack(frames)
    samples = frames[0].first_sample + np.arange(counts.shape[1])
    wrong = counts != np.rint(SOURCE.data_uv[:, samples] / SOURCE.step_uv[0])
    assert samples[wrong[2]].tolist() == samples[flags[2] & 3 == 3].tolist() == list(range(253, 503))
    assert set(samples[np.delete(wrong, 2, axis=0).any(axis=0)]) <= set(range(253, 256))
    assert all(frame.taken == 0xFF for frame in frames)


@pytest.mark.parametrize("ending", ["disconnect", "silence"])
def test_the_impedance_current_stops_when_the_host_goes(central, ending):
    host = central().open()
    host.write(host.command(wire.IMPEDANCE, b"\x03" + bytes(7)))
    host.listen(0.5)
    assert maps(host)[-1] == register_map(current=AT_31_HZ)
    if ending == "disconnect":
        host.bench.act("disconnect")
    host.listen(0.2 if ending == "disconnect" else 3)
    assert maps(host)[-1] == register_map()
