"""A capture of a headset's link, played through the real receiver with its own delays and losses."""

import math
import time
from dataclasses import replace
from pathlib import Path

from inion.errors import InionError
from inion.formats.inion.header import Header
from inion.link import capture, host_clock
from inion.link.receiver import Receiver
from inion.link.source import Event, Missing, Samples
from inion.recording.limits import MAX_VALUES
from inion.recording.sites import printable
from inion.sources.headset import HeadsetSource

_NOTE = "Replayed from a capture of the link."
_LONGEST_WAIT_S = 0.1


class CapturedLink(HeadsetSource):
    """A Source. Its samples are never `authenticated` or live, so they can command nothing."""

    def __init__(self, path: Path, *, fast: bool = False) -> None:
        start = capture.read_start(path)
        super().__init__(Receiver(bytes.fromhex(start.throwaway_key), from_boot=start.from_boot))
        self.fast, self.true_clock = fast, start.true_clock
        header, self._length = _header_and_length(path)
        if header is not None:
            self.header = header.model_copy(update={"origin": "replay", "notes": (_NOTE, *header.notes)})
        self._path = path
        self._entries = (entry for _, entry in capture.read_entries(path))
        self._next = next(self._entries, None)
        self._origin_s, self._played_s = host_clock.now_s(), 0.0
        self._position = 0

    def now_s(self) -> float:
        return self._origin_s + self._played_s if self.fast else host_clock.now_s()

    def poll(self) -> list[Event] | None:
        """Play up to the next moment at which the receiver let go of something."""
        if self._next is None:
            return None
        if not self.fast:
            time.sleep(min(_LONGEST_WAIT_S, max(0.0, self._origin_s + self._next[0] - self.now_s())))
        while self._next is not None and (self.fast or self._origin_s + self._next[0] <= self.now_s()):
            (self._played_s, kind, text), self._next = self._next, next(self._entries, None)
            if kind == "take":
                return self._within_the_stream(self.receiver.take())
            self._play(kind, text, self._origin_s + self._played_s)
        if self._next is not None:
            return []
        self._has_ended()  # It raises for a headset that could not record.
        events = self._within_the_stream(self.receiver.finish())
        if 0 < self._position < self._length < math.inf:
            events.append(Missing(int(self._length - self._position), estimated=True))
        return events

    def close(self) -> list[Event]:
        self._entries.close()
        return self._within_the_stream(self.receiver.finish())

    def _play(self, kind: capture.CaptureKind, text: str, now_s: float) -> None:
        if kind == "packet":
            self._receive(bytes.fromhex(text), now_s)
        elif kind == "connect":
            self.receiver.connect(now_s)
        elif kind == "disconnect":
            self.receiver.disconnect()
        elif kind == "handshake":
            self.receiver.begin_handshake(now_s, bytes.fromhex(text))
        elif kind == "trouble":
            self.receiver.last_error = printable(text) or None

    def _within_the_stream(self, events: list[Event]) -> list[Event]:
        """Leave out what came after the stream had ended, and the word of tags that anybody could have made."""
        signal, layout, header = self.receiver.signal, self.receiver.layout, self.header
        if signal is None or layout is None:
            return []
        if header is None or (header.signal.step_uv, header.auxiliary) != (signal.step_uv, layout.auxiliary):
            raise InionError(f"{self._path} is damaged: its header does not fit its frames.", "damaged")
        kept: list[Event] = []
        for event in self._described(events):
            left = self._length - self._position
            if isinstance(event, Samples):
                count = int(min(left, event.values.shape[1]))
                event = replace(event.part(0, count), authenticated=False)
                self._position += count
            elif isinstance(event, Missing):
                event = replace(event, sample_count=int(min(left, event.sample_count)))
                self._position += event.sample_count
            if left:
                kept.append(event)
        return kept


def _header_and_length(path: Path) -> tuple[Header | None, float]:
    """This also checks every line. A capture whose recorder was killed states no length."""
    header, length = None, math.inf
    for line_number, (_, kind, text) in capture.read_entries(path):
        try:
            if kind == "header":
                header = Header.model_validate_json(text)
            elif kind == "end" and (length := int(text)) not in range(MAX_VALUES):
                raise ValueError
            elif kind in ("packet", "handshake"):
                bytes.fromhex(text)
        except ValueError as error:
            raise capture.damaged(path, line_number) from error
    return header, length
