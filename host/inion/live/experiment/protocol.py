"""A protocol, as a TOML file gives it: blocks or trials, and their order for each participant."""

import random
import re
import tomllib
from abc import abstractmethod
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BaseModel, Field, PrivateAttr, ValidationError, field_validator, model_validator
from pydantic_core import ErrorDetails

from inion.analysis.conditions import marker_key
from inion.errors import InionError
from inion.formats.text.decoding import parse_toml, read_text
from inion.live.experiment.trials import STRICT, TrialKind, parse_key

MEDIA_TYPES = {
    "image": {".png": "image/png", ".jpg": "image/jpeg", ".jpeg": "image/jpeg", ".webp": "image/webp"},
    "sound": {".wav": "audio/wav", ".mp3": "audio/mpeg", ".ogg": "audio/ogg", ".flac": "audio/flac"},
}
_SHIPPED = Path(str(files("inion.live") / "protocols"))
_MOST_BYTES = 1 << 20
_MOST_TRIALS = 20_000
# WCAG 2.3.1 counts more than three flashes in a second as a risk.
_LEAST_SAFE_PERIOD_S = 1 / 3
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

    model_config = STRICT

    name: Annotated[str, Field(min_length=1, max_length=100)]
    cue: Annotated[str, Field(max_length=500)] = ""
    duration_s: Annotated[_Seconds, Field(gt=0)]
    tone_hz: Annotated[float, Field(ge=100, le=4000)] = 660
    eyes_closed: bool = False


class _SharedSettings(BaseModel):
    """What both kinds of protocol have. docs/protocols.md explains each field."""

    model_config = STRICT

    title: str
    task: Annotated[str, Field(pattern=r"^[A-Za-z0-9]+$")]
    repeats: Annotated[int, Field(ge=1, le=1000)] = 1
    baseline: str | None = None
    # Further keywords for `inion.analyze`.
    analysis: dict[str, Any] = {}

    @property
    @abstractmethod
    def names(self) -> list[str]:
        """The names of its blocks or trials, in the order of the file."""

    @model_validator(mode="after")
    def _check_baseline(self) -> Self:
        if self.baseline is not None and marker_key(self.baseline) not in map(marker_key, self.names):
            raise ValueError(f"The baseline must be one of these: {', '.join(self.names)}")
        return self


