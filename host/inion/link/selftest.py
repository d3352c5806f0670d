"""What the bits of the headset's power-up test mean, and what to do about each."""

from inion.errors import InionError
from inion.link.wire import Info

NO_CHIP, NO_SAMPLES, BAD_REGISTERS, BAD_TEST_SIGNAL, NOISY, NO_ACCELEROMETER = 1, 2, 4, 8, 16, 32

# Bit: what was found, and the remedy.
FAILURES = {
    NO_CHIP: ("No ADS1299 answers.", "Check its power, PWDN and CLKSEL, and the SPI and reset pins in the board file."),
    NO_SAMPLES: ("The ADS1299 gives no samples.", "Check the DRDY wire and its pin in the board file."),
    BAD_REGISTERS: ("The ADS1299's registers do not read back.", "Check MOSI and the ground, and shorten the wires."),
    BAD_TEST_SIGNAL: ("The test signal has the wrong size.", "Check the analog supply and the VREFP capacitors."),
    NOISY: ("The amplifier is noisy with its inputs shorted.", "Run on battery, and check the supply's decoupling."),
    NO_ACCELEROMETER: (
        "No LIS3DH answers.",
        "Check its power, its pull-ups, that CS is high, and its pins in the board file.",
    ),
}


def self_test_problem(failures: int) -> str | None:
    found = [f"{finding} {remedy}" for bit, (finding, remedy) in FAILURES.items() if failures & bit]
    return f"The headset failed its self-test. {' '.join(found)}" if found else None


def refuse_dead_headset(info: Info | None) -> None:
    if info is not None and info.self_test_failures & (NO_CHIP | NO_SAMPLES | BAD_REGISTERS):
        problem = self_test_problem(info.self_test_failures)
        raise InionError(f"{problem} Then restart it. `inion doctor --serial PORT` tests each wire.", "self_test")
