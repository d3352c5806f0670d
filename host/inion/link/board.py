"""Checks a board file on the computer, where a mistake in it can be explained."""

import ast
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails

from inion.errors import InionError
from inion.link.firmware import DEFAULT_BOARD
from inion.output import replacing
from inion.recording.sites import channel_names

_Pin = Annotated[int, Field(ge=0, le=48)]
_Channel = tuple[Annotated[str, Field(pattern="^[A-Za-z0-9]{1,8}$")], Annotated[int, Field(ge=1, le=8)]]
_Gain = Literal[1, 2, 4, 6, 8, 12, 24]
_MOST_BYTES = 65_536
_GRAMMAR = 'Each line sets one name to a plain value, as in CS_PIN = 10, LED_PIN = None or REFERENCE = "SRB1".'
# The pins that MicroPython does not offer on an ESP32-S3, and why.
_NOT_FREE = {(19, 20): "is the ESP32-S3's USB", range(22, 26): "does not exist on an ESP32-S3"}
_NOT_FREE |= {range(26, 33): "belongs to the ESP32-S3's flash and PSRAM"}
_NOT_FREE |= {(43, 44): "is MicroPython's UART prompt, where noise can read as Ctrl-C and stop the firmware"}
_ADC1_PINS = range(1, 11)
# A full cell is 4.2 V, and the ADC reads up to 3.1 V.
_MOST_DIVIDER_PERCENT = 73


class BoardFile(BaseModel):
    """The names that later releases added have defaults, so that an older board file still reads."""

    model_config = ConfigDict(strict=True, extra="forbid")

    CHIP: Literal["esp32s3", "other"] = "esp32s3"
    SPI_BUS: Literal[1, 2]
    SCK_PIN: _Pin
    MOSI_PIN: _Pin
    MISO_PIN: _Pin
    CS_PIN: _Pin
    DRDY_PIN: _Pin
    RESET_PIN: _Pin
    PWDN_PIN: _Pin | None = None
    START_PIN: _Pin | None = None
    CLKSEL_PIN: _Pin | None = None
    TRIGGER_PIN: _Pin | None = None
    LED_PIN: _Pin | None
    BATTERY_PIN: _Pin | None
    BATTERY_DIVIDER_PERCENT: Annotated[int, Field(ge=10, le=100)]
    ACCEL_SDA_PIN: _Pin | None = None
    ACCEL_SCL_PIN: _Pin | None = None
    MOVEMENT_MG: Annotated[int, Field(ge=10, le=2000)] = 50
    CHANNELS: tuple[_Channel, ...]
    REFERENCE: Literal["SRB1", "SRB2"] = "SRB1"
    LEAD_RESISTOR_OHMS: Annotated[int, Field(ge=0, le=1_000_000)] = 0
    RATE_HZ: Literal[250, 500] = 250
    GAIN: _Gain | tuple[_Gain, ...]
    MAINS_HZ: Literal[50, 60]
    BUFFER_FRAMES: Annotated[int, Field(ge=64, le=4096)]
    STANDBY_MINUTES: Annotated[int, Field(ge=0, le=1440)] = 15

    @model_validator(mode="after")
    def _nothing_is_used_twice(self) -> Self:
        if not 1 <= len(self.CHANNELS) <= 8:
            raise ValueError(f"CHANNELS has {len(self.CHANNELS)} pairs of a name and an input, and needs 1 to 8")
        names = [(name, channel_names([name])[0]) for name, _ in self.CHANNELS]
        for what, uses in (("pin", self._pins()), ("channel", names), ("input", self.CHANNELS)):
            for _, value in uses:
                if len(users := [user for user, used in uses if used == value]) > 1:
                    raise ValueError(f"{what} {value} is used twice, by {users[0]} and {users[1]}")
        return self

    @model_validator(mode="after")
    def _the_settings_fit_each_other(self) -> Self:
        if isinstance(self.GAIN, tuple) and len(self.GAIN) != len(self.CHANNELS):
            raise ValueError(f"GAIN has {len(self.GAIN)} values, and there are {len(self.CHANNELS)} CHANNELS")
        if (self.ACCEL_SDA_PIN is None) != (self.ACCEL_SCL_PIN is None):
            raise ValueError("an accelerometer needs both ACCEL_SDA_PIN and ACCEL_SCL_PIN")
        return self

    @model_validator(mode="after")
    def _the_chip_can_do_it(self) -> Self:
        if self.CHIP != "esp32s3":
            return self
        for name, pin in self._pins():
            for pins, why in _NOT_FREE.items():
                if pin in pins:
                    raise ValueError(f"{name}: GPIO {pin} {why}")
        if self.BATTERY_PIN is not None and self.BATTERY_PIN not in _ADC1_PINS:
            raise ValueError("BATTERY_PIN must be on ADC1, which is GPIO 1 to 10, or be None")
        if self.BATTERY_PIN is not None and self.BATTERY_DIVIDER_PERCENT > _MOST_DIVIDER_PERCENT:
            raise ValueError(
                f"BATTERY_DIVIDER_PERCENT above {_MOST_DIVIDER_PERCENT} puts a full cell beyond the ADC's 3.1 V"
            )
        return self

    def _pins(self) -> list[tuple[str, int]]:
        return [(name, pin) for name, pin in self if name.endswith("_PIN") and pin is not None]


