"""The fields of a Recording that are not arrays, as JSON. An .npz holds them, and so does a BIDS sidecar."""

from datetime import datetime
from typing import Self

from pydantic import BaseModel, ConfigDict, PositiveFloat, PositiveInt

from inion.recording.auxiliary import AuxiliaryChannel
from inion.recording.events import Assumption, Gap, Impedance, Marker
from inion.recording.model import Recording
from inion.recording.signal import Hardware, MadeBy, SampleOrigin
from inion.unused import Unused


class About(BaseModel):
    """Each field is as in a Recording. A reader ignores a field that it does not know."""

    model_config = ConfigDict(allow_inf_nan=False, defer_build=True)

    gaps: tuple[Gap, ...] = ()
    markers: tuple[Marker, ...] = ()
    hardware: Hardware = "unknown"
    step_uv: tuple[PositiveFloat, ...] | None = None
    rails_uv: tuple[tuple[float, float], ...] | None = None
    started_at: datetime | None = None
    measured_rate_hz: float | None = None
    synthetic: bool = False
    notes: tuple[str, ...] = ()
    malformed_row_share: float = 0.0
    trial_sample_count: PositiveInt | None = None
    bad_channels: tuple[str, ...] = ()
    impedances: tuple[Impedance, ...] = ()
    marker_delay_s: float | None = None
    marker_jitter_s: float | None = None
    breaks: tuple[int, ...] = ()
    high_pass_hz: float | None = None
    low_pass_hz: float | None = None
    mains_hz: float | None = None
    assumed: tuple[Assumption, ...] = ()
    unused: tuple[Unused, ...] = ()
    origin: SampleOrigin = "unknown"
    auxiliary: tuple[AuxiliaryChannel, ...] = ()
    own_flags: tuple[str, ...] = ()
    made_by: MadeBy | None = None

    @classmethod
    def of(cls, recording: Recording) -> Self:
        channels = tuple(AuxiliaryChannel(each.name, each.kind, each.unit) for each in recording.auxiliary)
        return cls.model_validate(
            {name: getattr(recording, name) for name in cls.model_fields} | {"auxiliary": channels}
        )
