"""`inion.stream`: Blocks from a source, in order and without holes, with markers, health and recording."""

import atexit
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from inion.errors import InionError
from inion.formats.inion.header import Header
from inion.link.source import LinkState, MeasuresImpedance, Source
from inion.recording.model import Block, Marker, Recording
from inion.recording.signal import Hardware
from inion.sources.headset import HeadsetSource
from inion.sources.table import SourceOptions, choose_source
from inion.streaming.health import FinishedRecording, Health, PlacedMarker
from inion.streaming.pump import Pump
from inion.streaming.recorder import Recorder
from inion.unused import Unused

_LONGEST_S = 366 * 86_400
_MOST_MARKER_CHARACTERS = 10_000


def stream(
    *,
    device: str | None = None,
    replay: Recording | str | os.PathLike[str] | None = None,
    wearer: str | None = None,
    tcp: str | None = None,
    serial: str | None = None,
    from_lsl: str | None = None,
    brainflow: str | None = None,
    channels: str | Sequence[str] | None = None,
    unit: str | None = None,
    duration_s: float | None = None,
    fast: bool = False,
    record: str | os.PathLike[str] | None = None,
    capture: str | os.PathLike[str] | None = None,
    board: str | os.PathLike[str] | Mapping[str, Any] | None = None,
    faults: Mapping[str, Any] | None = None,
    firmware: str | os.PathLike[str] | None = None,
    **other_source: Any,
) -> "Stream":
    """Open one source, and get its samples as they come.

    Parameters
    ----------
    device
        A headset over Bluetooth, by the name that `inion scan` shows.
    replay
        A file or a Recording, which is played through the firmware on a virtual headset. Or a capture of a link.
    wearer
        "yes", "no" or "away": a virtual wearer on a virtual headset, for rehearsal. A list, as in "yes,no", answers in
        turn. It never ends by itself.
    tcp
        The HOST:PORT of NeuraDock's desktop program.
    serial
        The port of a headset on USB, for the bench. Nobody may wear it meanwhile.
    from_lsl
        The name of any EEG stream on Lab Streaming Layer. It needs the `lsl` extra.
    brainflow
        BOARD[:PORT] of any board that BrainFlow drives, as in "cyton:COM3". It needs the `brainflow` extra.
    channels
        For those two and `tcp`, names for the channels in order, or OLD=NEW pairs, as `inion.read` takes them.
    unit
        For LSL or BrainFlow, the true unit, as in "V", in place of the one that it states.
    duration_s
        End after this many seconds of signal. By default the stream goes on until it is closed or its source ends.
    fast
        Run a replay as fast as it can go.
    record
        The name of a new .inion file. It gets every sample, however slowly the blocks are read.
    capture
        The name of a new file for all that comes over a headset's link, with its times. `replay` plays it again.
    board
        For a replay, a board file, or the settings that differ from the default one, as in {"GAIN": 12}.
    faults
        For a replay, what goes wrong, as in {"drop": 0.1, "outages": [(4, 2)], "loose": [("O1", 5, 3)]}. Spans are a
        start and a length in seconds. There are also `delays`, `reboots`, `movements`, `corrupt` and more.
    firmware
        For a replay, the folder of a changed firmware.
    other_source
        A source that is registered under another name, as NAME=VALUE.

    Returns
    -------
    Stream
        An iterator of blocks, and a context manager. A block has `data_uv` (channels × samples, NaN in a gap), `flags`,
        `channels`, `rate_hz`, `start_sample`, `gap`, `host_time_s`, `origin` and `auxiliary`. The stream has `mark`,
        `markers`, `health`, `start_recording` and `stop_recording`.

    Examples
    --------
    >>> with inion.stream(replay="demo/session.inion", duration_s=2, fast=True) as blocks:
    ...     sum(block.data_uv.shape[1] for block in blocks)
    500
    """
    named = {
        "device": device,
        "serial": serial,
        "replay": replay,
        "wearer": wearer,
        "tcp": tcp,
        "from_lsl": from_lsl,
        "brainflow": brainflow,
    }
    kind, value = choose_source(named | other_source)
    options = SourceOptions(fast=fast, board=board, faults=faults, firmware=firmware, channels=channels, unit=unit)
    return Stream(kind.start(value, options), duration_s=duration_s, record=record, capture=capture)


