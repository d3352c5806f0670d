"""Puts one boot's frames in order, and says which are still wanted and which are gone. No I/O."""

from itertools import pairwise

import numpy as np

from inion.link import wire
from inion.link.source import Event, Missing, Samples
from inion.link.wire import FRAME_SAMPLES, Frame


class Ordering:
    """Frames are known by their number: the index of their first sample over eight. `next_frame` is the one awaited."""

    def __init__(self, first_frame: int) -> None:
        self.next_frame = first_frame
        # The headset has sent, at least once, every frame before this one.
        self.sent_until = first_frame
        self._gone_until = first_frame
        self._held: dict[int, Frame] = {}

    def add(self, frame: Frame) -> bool:
        """False if it has been here before."""
        number = frame.first_sample // FRAME_SAMPLES
        if number < self.next_frame or number in self._held:
            return False
        self._held[number] = frame
        self.sent_until = max(self.sent_until, number + 1)
        return True

    def give_up_before(self, number: int) -> None:
        self._gone_until = max(self._gone_until, number)

    def wanted(self) -> list[int]:
        first = max(self.next_frame, self._gone_until)
        return [number for number in range(first, self.sent_until) if number not in self._held]

    def release(self) -> list[Event]:
        """Everything up to the first frame that may still come."""
        events: list[Event] = []
        while True:
            run = []
            while (frame := self._held.pop(self.next_frame, None)) is not None:
                run.append(frame)
                self.next_frame += 1
            if run:
                events += _events(run)
            if self.next_frame >= self._gone_until:
                return events
            resumes = min([self._gone_until, *self._held])
            events.append(Missing((resumes - self.next_frame) * FRAME_SAMPLES))
            self.next_frame = resumes

    def release_all(self) -> list[Event]:
        self.give_up_before(self.sent_until)
        return self.release()


def _events(frames: list[Frame]) -> list[Event]:
    counts, flags = wire.unpack(frames)
    if all(frame.taken == 0xFF for frame in frames):
        return [Samples(counts, flags, authenticated=True)]
    taken = np.unpackbits(np.array([frame.taken for frame in frames], np.uint8), bitorder="little")
    edges = [0, *(np.flatnonzero(np.diff(taken)) + 1).tolist(), len(taken)]
    return [
        Samples(counts[:, start:stop], flags[:, start:stop], authenticated=True)
        if taken[start]
        else Missing(stop - start)
        for start, stop in pairwise(edges)
    ]
