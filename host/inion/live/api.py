"""The routes of the HTTP API. FastAPI runs those that block in threads, and makes the OpenAPI document from them."""

import json
import re
import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Depends, HTTPException, Query
from fastapi.openapi.utils import get_openapi
from fastapi.requests import HTTPConnection
from fastapi.responses import StreamingResponse

from inion.errors import InionError
from inion.link import host_clock
from inion.live import contract
from inion.live.bodies import JsonRoute
from inion.live.field_day import FieldDay
from inion.live.push import MOST_CLIENTS
from inion.live.session import LiveSession
from inion.live.tracker import Tracker
from inion.recording.model import Block

# A marker from further back is taken for a mistake in the clock or the unit.
_OLDEST_MARKER_S = 24 * 3600
_EVENTS = {
    "samples": contract.ApiSamples,
    "status": contract.ApiStatus,
    "marker": contract.ApiMarker,
    "health": contract.ApiHealth,
}

router = APIRouter(
    prefix="/api",
    route_class=JsonRoute,
    responses={"4XX": {"model": contract.ApiProblem, "description": "Refused, with the reason."}},
    generate_unique_id_function=lambda route: route.name,
)


@dataclass
class PostedStream:
    """The samples that clients have posted, which are a stream of their own."""

    tracker: Tracker = field(default_factory=Tracker)
    lock: threading.Lock = field(default_factory=threading.Lock)


async def _session(connection: HTTPConnection) -> LiveSession:
    return connection.app.state.session


async def _posted(connection: HTTPConnection) -> PostedStream:
    return connection.app.state.posted


TheSession = Annotated[LiveSession, Depends(_session)]


async def _study(session: TheSession) -> FieldDay:
    if session.control.study is None:
        raise InionError("This server has no study. Start it with --study FOLDER.", "no_study")
    return session.control.study


TheStudy = Annotated[FieldDay, Depends(_study)]


@router.get("/health")
def health(session: TheSession) -> contract.ApiHealth:
    """That the server runs, and what it serves."""
    return session.about()


@router.get("/status")
def status(session: TheSession) -> contract.ApiStatus:
    """The newest window, each electrode, and the link."""
    return session.status()


@router.post("/analyze")
def analyze(body: contract.ApiPosted, posted: Annotated[PostedStream, Depends(_posted)]) -> contract.ApiStatus:
    """Add your own samples to a stream of their own, apart from the headset's, and get its status."""
    data_uv = np.array(body.samples, float).T.copy()
    with posted.lock:
        if body.reset:
            posted.tracker = Tracker()
        tracker = posted.tracker
        if data_uv.size:
            tracker.push(Block(tracker.length, data_uv, np.zeros(data_uv.shape, np.uint8)))
        return tracker.status(contract.ApiLink(connected=False, status="posted", samples_received=tracker.length))


@router.post("/markers")
def mark(body: contract.ApiNewMarker, session: TheSession) -> contract.ApiMarker:
    """Place a marker on the sample clock."""
    now_s = host_clock.now_s()
    at_s = now_s if body.at_unix_s is None else body.at_unix_s - host_clock.unix_ahead_s()
    if not -60 < now_s - at_s < _OLDEST_MARKER_S:
        raise InionError("at_unix_s is not a recent time in seconds since 1970, as time.time() gives.")
    if body.instance not in (None, session.instance):
        raise InionError("It was made before this server started.", "other_instance")
    return session.control.mark(body.text, at_s, body.duration_s or 0.0)


@router.get("/markers")
def markers(session: TheSession, last: Annotated[int | None, Query(ge=1)] = None) -> contract.ApiFileMarkers:
    """The markers of the running recording, or else of the last, in the order that they came."""
    shown = session.stream.recorded_markers[-(last or 0) :]
    return contract.ApiFileMarkers(
        markers=[contract.ApiFileMarker(text=m.text, file_time_sec=m.onset_s, duration_s=m.duration_s) for m in shown]
    )


@router.post("/recording/start")
def start_recording(session: TheSession, body: contract.ApiNewRecording | None = None) -> contract.ApiRecorder:
    """Start a new .inion file. In a study with a protocol, this starts the protocol too."""
    return session.control.start(body.name if body else None)


