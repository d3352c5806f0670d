"""The routes of the HTTP API that are about a study."""

from typing import Annotated

from fastapi import Depends

from inion.errors import InionError
from inion.live.api import TheSession, api_router
from inion.live.session import LiveSession
from inion.live.study.contract import ApiChangedId, ApiChangedNote, ApiMains, ApiParticipant, ApiStudy, ApiUse
from inion.live.study.field_day import FieldDay

router = api_router("/api/study")


async def _study(session: TheSession) -> FieldDay:
    if session.control.study is None:
        raise InionError("This server has no study. Start it with --study FOLDER.", "no_study")
    return session.control.study


TheStudy = Annotated[FieldDay, Depends(_study)]


def _describe(study: FieldDay, session: LiveSession) -> ApiStudy:
    return study.describe(session.control.state().recording)


@router.get("")
def study(study: TheStudy, session: TheSession) -> ApiStudy:
    """The present participant, and the study's recordings with their verdicts and notes."""
    return _describe(study, session)


@router.post("/participant")
def choose_participant(body: ApiParticipant, study: TheStudy, session: TheSession) -> ApiStudy:
    """Say whom the next recordings are of."""
    session.control.choose_participant(study, body.id, body.notes, corrects=body.corrects)
    return _describe(study, session)


@router.post("/note")
def change_note(body: ApiChangedNote, study: TheStudy, session: TheSession) -> ApiStudy:
    """Change the text of a note, wherever that now belongs."""
    study.change_note(body.id, body.text, body.shown)
    return _describe(study, session)


@router.post("/use")
def use_recording(body: ApiUse, study: TheStudy, session: TheSession) -> ApiStudy:
    """Set a recording aside, as before a repeat, or bring it back. Nothing is deleted."""
    if body.recording == session.control.state().recording:
        raise InionError("It is still being recorded.", "recording")
    study.use(body.recording, body.used)
    return _describe(study, session)


@router.post("/change-id")
def change_id(body: ApiChangedId, study: TheStudy, session: TheSession) -> ApiStudy:
    """Give a recording that was made under the wrong id to the right participant. Its file is renamed."""
    session.control.change_id(study, body.recording, body.id, takes_note_before=body.takes_note_before)
    return _describe(study, session)


@router.post("/group")
def make_group_result(study: TheStudy, session: TheSession) -> ApiStudy:
    """Start making the group's result. Once `group.state` is current, its page is at /group/index.html."""
    if session.control.state().recording:
        raise InionError("Wait until the recording has ended.", "recording")
    study.make_group_result()
    return _describe(study, session)


@router.post("/bids")
def make_bids_copy(body: ApiMains, study: TheStudy, session: TheSession) -> ApiStudy:
    """Start making the BIDS copy, which then follows every change to the study."""
    study.make_bids_copy(body.mains_hz)
    return _describe(study, session)
