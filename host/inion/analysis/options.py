"""What a user may choose about an analysis."""

import re
from dataclasses import dataclass
from typing import Literal

from inion.errors import InionError

Profile = Literal["default", "published"]
PROFILES = ("default", "published")
_MAX_TRIAL = 1_000_000


@dataclass(frozen=True)
class Options:
    profile: Profile = "default"
    window_s: float = 4.0
    step_s: float = 1.0
    # None checks both 50 and 60 Hz; the published profile then checks 50.
    mains_hz: int | None = None
    exclude_trials: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        if self.profile not in PROFILES:
            raise InionError(f"The profile is default or published, not {self.profile!r}.")
        if not 1 <= self.window_s <= 60:
            raise InionError(f"A window is from 1 to 60 s long, not {self.window_s:g}.")
        if not 0.1 <= self.step_s <= 3600:
            raise InionError(f"The step between windows is from 0.1 to 3,600 s, not {self.step_s:g}.")
        if self.mains_hz not in (None, 50, 60):
            raise InionError(f"The mains frequency is 50 or 60 Hz, not {self.mains_hz!r}.")


def parse_trials(text: str) -> tuple[int, ...]:
    """`1,3,8-10` as trial numbers, which start at 1."""
    trials: set[int] = set()
    for part in re.split(r"[,;\s]+", re.sub(r"\s*[-–]\s*", "-", text)):
        if not part:
            continue
        match = re.fullmatch(r"(\d{1,7})(?:-(\d{1,7}))?", part)
        first, last = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
        if not 1 <= first <= last <= _MAX_TRIAL:
            raise InionError(f"{part!r} is not a trial or a rising range. Trials start at 1, as in 1,3,8-10.")
        trials.update(range(first, last + 1))
    return tuple(sorted(trials))
