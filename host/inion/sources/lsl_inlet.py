"""Any EEG stream of Lab Streaming Layer as a Source. Its samples carry no tag, so they are never authenticated.

LSL has no counter, so every loss is estimated from timestamps. They are taken raw, as liblsl's own smoothing would
spread a loss over the minutes around it. The offset between the two computers' clocks is liblsl's.
"""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from inion.errors import InionError
from inion.formats.inion.header import Header
from inion.link import host_clock
from inion.link.source import Event, LinkState, SourceNote
from inion.recording.layout import Layout
from inion.recording.limits import MAX_CHANNELS, check_rate
from inion.recording.signal import Signal
from inion.recording.sites import is_other_signal, printable, uv_per_unit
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
# MNE-LSL gives a unit as a power of ten of the volt.
_UV_PER_POWER = {"0": 1e6, "-3": 1e3, "-6": 1.0, "-9": 1e-3}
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
        self._rows: list[int] = []
        self._scales = np.empty((0, 1))
        # For this connection: what turned its first timestamps into the host's clock, and whether they were LSL's.
        self._offset_s: float | None = None
        self._is_lsl_clock = True
        self._heard_s = self._lost_s = self.now_s()
        self._give_up_s: float | None = self._heard_s + patience_s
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
        seen = self._resolver.results()
        ended_uid = self._uid if self.now_s() < self._lost_s + _FORGET_S else None
        found = [info for info in seen if info.name() == self._name and info.uid() != ended_uid]
        if not found and self.header is not None:
            return False
        if not found:
            others = ", ".join(sorted({repr(info.name()) for info in seen})) or "none"
            self._error = (
                f"There is no LSL stream named {self._name!r}. Streams in sight: {others}. Only this computer is "
                "searched, unless LSLAPICFG names your own LSL settings."
            )
            return False
        if len(found) > 1 and self.header is None:
            raise InionError(f"{len(found)} LSL streams are named {self._name!r}. Give each a name of its own.")
        # liblsl's own recovery would hide the break.
        newest = max(found, key=lambda info: info.created_at())
        inlet, self._uid = self._pylsl.StreamInlet(newest, recover=False), newest.uid()
        self._describe(inlet.info(_CONNECT_S))
        inlet.open_stream(_CONNECT_S)
        self._inlet, self._offset_s, self._error = inlet, None, None
        self._connections, self._heard_s = self._connections + 1, self.now_s()
        return True

    def _describe(self, info: Any) -> None:
        try:
            header, rows, scales = _read_description(info, self._layout, self._pylsl.cf_string)
        except InionError as error:
            raise InionError(f"The LSL stream {self._name!r}: {error}", error.reason) from error
        if self.header is None:
            self._sequencer = Sequencer(len(rows), header.signal.rate_hz)
            self.header = header
        elif header.signal != self.header.signal:
            raise InionError("The LSL stream came back with other channels or another rate. Start a new recording.")
        self._rows, self._scales = rows, np.array(scales)[:, np.newaxis]

    def _receive(self) -> list[Event]:
        assert self._sequencer is not None
        # liblsl discards what is unread when the sender exits, so the waits are short.
        samples, stamps = self._inlet.pull_chunk(_GATHER_S, 4096)
        now_s, events = self.now_s(), []
        if not len(stamps):
            if now_s - self._heard_s > _SILENCE_S:
                raise self._pylsl.util.TimeoutError
            return self._sequencer.feed(np.empty((len(self._rows), 0)), np.empty(0), now_s)
        self._heard_s, self._give_up_s = now_s, None
        by_arrival_s, by_lsl_s = now_s - float(stamps[-1]), self._clock_offset_s()
        if self._offset_s is None:
            self._is_lsl_clock = abs(by_lsl_s - by_arrival_s) < _MOST_CLOCK_ERROR_S
            events += [] if self._is_lsl_clock else [SourceNote(_OTHER_CLOCK)]
        offset_s = by_lsl_s if self._is_lsl_clock else by_arrival_s
        self._offset_s = offset_s if self._offset_s is None else self._offset_s
        self._sequencer.clock_shift_s = offset_s - self._offset_s
        data_uv = np.array(samples, float).T[self._rows] * self._scales
        return [*events, *self._sequencer.feed(data_uv, np.array(stamps) + self._offset_s, now_s)]

    def _clock_offset_s(self) -> float:
        return self._inlet.time_correction(_CONNECT_S) - lsl_ahead_s()


def _read_description(info: Any, layout: Layout, string_format: int) -> tuple[Header, list[int], list[float]]:
    """The header, the places of the EEG channels, and the microvolts in a unit of each."""
    count = info.channel_count()
    if info.channel_format() == string_format or not info.nominal_srate():
        raise InionError("it holds text or has no regular rate, so it is not EEG. Markers go to --lsl-markers.")
    if count > MAX_CHANNELS:
        raise InionError(f"it has {count} channels, and the limit is {MAX_CHANNELS}.", "too_large")
    check_rate(info.nominal_srate())
    described = [*_described_channels(info), *[("", "", "")] * count][:count]
    labels = [label or f"ch{at + 1}" for at, (label, _, _) in enumerate(described)]
    typed = [at for at, (_, kind, _) in enumerate(described) if kind.upper() == "EEG"] or range(count)
    picked = layout.pick(labels, [at for at in typed if not is_other_signal(labels[at])], typed, range(count))
    if not picked:
        raise InionError("none of its channels is EEG. Name them with --channels.")
    notes = ["Recorded from an LSL stream.", *layout.naming_notes(labels, picked)]
    if left_out := [printable(label) for at, label in enumerate(labels) if at not in picked]:
        notes.append(f"Channels that are not EEG were left out: {', '.join(left_out)}.")
    units = [described[at][2] for at in picked]
    if layout.unit is None and not all(units):
        notes.append("The stream names no unit, so its values were taken for microvolts.")
    scales = [layout.uv_per_unit or _scale(unit) for unit in units]
    return Header(signal=Signal(tuple(picked.values()), info.nominal_srate()), notes=tuple(notes)), [*picked], scales


def _described_channels(info: Any) -> Iterator[tuple[str, ...]]:
    channel = info.desc().child("channels").child("channel")
    while not channel.empty():
        yield tuple(channel.child_value(field).strip() for field in ("label", "type", "unit"))
        channel = channel.next_sibling("channel")


def _scale(unit: str) -> float:
    scale = _UV_PER_POWER.get(unit) or uv_per_unit(unit or "uV")
    if scale is None:
        raise InionError(f"its unit, {printable(unit)!r}, is not one of voltage. State the true one with --unit.")
    return scale
