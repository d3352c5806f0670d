"""What a headset's sources share, whether the frames come by radio, by USB or from a virtual headset."""

from abc import ABC, abstractmethod
from collections import deque
from datetime import UTC, datetime
from pathlib import Path

from inion.errors import InionError
from inion.formats.inion.header import Header
from inion.link import diagnosis, host_clock
from inion.link.capture import CaptureWriter
from inion.link.description import HeadsetDescription
from inion.link.marker_timing import MarkerTiming
from inion.link.pace import connection_interval_s
from inion.link.receiver import Receiver
from inion.link.selftest import refuse_dead_headset, self_test_problem
from inion.link.source import Event, LinkState, SourceNote
from inion.recording.signal import MadeBy
from inion.recording.sites import printable

# About five seconds of notifications.
_ARRIVALS = 160
# A headset with a flat battery turns off 20 s after it says so.
_FLAT_SILENCE_S = 5.0


class HeadsetSource(ABC):
    """A Source, less `poll` and `close`. Those hand packets to `_receive`, and events on through `_described`."""

    fast = False
    true_clock = True

    def __init__(
        self,
        receiver: Receiver,
        name: str | None = None,
        timing: MarkerTiming | None = None,
        notes: tuple[str, ...] = (),
    ) -> None:
        self.name = name
        self.receiver = receiver
        self.header: Header | None = None
        self._timing = timing
        self._header_notes = notes
        self._told: set[str] = set()
        self._captured_header: Header | None = None
        self._told_description: HeadsetDescription | None = None
        self._arrivals_s: deque[float] = deque(maxlen=_ARRIVALS)
        self._measured_interval_s: float | None = None

    @property
    def link(self) -> LinkState:
        return self.receiver.link

    @property
    def made_by(self) -> MadeBy | None:
        details = self.receiver.details
        return details and self.receiver.description.made_by(self.name, printable(details.firmware))

    def now_s(self) -> float:
        return host_clock.now_s()

    @abstractmethod
    def poll(self) -> list[Event] | None: ...

    @abstractmethod
    def close(self) -> list[Event]: ...

    def measure_impedance(self, on: bool) -> None:
        """Start or stop sending an Impedance every two seconds. The samples are not EEG meanwhile."""
        self.receiver.wants_impedance = on

    def start_capture(self, path: Path, *, overwrite: bool = False) -> CaptureWriter:
        """Keep all that comes over the link. Call it before the first `poll`, and close the writer after `close`."""
        receiver = self.receiver
        receiver.capture = CaptureWriter(
            path, from_boot=receiver.from_boot, true_clock=self.true_clock, overwrite=overwrite
        )
        return receiver.capture

    def interval_summary(self) -> str | None:
        """MicroPython tells the firmware of an interval only when it changes, so else it is read off the arrivals."""
        if self.receiver.details is not None and self.receiver.details.interval_us:
            return f"The connection interval is {self.receiver.details.interval_us / 1000:g} ms."
        if self._measured_interval_s is None and len(self._arrivals_s) == _ARRIVALS and self.link.mtu is not None:
            self._measured_interval_s = connection_interval_s(self._arrivals_s)
            self._arrivals_s.clear()
        if self._measured_interval_s is None:
            return None
        return f"The connection interval is {self._measured_interval_s * 1000:g} ms, going by when notifications come."

    def _receive(self, packet: bytes, now_s: float) -> bool:
        self._arrivals_s.append(now_s)
        return self.receiver.receive(packet, now_s)

    def _has_ended(self) -> bool:
        """Raises for a headset that will never give a sample."""
        receiver = self.receiver
        flat = receiver.details is not None and receiver.details.battery_flat
        if self.header is None:
            refuse_dead_headset(receiver.info)
            if flat:
                raise InionError(diagnosis.FLAT_BATTERY, "battery")
        return receiver.ended or bool(flat and receiver.silent_for_s(self.now_s()) > _FLAT_SILENCE_S)

    def _described(self, events: list[Event]) -> list[Event]:
        """These events, after a note of whatever is new about the headset."""
        signal, layout = self.receiver.signal, self.receiver.layout
        if signal is None or layout is None:
            return events
        if self.header is None:
            self.header = Header(
                signal=signal,
                origin="live",
                notes=self._header_notes,
                auxiliary=layout.auxiliary,
                own_flags=layout.own_flags,
                made_by=self.made_by,
                marker_delay_s=self._timing and self._timing.delay_s,
                marker_jitter_s=self._timing and self._timing.jitter_s,
            )
        if capture := self.receiver.capture:
            capture.add_if_changed("trouble", self.receiver.last_error or "")
            if self.header is not self._captured_header:
                self._captured_header = self.header
                started_at = self.header.started_at or datetime.now(UTC).astimezone()
                capture.add("header", self.header.model_copy(update={"started_at": started_at}).model_dump_json())
        news = [text for text in (*self._routine_notes(), *self._warnings()) if text and text not in self._told]
        self._told.update(news)
        return [*map(SourceNote, news), *events]

    def _routine_notes(self) -> list[str | None]:
        details, made_by = self.receiver.details, None
        if self.receiver.description is not self._told_description:  # It is the same until the next handshake.
            self._told_description, made_by = self.receiver.description, self.made_by
        return [
            made_by and diagnosis.made_by_summary(made_by),
            details and diagnosis.firmware_summary(details),
            self.interval_summary(),
        ]

    def _warnings(self) -> list[str | None]:
        details, status = self.receiver.details, self.receiver.status
        # Far below any cell's voltage, there is none fitted.
        low = status is not None and 2.5 < status.battery_mv / 1000 < diagnosis.LOW_BATTERY_V
        return [
            diagnosis.exception_summary(details) if details else None,
            self_test_problem(self.receiver.info.self_test_failures) if self.receiver.info else None,
            self.receiver.capture and self.receiver.capture.failure,
            diagnosis.LOW_BATTERY if low else None,
            diagnosis.FLAT_BATTERY if details and details.battery_flat else None,
        ]
