"""Any EEG stream of Lab Streaming Layer as a Source. Its samples carry no tag, so they are never authenticated.

LSL has no counter, so every loss is estimated from timestamps. They are taken raw, as liblsl's own smoothing would
spread a loss over the minutes around it. The offset between the two computers' clocks is liblsl's.
"""

import math
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from inion.errors import InionError
from inion.formats.inion.header import Header
from inion.formats.lsl_description import CHANNEL_FIELDS, StreamReading, read_description, stream_channels
from inion.link import host_clock
from inion.link.source import Event, LinkState, SourceNote
from inion.recording.auxiliary import auxiliary_kind
from inion.recording.events import Assumption
from inion.recording.layout import Layout
from inion.recording.limits import MAX_CHANNELS, check_rate
from inion.recording.signal import Signal
from inion.sources.lsl_library import load_pylsl, lsl_ahead_s
from inion.sources.sequencer import Sequencer

_WAIT_S = 0.1
_GATHER_S = 0.02
_CONNECT_S = 3.0
# A stream that has ended stays in sight for this long.
_FORGET_S = 2.0
# A connection can die without a word, as when the other computer sleeps.
_SILENCE_S = 10.0
# Timestamps further than this from now are on some other clock than LSL's, such as seconds since 1970.
_MOST_CLOCK_ERROR_S = 30.0
# On one computer, liblsl shows only the newest outlet for its first half second.
_RESOLVE_S = 1.0
_NO_UNIT = Assumption("unit", "The stream names no unit, so its values were taken for microvolts.")
_OTHER_CLOCK = "The stream's timestamps are not on LSL's clock, so markers are placed by when its samples arrived."


