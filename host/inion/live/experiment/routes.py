"""The routes that the participant's window uses. They belong to the page, and are no part of the published API."""

from fastapi import APIRouter, HTTPException
from fastapi.responses import FileResponse

from inion.live.api import TheSession
from inion.live.experiment.contract import (
    ApiSeenFrames,
    ApiShownTrial,
    ApiStimuli,
    ApiTone,
    ApiTrials,
    ApiWindow,
    ApiWindowReply,
)
from inion.live.experiment.protocol import MEDIA_TYPES, TrialProtocol, flashing_codes

router = APIRouter(prefix="/api/stage", include_in_schema=False)


@router.post("/window")
def hear_window(body: ApiWindow, session: TheSession) -> ApiWindowReply:
    return ApiWindowReply(is_chosen=session.control.hear_window(body))


@router.post("/tone")
def hear_of_tone(body: ApiTone, session: TheSession) -> None:
    session.control.hear_of_tone(body)


@router.get("/stimuli")
def stimuli(session: TheSession) -> ApiStimuli | None:
    protocol = session.control.protocol
    if not isinstance(protocol, TrialProtocol):
        return None
    return ApiStimuli(
        kinds=protocol.trials,
        files=list(protocol.files),
        codes=flashing_codes() if any(kind.shape == "codes" for kind in protocol.trials) else {},
        keys=protocol.response_keys,
        photodiode=protocol.photodiode,
    )


@router.get("/files/{number}")
def stimulus_file(number: int, session: TheSession) -> FileResponse:
    protocol = session.control.protocol
    paths = list(protocol.files.values()) if isinstance(protocol, TrialProtocol) else []
    if number not in range(len(paths)) or not paths[number].is_file():
        raise HTTPException(404, "The protocol has no such file.")
    media_types = MEDIA_TYPES["image"] | MEDIA_TYPES["sound"]
    return FileResponse(paths[number], media_type=media_types[paths[number].suffix.lower()])


@router.get("/trials")
def remaining_trials(run: str, session: TheSession) -> ApiTrials:
    return session.control.trial_run(run).remaining()


@router.post("/trials")
def take_trial(body: ApiShownTrial, session: TheSession) -> None:
    session.control.take_trial(body)


@router.post("/seen")
def show_to_wearer(batches: list[ApiSeenFrames], session: TheSession) -> None:
    for seen in batches:
        session.control.show_to_wearer(seen)
