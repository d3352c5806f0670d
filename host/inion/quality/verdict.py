"""What the checks found in one recording, and what follows from that once the researcher has had the last word.

The checks judge the signal as it was recorded, since a flat or clipped electrode shows only there. Only a channel that
enters an estimate, as a site or as part of the reference, has a vote on which seconds are rejected.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from inion.analysis.selection import Selection
from inion.dsp import butter_bandpass, sosfiltfilt
from inion.quality.gate import Bits
from inion.quality.grid import SecondGrid, Segment, spans_within
from inion.quality.seconds import Mask
from inion.quality.spectrum_shape import SpectrumShape
from inion.recording.model import Floats, Recording
from inion.results.model import LimitSource

# A signal that no filter was asked for is shown, and saved, in this band.
SHOWN_BAND_HZ = (1.0, 45.0)


@dataclass(frozen=True, eq=False)
class MeasuredValues:
    """One measure of every second of every channel, and the limit that it had there."""

    check: str
    subject: str
    unit: str
    values: Floats
    limits: Floats


@dataclass(frozen=True, eq=False)
class Findings:
    """What a profile's checks found. Arrays are channels × seconds, and samples are numbered along `recording`."""

    recording: Recording
    segments: tuple[Segment, ...]
    grid: SecondGrid
    check_names: tuple[str, ...]
    failed: Bits
    # The channels that failed too often.
    bad: Mask
    limits: dict[str, Floats]
    limits_from: LimitSource
    mains_power_uv2: dict[int, float]
    readings: list[MeasuredValues]
    shape: SpectrumShape
    # For each mains frequency, each channel's steady power there, or zero.
    steady_mains_uv2: dict[int, Floats]
    # The pass band of a filter that `recording` went through before it was judged.
    filter_hz: tuple[float, float] | None = None

    def rows(self, names: Iterable[str]) -> list[int]:
        return [self.recording.channels.index(name) for name in names]

    def kept_without(self, kept: Mask, seconds: Mask) -> Mask:
        """The kept samples less these seconds. A part-second is no use without the one before it."""
        left = kept & ~self.grid.samples(seconds)
        for start, stop in spans_within(left, self.segments):
            if stop - start < round(self.recording.rate_hz):
                left[start:stop] = False
        return left

    @property
    def shown_sections(self) -> Floats | None:
        """The filter through which the recording is looked at, or None if it has been filtered already."""
        return None if self.filter_hz else butter_bandpass(4, *SHOWN_BAND_HZ, self.recording.rate_hz)

    def band_passed_uv(self, samples_uv: Floats) -> Floats:
        """An unbroken stretch of the recording, through that filter."""
        sections = self.shown_sections
        return samples_uv if sections is None else sosfiltfilt(sections, samples_uv)


@dataclass(frozen=True, eq=False)
class Verdict:
    """Which channels and seconds of one recording are used."""

    selection: Selection
    findings: Findings
    # The channels that are bad in this recording, and those that no estimate may use.
    bad: tuple[str, ...]
    left_out: tuple[str, ...]
    # The channels that are estimated from, and those whose mean is their reference.
    sites: tuple[str, ...]
    reference: tuple[str, ...]
    # The checks that count against each second of each channel, and the same for the channels that have a vote.
    failed: Bits
    votes: Bits
    # A mask of seconds, and a mask of samples.
    rejected: Mask
    kept: Mask