def read_board(path: Path) -> BoardFile:
    """The file is parsed, never run."""
    if path.stat().st_size > _MOST_BYTES:
        raise InionError(f"{path} is too large to be a board file.")
    return parse_board(path.read_bytes(), str(path))


def parse_board(text: bytes, title: str) -> BoardFile:
    """`title` is what an error calls the file."""
    try:
        statements = ast.parse(text).body
    except SyntaxError as error:
        raise InionError(f"{title} is not a board file: see line {error.lineno or 1}. {_GRAMMAR}") from error
    except ValueError as error:
        raise InionError(f"{title} is not a board file: {error}.") from error
    values = {}
    for statement in statements:
        try:
            match statement:
                case ast.Expr(ast.Constant()):
                    pass
                case ast.Assign([ast.Name(name)], value):
                    values[name] = _normalized(ast.literal_eval(value))
                case _:
                    raise ValueError
        except (ValueError, TypeError):
            raise InionError(f"{title} line {statement.lineno} cannot be read. {_GRAMMAR}") from None
    return _checked(values, title)


def board_settings(board: str | os.PathLike[str] | Mapping[str, Any]) -> dict[str, Any]:
    """A board file's settings, or some settings that have been checked against the rest of the default file."""
    if not isinstance(board, Mapping):
        try:
            return dict(read_board(Path(board)))
        except OSError as error:
            raise InionError(f"The board file {board} cannot be opened: {error.strerror}.", "cannot_read") from error
    settings = {name: _normalized(value) for name, value in board.items()}
    _checked(dict(read_board(DEFAULT_BOARD)) | settings, "The board")
    return settings


def _checked(values: dict[str, Any], title: str) -> BoardFile:
    try:
        return BoardFile.model_validate(values)
    except ValidationError as error:
        problems = dict.fromkeys(map(_worded, error.errors()))
        raise InionError(f"{title}: {'; '.join(problems)}.") from error


def write_default_board(path: Path) -> None:
    """Copy the default board file, with its comments, for the user to edit. Nothing is replaced."""
    if path.exists():
        raise InionError(f"{path} already exists. Choose another name.", "exists")
    with replacing(path) as scratch:
        scratch.write_bytes(DEFAULT_BOARD.read_bytes())


def _worded(problem: ErrorDetails) -> str:
    match problem["loc"], problem["type"]:
        case (), _:
            return problem["msg"].removeprefix("Value error, ")
        case (name,), "missing":
            return f"{name} is missing"
        case (name,), "extra_forbidden":
            return f"{name} is not a setting"
        case ("GAIN", *_), _:
            return "GAIN should be 1, 2, 4, 6, 8, 12 or 24, or a list with one of those for each channel"
        case ("CHANNELS", int()), "tuple_type":
            return 'CHANNELS is a list of pairs, even if there is only one: [("O1", 5)]'
        case ("CHANNELS", int(place), *_), _:
            return f"CHANNELS, pair {place + 1}: it should be up to 8 letters or digits, and an input from 1 to 8"
        case _:
            return f"{problem['loc'][0]} is {problem['input']!r}, but{problem['msg'].removeprefix('Input')}"


def _normalized(value: object) -> object:
    """Lists become tuples, and a whole number such as 4.7e3 becomes an int."""
    if isinstance(value, list | tuple):
        return tuple(map(_normalized, value))
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value
