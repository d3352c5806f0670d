"""Turns frames, in order, into a stream's events: samples, gaps, triggers and impedances. No I/O."""

from itertools import pairwise

import numpy as np

from inion.link import wire
from inion.link.description import FrameLayout
from inion.link.impedance import impedance_kohm
from inion.link.source import Event, Missing, Samples
from inion.link.wire import FRAME_SAMPLES, Frame
from inion.recording.events import TRIGGER
from inion.recording.model import Flag, Impedance, Marker
from inion.recording.signal import Signal

# Analysis leaves out the span of any marker whose text starts with BAD_.
IMPEDANCE_TEXT = "BAD_impedance"
_IMPEDANCE_S = 2.0


class FrameEvents:
    """`position` is the stream's next sample."""

    def __init__(self, signal: Signal, layout: FrameLayout, resistor_ohms: int) -> None:
        self.position = 0
        self._signal = signal
        self._layout = layout
        self._resistor_ohms = resistor_ohms
        self._marked_until = 0
        self._measured: list[Frame] = []

    @property
    def in_impedance_span(self) -> bool:
        return self.position < self._marked_until

    def missing(self, sample_count: int, *, estimated: bool = False) -> list[Event]:
        self.position += sample_count
        self._measured.clear()
        return [Missing(sample_count, estimated)]

    def frames(self, frames: list[Frame]) -> list[Event]:
        """Markers come before their samples, so that a file that is cut short anywhere still has them."""
        events: list[Event] = []
        for frame in frames:
            if frame.triggers:
                samples = [self.position + i for i in range(FRAME_SAMPLES) if frame.triggers >> i & 1]
                events += [Marker(sample / self._signal.rate_hz, TRIGGER) for sample in samples]
            if frame.mode != wire.EEG_MODE or self._measured:
                events += self._impedance_events(frame)
            self.position += FRAME_SAMPLES
        return events + _sample_events(frames, self._layout)

    def _impedance_events(self, frame: Frame) -> list[Event]:
        rate_hz = self._signal.rate_hz
        length = round(_IMPEDANCE_S * rate_hz)
        events: list[Event] = []
        if frame.mode != wire.EEG_MODE and self.position + FRAME_SAMPLES > self._marked_until:
            start = max(self.position, self._marked_until)
            self._marked_until = start + length
            events.append(Marker(start / rate_hz, IMPEDANCE_TEXT, _IMPEDANCE_S))
        if frame.mode != wire.IMPEDANCE_MODE or frame.taken != 0xFF:
            self._measured.clear()
            return events
        self._measured.append(frame)
        if len(self._measured) == length // FRAME_SAMPLES:
            counts, flags, _ = self._layout.unpack(self._measured)
            data_uv = counts.astype(float) * np.array(self._signal.step_uv)[:, None]
            clipped = np.bitwise_or.reduce(flags, axis=1) & Flag.CLIPPED.value != 0
            start = self.position + FRAME_SAMPLES - counts.shape[1]
            events.append(Impedance(start / rate_hz, impedance_kohm(data_uv, clipped, rate_hz, self._resistor_ohms)))
            self._measured.clear()
        return events


def _sample_events(frames: list[Frame], layout: FrameLayout) -> list[Event]:
    counts, flags, auxiliary = layout.unpack(frames)
    samples = Samples(counts, flags, authenticated=True, auxiliary=auxiliary)
    if all(frame.taken == 0xFF for frame in frames):
        return [samples]
    taken = np.unpackbits(np.array([frame.taken for frame in frames], np.uint8), bitorder="little")
    edges = [0, *(np.flatnonzero(np.diff(taken)) + 1).tolist(), len(taken)]
    return [samples.part(start, stop) if taken[start] else Missing(stop - start) for start, stop in pairwise(edges)]