class LslSource:
    """Finds the stream again for ever once a sample has come. Before that it gives up after `patience_s`."""

    fast = False
    true_clock = True

    def __init__(self, name: str, layout: Layout, *, patience_s: float = 10.0) -> None:
        self.header: Header | None = None
        self._pylsl = load_pylsl()
        self._name, self._layout = name, layout
        # The name is compared here, so that it is never part of an LSL query.
        self._resolver = self._pylsl.ContinuousResolver(forget_after=_FORGET_S)
        self._inlet: Any = None
        self._uid: str | None = None
        self._sequencer: Sequencer | None = None
        self._reading: StreamReading | None = None
        self._sender: tuple[str, ...] | None = None
        self._rival_uids: set[str] = set()
        self._sighted_s = math.inf
        # For this connection: what turned its first timestamps into the host's clock, and whether they were LSL's.
        self._offset_s: float | None = None
        self._is_lsl_clock = True
        self._heard_s = self._lost_s = self.now_s()
        self._give_up_s: float | None = self._heard_s + _RESOLVE_S + patience_s
        self._connections = 0
        self._error: str | None = None

    @property
    def link(self) -> LinkState:
        return LinkState(reconnects=max(0, self._connections - 1), last_error=self._error)

    def now_s(self) -> float:
        return host_clock.now_s()

    def poll(self) -> list[Event]:
        try:
            events = self._receive() if self._inlet is not None or self._connect() else []
        except (self._pylsl.util.LostError, self._pylsl.util.TimeoutError):
            self._error = f"The LSL stream {self._name!r} is gone. Waiting for it."
            events, self._lost_s = self.close(), self.now_s()
            time.sleep(_WAIT_S)
        if self._give_up_s is not None and self.now_s() > self._give_up_s:
            raise InionError(self._error or f"The LSL stream {self._name!r} sends no samples.", "no_samples")
        return events

    def close(self) -> list[Event]:
        self._inlet = None
        return self._sequencer.restart(self.now_s()) if self._sequencer else []

    def _connect(self) -> bool:
        time.sleep(_WAIT_S)
        info = self._find_again() if self._sender else self._find()
        if info is None:
            return False
        # liblsl's own recovery would hide the break.
        inlet, self._uid = self._pylsl.StreamInlet(info, recover=False), info.uid()
        self._describe(inlet.info(_CONNECT_S))
        inlet.open_stream(_CONNECT_S)
        self._inlet, self._sender, self._offset_s, self._error = inlet, _sender(info), None, None
        self._connections, self._heard_s = self._connections + 1, self.now_s()
        return True

    def _find(self) -> Any:
        """The one stream of the name, once all have had time to answer. A headset's other sensors may share it."""
        seen = self._resolver.results()
        named = [info for info in seen if self._name in (info.name(), info.source_id())]
        if not named:
            others = ", ".join(sorted({repr(info.name()) for info in seen})) or "none"
            self._error = (
                f"There is no LSL stream named {self._name!r}. Streams in sight: {others}. Only this computer is "
                "searched, unless LSLAPICFG names your own LSL settings."
            )
            return None
        self._sighted_s = min(self._sighted_s, self.now_s())
        if self.now_s() < self._sighted_s + _RESOLVE_S:
            return None
        found = [info for info in named if info.type().upper() == "EEG"]
        found = found or [info for info in named if not auxiliary_kind(info.type())]
        if len(found) > 1:
            ids = ", ".join(sorted(repr(info.source_id()) for info in found))
            raise InionError(
                f"{len(found)} LSL streams are named {self._name!r}. Give each a name of its own, or give one of "
                f"their source ids in place of the name: {ids}."
            )
        if not found:
            self._error = f"The LSL stream {self._name!r} is of the type {named[0].type()!r}, and not EEG."
        return found[0] if found else None

    def _find_again(self) -> Any:
        """Only the same sender will do: another of the same name is another person's headset."""
        ended_uid = self._uid if self.now_s() < self._lost_s + _FORGET_S else None
        found = [info for info in self._resolver.results() if _sender(info) == self._sender and info.uid() != ended_uid]
        found = [info for info in found if self._name in (info.name(), info.source_id())]
        # One that was there beside ours is not ours come back, though a sender with no source id looks the same.
        found = [info for info in found if info.uid() not in self._rival_uids]
        return max(found, key=lambda info: info.created_at(), default=None)

    def _note_rivals(self) -> None:
        self._rival_uids |= {info.uid() for info in self._resolver.results() if info.uid() != self._uid}

    def _describe(self, info: Any) -> None:
        try:
            header, reading = _read_description(info, self._layout, self._pylsl.cf_string)
        except InionError as error:
            raise InionError(f"The LSL stream {self._name!r}: {error}", error.reason) from error
        if self.header is None:
            self._sequencer = Sequencer(
                len(header.signal.channels), header.signal.rate_hz, None, len(header.auxiliary), len(reading.triggers)
            )
            self.header = header
        elif (header.signal, header.auxiliary) != (self.header.signal, self.header.auxiliary):
            raise InionError("The LSL stream came back with other channels or another rate. Start a new recording.")
        self._reading = reading

    def _receive(self) -> list[Event]:
        assert self._sequencer is not None
        assert self._reading is not None
        # liblsl discards what is unread when the sender exits, so the waits are short.
        samples, stamps = self._inlet.pull_chunk(_GATHER_S, 4096)
        now_s, events = self.now_s(), []
        if not len(stamps):
            if now_s - self._heard_s > _SILENCE_S:
                raise self._pylsl.util.TimeoutError
            return self._sequencer.feed(np.empty((0, 0)), np.empty(0), now_s)
        if int(now_s) != int(self._heard_s):
            self._note_rivals()
        self._heard_s, self._give_up_s = now_s, None
        by_arrival_s, by_lsl_s = now_s - float(stamps[-1]), self._clock_offset_s()
        if self._offset_s is None:
            self._is_lsl_clock = abs(by_lsl_s - by_arrival_s) < _MOST_CLOCK_ERROR_S
            events += [] if self._is_lsl_clock else [SourceNote(_OTHER_CLOCK)]
        offset_s = by_lsl_s if self._is_lsl_clock else by_arrival_s
        self._offset_s = offset_s if self._offset_s is None else self._offset_s
        self._sequencer.clock_shift_s = offset_s - self._offset_s
        rows = np.array(samples, float)
        values = np.vstack([self._reading.values(rows), rows[:, list(self._reading.triggers)].T])
        return [*events, *self._sequencer.feed(values, np.array(stamps) + self._offset_s, now_s)]

    def _clock_offset_s(self) -> float:
        return self._inlet.time_correction(_CONNECT_S) - lsl_ahead_s()


def _read_description(info: Any, layout: Layout, string_format: int) -> tuple[Header, StreamReading]:
    count = info.channel_count()
    if info.channel_format() == string_format or not info.nominal_srate():
        raise InionError("it holds text or has no regular rate, so it is not EEG. Markers go to --lsl-markers.")
    if count > MAX_CHANNELS:
        raise InionError(f"it has {count} channels, and the limit is {MAX_CHANNELS}.", "too_large")
    check_rate(info.nominal_srate())
    reading = read_description(stream_channels(list(_described_channels(info)), count), info.type(), layout)
    selection = reading.selection
    header = Header(
        signal=Signal(selection.channels, info.nominal_srate()),
        notes=("Recorded from an LSL stream.", *selection.notes),
        assumed=(_NO_UNIT,) if reading.unitless else (),
        unused=selection.unused,
        auxiliary=tuple(selection.auxiliary.values()),
    )
    return header, reading


def _described_channels(info: Any) -> Iterator[dict[str, str]]:
    channel = info.desc().child("channels").child("channel")
    while not channel.empty():
        yield {field: channel.child_value(field) for field in CHANNEL_FIELDS}
        channel = channel.next_sibling("channel")


def _sender(info: Any) -> tuple[str, ...]:
    """What stays the same when one amplifier's program is started again."""
    return info.source_id(), info.hostname(), info.type()
