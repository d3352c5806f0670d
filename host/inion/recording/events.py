"""What a recording holds beside its samples: flags, gaps, markers and impedances."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntFlag
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


# The marker that the headset makes, on its own sample clock, when its trigger input fires.
TRIGGER = "trigger"


class Flag(IntFlag):
    """What the firmware found wrong with one sample of one channel."""

    CLIPPED = 1
    LEAD_OFF = 2
    FLAT = 4
    STEP = 8
    EXTREME = 16
    MOVEMENT = 32


# The bits for flags that only a changed firmware has. `Recording.own_flags` names them.
OWN_FLAG_BITS = (64, 128)


@dataclass(frozen=True)
class Gap:
    """Samples that were never received. In a Recording they are NaN on every channel.

    Parameters
    ----------
    start_sample, sample_count
        The first missing sample, and how many are missing.
    estimated
        True if the count comes from a clock and not from a counter.

    Examples
    --------
    >>> inion.Gap(500, 25).sample_count
    25
    """

    start_sample: int
    sample_count: int
    estimated: bool = False


@dataclass(frozen=True)
class Marker:
    """An event in a recording.

    Parameters
    ----------
    onset_s
        Seconds from the first sample, on the sample clock (sample index / rate_hz).
    text
        What happened, such as a condition's name.
    duration_s
        How long it lasted, or zero for an instant.
    columns
        The further cells of its row in a table of events, such as a response time. An empty cell is left out.

    Examples
    --------
    >>> inion.Marker(12.5, "target", columns={"side": "left"}).text
    'target'
    """

    onset_s: float
    text: str
    duration_s: float = 0.0
    columns: Mapping[str, str] = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class Assumption:
    """A fact that the source did not state, and the whole sentence that says what was taken for it.

    `state_before` is the first use that the user must state the fact for. What stops an analysis stops an export too.
    """

    fact: Literal["channel_names", "channel_order", "unit"]
    sentence: str
    state_before: Literal["export", "analysis"] | None = None


@dataclass(frozen=True)
class Impedance:
    """Each channel's electrode impedance at one time on the sample clock. None is open, or could not be measured."""

    onset_s: float
    kohm: tuple[float | None, ...]
