"""A kind of trial, as a protocol file gives it, and the frequencies at which a screen can flicker."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

STRICT = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, str_strip_whitespace=True)
Shape = Literal["circle", "square", "triangle", "checkerboard", "codes"]
CODE_FRAMES_PER_S = 60
_NAMED_KEYS = ("space", "enter", "left", "right", "up", "down")
_FREQUENCY_IN_A_NAME = re.compile(r"(\d+(?:\.\d+)?)\s*hz", re.IGNORECASE)
# A screen that is sold as 60 Hz runs at 59.94 to 60.1.
_RATE_TOLERANCE = 0.005
_LOWEST_OFFERED_HZ = 6


def parse_key(text: object) -> str:
    """A response key, as the participant's window names it."""
    key = "space" if text == " " else str(text).strip().lower()
    if len(key) != 1 and key not in _NAMED_KEYS:
        raise ValueError(f"must be one letter or digit, or one of {', '.join(_NAMED_KEYS)}")
    return key


def frames_per_cycle(hz: float, screen_hz: float) -> int | None:
    """How many of the screen's frames one cycle takes, or None if that is not a whole number."""
    count = round(screen_hz / hz)
    return count if count and abs(screen_hz / count / hz - 1) <= _RATE_TOLERANCE else None


class TrialKind(BaseModel):
    """One [[trials]] of a protocol. docs/protocols.md explains each field."""

    model_config = STRICT

    name: Annotated[str, Field(max_length=100)] = ""
    count: Annotated[int, Field(ge=1, le=10_000)] = 1
    duration_s: Annotated[float, Field(ge=0.01, le=600)]
    text: Annotated[str, Field(min_length=1, max_length=500)] | None = None
    shape: Shape | None = None
    image: str | None = None
    sound: str | None = None
    tone_hz: Annotated[float, Field(ge=100, le=8000)] | None = None
    color: Annotated[str, Field(max_length=50)] = "white"
    size: Annotated[float, Field(gt=0, le=1)] | None = None
    flicker_hz: tuple[Annotated[float, Field(ge=2, le=60)], ...] = ()
    key: str | None = None

    @field_validator("flicker_hz", mode="before")
    @classmethod
    def _one_or_several(cls, value: Any) -> Any:
        return value if isinstance(value, list | tuple) else [value]

    @field_validator("shape", mode="before")
    @classmethod
    def _in_any_case(cls, value: Any) -> Any:
        return value.strip().lower() if isinstance(value, str) else value

    @field_validator("key", mode="before")
    @classmethod
    def _known_key(cls, value: Any) -> str | None:
        return None if value is None else parse_key(value)

    @model_validator(mode="after")
    def _check_parts(self) -> Self:
        if sum(part is not None for part in (self.text, self.shape, self.image)) > 1:
            raise ValueError("give only one of text, shape and image")
        if self.sound and self.tone_hz:
            raise ValueError("give only one of sound and tone_hz")
        if not (self.is_visible or self.sound or self.tone_hz):
            raise ValueError("there is nothing to show. Give it a text, shape, image, sound or tone_hz")
        if self.flicker_hz and (not self.is_visible or self.shape in ("checkerboard", "codes")):
            raise ValueError("flicker_hz needs a text, an image, a circle, a square or a triangle")
        if self.shape == "codes" and self.name:
            raise ValueError("leave out name, as each trial is named after its code")
        if not (self.name or self.flicker_hz or self.shape == "codes"):
            raise ValueError("name is missing")
        stated = _FREQUENCY_IN_A_NAME.search(self.name)
        if stated and self.flicker_hz and self.flicker_hz != (float(stated[1]),):
            raise ValueError("its name states another frequency than flicker_hz. Leave the frequency out of the name")
        return self

    @property
    def is_visible(self) -> bool:
        return bool(self.text or self.shape or self.image)

    def flicker_on(self, screen_hz: float) -> tuple[float, int] | None:
        """The first of its frequencies that this screen can show, with the frames that a cycle takes."""
        cycles = ((hz, frames_per_cycle(hz, screen_hz) or 0) for hz in self.flicker_hz)
        return next(((hz, count) for hz, count in cycles if count >= 2), None)

    def condition_on(self, screen_hz: float) -> str:
        """The text of its markers. A flicker's has the frequency that was shown, where `ssvep` looks for it."""
        flicker = self.flicker_on(screen_hz)
        if flicker is None or _FREQUENCY_IN_A_NAME.search(self.name):
            return self.name
        return f"{self.name} {flicker[0]:g}Hz".strip()

    def why_not_on(self, screen_hz: float) -> str | None:
        """Why a screen of this rate cannot show it, or None if it can."""
        screen = f"The participant's screen shows {screen_hz:.4g} frames a second"
        if self.shape == "codes" and not frames_per_cycle(CODE_FRAMES_PER_S, screen_hz):
            return f"{screen}, and codes need 60 or a multiple of that. Change the rate in the display's settings."
        if self.flicker_hz and not self.flicker_on(screen_hz):
            counts = range(int(screen_hz / _LOWEST_OFFERED_HZ + 0.05), 1, -1)
            offered = [f"{round(screen_hz) / count:.4g}" for count in counts if screen_hz / count <= 60]
            wanted = " or ".join(f"{hz:g}" for hz in self.flicker_hz)
            return f"{screen}, so it cannot flicker at {wanted} Hz. It can at {', '.join(offered)} Hz."
        return None
