"""What the API takes and gives about a study."""

from typing import Annotated, Literal

from pydantic import Field

from inion.live.contract import ApiModel, ApiReport, ApiRequest

_NoteText = Annotated[str, Field(max_length=100_000)]


class ApiParticipant(ApiRequest):
    id: Annotated[str, Field(min_length=1, max_length=64, description="Letters and digits, as in 07 or sub-07.")]
    notes: _NoteText | None = Field(default=None, description="They are added to the present note.")
    corrects: bool = Field(default=False, description="This is the same person, whose id was mistyped.")


class ApiChangedNote(ApiRequest):
    id: str
    text: _NoteText
    shown: _NoteText = Field(default="", description="The text that this replaces. Any other stored line is kept.")


class ApiUse(ApiRequest):
    recording: str
    used: bool = Field(description="False sets it aside, out of the group's result and of exports.")


class ApiChangedId(ApiRequest):
    recording: str
    id: Annotated[str, Field(min_length=1, max_length=64, description="Whose the recording really is.")]
    takes_note_before: bool = Field(default=False, description="The recording's `note_before` is about them too.")


class ApiMains(ApiRequest):
    mains_hz: Literal[50, 60]


class ApiNote(ApiModel):
    id: str
    participant: str
    text: str


class ApiStudyRecording(ApiModel):
    name: str
    participant: str
    used: bool
    aborted: bool = Field(description="It was set aside because its protocol was not completed.")
    report: ApiReport | None = None
    problem: str | None = Field(default=None, description="Why it has no report, or was cut short.")
    order: list[str] = Field(description="The order of the blocks that it had, if that is known.")
    notes: list[ApiNote]
    note_before: str = Field(description="What was typed since the recording before it, and is kept with that one.")


class ApiDayResult(ApiModel):
    """The group's result, or the BIDS copy."""

    state: Literal["working", "current", "outdated", "failed"]
    summary: list[str]
    folder: str


class ApiStudy(ApiModel):
    folder: str
    protocol: str | None
    participant: str | None
    notes: str = Field(description="The present note, of the running recording, the one just ended, or the next.")
    note_id: str | None
    order: list[str] = Field(description="The order of the protocol's blocks for this participant.")
    next_id: str = Field(description="The next free id.")
    can_correct: bool = Field(description="Nothing has been recorded since this participant was chosen.")
    counted_run_count: int = Field(description="This participant's runs of this task that count.")
    recordings: list[ApiStudyRecording] = Field(description="Newest first.")
    waiting_notes: list[ApiNote] = Field(description="Other notes that have no recording.")
    group: ApiDayResult | None = None
    bids: ApiDayResult | None = None
    mains_hz: int | None = Field(description="As last given for the BIDS copy.")
