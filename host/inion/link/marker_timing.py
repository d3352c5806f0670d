"""The delay and jitter of software markers, measured against the trigger input and kept for each headset."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from inion.errors import InionError
from inion.home import home
from inion.link.keys import check_name
from inion.output import replacing
from inion.recording.events import TRIGGER
from inion.recording.model import Marker

_LEAST_PAIRS = 20
# A screen, a sound card and a radio link together stay well within this.
_MOST_DELAY_S = 0.25


class MarkerTiming(BaseModel, frozen=True):
    """An event happens `delay_s` after its software marker. `jitter_s` is the standard deviation of `count` of them."""

    inion_timing_version: Literal[1] = 1
    delay_s: Annotated[float, Field(ge=-_MOST_DELAY_S, le=_MOST_DELAY_S)]
    jitter_s: Annotated[float, Field(ge=0, le=_MOST_DELAY_S)]
    count: int


def measure_timing(markers: Sequence[Marker]) -> MarkerTiming:
    """Pair each trigger with the software marker nearest to it. A marker keeps only its first trigger."""
    triggers_s = np.sort([marker.onset_s for marker in markers if marker.text == TRIGGER])
    software_s = np.sort([m.onset_s for m in markers if m.text != TRIGGER and not m.text.startswith("BAD_")])
    delays_s = np.empty(0)
    if len(triggers_s) and len(software_s):
        nearest = np.searchsorted((software_s[:-1] + software_s[1:]) / 2, triggers_s)
        delays_s = triggers_s - software_s[nearest]
        near = np.abs(delays_s) <= _MOST_DELAY_S
        # A flickering screen gives a photodiode several edges for one stimulus.
        delays_s = delays_s[near][np.unique(nearest[near], return_index=True)[1]]
    if len(delays_s) < _LEAST_PAIRS:
        raise InionError(
            f"Timing needs {_LEAST_PAIRS} software markers that each have a trigger within {_MOST_DELAY_S} s. There "
            f"are {len(software_s)} markers, {len(triggers_s)} triggers and {len(delays_s)} such pairs. Check "
            "TRIGGER_PIN in the board file, and its wire.",
            "no_triggers",
        )
    return MarkerTiming(delay_s=float(delays_s.mean()), jitter_s=float(delays_s.std(ddof=1)), count=len(delays_s))


def save_timing(name: str, timing: MarkerTiming) -> None:
    with replacing(_path(name)) as scratch:
        scratch.write_text(timing.model_dump_json() + "\n", encoding="utf-8")


def load_timing(name: str) -> MarkerTiming | None:
    """None if it has not been measured on this computer."""
    path = _path(name)
    try:
        return MarkerTiming.model_validate_json(path.read_bytes()) if path.exists() else None
    except ValidationError:
        raise InionError(f"{path} is damaged. Delete it, and measure the timing again with `inion doctor`.") from None


def _path(name: str) -> Path:
    return home() / "timing" / f"{check_name(name).lower()}.json"
