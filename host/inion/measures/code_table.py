"""Reads codes.toml, the table of the codes that flashed in a c-VEP recording.

frames_per_s = 60

[codes]
code1 = "100101..."    # a frame each, where 1 is lit
"""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from inion.errors import InionError
from inion.formats.text.decoding import parse_toml, read_text
from inion.measures.codes import FRAMES_PER_S, as_digits, standard_codes
from inion.recording.model import Marker

_MOST_CODES, _MOST_FRAMES = 1000, 100_000
_SLOWEST, _FASTEST = 10, 240
# A table as plain values: the frames a second, and each code's name and digits.
StatedCodes = tuple[float, tuple[tuple[str, str], ...]]


@dataclass(frozen=True, eq=False)
class CodeTable:
    """`frames` is codes × frames, true where lit. A code repeats for as long as its trial lasts."""

    names: tuple[str, ...]
    frames: NDArray[np.bool_]
    frames_per_s: float

    def index(self, text: str) -> int | None:
        """The code that a marker names, in any letter case."""
        names, name = [name.casefold() for name in self.names], text.strip().casefold()
        return names.index(name) if name in names else None

    def stated(self) -> StatedCodes:
        return self.frames_per_s, tuple(zip(self.names, map(as_digits, self.frames), strict=True))


def is_own_trial(marker: Marker) -> bool:
    """Whether Inion's own protocol made this marker. Other people's codes may have the same names as ours."""
    return marker.columns.get("kind") == "trial" and marker.text in standard_codes()


def standard_table() -> CodeTable:
    """The codes that the protocol `codes` flashes."""
    codes = standard_codes()
    return CodeTable(tuple(codes), np.array(list(codes.values())), FRAMES_PER_S)


def read_code_table(path: Path) -> CodeTable:
    try:
        table = {key.casefold(): value for key, value in parse_toml(read_text(path)).items()}
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InionError(f"{path} is not a table of codes in TOML: {error}.") from error
    codes, frames_per_s = table.pop("codes", None), table.pop("frames_per_s", None)
    if table:
        raise InionError(f"{path}: {next(iter(table))!r} is not known. The file takes `frames_per_s` and [codes].")
    try:
        return table_of(frames_per_s, codes)
    except InionError as error:
        raise InionError(f"{path}: {error}") from error


def table_of(frames_per_s: object, codes: object) -> CodeTable:
    """The table of these values, as a file gives them. A code is a text or a list of 0 and 1."""
    if not (isinstance(frames_per_s, int | float) and _SLOWEST <= frames_per_s <= _FASTEST):
        raise InionError("it needs a line such as `frames_per_s = 60` before [codes], from 10 to 240 and unquoted.")
    if not (isinstance(codes, dict) and 2 <= len(codes) <= _MOST_CODES):
        raise InionError(f'it needs [codes], with 2 to {_MOST_CODES:,} lines such as code1 = "100101".')
    rows: dict[str, str] = {}
    for name, code in codes.items():
        digits = re.sub(r"[\s,]", "", "".join(map(str, code))) if isinstance(code, str | list) else ""
        if set(digits) != {"0", "1"} or len(digits) > _MOST_FRAMES:
            raise InionError(f'{name} must be up to {_MOST_FRAMES:,} frames of 0 and 1 in quotes, as in "1001".')
        if digits in rows:
            raise InionError(f"{name} is the same as {rows[digits]}, so the two cannot be told apart.")
        if rows and len(digits) != len(first := next(iter(rows))):
            raise InionError(f"{name} has {len(digits)} frames, and {rows[first]} has {len(first)}.")
        rows[digits] = name
    names = tuple(name.strip() for name in codes)
    if len({name.casefold() for name in names}) < len(names):
        raise InionError("two codes have names that differ only in letter case.")
    frames = np.array([np.frombuffer(digits.encode(), np.uint8) == ord("1") for digits in rows])
    return CodeTable(names, frames, float(frames_per_s))
