"""Checks a board file on the computer, where a mistake in it can be explained."""

import ast
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from inion.errors import InionError

_Pin = Annotated[int, Field(ge=0, le=48)]
_Channel = tuple[Annotated[str, Field(pattern="^[A-Za-z0-9]{1,8}$")], Annotated[int, Field(ge=1, le=8)]]
_MOST_BYTES = 65_536


class Board(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")

    SPI_BUS: Literal[1, 2]
    SCK_PIN: _Pin
    MOSI_PIN: _Pin
    MISO_PIN: _Pin
    CS_PIN: _Pin
    DRDY_PIN: _Pin
    RESET_PIN: _Pin
    LED_PIN: _Pin | None
    BATTERY_PIN: _Pin | None
    BATTERY_DIVIDER_PERCENT: Annotated[int, Field(ge=10, le=100)]
    CHANNELS: Annotated[tuple[_Channel, ...], Field(min_length=7, max_length=7)]
    GAIN: Literal[1, 2, 4, 6, 8, 12, 24]
    MAINS_HZ: Literal[50, 60]
    BUFFER_FRAMES: Literal[512, 1024, 2048, 4096]

    @model_validator(mode="after")
    def _nothing_is_used_twice(self) -> Self:
        pins = [pin for name, pin in self if name.endswith("_PIN") and pin is not None]
        names, inputs = zip(*self.CHANNELS, strict=True)
        for what, values in (("pin", pins), ("channel", names), ("input", inputs)):
            if twice := [value for value in values if values.count(value) > 1]:
                raise ValueError(f"{what} {twice[0]} is used twice")
        return self


def read_board(path: Path) -> Board:
    """The file is parsed, never run."""
    if path.stat().st_size > _MOST_BYTES:
        raise InionError(f"{path} is too large to be a board file.")
    try:
        statements = ast.parse(path.read_bytes()).body
    except (SyntaxError, ValueError) as error:
        raise InionError(f"{path} is not a board file: {error}.") from error
    values = {}
    for statement in statements:
        try:
            match statement:
                case ast.Expr(ast.Constant()):
                    pass
                case ast.Assign([ast.Name(name)], value):
                    values[name] = _as_tuples(ast.literal_eval(value))
                case _:
                    raise ValueError
        except (ValueError, TypeError):
            raise InionError(f"{path} line {statement.lineno}: a board file holds only NAME = plain value.") from None
    try:
        return Board.model_validate(values)
    except ValidationError as error:
        problems = [
            f"{problem['loc'][0]}: {problem['msg']}" if problem["loc"] else problem["msg"].removeprefix("Value error, ")
            for problem in error.errors()
        ]
        raise InionError(f"{path}: {'; '.join(problems)}.") from error


def _as_tuples(value: object) -> object:
    return tuple(map(_as_tuples, value)) if isinstance(value, list | tuple) else value
