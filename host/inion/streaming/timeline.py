"""Where a stream has got to, and where moments of the host's clock fall among its samples. No I/O.

A marker is placed at once by the clock fit as it stands, so that it is stored at once. It is placed again until the fit
has seen enough samples from after it, which matters early in a stream and during an outage.
"""

import math
from dataclasses import dataclass, replace

from inion.formats.inion.header import Header
from inion.link.clock import ClockFit
from inion.recording.model import Impedance, Marker
from inion.unused import Unused


@dataclass(frozen=True)
class Moment:
    """A time on the host's clock, with the number of samples that had been taken by then, as it seemed then."""

    at_s: float
    sample: int


class Timeline:
    """Markers are numbered in the order that they came, and their onsets count from the stream's first sample."""

    def __init__(self) -> None:
        # A source may learn its rate only when it connects. Until `begin`, every moment falls on sample 0 at any rate.
        self.header: Header | None = None
        self.rate_hz = 1.0
        self.fit = ClockFit(self.rate_hz)
        # The number of the next sample, gaps counted.
        self.position = 0
        self.markers: list[Marker] = []
        # What the source has said that a recording keeps even if it starts later.
        self.notes: list[str] = []
        self.unused: list[Unused] = []
        self.impedance: Impedance | None = None
        self.source_markers: list[int] = []
        self._fits_seen = 0
        self._unsettled: dict[int, float] = {}

    def begin(self, header: Header) -> None:
        """Until its first sample, a source may add to its header."""
        if self.header is None:
            self.rate_hz = header.signal.rate_hz
            self.fit = ClockFit(self.rate_hz)
        self.header = header

    def moment(self, at_s: float) -> Moment:
        """During an outage, its sample lies ahead of `position`."""
        return Moment(at_s, max(self.position, self._taken_by(at_s)))

    def sample_of(self, moment: Moment) -> int:
        """A source that only paused has taken fewer samples than the clock suggested, which shows when it goes on."""
        return min(moment.sample, self._taken_by(moment.at_s))

    def add_marker(self, marker: Marker, at_s: float | None = None) -> int:
        """With `at_s`, the marker's onset is found from that time on the host's clock. Returns its number."""
        self.markers.append(marker)
        number = len(self.markers) - 1
        if at_s is not None:
            self._unsettled[number] = at_s
            self._place(number)
        return number

    def revise_markers(self) -> list[int]:
        """Returns the numbers of those that were placed again."""
        if self.fit.fits == self._fits_seen:
            return []
        self._fits_seen = self.fit.fits
        moved = list(self._unsettled)
        for number in moved:
            self._place(number)
            if self.fit.is_final(self._unsettled[number]):
                del self._unsettled[number]
        return moved

    def _taken_by(self, at_s: float) -> int:
        sample = self.fit.sample_at(at_s)
        return 0 if sample is None else math.floor(sample) + 1

    def _place(self, number: int) -> None:
        # One from before the first sample goes on the first sample.
        sample = max(0.0, self.fit.sample_at(self._unsettled[number]) or 0.0)
        self.markers[number] = replace(self.markers[number], onset_s=sample / self.rate_hz)
