"""A protocol: the blocks of an experiment, as a TOML file gives them, and their order for each participant."""

import re
import tomllib
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails

from inion.analysis.conditions import marker_key
from inion.errors import InionError

_SHIPPED = files("inion.live") / "protocols"
_MOST_BYTES = 1 << 20
_STRICT = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, str_strip_whitespace=True)
_Seconds = Annotated[float, Field(ge=0, le=86_400)]
# What to say in place of Pydantic's words, by its name for the problem.
_PROBLEMS = {
    "missing": "is missing",
    "string_type": "must be text in quotes",
    "string_pattern_mismatch": "must be letters and digits only, as it goes into the files' names",
    **dict.fromkeys(("float_parsing", "float_type"), "must be a number, with no unit"),
    **dict.fromkeys(("int_parsing", "int_type", "int_from_float"), "must be a whole number"),
}


class ProtocolBlock(BaseModel):
    """`name` is the text of its marker, and so the name of its condition. `cue` is what the participant is told."""

    model_config = _STRICT

    name: Annotated[str, Field(min_length=1, max_length=100)]
    cue: Annotated[str, Field(max_length=500)] = ""
    duration_s: Annotated[_Seconds, Field(gt=0)]
    tone_hz: Annotated[float, Field(ge=100, le=4000)] = 660


class BlockProtocol(BaseModel):
    """docs/live.md explains each field."""

    model_config = _STRICT

    title: str
    task: Annotated[str, Field(pattern=r"^[A-Za-z0-9]+$")]
    blocks: Annotated[list[ProtocolBlock], Field(min_length=1, max_length=100)]
    repeats: Annotated[int, Field(ge=1, le=1000)] = 1
    order: Literal["counterbalanced", "fixed"] = "counterbalanced"
    lead_in_s: _Seconds = 3
    settle_s: _Seconds = 2
    workflow: str = "conditions"
    baseline: str | None = None

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        names = [block.name for block in self.blocks]
        if self.baseline is not None and marker_key(self.baseline) not in map(marker_key, names):
            raise ValueError(f"The baseline must be one of the blocks: {', '.join(names)}")
        return self

    def blocks_for(self, participant_number: int) -> list[ProtocolBlock]:
        """One round of blocks, for the participant who was the first (0), the second (1), ... to be run.

        Counterbalanced orders are the rows of a Williams design. Over all its rows, each block comes equally often in
        each place, and equally often straight after each other block. An odd number of blocks takes twice the rows.
        """
        count = len(self.blocks)
        if self.order == "fixed":
            return self.blocks
        first_row = [(place + 1) // 2 if place % 2 else -place // 2 for place in range(count)]
        row = [self.blocks[(at + participant_number) % count] for at in first_row]
        is_mirrored = count % 2 and participant_number // count % 2
        return row[::-1] if is_mirrored else row


def shipped_protocols() -> list[str]:
    return sorted(file.name.removesuffix(".toml") for file in _SHIPPED.iterdir())


def load_protocol(name: str) -> BlockProtocol:
    """`name` is a TOML file, or the name of a protocol that comes with Inion."""
    path = Path(name)
    if not path.is_file() and name not in shipped_protocols():
        raise InionError(f"{name} is not a file, nor one of Inion's protocols: {', '.join(shipped_protocols())}.")
    with (path if path.is_file() else _SHIPPED / f"{name}.toml").open("rb") as file:
        data = file.read(_MOST_BYTES + 1)
    if len(data) > _MOST_BYTES:
        raise InionError(f"{name} is over 1 MiB, which is too large for a protocol.")
    defaults = {"title": path.stem, "task": re.sub("[^A-Za-z0-9]", "", path.stem) or "protocol"}
    try:
        return BlockProtocol.model_validate(defaults | tomllib.loads(data.decode("utf-8-sig")))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        advice = 'Save it as plain text, with text in straight quotes and numbers bare: name = "rest", duration_s = 30.'
        raise InionError(f"{name} is not TOML in UTF-8: {error}. {advice}") from error
    except ValidationError as error:
        raise InionError(f"{name}: {' '.join(map(_explain, error.errors()[:3]))}") from error


def _explain(problem: ErrorDetails) -> str:
    """One sentence, which names the setting and its block."""
    match problem["loc"]:
        case ("blocks", int(at), setting):
            place, known = f"In block {at + 1}, {setting}", ProtocolBlock.model_fields
        case (setting, *_):
            place, known = f"The setting {setting}", BlockProtocol.model_fields
        case _:
            return f"{problem['msg'].removeprefix('Value error, ')}."
    if problem["type"] == "extra_forbidden":
        if setting in BlockProtocol.model_fields:
            return f"{place} is for the whole protocol. Move it above the first [[blocks]]."
        return f"{place} is unknown. Choose from {', '.join(known)}."
    if setting == "blocks" and problem["type"] in ("missing", "list_type"):
        return "It has no blocks. Begin each with a line [[blocks]]."
    words = _PROBLEMS.get(problem["type"]) or re.sub(r"^\w+ should", "must", problem["msg"])
    return f"{place} {words}."
