"""Where the seconds that the checks judge lie among a recording's samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from inion.quality.gate import segment_starts
from inion.quality.seconds import Mask, Starts
from inion.recording.spans import runs

# (start, stop) in samples.
Span = tuple[int, int]


class Segment(NamedTuple):
    """A stretch of samples that nothing may be computed across the ends of. `trial` is its number in a batch."""

    trial: int | None
    start: int
    stop: int


def spans_within(mask: Mask, segments: Sequence[Segment]) -> list[Span]:
    """The (start, stop) of each run of True. None crosses from one segment into the next."""
    return [
        (segment.start + start, segment.start + stop)
        for segment in segments
        for start, stop in runs(mask[segment.start : segment.stop])
    ]


def places(samples: Starts, segments: Sequence[Segment], rate_hz: float) -> list[tuple[int | None, float]]:
    """Each sample's trial, and its time from the start of that trial or, with no trials, of the recording."""
    indices = np.searchsorted([segment.stop for segment in segments], samples, "right")
    origins = np.array([segment.start if segment.trial else 0 for segment in segments])
    times_s = (samples - origins[indices]) / rate_hz
    return [(segments[index].trial, time_s) for index, time_s in zip(indices.tolist(), times_s.tolist(), strict=True)]


@dataclass(frozen=True, eq=False)
class SecondGrid:
    """Each second is measured from its `start`, and its verdict holds from its `first` sample up to its `end`.

    The two differ only for a segment's last part-second, which is judged by the whole second that ends with it.
    """

    starts: Starts
    firsts: Starts
    ends: Starts
    # Whether each second begins where the one before it ends, in the same segment.
    follows: Mask
    sample_count: int

    @classmethod
    def over(cls, segments: Sequence[Segment], length: int, *, with_part_seconds: bool = True) -> Self:
        starts, firsts, follows = [], [], []
        for segment in segments:
            size = segment.stop - segment.start
            offsets = segment_starts(size if with_part_seconds else size - size % length, length)
            starts.append(segment.start + offsets)
            firsts.append(segment.start + length * np.arange(len(offsets)))
            follows.append(np.diff(offsets, prepend=0) == length)
        all_starts = np.concatenate(starts)
        return cls(all_starts, np.concatenate(firsts), all_starts + length, np.concatenate(follows), segments[-1].stop)

    def samples(self, seconds: Mask) -> Mask:
        """From a mask of seconds to a mask of their samples."""
        changes = np.zeros(self.sample_count + 1, np.int8)
        changes[self.firsts[seconds]] += 1
        changes[self.ends[seconds]] -= 1
        return np.cumsum(changes[:-1], dtype=np.int8).view(bool)

    def touching(self, spans: Sequence[Span]) -> Mask:
        """The seconds that hold any sample of these spans."""
        touched = np.zeros(len(self.starts), bool)
        for start, stop in spans:
            touched[np.searchsorted(self.ends, start, "right") : np.searchsorted(self.firsts, stop)] = True
        return touched
