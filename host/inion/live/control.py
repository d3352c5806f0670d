"""What the operator does: start, mark, pause and stop. It also steps a running protocol, on a thread of its own."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Self

from inion.errors import InionError
from inion.link import host_clock
from inion.live.contract import ApiCue, ApiMarker, ApiRecorder
from inion.live.field_day import FieldDay
from inion.live.folders import RecordingFolder
from inion.live.protocol_run import ProtocolRun
from inion.recording.names import parse_name
from inion.streaming.health import Health, PlacedMarker
from inion.streaming.stream import Stream

# A recording can also end by itself, with its source or its disk. That is noticed within this time.
_WATCH_S = 0.2


class RecordingControl:
    """Any thread may call any method. The lock is never held while a stop waits for the last samples."""

    def __init__(self, stream: Stream, folder: RecordingFolder) -> None:
        self.folder = folder
        self.study = folder if isinstance(folder, FieldDay) else None
        # The last recording, once it has ended with samples in it.
        self.last_path: Path | None = None
        self.failure: InionError | None = None
        # Called with each marker and its time on time.perf_counter(); when a recording starts; and after any change.
        self.marker_sinks: list[Callable[[ApiMarker, float], None]] = []
        self.on_start: Callable[[], None] = lambda: None
        self.on_change: Callable[[], None] = lambda: None
        self._stream = stream
        self._run: ProtocolRun | None = None
        self._running = stream.health.recording
        self._is_stopping = self._nothing_saved = self._closing = False
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._watch, name="inion-control", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        self._thread.join()
        self.stop()

    def state(self, health: Health | None = None) -> ApiRecorder:
        health, last = health or self._stream.health, self.last_path
        if running := self._running:
            return ApiRecorder(
                recording=(health.recording or running).name,
                elapsed_s=health.recorded_s,
                marker_count=health.recorded_marker_count,
                stopping=self._is_stopping,
            )
        return ApiRecorder(
            finished=last.name if last and (self.study or last.exists()) else None,
            marker_count=0 if self._nothing_saved else health.recorded_marker_count,
            nothing_saved=self._nothing_saved,
        )

    def cue(self) -> ApiCue | None:
        with self._changed:
            return self._run and self._run.cue(host_clock.now_s())

    def choose_participant(self, study: FieldDay, typed: str, notes: str | None) -> None:
        with self._changed:
            before = study.participant
            if self._running and typed != before:
                raise InionError("Stop the recording before you change the participant.", "recording")
            study.choose_participant(typed, notes)
            if study.participant != before:
                self._run, self.last_path, self._nothing_saved = None, None, False
                self.on_start()

    def change_id(self, study: FieldDay, name: str, typed: str) -> None:
        # This may wait for a report, and so must not hold the lock that the status needs.
        if self._running:
            raise InionError("Stop the recording before you change an id.", "recording")
        path = study.change_id(name, typed)
        with self._changed:
            if self.last_path and self.last_path.name == name and not self._running:
                # Whoever made the last recording is still in the chair.
                self.last_path, study.participant = path, parse_name(path.name).subject
        self.on_change()

    def start(self, name: str | None = None) -> ApiRecorder:
        with self._changed:
            self._settle()
            if self._running:
                raise InionError(f"It is already recording to {self._running}. Stop that first.", "recording")
            path = self.folder.new_path(name)
            self._stream.start_recording(path)
            self._running, self._nothing_saved, self.failure = path, False, None
            if self.study and (protocol := self.study.protocol):
                number, resize = self.study.participant_number, self._stream.resize_marker
                self._run = ProtocolRun(protocol, number, host_clock.now_s(), self._mark_span, resize)
            self.on_start()
            self._changed.notify_all()
        self.on_change()
        return self.state()

    def stop(self) -> ApiRecorder:
        """In the middle of a protocol, this aborts it."""
        with self._changed:
            if self._run is not None:
                self._run.abort(host_clock.now_s())
            self._changed.wait_for(lambda: not self._is_stopping)
            if not self._running:
                return self.state()
            self._is_stopping = True
        try:
            self.on_change()
            self._stream.stop_recording()
        finally:
            with self._changed:
                self._is_stopping = False
                self._changed.notify_all()
                self._settle()
        self.on_change()
        return self.state()

    def pause(self, on: bool) -> ApiCue:
        with self._changed:
            if self._run is None or self._run.is_over:
                raise InionError("No protocol is running.", "no_protocol")
            now_s = host_clock.now_s()
            (self._run.pause if on else self._run.resume)(now_s)
            cue = self._run.cue(now_s)
            self._changed.notify_all()
        self.on_change()
        return cue

    def mark(self, text: str, at_s: float, duration_s: float = 0.0) -> ApiMarker:
        return self._announce(self._stream.place_marker(text, at_s, duration_s), at_s)

    def _mark_span(self, text: str, at_s: float, duration_s: float) -> int:
        placed = self._stream.place_marker(text, at_s, duration_s)
        self._announce(placed, at_s)
        return placed.number

    def _announce(self, placed: PlacedMarker, at_s: float) -> ApiMarker:
        marker = ApiMarker(
            text=placed.in_stream.text,
            time_sec=placed.in_stream.onset_s,
            recorded=placed.in_file is not None,
            file_time_sec=placed.in_file and placed.in_file.onset_s,
            duration_s=placed.in_stream.duration_s,
        )
        for sink in self.marker_sinks:
            sink(marker, at_s)
        return marker

    def _settle(self) -> None:
        """If the recording has ended, for whatever reason, hand it to the folder."""
        finished = self._stream.finished
        if not self._running or self._is_stopping or finished is None:
            return
        if self._run is not None:
            self._run.abort(host_clock.now_s())
        last_path = finished.path if finished.has_samples else None
        try:
            if last_path:
                last_path = self.folder.file(last_path, is_complete=self._run is None or self._run.state == "done")
        finally:
            self.last_path, self._nothing_saved, self._running = last_path, last_path is None, None

    def _watch(self) -> None:
        while not self._closing:
            try:
                self._step()
            except InionError as error:  # The page shows it, and the session goes on.
                self.failure = error

    def _step(self) -> None:
        with self._changed:
            run = self._run
            due_in_s = run.due_s - host_clock.now_s() if run and run.state == "running" else _WATCH_S
            self._changed.wait(min(_WATCH_S, max(0.0, due_in_s)))
            self._settle()
            has_new_cue = run is not None and run.advance(host_clock.now_s())
        if has_new_cue and run is not None and run.is_over:
            self.stop()
        elif has_new_cue:
            self.on_change()
