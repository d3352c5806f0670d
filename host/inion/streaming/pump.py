"""The thread behind a stream. It polls the source, and never waits for the reader.

It numbers the samples on a Timeline, writes them through a Recorder, and leaves them in a Backlog. One lock guards all
three, and is not held while the source is polled.
"""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from inion.errors import InionError
from inion.formats.inion.header import Header
from inion.link.capture import CaptureWriter
from inion.link.source import Arrived, Event, LinkState, Missing, Samples, Source, SourceNote
from inion.recording.model import Impedance, Marker
from inion.recording.signal import Hardware
from inion.streaming.backlog import Backlog
from inion.streaming.health import FinishedRecording, Health
from inion.streaming.recorder import Recorder
from inion.streaming.timeline import Timeline
from inion.unused import Unused

_STALL_S = 1.5
# A reader that falls this far behind a live source gets a gap, so that memory stays flat. The file gets everything.
_MOST_UNREAD_S = 5 * 60
# With a duration, a silent source is awaited this long past the end: more than a headset's buffer.
_PATIENCE_S = 20.0
# At a stop, how long a silent source is awaited: one that keeps what it could not send, and one that does not.
_STOP_WAIT_BUFFERED_S, _STOP_WAIT_S = 5.0, 1.0


class Pump:
    """Its public fields are for a Stream to use, while it holds `changed`."""

    def __init__(self, source: Source, duration_s: float | None, hardware: Hardware | None) -> None:
        # The last recording that ended, for whatever reason.
        self.finished: FinishedRecording | None = None
        self._source = source
        self._duration_s = duration_s
        self._hardware = hardware
        self._source_header: Header | None = None
        # The stream ends at this sample. If the source has not got there, the rest is a gap.
        self.length = math.inf
        self.changed = threading.Condition()
        self.timeline = Timeline()
        self.backlog = Backlog(math.inf if source.fast else _MOST_UNREAD_S)
        self.recorder: Recorder | None = None
        self.capture: CaptureWriter | None = None
        self.link = LinkState()
        self._newest = Arrived(0, math.inf)
        self._received = self._waiting_readers = 0
        self._sampled_s: float | None = None
        self._stopping = self._pads_to_length = self.has_ended = False
        self.source_failure: Exception | None = None
        self.write_failure: InionError | None = None
        self.trouble: str | None = None
        self._thread = threading.Thread(target=self._run, name="inion-stream", daemon=True)
        self._take([])

    def start(self) -> None:
        self._thread.start()

    def halt(self) -> None:
        """End the stream. If it is being recorded, it ends now: late samples are awaited, and the rest is a gap."""
        try:
            with self.changed:
                if self.recorder is not None and not (self.has_ended or self._source.fast):
                    self.length, self._pads_to_length = min(self.length, self.recorder.stop()), True
                    self.await_end(self.recorder)
        finally:
            with self.changed:
                self._stopping = True
                self.changed.notify_all()
            self._thread.join()

    def health(self) -> Health:
        with self.changed:
            finished_count = len(self.finished.markers) if self.finished else 0
            # Closing a source can take seconds, in which no sample is wanted any more.
            is_stalled = self._is_stalled() and self.timeline.position < self.length
            state = "stalled" if is_stalled else "connecting" if self._sampled_s is None else "streaming"
            return Health(
                **vars(replace(self.link, last_error=self.trouble or self.link.last_error)),
                state="ended" if self.has_ended else state,
                received_samples=self._received,
                lost_samples=self.timeline.position - self._received,
                unread_samples=self.backlog.dropped_samples,
                measured_rate_hz=self.timeline.fit.measured_rate_hz,
                recording=self.recorder.writer.path if self.recorder else None,
                recorded_s=min(self.recorder.elapsed_s, self._duration_s or math.inf) if self.recorder else 0.0,
                recorded_marker_count=self.recorder.marker_count if self.recorder else finished_count,
                impedance=self.timeline.impedance,
                notes=tuple(self.timeline.notes),
            )

    def await_block(self, timeout_s: float) -> None:
        """Wait until a reader has something to take or to raise."""
        self._waiting_readers += 1
        self.changed.notify_all()
        try:
            self.changed.wait_for(lambda: self.backlog or self.has_ended or self.write_failure, timeout_s)
        finally:
            self._waiting_readers -= 1

    def await_end(self, recorder: Recorder) -> None:
        """Wait until the source has sent all that it took before the stop, or has been silent for too long."""
        wait_s = _STOP_WAIT_BUFFERED_S if self.link.buffer_s else _STOP_WAIT_S
        began_s = moved_s = time.monotonic()
        while self.timeline.position < recorder.stop() and self.recorder is recorder and not self.has_ended:
            if time.monotonic() > min(moved_s + wait_s, began_s + _PATIENCE_S):
                return
            position = self.timeline.position
            self.changed.wait(0.1)
            if self.timeline.position > position:
                moved_s = time.monotonic()

    def finish(self, recorder: Recorder) -> FinishedRecording:
        self.recorder = None
        try:
            recorder.close()
        finally:
            writer = recorder.writer
            self.finished = FinishedRecording(writer.path, writer.has_samples, tuple(recorder.markers))
        return self.finished

    def _run(self) -> None:
        source, timeline = self._source, self.timeline
        try:
            try:
                while self._may_poll() and timeline.position < self.length and (events := source.poll()) is not None:
                    self._take(events)
                    if self._is_overdue():
                        self._pads_to_length = True
                        break
            finally:
                self._take(source.close())
        except Exception as error:
            self.source_failure, self.trouble = error, str(error)
            if self._is_stalled():
                self.length, self._pads_to_length = min(self.length, timeline.moment(source.now_s()).sample), True
        finally:
            with self.changed:
                if self._pads_to_length and self._received and timeline.position < self.length:
                    self._append(Missing(int(self.length - timeline.position), estimated=True))
                with self._writing() as recorder:
                    if recorder is not None:
                        recorder.commit()
                if self.capture is not None:
                    self.capture.close(timeline.position)
                self.has_ended = True
                self.changed.notify_all()

    def _may_poll(self) -> bool:
        """False once the stream is stopping. A source that answers its reader goes on only while that is waiting."""
        if getattr(self._source, "waits_for_reader", False):
            with self.changed:
                self.changed.wait_for(lambda: self._stopping or (self._waiting_readers and not self.backlog))
        return not self._stopping

    def _is_stalled(self) -> bool:
        return self._sampled_s is not None and self._source.now_s() - self._sampled_s > _STALL_S

    def _is_overdue(self) -> bool:
        """Whether the duration is over by the clock, and the source has stayed silent since."""
        left_s = max(0, self.length - self._newest.sample) / self.timeline.rate_hz
        return self._source.now_s() > self._newest.at_s + left_s + _PATIENCE_S

    def _take(self, events: list[Event]) -> None:
        timeline = self.timeline
        with self.changed:
            self.link = self._source.link
            if timeline.position == 0 and (header := self._source.header) and header is not self._source_header:
                self._source_header = header
                signal = replace(header.signal, hardware=self._hardware or header.signal.hardware)
                timeline.begin(header.model_copy(update={"signal": signal}))
                if self._duration_s is not None:
                    self.length = min(self.length, max(1, round(self._duration_s * timeline.rate_hz)))
            for event in events:
                if isinstance(event, Arrived):
                    timeline.fit.add(event.sample, event.at_s)
                    self._newest = Arrived(max(self._newest.sample, event.sample), event.at_s)
                elif not isinstance(event, Samples | Missing):
                    self._annotate(event)
                elif timeline.position < self.length:
                    self._append(event)
            moved = timeline.revise_markers()
            with self._writing() as recorder:
                if recorder is not None:
                    for number in moved:
                        recorder.update_marker(number)
                    recorder.commit(if_due=True)
            if self.backlog:
                self.changed.notify_all()

    def _annotate(self, event: Marker | SourceNote | Unused | Impedance) -> None:
        timeline, recorder = self.timeline, self.recorder
        if isinstance(event, SourceNote):
            if event.text not in timeline.notes:
                timeline.notes.append(event.text)
                if recorder:
                    recorder.add_note(event.text)
        elif isinstance(event, Unused):
            timeline.unused.append(event)
            if recorder:
                recorder.writer.add_unused(event)
        elif isinstance(event, Impedance):
            timeline.impedance = event
            if recorder:
                recorder.add_impedance(event)
        elif event.onset_s * timeline.rate_hz < self.length:
            timeline.source_markers.append(number := timeline.add_marker(event))
            if recorder:
                recorder.add_marker(number, None)

    def _append(self, event: Samples | Missing) -> None:
        header, timeline = self.timeline.header, self.timeline
        assert header is not None
        if isinstance(event, Samples):
            count = int(min(event.values.shape[1], self.length - timeline.position))
            event = event.part(0, count)
            self._received += count
            self._sampled_s = self._source.now_s()
        else:
            count = int(min(event.sample_count, self.length - timeline.position))
            event = Missing(count, event.estimated)
            if event.estimated:
                timeline.fit.restart()
        if count:
            with self._writing() as recorder:
                if recorder is not None:
                    recorder.add(event, count)
            self.backlog.add(event, timeline.position, header, timeline.fit.time_s(timeline.position))
            timeline.position += count

    @contextmanager
    def _writing(self) -> Iterator[Recorder | None]:
        recorder = self.recorder
        try:
            yield recorder
            if recorder is not None and recorder.writer.rescues:
                self.trouble = (
                    "The file was deleted, moved or renamed while it was being recorded. Nothing is lost: "
                    f"the whole recording is now in {recorder.writer.path}."
                )
        except InionError as error:
            self.write_failure, self.trouble = error, str(error)
            if recorder is not None:
                with suppress(InionError):
                    self.finish(recorder)
            self.changed.notify_all()