class Stream:
    """An iterator of Blocks, and a context manager. Every method may be called from any thread.

    A failure of the source ends the stream, and is raised once the Blocks before it have been read. A failure to write
    ends only the recording, and is raised once, by the next `read`, `stop_recording` or `close`.
    """

    def __init__(
        self,
        source: Source,
        *,
        duration_s: float | None = None,
        record: str | os.PathLike[str] | None = None,
        capture: str | os.PathLike[str] | None = None,
        overwrite: bool = False,
        hardware: Hardware | None = None,
    ) -> None:
        """`hardware` takes the place of what the source says, in the header, the Blocks and every recording."""
        if duration_s is not None and not 0 < duration_s <= _LONGEST_S:
            raise InionError(f"The duration must be a positive number of seconds, up to a year, not {duration_s}.")
        self._source = source
        self._pump = Pump(source, duration_s, hardware)
        try:
            if capture is not None:
                if not isinstance(source, HeadsetSource):
                    raise InionError("Only an Inion headset's link can be captured, by radio, by USB or in a replay.")
                if record is not None and Path(record).resolve() == Path(capture).resolve():
                    raise InionError("The recording and the capture need two different names.")
                self._pump.capture = source.start_capture(Path(capture), overwrite=overwrite)
            if record is not None:
                self.start_recording(record, overwrite=overwrite)
        except InionError:
            source.close()
            raise
        self._pump.start()
        # A script that forgets to close still leaves a finished file.
        atexit.register(self.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Block:
        # In short waits, as Ctrl-C cannot interrupt a long one on Windows.
        while (block := self.read(0.5)) is None:
            if self.ended:
                raise StopIteration
        return block

    def read(self, timeout_s: float) -> Block | None:
        """The next Block, or None if none came within `timeout_s` or the stream has ended."""
        with self._pump.changed:
            self._pump.await_block(timeout_s)
            self._raise_write_failure()
            if self._pump.backlog:
                return self._pump.backlog.take()
            if self._pump.has_ended:
                atexit.unregister(self.close)
                self.stop_recording()
                failure, self._pump.source_failure = self._pump.source_failure, None
                if failure is not None:
                    raise failure
            return None

    @property
    def source(self) -> Source:
        return self._source

    @property
    def header(self) -> Header | None:
        """The source's description of its `signal`. None until a source that has to be asked has answered."""
        return self._pump.timeline.header

    @property
    def finished(self) -> FinishedRecording | None:
        """The last recording, once it has ended for whatever reason."""
        return self._pump.finished

    @property
    def link(self) -> LinkState:
        """The source's own part of `health`, which costs nothing to get."""
        return self._pump.link

    @property
    def ended(self) -> bool:
        """True once `read` has nothing more to give or to raise."""
        with self._pump.changed:
            return self._pump.has_ended and not (
                self._pump.backlog or self._pump.source_failure or self._pump.write_failure or self._pump.recorder
            )

    @property
    def health(self) -> Health:
        """The state of the link now, with its counts of received, resent and lost samples."""
        return self._pump.health()

    @property
    def markers(self) -> tuple[Marker, ...]:
        """All so far, in order of onset from the stream's first sample."""
        with self._pump.changed:
            return tuple(sorted(self._pump.timeline.markers, key=lambda marker: marker.onset_s))

    @property
    def recorded_markers(self) -> tuple[Marker, ...]:
        """Those of the recording that is running, or else of the last, with their times in that file."""
        with self._pump.changed:
            recording = self._pump.recorder or self._pump.finished
            return tuple(recording.markers) if recording else ()

    def mark(
        self, text: str, at_s: float | None = None, duration_s: float = 0.0, columns: Mapping[str, object] | None = None
    ) -> Marker:
        """Mark an event that began at `at_s` on `time.perf_counter()`, or now, and that lasts `duration_s`.

        `columns` are further facts about it, such as a response time. They are stored as text, and None is left out.
        In a fast replay, now is the end of the last Block read. The onset may move a little in the next half minute.
        """
        return self.place_marker(text, at_s, duration_s, columns).in_stream

    def place_marker(
        self, text: str, at_s: float | None = None, duration_s: float = 0.0, columns: Mapping[str, object] | None = None
    ) -> PlacedMarker:
        """As `mark`, but also tells whether a recording took the marker, and where."""
        now_s = self._source.now_s()  # before waiting for the lock
        if not isinstance(text, str) or len(text) > _MOST_MARKER_CHARACTERS:
            raise InionError(f"A marker must be text of at most {_MOST_MARKER_CHARACTERS:,} characters.")
        if at_s is not None and not -math.inf < at_s < now_s + 3600:
            raise InionError(f"A marker's time must be on time.perf_counter(), and {at_s} is not.")
        if not 0 <= duration_s <= _LONGEST_S:
            raise InionError(f"A marker's duration must be from 0 seconds to a year, not {duration_s}.")
        text, cells = _storable(text), _cells(columns or {})
        at_s = now_s if at_s is None and not self._source.fast else at_s
        with self._pump.changed:
            timeline = self._pump.timeline
            number = timeline.add_marker(
                Marker(self._pump.backlog.read_until / timeline.rate_hz, text, duration_s, cells), at_s
            )
            marker, in_file = timeline.markers[number], None
            end = timeline.position if self._pump.has_ended else self._pump.length
            if self._pump.recorder and (at_s is None or marker.onset_s * timeline.rate_hz < end):
                in_file = self._pump.recorder.add_marker(number, at_s)
            return PlacedMarker(number, marker, in_file)

    def resize_marker(self, number: int, duration_s: float) -> None:
        """Change the duration of a marker that `place_marker` gave, as when a block is cut short."""
        with self._pump.changed:
            self._pump.timeline.markers[number] = replace(self._pump.timeline.markers[number], duration_s=duration_s)
            if self._pump.recorder:
                self._pump.recorder.update_marker(number)

    def add_marker_columns(self, number: int, columns: Mapping[str, object]) -> None:
        """Add to the columns of a marker that `place_marker` gave, as when the answer to a trial comes."""
        with self._pump.changed:
            marker = self._pump.timeline.markers[number]
            self._pump.timeline.markers[number] = replace(marker, columns=_cells({**marker.columns, **columns}))
            if self._pump.recorder:
                self._pump.recorder.update_marker(number)

    def note(self, text: str) -> None:
        """Add a sentence to the notes of the recording that is running, if one is. Its report shows them."""
        with self._pump.changed:
            if self._pump.recorder:
                self._pump.recorder.add_note(text)

    def leave_out(self, unused: Unused) -> None:
        """Say in the recording that is running, if one is, that something came and could not be stored."""
        with self._pump.changed:
            if self._pump.recorder:
                self._pump.recorder.writer.add_unused(unused)

    @property
    def can_measure_impedance(self) -> bool:
        return isinstance(self._source, MeasuresImpedance)

    def measure_impedance(self, on: bool) -> None:
        """Start or stop measuring the electrodes. Meanwhile the samples are not EEG. Results come in `health`."""
        if not isinstance(self._source, MeasuresImpedance):
            raise InionError("Only the Inion headset can measure its electrodes from here.", "unsupported")
        self._source.measure_impedance(on)

    def start_recording(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a new .inion file, which starts now."""
        with self._pump.changed:
            if self._pump.recorder is not None:
                running = self._pump.recorder.writer.path
                raise InionError(f"It is already recording to {running}. Stop that first.", "recording")
            if self._pump.has_ended:
                raise InionError("The stream has ended, so there is nothing to record.", "ended")
            self._pump.recorder = Recorder(Path(path), overwrite, self._source, self._pump.timeline)
            self._pump.trouble = self._pump.finished = None
            if self._pump.link.measuring_impedance:
                self.measure_impedance(False)

    def stop_recording(self) -> Path | None:
        """Finish the file, which ends now. Returns its path, or None if nothing was recorded.

        Samples that are still on their way are awaited: for a few seconds, if a headset is out of range. Those that
        do not come are a gap at the file's end.
        """
        with self._pump.changed:
            recorder = self._pump.recorder
            if recorder is not None and not self._pump.has_ended:
                self._pump.await_end(recorder)
            self._raise_write_failure()
            if recorder is None or recorder is not self._pump.recorder:
                return None
            finished = self._pump.finish(recorder)
            return finished.path if finished.has_samples else None

    def close(self) -> None:
        """Let go of the source, and finish the recording as `stop_recording` does."""
        atexit.unregister(self.close)
        try:
            self._pump.halt()
        finally:  # A second Ctrl-C cuts the wait short, and still leaves a finished file.
            self.stop_recording()

    def _raise_write_failure(self) -> None:
        failure, self._pump.write_failure = self._pump.write_failure, None
        if failure is not None:
            raise failure


def _storable(text: str) -> str:
    """A lone surrogate cannot be stored."""
    return text.encode(errors="replace").decode()


def _cells(columns: Mapping[str, object]) -> dict[str, str]:
    cells = {_storable(str(name)): _storable(str(value)) for name, value in columns.items() if value not in (None, "")}
    if sum(len(name) + len(cell) for name, cell in cells.items()) > _MOST_MARKER_CHARACTERS:
        raise InionError(f"A marker's columns must have at most {_MOST_MARKER_CHARACTERS:,} characters in all.")
    return cells
