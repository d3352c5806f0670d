"""What the HTTP API takes and gives. Fields that NeuraDock's dashboard has keep its names.

In the OpenAPI document, each of these has its name without the `Api`.
"""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from inion.recording.signal import HEADSET_CHANNELS

API_VERSION = "1.1"
_MOST_POSTED_SAMPLES = 30_000
_WIDTH = len(HEADSET_CHANNELS)


class ApiModel(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class ApiRequest(ApiModel):
    """A field that the route does not know is accepted, and is named in the reply's `unused_fields`."""

    model_config = ConfigDict(extra="allow")


class ApiCurrent(ApiModel):
    """The newest 4 s window. Its figures are null when it failed quality."""

    sample_index: int
    time_sec: float
    quality_status: Literal["pass", "warning"]
    visual_load_index: float | None = Field(
        default=None, description="0 to 100, relative to the last 600 windows. It starts afresh with each recording."
    )
    alpha_state: Literal["initializing", "weak_alpha", "baseline_alpha", "strong_alpha"] | None = None
    posterior_alpha_power: float | None = None
    posterior_log_alpha_power: float | None = None
    alpha_suppression_from_baseline: float | None = None
    alpha_peak_hz: float | None = None
    alpha_asymmetry_right_minus_left: float | None = None


class ApiQuality(ApiModel):
    status: Literal["pass", "warning"]
    bad_channel_candidates: list[str]


class ApiChannel(ApiModel):
    """One electrode in the last second."""

    name: str
    status: Literal["pass", "flagged"]
    rms_uv: float | None
    peak_to_peak_uv: float | None
    reasons: list[str]
    fault: str | None = None
    remedy: str | None = None


class ApiSpectrum(ApiModel):
    """The mean over the usable channels, in the newest window."""

    freqs_hz: list[float]
    psd_uv2_per_hz: list[float]


class ApiLink(ApiModel):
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
    notes: list[str] = Field(default=[], description="What the source has said. Each recording keeps these too.")


class ApiImpedance(ApiModel):
    measuring: bool = Field(description="While this is true, the samples are not EEG.")
    kohm: list[float | None] | None = Field(
        default=None, description="Each channel as last measured; null in the list is an open electrode."
    )


class ApiRecorder(ApiModel):
    """File names, in the folder that the server was started for."""

    recording: str | None = None
    finished: str | None = None
    elapsed_s: float | None = Field(default=None, description="Since the running recording began.")
    marker_count: int = Field(default=0, description="In the running recording, or else in the last.")
    stopping: bool = Field(default=False, description="Stop was pressed, and the last samples are awaited.")
    nothing_saved: bool = Field(default=False, description="The last recording got no samples, so it left no file.")


class ApiTrialProgress(ApiModel):
    showing: bool = Field(description="The participant's window is to show trials now.")
    shown_count: int
    bad_count: int = Field(description="Those with a dropped frame, or that were cut short.")
    count: int


class ApiCue(ApiModel):
    """Where a running protocol is."""

    run: str = Field(description="It differs for each run of the protocol.")
    number: int = Field(description="It grows by one each time that a cue is to be shown and sounded.")
    text: str
    tone_hz: float | None = None
    block: str | None = Field(default=None, description="The block's name, or null if none is running.")
    block_number: int = 0
    block_count: int = 0
    trials: ApiTrialProgress | None = None
    left_s: float = Field(description="Until the next cue.")
    state: Literal["running", "paused", "done", "aborted"]
    why_paused: str | None = Field(default=None, description="Set if the operator did not ask for the pause.")


class ApiStatus(ApiModel):
    status: Literal["waiting_for_data", "warming_up", "ok"]
    current: ApiCurrent | None = Field(default=None, description="Null unless the stream is current.")
    withheld: str | None = Field(default=None, description="Why `current` or its figures are null.")
    quality: ApiQuality = ApiQuality(status="warning", bad_channel_candidates=[])
    channels: list[ApiChannel] = Field(default=[], description="Empty when the last second could not be judged.")
    link_fault: str | None = Field(default=None, description="Set when the link lost samples in the last second.")
    spectrum: ApiSpectrum | None = None
    history: list[ApiCurrent] = Field(default=[], description="The last 240 values of `current`, oldest first.")
    stream: ApiLink
    recorder: ApiRecorder = ApiRecorder()
    impedance: ApiImpedance | None = Field(default=None, description="Null if the source cannot measure it.")
    cue: ApiCue | None = None
    not_ready: str | None = Field(default=None, description="Why the protocol cannot start or go on now.")
    flashing_agreed: bool = Field(default=False, description="The warning about epilepsy has been confirmed.")
    screen_rate_hz: float | None = Field(default=None, description="As the participant's window has measured it.")
    study_revision: int | None = Field(default=None, description="It changes whenever /api/study does.")
    now_unix_s: float | None = Field(default=None, description="This computer's clock, for a client on another.")


class ApiHealth(ApiModel):
    status: Literal["ok"] = "ok"
    api_version: str = API_VERSION
    sampling_rate_hz: float = Field(description="0 until another maker's amplifier has described itself.")
    channels: list[str]
    positions: dict[str, tuple[float, float]] = Field(description="From above, for the channels that name a site.")
    source: str
    synthetic: bool
    instance: str = Field(default="", description="It differs each time that the server starts.")


class ApiClock(ApiModel):
    now_s: float = Field(description="The server's steady clock, in seconds from no particular moment.")


class ApiPosted(ApiRequest):
    samples: Annotated[
        list[
            Annotated[
                list[Annotated[float, Field(ge=-1e9, le=1e9)] | None], Field(min_length=_WIDTH, max_length=_WIDTH)
            ]
        ],
        Field(max_length=_MOST_POSTED_SAMPLES, description="Rows of seven values in µV at 250 Hz; null is missing."),
    ]
    reset: bool = False


class ApiNewMarker(ApiRequest):
    text: Annotated[str, Field(min_length=1, max_length=10_000)]
    at_unix_s: float | None = Field(
        default=None, description="When it happened, on this computer's clock. Default: now."
    )
    at_s: float | None = Field(default=None, description="The same on the clock of /api/clock.")
    columns: dict[Annotated[str, Field(min_length=1, max_length=100)], str | int | float | bool | None] = Field(
        default={}, max_length=100, description="Further columns of its row in a table of events."
    )
    duration_s: float | None = Field(default=None, ge=0, description="How long it lasts. Default: an instant.")
    instance: str | None = Field(default=None, description="From /api/health. A server started later refuses it.")


class ApiMarker(ApiModel):
    text: str
    time_sec: float = Field(description="On the stream's sample clock.")
    recorded: bool = Field(description="False when no recording covers its time, so that it is in no file.")
    file_time_sec: float | None = Field(default=None, description="Its time in the recording that took it.")
    duration_s: float = 0.0


class ApiFileMarker(ApiModel):
    text: str
    file_time_sec: float
    duration_s: float


class ApiFileMarkers(ApiModel):
    markers: list[ApiFileMarker]


class ApiSamples(ApiModel):
    """Channels × samples, null in a gap.

    Flag bits: 1 clipped, 2 lead-off, 4 flat, 8 step, 16 extreme, 32 movement, and 64 and 128 a changed firmware's own.
    """

    start_sample: int
    data_uv: list[list[float | None]]
    flags: list[list[int]]
    taken_unix_s: float | None = Field(description="When the first was taken, by the fit of the headset's clock.")


class ApiNewRecording(ApiRequest):
    name: Annotated[str, Field(min_length=1, max_length=200)] | None = Field(
        default=None, description="The file's name, with no folder. Default: by the time, or in a study by the person."
    )
    participant: str | None = Field(default=None, description="In a study, it is refused if another is chosen.")


class ApiSwitch(ApiRequest):
    on: bool


class ApiPause(ApiSwitch):
    why: Annotated[str, Field(max_length=200)] | None = Field(default=None, description="It is shown to the operator.")


class ApiQuestion(ApiRequest):
    question: Annotated[str, Field(min_length=1, max_length=2000)]


class ApiAnswer(ApiModel):
    decision: Literal["supported", "conditional", "not_implemented", "unsupported"]
    boundaries: list[str]
    answer: str
    alternative: str
    sources: list[str]
    context_hash: str
    command: str = Field(default="", description="The command that was made from a request. The page runs none.")
    unused: list[str] = Field(default=[], description="The parts of the question that were not used.")
    recording: str | None = Field(default=None, description="The file that any figures in the answer are from.")
    not_ready: str | None = Field(default=None, description="Why the last recording's figures could not be used.")


class ApiReport(ApiModel):
    quality_status: Literal["pass", "warning"]
    summary: list[str]
    folder: str
    recording: str
    grade: str = Field(description="good, usable or unusable.")


class ApiSetup(ApiModel):
    """What a page with the token builds itself from."""

    operator_scripts: list[str]
    participant_scripts: list[str]
    has_participant_window: bool
    can_flash: bool
    has_virtual_wearer: bool


class ApiProblem(ApiModel):
    error: str
