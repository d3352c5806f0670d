"""The routes of the HTTP API. FastAPI runs those that block in threads, and makes the OpenAPI document from them."""

import threading
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Depends, HTTPException, Query
from fastapi.requests import HTTPConnection
from fastapi.responses import StreamingResponse

from inion.errors import InionError
from inion.link import host_clock
from inion.live import contract
from inion.live.bodies import JsonRoute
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


def api_router(prefix: str) -> APIRouter:
    """A router for a part of the published API."""
    return APIRouter(
        prefix=prefix,
        route_class=JsonRoute,
        responses={"4XX": {"model": contract.ApiProblem, "description": "Refused, with the reason."}},
        generate_unique_id_function=lambda route: route.name,
    )


router = api_router("/api")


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


async def _has_token(connection: HTTPConnection) -> bool:
    return connection.state.has_token


HasToken = Annotated[bool, Depends(_has_token)]


@router.get("/clock")
async def clock() -> contract.ApiClock:
    """The clock that markers are placed by. /inion.js matches a page's own clock to it."""
    return contract.ApiClock(now_s=host_clock.now_s())


@router.get("/health")
def health(session: TheSession) -> contract.ApiHealth:
    """That the server runs, and what it serves."""
    return session.about()


@router.get("/status")
def status(session: TheSession, has_token: HasToken) -> contract.ApiStatus:
    """The newest window, each electrode, and the link. Without the token, a study's file names have no id."""
    return session.status() if has_token else session.without_ids(session.status())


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
    if body.at_unix_s is not None and body.at_s is not None:
        raise InionError("Give at_unix_s or at_s, and not both.")
    if body.at_unix_s is not None:
        at_s, clock_name = body.at_unix_s - host_clock.unix_ahead_s(), "since 1970, as time.time() gives"
    else:
        at_s, clock_name = now_s if body.at_s is None else body.at_s, "on the clock of /api/clock"
    if not -60 < now_s - at_s < _OLDEST_MARKER_S:
        raise InionError(f"The marker's time is not a recent one in seconds {clock_name}.")
    if body.instance not in (None, session.instance):
        raise InionError("It was made before this server started.", "other_instance")
    cells = {name: int(value) if isinstance(value, bool) else value for name, value in body.columns.items()}
    columns = {name: str(value) for name, value in cells.items() if value not in (None, "")}
    return session.control.mark(body.text, at_s, body.duration_s or 0.0, columns)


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
    body = body or contract.ApiNewRecording()
    return session.control.start(body.name, body.participant)


@router.post("/recording/stop")
def stop_recording(session: TheSession) -> contract.ApiRecorder:
    """Finish the file, which takes a few seconds if the source is silent. A running protocol is aborted."""
    return session.control.stop()


@router.post("/protocol/pause")
def pause_protocol(body: contract.ApiPause, session: TheSession) -> contract.ApiCue:
    """Pause the protocol, or go on with it. The recording runs on, under a BAD_pause marker."""
    return session.control.pause(body.why) if body.on else session.control.resume()


@router.post("/flashing")
def agree_to_flashing(body: contract.ApiSwitch, session: TheSession) -> contract.ApiSwitch:
    """Confirm, or withdraw, that this participant was warned of photosensitive epilepsy and agrees to flashing."""
    session.control.agree_to_flashing(body.on)
    return contract.ApiSwitch(on=body.on)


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
    """Ask the agent about the last finished recording, or the study. If a report is being made, the answer waits."""
    from inion.live.asking import answer_on_the_page

    return answer_on_the_page(body.question, session)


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
