"""What the participant's window and the server say to each other. Times are on the clock of /api/clock."""

from typing import Annotated

from pydantic import Field

from inion.live.contract import ApiModel, ApiRequest
from inion.live.experiment.trials import TrialKind


class ApiWindow(ApiRequest):
    """A participant's window says this twice a second."""

    id: Annotated[str, Field(max_length=64)]
    opened_s: float
    rate_hz: Annotated[float, Field(ge=1, le=2000)] | None
    hidden: bool
    problem: Annotated[str, Field(max_length=1000)] | None = None


class ApiWindowReply(ApiModel):
    is_chosen: bool = Field(description="False if another window is the participant's.")


class ApiTone(ApiRequest):
    """A page says whether it could sound a cue's tone."""

    cue_number: int
    sounded: bool


class ApiStimuli(ApiModel):
    """What the window prepares before any run. An image or a sound is fetched by its place in `files`."""

    kinds: list[TrialKind]
    files: list[str]
    codes: dict[str, str]
    keys: list[str]
    photodiode: bool


class ApiTrial(ApiModel):
    number: int
    kind: int
    gap_s: float
    code: str | None
    frames_per_cycle: int | None


class ApiTrials(ApiModel):
    """The trials that are still to be shown."""

    run: str
    trials: list[ApiTrial]


class ApiShownTrial(ApiRequest):
    run: str
    number: Annotated[int, Field(ge=0)]
    onset_s: float
    duration_s: Annotated[float, Field(ge=0, le=3600)]
    response: Annotated[str, Field(max_length=20)] | None = None
    response_time_s: float | None = None
    bad: Annotated[str, Field(max_length=100)] | None = None
    clock_error_s: Annotated[float, Field(ge=0)]


class ApiSeenFrames(ApiRequest):
    """For a virtual wearer: frames of a trial that have just been shown. `first` counts from its onset."""

    run: str
    number: Annotated[int, Field(ge=0)]
    first: int
    frames: Annotated[list[tuple[float, bool]], Field(min_length=1, description="Each one's time, and if it was lit.")]
