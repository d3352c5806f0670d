"""What this computer knows of each headset: its key, what was last flashed on it, and its last bench test."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import AwareDatetime, BaseModel, ValidationError

from inion.home import home
from inion.link import keys
from inion.link.board import BoardFile
from inion.output import replacing


class Build(BaseModel):
    """What `inion flash` put on a board. It is kept in `builds/`, under the board's serial number."""

    inion_build_version: Literal[1] = 1
    name: str
    serial_number: str
    firmware_hash: str
    board_file: str
    board: dict[str, Any]
    flashed_at: AwareDatetime


class BenchTest(BaseModel):
    """The part of a unit record that the table shows. `inion.device.bringup` writes them to `units/`."""

    inion_unit_record_version: Literal[1]
    name: str
    serial_number: str
    firmware_hash: str | None = None
    tested_at: AwareDatetime
    passed: bool
    results: list[dict[str, str]] = []


@dataclass
class Unit:
    """One headset. Its serial number is unknown if only its key was imported here."""

    name: str
    serial_number: str | None = None
    build: Build | None = None
    test: BenchTest | None = None
    has_key: bool = False

    @property
    def firmware_hash(self) -> str | None:
        """As last seen, since another computer may have flashed the board between a build and a test."""
        if self.test and (self.build is None or self.test.tested_at > self.build.flashed_at):
            return self.test.firmware_hash
        return self.build.firmware_hash if self.build else None

    @property
    def verdict(self) -> str:
        if self.test is None:
            return "not tested"
        failed = [result.get("check", "") for result in self.test.results if result.get("verdict") == "failed"]
        verdict = "passed" if self.test.passed else f"failed: {', '.join(failed)}"
        return (
            f"{verdict} (before its last flash)"
            if self.build and self.build.flashed_at > self.test.tested_at
            else verdict
        )


def save_build(name: str, serial_number: str, firmware_hash: str, board_file: str, board: BoardFile) -> None:
    """It takes the place of the same board's earlier build."""
    build = Build(
        name=name,
        serial_number=serial_number,
        firmware_hash=firmware_hash,
        board_file=board_file,
        board=dict(board),
        flashed_at=datetime.now(UTC).replace(microsecond=0),
    )
    with replacing(home() / "builds" / f"{bytes.fromhex(serial_number).hex()}.json") as scratch:
        scratch.write_text(build.model_dump_json(indent=1) + "\n", encoding="utf-8")


def known_units() -> tuple[list[Unit], list[Path]]:
    """The units by name, and the files that could not be read. A board that was renamed is still one unit."""
    unreadable: list[Path] = []
    records = [*_read(Build, "builds", unreadable), *_read(BenchTest, "units", unreadable)]
    by_serial: dict[str, Unit] = {}
    for record in sorted(records, key=lambda each: each.flashed_at if isinstance(each, Build) else each.tested_at):
        unit = by_serial.setdefault(record.serial_number, Unit(record.name, record.serial_number))
        unit.name = record.name
        if isinstance(record, Build):
            unit.build = record
        else:
            unit.test = record
    units = list(by_serial.values())
    for name in keys.known_names():
        chip = keys.chip_of(name)
        owners = [unit for unit in units if unit.name.lower() == name.lower() and chip in (None, unit.serial_number)]
        for unit in owners:
            unit.has_key = True
        if not owners and chip not in by_serial:
            units.append(Unit(name, chip, has_key=True))
    return sorted(units, key=lambda unit: unit.name.lower()), unreadable


_Record = TypeVar("_Record", bound=BaseModel)


def _read(kind: type[_Record], folder: str, unreadable: list[Path]) -> Iterator[_Record]:
    for path in sorted((home() / folder).glob("[!.]*.json")):
        try:
            yield kind.model_validate_json(path.read_bytes())
        except (OSError, ValidationError):
            unreadable.append(path)
