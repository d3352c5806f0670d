"""One live session: a thread that reads the stream and feeds the tracker, the push clients and LSL."""

import re
import secrets
import threading
from collections.abc import Callable
from typing import Self

from pydantic import BaseModel

from inion.errors import InionError
from inion.link import host_clock
from inion.live.contract import ApiHealth, ApiImpedance, ApiLink, ApiSamples, ApiStatus
from inion.live.control import RecordingControl
from inion.live.head_map import map_positions
from inion.live.push import Hub
from inion.live.tracker import Tracker
from inion.recording.model import Block
from inion.recording.signal import Signal
from inion.streaming.health import Health
from inion.streaming.stream import Stream

_STATUS_EVERY_S = 0.25
# With the interval above, a stop shows within two seconds.
_LATE_S = 1.5
_STALE = {
    "connecting": "no samples have arrived",
    "stalled": "the stream has stopped",
    "ended": "the stream has ended",
}


def _without_id(text: str | None) -> str | None:
    return text and re.sub("sub-[A-Za-z0-9]+_", "", text)


class LiveSession:
    """`title` names the source. `expected` is the signal to show until the source has described its own."""

    def __init__(self, stream: Stream, control: RecordingControl, title: str, expected: Signal | None = None) -> None:
        self.stream = stream
        self.control = control
        self.wearer = control.wearer
        # The events for anyone who may listen, and those for the pages that have the token.
        self.hub, self.page_hub = Hub(), Hub()
        self.instance = secrets.token_hex(8)
        self.block_sinks: list[Callable[[Block], None]] = []
        self._title, self._expected = title, expected
        self._tracker = Tracker()
        self._newest_s = 0.0
        self._crash: Exception | None = None
        self._publishing = threading.Lock()
        self._afresh, self._stopping = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="inion-live", daemon=True)
        control.on_start, control.on_change = self._afresh.set, self._publish_status
        control.marker_sinks.append(lambda marker, _: self._publish("marker", marker))

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()

    @property
    def failure(self) -> Exception | None:
        return self._crash or self.control.failure

    def about(self) -> ApiHealth:
        header = self.stream.header
        signal = header.signal if header else self._expected or Signal((), 0.0)
        return ApiHealth(
            sampling_rate_hz=signal.rate_hz,
            channels=list(signal.channels),
            positions=map_positions(signal.channels),
            source=self._title,
            synthetic=bool(header and header.synthetic),
            instance=self.instance,
        )

    def status(self) -> ApiStatus:
        health, control = self.stream.health, self.control
        stale = _STALE.get(health.state)
        if not stale and host_clock.now_s() - self._newest_s > _LATE_S:
            stale = "the samples are arriving late"
        link = self._link(health, is_stale=bool(stale))
        if not stale and health.measuring_impedance:
            stale = "impedance is being measured"
        kohm = health.impedance and list(health.impedance.kohm)
        impedance = ApiImpedance(measuring=health.measuring_impedance, kohm=kohm)
        window = control.window.chosen()
        more = {
            "recorder": control.state(health),
            "impedance": impedance if self.stream.can_measure_impedance else None,
            "cue": control.cue(),
            "not_ready": control.why_not_ready(),
            "flashing_agreed": control.flashing_agreed,
            "screen_rate_hz": window and window.rate_hz,
            "study_revision": control.study and control.study.revision,
            "now_unix_s": host_clock.now_s() + host_clock.unix_ahead_s(),
        }
        return self._tracker.status(link, stale).model_copy(update=more)

    def without_ids(self, status: ApiStatus) -> ApiStatus:
        """The status for a client with no token: wherever it has the name of a study's file, the id is left out."""
        if self.control.study is None:
            return status
        recorder, link = status.recorder, status.stream
        names = {"recording": _without_id(recorder.recording), "finished": _without_id(recorder.finished)}
        link = link.model_copy(update={"last_error": _without_id(link.last_error)})
        return status.model_copy(update={"recorder": recorder.model_copy(update=names), "stream": link})

    def _link(self, health: Health, is_stale: bool) -> ApiLink:
        header = self.stream.header
        assumed = [each.sentence for each in header.assumed] if header else []
        return ApiLink(
            connected=health.state == "streaming",
            status=health.state,
            samples_received=health.received_samples,
            last_error=health.last_error or (str(self.failure) if self.failure else None),
            lost_samples=health.lost_samples,
            resent_samples=health.resent_samples,
            refused_frames=health.refused_frames,
            battery_v=None if is_stale else health.battery_v,
            measured_rate_hz=health.measured_rate_hz,
            too_slow=health.too_slow,
            notes=[*assumed, *(header.notes if header else ()), *health.notes],
        )

    def _publish_status(self) -> None:
        # Under a lock, so that an older status never follows a newer one.
        with self._publishing:
            if len(self.hub) or len(self.page_hub):
                status = self.status()
                self.page_hub.publish("status", status, exclude={"history"})
                self.hub.publish("status", self.without_ids(status), exclude={"history"})

    def _publish(self, event: str, content: BaseModel) -> None:
        self.page_hub.publish(event, content)
        self.hub.publish(event, content)

    def _run(self) -> None:
        published_s, is_described = 0.0, False
        while not self._stopping.is_set():
            try:
                block = self.stream.read(_STATUS_EVERY_S / 2)
                if not is_described and (is_described := self.stream.header is not None):
                    self._publish("health", self.about())
                if self._afresh.is_set():
                    self._afresh.clear()
                    self._tracker.start_afresh()
                if block is not None:
                    self._take(block)
                elif self.stream.ended:
                    self._stopping.wait(_STATUS_EVERY_S / 2)
            except InionError as error:  # The page shows it, and the session goes on.
                self.control.failure = error
            except Exception as error:  # Nor may a fault of ours end it unseen. The command raises it at the end.
                self._crash = error
            if host_clock.now_s() - published_s >= _STATUS_EVERY_S:
                self._publish_status()
                published_s = host_clock.now_s()

    def _take(self, block: Block) -> None:
        if len(self.hub) or len(self.page_hub):
            # JSON has no NaN, and Pydantic writes null in its place.
            samples = ApiSamples.model_construct(
                start_sample=block.start_sample,
                data_uv=block.data_uv.tolist(),
                flags=block.flags.tolist(),
                taken_unix_s=block.host_time_s and block.host_time_s + host_clock.unix_ahead_s(),
            )
            self._publish("samples", samples)
        for sink in self.block_sinks:
            sink(block)
        if self.stream.link.measuring_impedance:
            self._tracker.skip(block)
        else:
            self._tracker.push(block)
        self._newest_s = (block.host_time_s or host_clock.now_s()) + block.data_uv.shape[1] / block.rate_hz
