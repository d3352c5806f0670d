"""The table of routes, what each does, and the OpenAPI document that is made from the table."""

import threading
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from inion.errors import InionError
from inion.link import host_clock
from inion.live import contract
from inion.live.session import Session
from inion.live.tracker import Tracker
from inion.recording.model import Block

# A marker from further back is taken for a mistake in the clock or the unit.
_OLDEST_MARKER_S = 24 * 3600


class Api:
    """One method a route. They block, so the server calls them in threads."""

    def __init__(self, session: Session, about: contract.Health) -> None:
        self.session = session
        self._about = about
        self._posted = Tracker()
        self._posting = threading.Lock()

    def health(self) -> contract.Health:
        """That the server runs, and what it serves."""
        return self._about

    def status(self) -> contract.Status:
        """The newest window, each electrode, and the link."""
        return self.session.status()

    def analyze(self, body: contract.Posted) -> contract.Status:
        """Add your own samples to a stream of their own, apart from the headset's, and get its status."""
        data_uv = np.array(body.samples, float).reshape(-1, 7).T.copy()
        with self._posting:
            if body.reset:
                self._posted = Tracker()
            if data_uv.size:
                self._posted.push(Block(self._posted.length, data_uv, np.zeros(data_uv.shape, np.uint8)))
            link = contract.Link(connected=False, status="posted", samples_received=self._posted.length)
            return self._posted.status(link)

    def mark(self, body: contract.NewMarker) -> contract.Marker:
        """Place a marker on the sample clock."""
        now_s = host_clock.now_s()
        at_s = now_s if body.at_unix_s is None else body.at_unix_s - host_clock.unix_ahead_s()
        if not -60 < now_s - at_s < _OLDEST_MARKER_S:
            raise InionError("at_unix_s is not a recent time in seconds since 1970, as time.time() gives.")
        return self.session.mark(body.text, at_s)

    def start_recording(self) -> contract.Recorder:
        """Start a new .inion file."""
        return self.session.start_recording()

    def stop_recording(self) -> contract.Recorder:
        """Finish the file."""
        return self.session.stop_recording()

    def report(self) -> contract.Report:
        """Analyse the last finished recording. Its page is then at /report."""
        return self.session.report()

    def ask(self, body: contract.Question) -> contract.Answer:
        """Ask the agent, which answers from the last report if there is one."""
        from inion.agent.answer import ask

        return contract.Answer(**asdict(ask(body.question, result=self.session.report_folder)))


@dataclass(frozen=True)
class Endpoint:
    method: str
    path: str
    action: Callable[..., BaseModel]

    @property
    def takes(self) -> type[BaseModel] | None:
        return self.action.__annotations__.get("body")

    @property
    def gives(self) -> type[BaseModel]:
        return self.action.__annotations__["return"]


ENDPOINTS = (
    Endpoint("GET", "/api/health", Api.health),
    Endpoint("GET", "/api/status", Api.status),
    Endpoint("POST", "/api/analyze", Api.analyze),
    Endpoint("POST", "/api/markers", Api.mark),
    Endpoint("POST", "/api/recording/start", Api.start_recording),
    Endpoint("POST", "/api/recording/stop", Api.stop_recording),
    Endpoint("POST", "/api/report", Api.report),
    Endpoint("POST", "/api/ask", Api.ask),
)
EVENTS_PATH = "/api/events"
EVENTS = {"samples": contract.Samples, "status": contract.Status, "marker": contract.Marker}


def openapi() -> dict[str, Any]:
    def schema(model: type[BaseModel]) -> dict[str, str]:
        return {"$ref": f"#/components/schemas/{model.__name__}"}

    def content(model: type[BaseModel]) -> dict[str, Any]:
        return {"content": {"application/json": {"schema": schema(model)}}}

    refused = {"description": "Refused, with the reason.", **content(contract.Problem)}
    paths: dict[str, Any] = {
        endpoint.path: {
            endpoint.method.lower(): {
                "summary": endpoint.action.__doc__,
                **({"requestBody": {"required": True, **content(endpoint.takes)}} if endpoint.takes else {}),
                "responses": {"200": {"description": "Done.", **content(endpoint.gives)}, "4XX": refused},
            }
        }
        for endpoint in ENDPOINTS
    }
    events = {"schema": {"type": "string"}, "x-events": {name: schema(model) for name, model in EVENTS.items()}}
    paths[EVENTS_PATH] = {
        "get": {
            "summary": "Server-sent events: samples as they come, markers, and four times a second the status "
            "without its history.",
            "responses": {"200": {"description": "An endless stream.", "content": {"text/event-stream": events}}},
        }
    }
    models = {contract.Problem, *EVENTS.values(), *(m for e in ENDPOINTS for m in (e.takes, e.gives) if m)}
    ordered = sorted(models, key=lambda model: model.__name__)
    _, schemas = models_json_schema([(m, "validation") for m in ordered], ref_template="#/components/schemas/{model}")
    return {
        "openapi": "3.1.0",
        "info": {"title": "Inion live", "version": contract.API_VERSION},
        "paths": paths,
        "components": {"schemas": schemas["$defs"]},
    }
