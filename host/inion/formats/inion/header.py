"""What is known of a stream before its first sample. A .inion file begins with it."""

import math
from datetime import datetime
from typing import Self

from pydantic import BaseModel, model_validator

from inion.recording.auxiliary import AuxiliaryChannel
from inion.recording.events import Assumption
from inion.recording.limits import MAX_CHANNELS, MAX_RATE_HZ
from inion.recording.signal import MadeBy, SampleOrigin, Signal
from inion.unused import Unused


class Header(BaseModel, frozen=True):
    """`started_at` is given only by a source that knows better than this computer's clock, such as a replay."""

    signal: Signal
    synthetic: bool = False
    started_at: datetime | None = None
    notes: tuple[str, ...] = ()
    # As in a Recording.
    marker_delay_s: float | None = None
    marker_jitter_s: float | None = None
    origin: SampleOrigin = "unknown"
    bad_channels: tuple[str, ...] = ()
    high_pass_hz: float | None = None
    low_pass_hz: float | None = None
    mains_hz: float | None = None
    assumed: tuple[Assumption, ...] = ()
    unused: tuple[Unused, ...] = ()
    auxiliary: tuple[AuxiliaryChannel, ...] = ()
    own_flags: tuple[str, ...] = ()
    made_by: MadeBy | None = None

    @model_validator(mode="after")
    def _check_signal(self) -> Self:
        signal, count = self.signal, len(self.signal.channels)
        if not 1 <= count <= MAX_CHANNELS:
            raise ValueError(f"it must have from 1 to {MAX_CHANNELS} channels")
        if len(set(signal.channels)) < count:
            raise ValueError("two channels have one name")
        if not 1 <= signal.rate_hz <= MAX_RATE_HZ:
            raise ValueError(f"its rate must be from 1 to {MAX_RATE_HZ:,.0f} Hz")
        if any(each is not None and len(each) != count for each in (signal.step_uv, signal.rails_uv)):
            raise ValueError("its steps and rails must be given for every channel or for none")
        if not all(0 < step_uv < math.inf for step_uv in signal.step_uv or ()):
            raise ValueError("a count must have a positive size")
        return self