@router.post("/recording/stop")
def stop_recording(session: TheSession) -> contract.ApiRecorder:
    """Finish the file, which takes a few seconds if the source is silent. A running protocol is aborted."""
    return session.control.stop()


@router.post("/protocol/pause")
def pause_protocol(body: contract.ApiSwitch, session: TheSession) -> contract.ApiCue:
    """Pause the protocol, or go on with it. The recording runs on, under a BAD_pause marker."""
    return session.control.pause(body.on)


@router.post("/impedance")
def measure_impedance(body: contract.ApiSwitch, session: TheSession) -> contract.ApiImpedance:
    """Start or stop measuring the headset's electrodes. The values come in the status."""
    session.stream.measure_impedance(body.on)
    return contract.ApiImpedance(measuring=body.on)


@router.post("/report")
def report(session: TheSession) -> contract.ApiReport:
    """Analyse the last finished recording. Its page is then at /report."""
    control = session.control
    if control.last_path is None or control.state().finished is None:
        raise InionError("There is no finished recording to report on. Record, and then stop.", "no_recording")
    return control.folder.report(control.last_path)


@router.post("/ask")
def ask(body: contract.ApiQuestion, session: TheSession) -> contract.ApiAnswer:
    """Ask the agent, which answers from the last finished recording. If that is being analysed, the answer waits."""
    from inion import ask

    path = session.control.last_path
    folder: Path | None = None
    about = {"not_ready": "The last recording saved nothing."} if session.control.state().nothing_saved else {}
    if path is not None:
        try:
            folder, about = session.control.folder.report_folder(path), {"recording": path.name}
        except InionError as error:
            about = {"not_ready": f"{path.name} has no report: {error}"}
    return contract.ApiAnswer.model_validate(vars(ask(body.question, result=folder)) | about)


@router.get("/study")
def study(study: TheStudy, session: TheSession) -> contract.ApiStudy:
    """The present participant, and the study's recordings with their verdicts."""
    return study.describe(session.control.state().recording)


@router.post("/study/participant")
def choose_participant(body: contract.ApiParticipant, study: TheStudy, session: TheSession) -> contract.ApiStudy:
    """Say whom the next recordings are of, or change their notes."""
    session.control.choose_participant(study, body.id, body.notes)
    return study.describe(session.control.state().recording)


@router.post("/study/use")
def use_recording(body: contract.ApiUse, study: TheStudy, session: TheSession) -> contract.ApiStudy:
    """Set a recording aside, as before a repeat, or bring it back. Nothing is deleted."""
    running = session.control.state().recording
    if body.recording == running:
        raise InionError("It is still being recorded.", "recording")
    study.use(body.recording, body.used)
    return study.describe(running)


@router.post("/study/change-id")
def change_id(body: contract.ApiChangedId, study: TheStudy, session: TheSession) -> contract.ApiStudy:
    """Give a recording that was made under the wrong id to the right participant. Its file is renamed."""
    session.control.change_id(study, body.recording, body.id)
    return study.describe(session.control.state().recording)


@router.get(
    "/events",
    response_class=StreamingResponse,
    responses={
        200: {
            "description": "An endless stream.",
            "content": {
                "text/event-stream": {
                    "schema": {"type": "string"},
                    "x-events": {name: {"$ref": f"#/components/schemas/{m.__name__}"} for name, m in _EVENTS.items()},
                }
            },
        }
    },
)
async def events(session: TheSession) -> StreamingResponse:
    """Server-sent events: samples as they come, markers, and four times a second the status without its history."""
    if len(session.hub) >= MOST_CLIENTS:
        raise HTTPException(429, f"{MOST_CLIENTS} clients are listening already.")
    return StreamingResponse(session.hub.listen(lambda: b"retry: 500\n\n"), media_type="text/event-stream")


def openapi() -> dict[str, Any]:
    document = get_openapi(
        title="Inion live", version=contract.API_VERSION, routes=router.routes, separate_input_output_schemas=False
    )
    schemas = document["components"]["schemas"]
    # No route returns samples, so FastAPI does not come across their model.
    schemas["ApiSamples"] = contract.ApiSamples.model_json_schema()
    document["components"]["schemas"] = dict(sorted(schemas.items()))
    return json.loads(re.sub(r'(?<=["/])Api(?=[A-Z])', "", json.dumps(document)))
