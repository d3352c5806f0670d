"""Flips each bit of each register write that the ADS1299's driver makes, one at a time, and sees that a test fails.

    .venv/bin/python -m benchmarks.firmware_mutants

The driver believes in the wrong value, as it would after a slip in its source, so its own reading back does not help.
It then does the same to each register's address and value in the LIS3DH's driver.
"""

import re
import shutil
import sys
import tempfile
from pathlib import Path

from tests.firmware.test_registers import check_accelerometer, check_life_cycle

from inion.link.firmware import FIRMWARE

# Added to a copy of the driver. A value passes through `_set`, or else straight through `write`.
MUTATION = """
true_set, true_write, count, inside = Ads1299._set, Ads1299.write, 0, False

def changed(value):
    global count
    count += 1
    return value ^ {mask} if count == {write_number} else value

def mutant_set(self, address, value):
    global inside
    value, inside = changed(value), True
    held = true_set(self, address, value)
    inside = False
    return held

Ads1299._set = mutant_set
Ads1299.write = lambda self, address, value: true_write(self, address, value if inside else changed(value))
"""
ACCELEROMETER_CONSTANTS = (
    *("_WHO_AM_I", "_CTRL_REG1", "_CTRL_REG4", "_STATUS_AND_OUTPUTS"),
    *("_ID", "_RUNNING", "_POWERED_DOWN", "_SCALE"),
)


def passes(firmware: Path, write_number: int, mask: int) -> bool:
    driver = Path("headset", "ads1299.py")
    source = (FIRMWARE / driver).read_text(encoding="utf-8") + MUTATION.format(write_number=write_number, mask=mask)
    (firmware / driver).write_text(source, encoding="utf-8")
    try:
        check_life_cycle(firmware)
    except AssertionError:
        return False
    return True


def accelerometer_passes(firmware: Path, constant: str, mask: int) -> bool:
    driver = Path("headset", "lis3dh.py")
    source = (FIRMWARE / driver).read_text(encoding="utf-8")
    source, count = re.subn(rf"(?m)^({constant} = const\(\w+)", rf"\1 ^ {mask}", source)
    assert count == 1
    (firmware / driver).write_text(source, encoding="utf-8")
    try:
        check_accelerometer(firmware)
    except AssertionError:
        return False
    return True


def accelerometer_survivors() -> list[tuple[str, int]]:
    with tempfile.TemporaryDirectory() as scratch:
        firmware = shutil.copytree(FIRMWARE, Path(scratch, "firmware"), ignore=shutil.ignore_patterns("__pycache__"))
        assert accelerometer_passes(firmware, "_ID", 0), "The test must pass when nothing is flipped."
        flips = [(constant, bit) for constant in ACCELEROMETER_CONSTANTS for bit in range(8)]
        # An address's top bit makes a read go on to the next register, which means nothing for a read of one byte.
        flips.remove(("_WHO_AM_I", 7))
        survivors = [(constant, bit) for constant, bit in flips if accelerometer_passes(firmware, constant, 1 << bit)]
    print(f"LIS3DH: {len(flips)} flipped bits, {len(survivors)} that no test noticed.", *survivors)
    return survivors


def main() -> int:
    writes = len(check_life_cycle(FIRMWARE))
    with tempfile.TemporaryDirectory() as scratch:
        firmware = shutil.copytree(FIRMWARE, Path(scratch, "firmware"), ignore=shutil.ignore_patterns("__pycache__"))
        assert passes(firmware, 1, 0), "The test must pass when nothing is flipped."
        flips = [(number, bit) for number in range(1, writes + 1) for bit in range(8)]
        survivors = [(number, bit) for number, bit in flips if passes(firmware, number, 1 << bit)]
    print(f"{writes} register writes, {len(flips)} flipped bits, {len(survivors)} that no test noticed.")
    for number, bit in survivors:
        print(f"  bit {bit} of write {number}")
    return int(bool([*survivors, *accelerometer_survivors()]))


if __name__ == "__main__":
    sys.exit(main())
