"""Writes the part of a stream between a start and a stop to a .inion file.

The file covers the time between the two, whether or not samples were arriving. Started during an outage, it leaves out
what the source later sends of the time before. Stopped during one, it ends in a gap.
"""

import math
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from inion.formats.inion.writer import Writer
from inion.link.source import Missing, Samples, Source
from inion.recording.model import Impedance, Marker
from inion.streaming.timeline import Moment, Timeline

# With the source's 0.2 s wait, a killed recorder loses well under a second.
_COMMIT_EVERY_S = 0.4
# The clock fit moves a new marker twice a second. Smaller moves than this are stored only at the end.
_LEAST_MOVE_S = 0.001
# A marker from up to this long before the start still goes on the first sample.
_EARLY_S = 0.25


class Recorder:
    def __init__(self, path: Path, overwrite: bool, source: Source, timeline: Timeline) -> None:
        self.writer = Writer(path, overwrite=overwrite)
        self._source = source
        self._timeline = timeline
        self._start = self._now()
        self._stop: Moment | None = None
        # The stream's number for the file's first sample. It is settled when the source has got that far.
        self._first: int | None = None
        # The file's length at its last sample.
        self._sampled_length = 0
        self._committed_s = time.monotonic()
        # By their numbers in the stream: the markers that belong here, each as it was last written.
        self._written: dict[int, Marker | None] = {}
        # Those of them that were made on this computer for a time that had already come.
        self._witnessed: set[int] = set()
        self._early_notes = list(timeline.notes)
        for unused in timeline.unused:
            self.writer.add_unused(unused)
        for number in timeline.source_markers:
            self.add_marker(number, None)

    @property
    def first_sample(self) -> int:
        if self._first is not None:
            return self._first
        return max(self._timeline.position, self._timeline.sample_of(self._start))

    @property
    def elapsed_s(self) -> float:
        """It goes on through an outage."""
        return max(0, (self._stop or self._now()).sample - self.first_sample) / self._timeline.rate_hz

    @property
    def markers(self) -> list[Marker]:
        """With their times in the file."""
        return [self._in_file(number) for number in self._written]

    @property
    def marker_count(self) -> int:
        return len(self._written)

    def stop(self) -> int:
        """Take no sample from after now. Returns the stream's number for the file's end, which may lie ahead."""
        self._stop = self._stop or self._now()
        return max(self._timeline.sample_of(self._stop), min(self._timeline.position, self._stop.sample))

    def add(self, event: Samples | Missing, count: int) -> None:
        """`event` has `count` samples, and starts at the timeline's position."""
        position = self._timeline.position
        skipped = max(0, self.first_sample - position)
        kept_until = min(count, self.stop() - position) if self._stop else count
        if skipped >= kept_until:
            return
        if self._first is None:
            self._begin()
        if isinstance(event, Samples):
            kept = event.part(skipped, kept_until)
            if kept.auxiliary is not None:
                self.writer.put_auxiliary(self.writer.length, kept.auxiliary)
            self.writer.add(kept.values, kept.flags)
            self._sampled_length = self.writer.length
        else:
            self.writer.add_gap(kept_until - skipped, event.estimated)

    def add_marker(self, number: int, at_s: float | None) -> Marker | None:
        """Returns it with its time in the file, or None if it is from before the start or after the stop."""
        marker, rate_hz = self._timeline.markers[number], self._timeline.rate_hz
        end_sample = max(0.0, marker.onset_s + marker.duration_s) * rate_hz
        if at_s is None:
            if end_sample < self.first_sample or (self._stop and marker.onset_s * rate_hz >= self.stop()):
                return None
        else:
            is_early = end_sample <= self.first_sample and at_s + marker.duration_s < self._start.at_s - _EARLY_S
            if is_early or (self._stop and at_s > self._stop.at_s):
                return None
            if at_s <= self._source.now_s():
                self._witnessed.add(number)
        self._written[number] = None
        self.update_marker(number)
        return self._in_file(number)

    def update_marker(self, number: int, least_move_s: float = _LEAST_MOVE_S) -> None:
        if self._first is None or number not in self._written:
            return
        old, new = self._written[number], self._in_file(number)
        if old is None or replace(old, onset_s=new.onset_s) != new or abs(old.onset_s - new.onset_s) > least_move_s:
            self._written[number] = new
            self.writer.put_marker(number, new)

    def add_note(self, text: str) -> None:
        if self._first is None:
            self._early_notes.append(text)
        else:
            self.writer.add_note(text)

    def add_impedance(self, impedance: Impedance) -> None:
        if self._first is not None:
            onset_s = impedance.onset_s - self._first / self._timeline.rate_hz
            self.writer.add_impedance(replace(impedance, onset_s=onset_s))

    def commit(self, *, if_due: bool = False) -> None:
        if not if_due or time.monotonic() - self._committed_s >= _COMMIT_EVERY_S:
            self.writer.commit(self._measured_rate_hz())
            self._committed_s = time.monotonic()

    def close(self) -> None:
        """The file is made long enough to reach the stop, and to hold every marker."""
        if self._first is not None:
            for number in self._written:
                self.update_marker(number, least_move_s=0.0)
            last_marker_s = max((self._in_file(number).onset_s for number in self._witnessed), default=0.0)
            length = math.floor(last_marker_s * self._timeline.rate_hz) + 1
            if self._stop:
                length = max(length, self.stop() - self._first)
            if length > self.writer.length and not self._source.fast:
                self.writer.add_gap(length - self.writer.length, estimated=True)
            if (silent_s := (self.writer.length - self._sampled_length) / self._timeline.rate_hz) > 0:
                self.add_note(f"The source was silent at the end, so the last {silent_s:.2f} s are a gap.")
        self.writer.close(self._measured_rate_hz())

    def _now(self) -> Moment:
        now_s = self._source.now_s()
        return Moment(now_s, self._timeline.position) if self._source.fast else self._timeline.moment(now_s)

    def _measured_rate_hz(self) -> float | None:
        return self._timeline.fit.measured_rate_hz if self._source.true_clock else None

    def _in_file(self, number: int) -> Marker:
        marker = self._timeline.markers[number]
        onset_s = marker.onset_s - self.first_sample / self._timeline.rate_hz
        if onset_s < 0:
            return replace(marker, onset_s=0.0, duration_s=max(0.0, marker.duration_s + onset_s))
        return replace(marker, onset_s=onset_s)

    def _begin(self) -> None:
        header, self._first = self._timeline.header, self.first_sample
        assert header is not None
        if header.started_at is not None:
            started_at = header.started_at + timedelta(seconds=self._first / self._timeline.rate_hz)
        else:
            taken_s = self._timeline.fit.time_s(self._first)
            age_s = 0.0 if taken_s is None else self._source.now_s() - taken_s
            started_at = (datetime.now(UTC) - timedelta(seconds=age_s)).astimezone()
        self.writer.begin(header.model_copy(update={"started_at": started_at}))
        for number in self._written:
            self.update_marker(number)
        if self._timeline.impedance is not None:
            self.add_impedance(self._timeline.impedance)
        for text in self._early_notes:
            self.writer.add_note(text)
