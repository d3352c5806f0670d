"""Tests a board over USB, step by step, and keeps a dated record of that unit. It needs no key and no radio."""

import json
import re
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from pydantic import ValidationError

from inion.device import port
from inion.device.check_result import CheckResult
from inion.device.scan import scan
from inion.device.wiring import BoardMeasurements, battery_wiring_finding, motion_findings, wiring_findings
from inion.errors import InionError
from inion.home import home
from inion.link.keys import check_name
from inion.output import replacing
from inion.recording.sites import printable

RECORD_VERSION = 1
_STEPS = ("pins", "chip id", "control", "registers", "DRDY", "gain", "noise")
_PROMPT_S, _BOOT_S, _SCAN_S = 4.0, 20.0, 3.0
# The firmware leaves Bluetooth 30 kB, unless even its shortest ring does not fit.
_LEAST_FREE_BYTES = 25_000
_LEAST_BUFFER_S = 5.0
_MEASURE = f"""
{port.FIND_FIRMWARE}
import binascii, machine
try:
    from stamp import FIRMWARE_HASH
except ImportError:
    FIRMWARE_HASH = 'unknown'
try:
    import identity
    from headset import bringup, diagnosis
except ImportError:
    print('absent')
else:
    serial_number = binascii.hexlify(machine.unique_id()).decode()
    print(identity.NAME, serial_number, diagnosis.FIRMWARE_VERSION, FIRMWARE_HASH)
    bringup.run()
"""
_STARTED = rb"free bytes (-?\d+) frames (\d+) radio (\d)|\n(\w+Error:[^\r\n]*)\r*\n"


@dataclass
class UnitRecord:
    """What `bring_up` has found so far."""

    name: str
    serial_number: str
    firmware: str
    firmware_hash: str
    measurements: BoardMeasurements
    results: list[CheckResult] = field(default_factory=list)

    def save(self) -> Path:
        """Write it under this user's settings folder. An earlier record of the same unit is kept."""
        now = datetime.now(UTC)
        path = home() / "units" / f"{self.name}_{now:%Y-%m-%dT%H%M%SZ}.json"
        record = {
            "inion_unit_record_version": RECORD_VERSION,
            "name": self.name,
            "serial_number": self.serial_number,
            "firmware": self.firmware,
            "firmware_hash": self.firmware_hash,
            "tested_at": now.isoformat(timespec="seconds"),
            "passed": all(result.verdict != "failed" for result in self.results),
            "results": [asdict(result) for result in self.results],
            "measurements": self.measurements.model_dump(),
        }
        with replacing(path) as scratch:
            scratch.write_text(json.dumps(record, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
        return path


def measure_unit(serial_port: str) -> UnitRecord:
    """Stop the firmware, and run its bench test from the prompt."""
    not_flashed = InionError(
        f"The board on {serial_port} lacks this release's firmware. Run `inion flash {serial_port}` first.",
        "no_firmware",
    )
    if not port.interrupt(serial_port, _PROMPT_S):
        raise not_flashed
    with tempfile.TemporaryDirectory() as scratch:
        said = port.mpremote(serial_port, Path(scratch), ["exec", _MEASURE], failure="could not be tested")
    try:
        unit, measured = said.splitlines()[-2:]
        name, serial_number, firmware, firmware_hash = unit.split()
        measurements = BoardMeasurements.model_validate_json(measured)
        return UnitRecord(check_name(name), serial_number, firmware, firmware_hash, measurements)
    except (ValueError, ValidationError):
        port.restart(serial_port, b"", 0)
        raise not_flashed from None


def bring_up(serial_port: str, unit: UnitRecord) -> Iterator[CheckResult]:
    """Judge the unit's measurements, then start its firmware for the memory and the radio. Adds to `unit.results`."""
    wiring = list(wiring_findings(unit.measurements))
    wiring += [CheckResult(step, "not measured") for step in _STEPS[len(wiring) :]]
    wiring += [battery_wiring_finding(unit.measurements), *motion_findings(unit.measurements)]
    for results in (wiring, _running_findings(serial_port, unit)):
        for result in results:
            unit.results.append(result)
            yield result


def _running_findings(serial_port: str, unit: UnitRecord) -> Iterator[CheckResult]:
    banner: re.Match[bytes] | None = port.restart(serial_port, _STARTED, _BOOT_S)
    if banner is None or banner[4]:
        said = f" It said: {printable(banner[4].decode(errors='replace'))}." if banner else ""
        yield CheckResult("memory", "failed", f"The firmware does not start.{said}")
        yield CheckResult("radio", "not measured")
        return
    free_bytes, buffer_s = int(banner[1]), int(banner[2]) * 8 / unit.measurements.rate_hz
    facts = f"{free_bytes // 1000} kB are free for Bluetooth, beside a buffer of {buffer_s:.1f} s."
    if free_bytes < _LEAST_FREE_BYTES:
        yield CheckResult("memory", "failed", f"{facts} Remove anything that boot.py imports.")
    else:
        yield CheckResult("memory", "good" if buffer_s >= _LEAST_BUFFER_S else "warning", facts)
    yield _radio_finding(unit.name, started=banner[3] == b"1")


def _radio_finding(name: str, *, started: bool) -> CheckResult:
    if not started:
        return CheckResult("radio", "failed", "The Bluetooth stack does not start. Check the 3.3 V supply under load.")
    try:
        heard = [seen for seen in scan(_SCAN_S) if seen.name == name]
    except InionError as error:
        return CheckResult("radio", "not measured", f"The board advertises, but this computer cannot listen. {error}")
    if not heard:
        return CheckResult("radio", "failed", "The board advertises, but is not heard. Check its antenna.")
    return CheckResult("radio", "good", f"It is heard at {heard[0].rssi_dbm} dBm.")
