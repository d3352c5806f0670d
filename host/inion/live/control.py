"""What the operator does: start, mark, pause and stop. It also steps a running protocol, on a thread of its own."""

import math
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Self

from inion.errors import InionError
from inion.link import host_clock
from inion.live.contract import ApiCue, ApiMarker, ApiRecorder
from inion.live.experiment.block_run import BlockRun
from inion.live.experiment.contract import ApiSeenFrames, ApiShownTrial, ApiTone, ApiWindow
from inion.live.experiment.protocol import TrialProtocol
from inion.live.experiment.run import MarkerPen, ProtocolRun
from inion.live.experiment.trial_run import TrialRun
from inion.live.experiment.trials import frames_per_cycle
from inion.live.experiment.window import ParticipantWindow
from inion.live.folders import RecordingFolder
from inion.live.study.field_day import FieldDay
from inion.sources.wearer.source import wearer_of
from inion.streaming.health import Health, PlacedMarker
from inion.streaming.stream import Stream

# A recording can also end by itself, with its source or its disk. That is noticed within this time.
_WATCH_S = 0.2
_NO_STREAM = {
    "connecting": "No samples have arrived yet.",
    "stalled": "The stream has stopped.",
    "ended": "The stream has ended.",
}


class RecordingControl:
    """Any thread may call any method. The lock is never held while a stop waits for the last samples."""

    def __init__(self, stream: Stream, folder: RecordingFolder) -> None:
        self.folder = folder
        self.study = folder if isinstance(folder, FieldDay) else None
        self.protocol = self.study.protocol if self.study else None
        self.window = ParticipantWindow()
        self.wearer = wearer_of(stream.source)
        # The operator has confirmed the warning about photosensitive epilepsy for whoever is in the chair.
        self.flashing_agreed = False
        # Each is called when another participant is chosen.
        self.participant_sinks: list[Callable[[], None]] = []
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

    @property
    def is_running_protocol(self) -> bool:
        return self._run is not None and not self._run.is_over

    @property
    def protocol_flashes(self) -> bool:
        return isinstance(self.protocol, TrialProtocol) and self.protocol.flashes

    def why_not_ready(self) -> str | None:
        """What keeps the protocol from starting or going on. Any such thing also pauses it."""
        if self.protocol is None:
            return None
        if no_stream := _NO_STREAM.get(self._stream.health.state):
            return no_stream
        if not isinstance(self.protocol, TrialProtocol):
            return None
        window, run = self.window.present(), self._run
        if window is None or window.rate_hz is None:
            return self.window.why_not_ready()
        if isinstance(run, TrialRun) and not run.is_over and frames_per_cycle(run.screen_hz, window.rate_hz) != 1:
            return f"The run began on a screen of {run.screen_hz:.4g} frames a second, and this one has another rate."
        for kind in self.protocol.trials:
            if why := kind.why_not_on(window.rate_hz):
                return why
        if self.protocol_flashes and not self.flashing_agreed:
            return "The warning about flashing has not been confirmed for this participant."
        return None

    def agree_to_flashing(self, is_agreed: bool) -> None:
        with self._changed:
            if is_agreed and self.study and self.study.participant is None:
                raise InionError("Choose the participant first.", "no_participant")
            self.flashing_agreed = is_agreed
            self._changed.notify_all()
        self.on_change()

    def choose_participant(self, study: FieldDay, typed: str, notes: str | None, *, corrects: bool = False) -> None:
        with self._changed:
            is_another = study.label(typed) != study.participant
            if self._running and is_another:
                raise InionError("Stop the recording before you change the participant.", "recording")
            study.choose_participant(typed, notes, corrects=corrects)
            if is_another and not corrects:
                self._run, self.last_path, self._nothing_saved, self.flashing_agreed = None, None, False, False
                self.on_start()
                for sink in self.participant_sinks:
                    sink()
        self.on_change()

    def change_id(self, study: FieldDay, name: str, typed: str, *, takes_note_before: bool) -> None:
        # This may wait for a report, and so must not hold the lock that the status needs.
        if self._running:
            raise InionError("Stop the recording before you change an id.", "recording")
        path = study.change_id(name, typed, takes_note_before=takes_note_before)
        with self._changed:
            if self.last_path and self.last_path.name == name:
                self.last_path = path
        self.on_change()

    def start(self, name: str | None = None, participant: str | None = None) -> ApiRecorder:
        """`participant` is the one whom the caller takes to be chosen."""
        with self._changed:
            self._settle()
            if self._running:
                raise InionError(f"It is already recording to {self._running}. Stop that first.", "recording")
            self._check_participant(participant)
            if why := self.why_not_ready():
                raise InionError(f"The protocol cannot start. {why}", "not_ready")
            run = self._new_run()
            path = self.folder.new_path(name)
            try:
                self._stream.start_recording(path)
            except InionError:
                self.folder.forget(path)
                raise
            self._run, self._running, self._nothing_saved, self.failure = run, path, False, None
            if self.wearer and run:
                self.wearer.next_question()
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
            run = self._run
        try:
            if isinstance(run, TrialRun):
                self._stream.note(run.timing_note())
            if run is not None:
                self._tell_of_cue(run)
            self.on_change()
            self._stream.stop_recording()
        finally:
            with self._changed:
                self._is_stopping = False
                self._changed.notify_all()
                self._settle()
        self.on_change()
        return self.state()

    def pause(self, why: str | None = None) -> ApiCue:
        with self._changed:
            run = self._unfinished_run()
            run.pause(host_clock.now_s(), why)
        self._tell_of_cue(run)
        return run.cue(host_clock.now_s())

    def resume(self) -> ApiCue:
        with self._changed:
            run = self._unfinished_run()
            if why := self.why_not_ready():
                raise InionError(f"The protocol cannot go on. {why}", "not_ready")
            run.resume(host_clock.now_s())
            self._changed.notify_all()
        self._tell_of_cue(run)
        return run.cue(host_clock.now_s())

    def hear_window(self, window: ApiWindow) -> bool:
        """Returns whether it is the participant's window. Trials pause if it takes another's place."""
        replaced_in = None
        with self._changed:
            before = self.window.chosen()
            is_chosen = self.window.hear(window)
            if is_chosen and before and before.id != window.id and isinstance(self._run, TrialRun):
                self._run.pause(host_clock.now_s(), "The participant's window was opened again.")
                replaced_in = self._run
        if replaced_in:
            self._tell_of_cue(replaced_in)
        return is_chosen

    def hear_of_tone(self, tone: ApiTone) -> None:
        with self._changed:
            if isinstance(self._run, BlockRun):
                self._run.hear_of_tone(tone.cue_number, tone.sounded)

    def trial_run(self, run_id: str) -> TrialRun:
        run = self._run
        if not isinstance(run, TrialRun) or run.id != run_id or run.is_over:
            raise InionError("That run of the protocol is over.", "no_protocol")
        return run

    def take_trial(self, shown: ApiShownTrial) -> None:
        with self._changed:
            self.trial_run(shown.run).take(shown, host_clock.now_s())

    def show_to_wearer(self, seen: ApiSeenFrames) -> None:
        with self._changed:
            if self.wearer:
                self.trial_run(seen.run).show_to(self.wearer, seen)

    def mark(
        self, text: str, at_s: float, duration_s: float = 0.0, columns: Mapping[str, str] | None = None
    ) -> ApiMarker:
        return self._announce(self._stream.place_marker(text, at_s, duration_s, columns=columns or {}), at_s)

    def _check_participant(self, expected: str | None) -> None:
        if self.study is None:
            if expected is not None:
                raise InionError("This server has no study, and so no participants.", "no_study")
        elif self.study.participant is None:
            raise InionError("Choose the participant first.", "no_participant")
        elif expected is not None and self.study.label(expected) != self.study.participant:
            raise InionError(f"The participant is now {self.study.participant}, and not {expected}.", "participant")

    def _new_run(self) -> ProtocolRun | None:
        if self.study is None or self.protocol is None:
            return None
        pen, now_s = MarkerPen(self._mark_span, self._stream.resize_marker), host_clock.now_s()
        if not isinstance(self.protocol, TrialProtocol):
            return BlockRun(self.protocol, self.study.order_number, now_s, pen)
        window = self.window.chosen()
        if window is None or window.rate_hz is None:
            raise InionError("The protocol cannot start. The participant's window has just closed.", "not_ready")
        return TrialRun(self.protocol, self.study.order_number, now_s, pen, window.rate_hz)

    def _unfinished_run(self) -> ProtocolRun:
        if self._run is None or self._run.is_over:
            raise InionError("No protocol is running.", "no_protocol")
        return self._run

    def _tell_of_cue(self, run: ProtocolRun) -> None:
        if self.wearer and isinstance(run, TrialRun):
            self.wearer.told_until_s = host_clock.now_s() if run.is_showing else math.inf
        if self.wearer and isinstance(run, BlockRun):
            is_closed = run.state == "running" and run.block is not None and run.block.eyes_closed
            self.wearer.hear_eyes_cue(host_clock.now_s(), is_closed)
        self.on_change()

    def _mark_span(self, text: str, at_s: float, duration_s: float, columns: Mapping[str, str]) -> int:
        placed = self._stream.place_marker(text, at_s, duration_s, columns=columns)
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
        if self.wearer:
            self.wearer.told_until_s = math.inf
        # The next to sit down may be someone else, whom the operator forgot to choose.
        if self.protocol_flashes:
            self.flashing_agreed = False
        last_path = finished.path if finished.has_samples else None
        try:
            if last_path:
                last_path = self.folder.file(last_path, is_complete=self._run is None or self._run.state == "done")
            else:
                self.folder.forget(finished.path)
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
            if run is None or run.state != "running":
                return
            if why := self.why_not_ready():
                run.pause(host_clock.now_s(), why)
            elif not run.advance(host_clock.now_s()):
                return
        if run.is_over:
            self.stop()
        else:
            self._tell_of_cue(run)