class BlockProtocol(_SharedSettings):
    """Stretches of seconds or minutes, each with a cue. The server keeps their time."""

    blocks: Annotated[list[ProtocolBlock], Field(min_length=1, max_length=100)]
    order: Literal["counterbalanced", "fixed"] = "counterbalanced"
    lead_in_s: _Seconds = 3
    settle_s: _Seconds = 2
    workflow: str = "conditions"

    @property
    def names(self) -> list[str]:
        return [block.name for block in self.blocks]

    def blocks_for(self, order_number: int) -> list[ProtocolBlock]:
        """One round of blocks, in the first (0), the second (1), ... of the orders that participants get in turn.

        Counterbalanced orders are the rows of a Williams design. Over all its rows, each block comes equally often in
        each place, and equally often straight after each other block. An odd number of blocks takes twice the rows.
        """
        count = len(self.blocks)
        if self.order == "fixed":
            return self.blocks
        first_row = [(place + 1) // 2 if place % 2 else -place // 2 for place in range(count)]
        row = [self.blocks[(at + order_number) % count] for at in first_row]
        is_mirrored = count % 2 and order_number // count % 2
        return row[::-1] if is_mirrored else row


class PlannedTrial(NamedTuple):
    """`kind` is its place among the protocol's kinds, and `code` names the cued cell in a trial of codes."""

    kind: int
    gap_s: float
    code: str | None


class TrialProtocol(_SharedSettings):
    """Stimuli, which the participant's window shows and times frame by frame."""

    trials: Annotated[list[TrialKind], Field(min_length=1, max_length=2000)]
    cue: Annotated[str, Field(max_length=500)] = "Look at the cross."
    order: Literal["shuffled", "fixed"] = "shuffled"
    seed: int = 0
    lead_in_s: _Seconds = 5
    gap_s: Annotated[float, Field(ge=0, le=600)] = 0.8
    jitter_s: Annotated[float, Field(ge=0, le=600)] = 0.2
    keys: list[str] = []
    photodiode: bool = True
    workflow: str = "erp"
    # Its images and sounds, by the names that the file gives them.
    _files: dict[str, Path] = PrivateAttr(default_factory=dict)

    @field_validator("keys", mode="before")
    @classmethod
    def _known_keys(cls, value: Any) -> list[str]:
        return [parse_key(key) for key in (value if isinstance(value, list) else [value])]

    @model_validator(mode="after")
    def _check_count(self) -> Self:
        if self.repeats * sum(kind.count * len(_cues(kind)) for kind in self.trials) > _MOST_TRIALS:
            raise ValueError(f"A protocol may have at most {_MOST_TRIALS:,} trials")
        return self

    @property
    def names(self) -> list[str]:
        return [kind.name for kind in self.trials if kind.name and not kind.flicker_hz]

    @property
    def files(self) -> dict[str, Path]:
        return self._files

    @property
    def response_keys(self) -> list[str]:
        return sorted({*self.keys, *(kind.key for kind in self.trials if kind.key)})

    @property
    def flashes(self) -> bool:
        """Whether it shows anything that could set off a seizure: a flicker, a reversing pattern, or rapid pictures."""
        return any(
            kind.flicker_hz
            or kind.shape in ("checkerboard", "codes")
            or (kind.is_visible and kind.duration_s + self.gap_s < _LEAST_SAFE_PERIOD_S)
            for kind in self.trials
        )

    def trials_for(self, order_number: int) -> list[PlannedTrial]:
        """Every trial of a run. The seed and the participant's order number decide the order and the jitter."""
        generator = random.Random(f"{self.seed} {order_number}")
        one_round = [(at, code) for at, kind in enumerate(self.trials) for code in _cues(kind) * kind.count]
        planned = []
        for _ in range(self.repeats):
            if self.order == "shuffled":
                generator.shuffle(one_round)
            for at, code in one_round:
                planned.append(PlannedTrial(at, self.gap_s + self.jitter_s * generator.random(), code))
        return planned


AnyProtocol = BlockProtocol | TrialProtocol


def flashing_codes() -> dict[str, str]:
    """Each code's frames, as a text of 0 and 1."""
    from inion.measures.codes import standard_codes

    return {name: "".join(str(int(lit)) for lit in frames) for name, frames in standard_codes().items()}


def _cues(kind: TrialKind) -> list[str | None]:
    return list(flashing_codes()) if kind.shape == "codes" else [None]


def shipped_protocols() -> list[str]:
    return sorted(path.stem for path in _SHIPPED.glob("*.toml"))


def load_protocol(name: str) -> AnyProtocol:
    """`name` is a TOML file, or the name of a protocol that comes with Inion."""
    if not Path(name).is_file() and name not in shipped_protocols():
        raise InionError(f"{name} is not a file, nor one of Inion's protocols: {', '.join(shipped_protocols())}.")
    path = Path(name) if Path(name).is_file() else _SHIPPED / f"{name}.toml"
    if path.stat().st_size > _MOST_BYTES:
        raise InionError(f"{name} is over 1 MiB, which is too large for a protocol.")
    try:
        settings = parse_toml(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        advice = 'Save it as plain text, with text in straight quotes and numbers bare: name = "rest", duration_s = 30.'
        raise InionError(f"{name} is not TOML: {error}. {advice}") from error
    if "blocks" in settings and "trials" in settings:
        raise InionError(f"{name} has both [[blocks]] and [[trials]]. Make a protocol of each.")
    model = TrialProtocol if "trials" in settings else BlockProtocol
    defaults = {"title": path.stem, "task": re.sub("[^A-Za-z0-9]", "", path.stem) or "protocol"}
    try:
        protocol = model.model_validate(defaults | settings)
    except ValidationError as error:
        raise InionError(f"{name}: {' '.join(_explain(each, model) for each in error.errors()[:3])}") from error
    if isinstance(protocol, TrialProtocol):
        for kind in protocol.trials:
            for medium, file in (("image", kind.image), ("sound", kind.sound)):
                if file is not None:
                    protocol.files[file] = _find_file(path, medium, file)
    return protocol


def _find_file(protocol_path: Path, medium: str, name: str) -> Path:
    folder = protocol_path.parent.resolve()
    path = (folder / name.replace("\\", "/").replace("\0", "")).resolve()
    if path.suffix.lower() not in MEDIA_TYPES[medium]:
        raise InionError(f"{protocol_path}: The {medium} {name!r} must end in one of {', '.join(MEDIA_TYPES[medium])}.")
    if not (path.is_relative_to(folder) and path.is_file()):
        raise InionError(f"{protocol_path}: There is no {medium} {name!r} in the protocol's folder, {folder}.")
    return path


def _explain(problem: ErrorDetails, model: type[AnyProtocol]) -> str:
    """One sentence, which names the setting and its block or trial."""
    words = _PROBLEMS.get(problem["type"]) or re.sub(r"^\w+ should", "must", problem["msg"])
    words = words.removeprefix("Value error, ")
    table, row_model = ("trials", TrialKind) if model is TrialProtocol else ("blocks", ProtocolBlock)
    match problem["loc"]:
        case ("blocks" | "trials", int(at), setting, *_):
            place, known = f"In {table.removesuffix('s')} {at + 1}, {setting}", row_model.model_fields
        case ("blocks" | "trials", int(at)):
            return f"In {table.removesuffix('s')} {at + 1}, {words}."
        case (setting, *_):
            place, known = f"The setting {setting}", model.model_fields
        case _:
            return f"{words}."
    if problem["type"] == "extra_forbidden":
        if setting in model.model_fields:
            return f"{place} is for the whole protocol. Move it above the first [[{table}]]."
        return f"{place} is unknown. Choose from {', '.join(known)}."
    if setting == table and problem["type"] in ("missing", "list_type"):
        return "It has no blocks and no trials. Begin each with a line [[blocks]] or [[trials]]."
    return f"{place} {words}."
