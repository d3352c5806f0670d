"""What a Stream needs of a source of samples.

The Stream calls a source from one thread of its own. A source that has no frames only has to say, in order, which
samples came and how many did not; the Stream numbers them, fits the clock, stores them and hands them on.
"""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from inion.formats.inion.header import Header
from inion.recording.model import Impedance, Marker
from inion.unused import Unused


@dataclass(frozen=True, eq=False)
class Samples:
    """The next samples, as channels × samples: counts if the header's signal has a `step_uv`, and otherwise µV."""

    values: NDArray[np.int32] | NDArray[np.float64]
    flags: NDArray[np.uint8]
    authenticated: bool = False
    # The header's auxiliary channels × samples, if it has any.
    auxiliary: NDArray[np.float64] | None = None

    def part(self, start: int, stop: int) -> "Samples":
        auxiliary = None if self.auxiliary is None else self.auxiliary[:, start:stop]
        return Samples(self.values[:, start:stop], self.flags[:, start:stop], self.authenticated, auxiliary)


@dataclass(frozen=True)
class Missing:
    """The next samples will never come. An estimated count also starts the clock fit afresh."""

    sample_count: int
    estimated: bool = False


@dataclass(frozen=True)
class Arrived:
    """Sample number `sample` of the stream, gaps counted, reached this computer at `at_s`. Feeds the clock fit."""

    sample: int
    at_s: float


@dataclass(frozen=True)
class SourceNote:
    """A whole sentence, with no path in it, for the notes of this recording and of every later one. Repeats go."""

    text: str


Event = Samples | Missing | Arrived | Marker | SourceNote | Unused | Impedance


@dataclass(frozen=True, kw_only=True)
class LinkState:
    """None is for what the source cannot know."""

    battery_v: float | None = None
    mtu: int | None = None
    resent_samples: int = 0
    # Messages with a wrong tag or shape, or from another boot or handshake.
    refused_frames: int = 0
    # True frames that came again, from the radio or from someone replaying them.
    duplicate_frames: int = 0
    # Counted by the headset since it booted.
    refused_commands: int = 0
    reconnects: int = 0
    reboots: int = 0
    too_slow: bool = False
    # How long an outage the source can make up afterwards. If it can, the end of a recording waits longer for it.
    buffer_s: float = 0.0
    # While this is true, the samples are a test current's and not EEG.
    measuring_impedance: bool = False
    # The latest trouble that the source is working around.
    last_error: str | None = None


@runtime_checkable
class MeasuresImpedance(Protocol):
    """What a source has as well if it can measure its electrodes."""

    def measure_impedance(self, on: bool) -> None:
        """Start or stop sending an Impedance every few seconds. Any thread may call it."""
        ...


class Source(Protocol):
    # True if it runs ahead of real time. Nothing that it gives is then skipped, however slow the reader.
    fast: bool
    # False if its clock is not an amplifier's, so that the fitted rate is not worth storing.
    true_clock: bool

    @property
    def header(self) -> Header | None:
        """Set before `poll` first returns an event. Its `signal` never changes, nor does the rest after a sample."""
        ...

    @property
    def link(self) -> LinkState: ...

    def now_s(self) -> float:
        """The clock of `Arrived.at_s`: `time.perf_counter()`, unless the source is fast."""
        ...

    def poll(self) -> list[Event] | None:
        """Wait at most about 0.2 s. None is the end, and an InionError is a failure that retrying cannot mend."""
        ...

    def close(self) -> list[Event]:
        """Let go of everything, and give up what was being held back. Called once, even if `poll` never was."""
        ...
