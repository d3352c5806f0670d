"""What the HTTP API takes and gives. Fields that NeuraDock's dashboard has keep its names."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

API_VERSION = "1.0"
_MOST_POSTED_SAMPLES = 30_000


class _Model(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Current(_Model):
    """The newest 4 s window. Its figures are null when it failed quality."""

    sample_index: int
    time_sec: float
    quality_status: Literal["pass", "warning"]
    visual_load_index: float | None = Field(
        default=None, description="0 to 100, relative to this session's last 600 windows."
    )
    alpha_state: Literal["initializing", "weak_alpha", "baseline_alpha", "strong_alpha"] | None = None
    posterior_alpha_power: float | None = None
    posterior_log_alpha_power: float | None = None
    alpha_suppression_from_baseline: float | None = None
    alpha_peak_hz: float | None = None
    alpha_asymmetry_right_minus_left: float | None = None


class Quality(_Model):
    status: Literal["pass", "warning"]
    bad_channel_candidates: list[str]


class Channel(_Model):
    """One electrode in the last second."""

    name: str
    status: Literal["pass", "flagged"]
    rms_uv: float | None
    peak_to_peak_uv: float | None
    reasons: list[str]
    fault: str | None = None
    remedy: str | None = None


class Spectrum(_Model):
    """The mean over the usable channels, in the newest window."""

    freqs_hz: list[float]
    psd_uv2_per_hz: list[float]


class Link(_Model):
    connected: bool
    status: Literal["connecting", "streaming", "stalled", "ended", "posted"]
    samples_received: int
    last_error: str | None = None
    lost_samples: int = 0
    resent_samples: int = 0
    refused_frames: int = 0
    battery_v: float | None = None
    measured_rate_hz: float | None = None
    too_slow: bool = False


class Recorder(_Model):
    """File names, in the folder that the server was started for."""

    recording: str | None = None
    finished: str | None = None


class Status(_Model):
    status: Literal["waiting_for_data", "warming_up", "ok"]
    current: Current | None = Field(default=None, description="Null unless the stream is current.")
    withheld: str | None = Field(default=None, description="Why `current` or its figures are null.")
    quality: Quality = Quality(status="warning", bad_channel_candidates=[])
    channels: list[Channel] = []
    spectrum: Spectrum | None = None
    history: list[Current] = Field(default=[], description="The last 240 values of `current`, oldest first.")
    stream: Link
    recorder: Recorder = Recorder()


class Health(_Model):
    status: Literal["ok"] = "ok"
    api_version: str = API_VERSION
    sampling_rate_hz: float
    channels: list[str]
    positions: dict[str, tuple[float, float]]
    source: str
    synthetic: bool


class Posted(_Model):
    samples: Annotated[
        list[Annotated[list[Annotated[float, Field(ge=-1e9, le=1e9)] | None], Field(min_length=7, max_length=7)]],
        Field(max_length=_MOST_POSTED_SAMPLES, description="Rows of seven values in µV at 250 Hz; null is missing."),
    ]
    reset: bool = False


class NewMarker(_Model):
    text: Annotated[str, Field(min_length=1, max_length=10_000)]
    at_unix_s: float | None = Field(
        default=None, description="When it happened, on this computer's clock. Default: now."
    )


class Marker(_Model):
    text: str
    time_sec: float = Field(description="On the stream's sample clock.")
    recorded: bool = Field(description="False when no recording is running, so that it is in no file.")


class Samples(_Model):
    """Channels × samples, null in a gap. Flag bits: 1 clipped, 2 lead-off, 4 flat, 8 step, 16 extreme."""

    start_sample: int
    data_uv: list[list[float | None]]
    flags: list[list[int]]
    taken_unix_s: float | None = Field(description="When the first was taken, by the fit of the headset's clock.")


class Question(_Model):
    question: Annotated[str, Field(min_length=1, max_length=2000)]


class Answer(_Model):
    decision: Literal["supported", "conditional", "not_implemented", "unsupported"]
    boundaries: list[str]
    answer: str
    alternative: str
    sources: list[str]
    context_hash: str


class Report(_Model):
    quality_status: Literal["pass", "warning"]
    summary: list[str]
    folder: str


class Problem(_Model):
    error: str
