"""The values that every source yields and every analysis takes: a whole Recording, or a stream of Blocks."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from inion.errors import InionError
from inion.recording.auxiliary import Auxiliary
from inion.recording.checks import checked_fields
from inion.recording.events import OWN_FLAG_BITS, TRIGGER, Assumption, Flag, Floats, Gap, Impedance, Marker
from inion.recording.signal import HEADSET_SIGNAL, Hardware, MadeBy, SampleOrigin, Signal
from inion.recording.sites import site
from inion.unused import Unused

if TYPE_CHECKING:
    import mne

__all__ = ["Block", "Flag", "Floats", "Gap", "Impedance", "Marker", "Recording"]


@dataclass(frozen=True, eq=False)
class Recording:
    """A whole recording in memory. `inion.read` gives one, and you can make one from an array.

    Parameters
    ----------
    data_uv
        Channels × samples, in µV. Samples that were lost keep their place, as NaN.
    channels
        A name for each row. A name of the 10-10 system, such as "Oz", also says where the electrode was.
    rate_hz
        The nominal sampling rate. Every time in a recording is a sample's index divided by it.
    gaps
        The runs of lost samples, each with `start_sample`, `sample_count` and `estimated`. They are found from the
        samples that are NaN on every channel, so you need not give them.
    flags
        What the headset found wrong with each value, in the shape of `data_uv`. The bits are 1 clipped, 2 lead-off,
        4 flat, 8 step, 16 extreme and 32 movement. By default none is set.
    markers
        Events, each with `onset_s`, `text`, `duration_s` and further `columns`.
    hardware
        "inion", "neuradock" or "unknown": the amplifier, which chooses the quality limits.
    step_uv
        For each channel, the size of one count. None where the samples were not counts.
    rails_uv
        For each channel, the lowest and the highest value that the amplifier can give, if they are known.
    started_at
        When the first sample was taken, if it is known.
    measured_rate_hz
        The true rate by the recording computer's clock, where it was measured.
    synthetic
        True if the signal was computed and not recorded from a person.
    notes
        What the recorder or the reader found and did, such as a signal left out. They hold no path or file name.
    malformed_row_share
        The share of a text file's rows that could not be read.
    trial_sample_count
        In a batch of trials that lie end to end, the length of each. Nothing is computed across two.
    bad_channels
        The channels that the file itself marks as bad, as MNE's formats can.
    impedances
        Measurements of the electrodes, each with `onset_s` and a value in `kohm` for each channel. The onset is
        negative for one that was made before the first sample.
    marker_delay_s, marker_jitter_s
        The delay and the spread of this computer's markers against the samples, where `inion doctor --timing` has
        measured them.
    breaks
        The first sample after each cut, pause or join of unknown length. Nothing is computed across one.
    high_pass_hz, low_pass_hz, mains_hz
        The filters that the signal has been through, and the mains frequency, where the source states them.
    assumed
        The facts that the source did not state, each with a `fact` and a `sentence` that says what was taken for it.
    unused
        What the source held and the reader left out, each with a `kind`, `names` and `why`.
    origin
        Where Inion's recorder got the samples: "live", "replay" or "virtual". It is "unknown" for other files.
    auxiliary
        EOG, ECG, accelerometers and the like, each with a `name`, `kind`, `unit` and `values`. No estimate uses them.
    own_flags
        The names of the bits 64 and 128 of `flags`, where a changed firmware has flags of its own.
    made_by
        The Inion headset that made it: its `unit`, `serial_number`, `firmware`, `firmware_hash`, `board_file`, and
        that file's settings as `board`.

    Examples
    --------
    >>> recording = Recording(np.zeros((2, 5000)), ("O1", "O2"), rate_hz=500.0)
    >>> recording.crop(2, 6).pick(["O2"]).data_uv.shape
    (1, 2000)
    """

    data_uv: Floats
    channels: tuple[str, ...]
    rate_hz: float
    gaps: tuple[Gap, ...] = ()
    flags: NDArray[np.uint8] = field(default=None)  # pyright: ignore[reportAssignmentType]
    markers: tuple[Marker, ...] = ()
    hardware: Hardware = "unknown"
    step_uv: tuple[float, ...] | None = None
    rails_uv: tuple[tuple[float, float], ...] | None = None
    started_at: datetime | None = None
    measured_rate_hz: float | None = None
    synthetic: bool = False
    notes: tuple[str, ...] = ()
    malformed_row_share: float = 0.0
    trial_sample_count: int | None = None
    bad_channels: tuple[str, ...] = ()
    impedances: tuple[Impedance, ...] = ()
    marker_delay_s: float | None = None
    marker_jitter_s: float | None = None
    breaks: tuple[int, ...] = ()
    high_pass_hz: float | None = None
    low_pass_hz: float | None = None
    mains_hz: float | None = None
    assumed: tuple[Assumption, ...] = ()
    unused: tuple[Unused, ...] = ()
    origin: SampleOrigin = "unknown"
    auxiliary: tuple[Auxiliary, ...] = ()
    own_flags: tuple[str, ...] = ()
    made_by: MadeBy | None = None

    def __post_init__(self) -> None:
        vars(self).update(checked_fields(self))

    @property
    def signal(self) -> Signal:
        """The channels, rate, amplifier, scale and rails, as one value."""
        return Signal(self.channels, self.rate_hz, self.hardware, self.step_uv, self.rails_uv)

    @property
    def flag_bits(self) -> dict[str, int]:
        """Each flag's bit in `flags`, by its name."""
        return {str(flag.name).lower(): int(flag) for flag in Flag} | dict(
            zip(self.own_flags, OWN_FLAG_BITS, strict=False)
        )

    @property
    def sample_count(self) -> int:
        """How many samples were received. Gaps are not counted."""
        return self.data_uv.shape[1] - sum(gap.sample_count for gap in self.gaps)

    @property
    def duration_s(self) -> float:
        """The length in seconds, gaps included."""
        return self.data_uv.shape[1] / self.rate_hz

    @property
    def segments(self) -> tuple[tuple[int, int], ...]:
        """The first sample and the end of each stretch between breaks. Each trial of a batch is one."""
        length = self.data_uv.shape[1]
        trial_starts = range(0, length, self.trial_sample_count or max(length, 1))
        return tuple(pairwise(sorted({0, *self.breaks, *trial_starts, length})))

    def crop(self, start_s: float = 0.0, end_s: float | None = None) -> Recording:
        """The part from `start_s` up to, but not including, `end_s`. It shares its samples with this recording.

        Gaps, markers and `started_at` move to the new start. A gap or a marker that crosses an end is cut there.

        Parameters
        ----------
        start_s
            Seconds from the first sample, rounded to the nearest sample.
        end_s
            The same for the end. None, or a time past the end, keeps all the rest. A batch of trials can be cut only
            between two trials.

        Examples
        --------
        >>> inion.read("demo/session.inion").crop(5, 25).duration_s
        20.0
        """
        length = self.data_uv.shape[1]
        end_s = math.inf if end_s is None else end_s
        start = stop = 0
        if 0 <= start_s < end_s:
            start, stop = (round(min(time_s * self.rate_hz, length)) for time_s in (start_s, end_s))
        if start == stop:
            raise InionError(
                f"There are no samples from {start_s:g} s to {end_s:g} s: the recording runs from 0 to "
                f"{self.duration_s:g} s."
            )
        if (trial := self.trial_sample_count) and (start % trial or stop % trial):
            raise InionError(f"This is a batch of {trial / self.rate_hz:g} s trials, so crop it between two trials.")
        from_s = start / self.rate_hz
        # A marker at or past the recording's own end is not cut off by a crop that keeps that end.
        until_s = math.inf if stop == length else stop / self.rate_hz
        true_offset = timedelta(seconds=start / (self.measured_rate_hz or self.rate_hz))
        return replace(
            self,
            data_uv=self.data_uv[:, start:stop],
            flags=self.flags[:, start:stop],
            gaps=tuple(_gaps_within(self.gaps, start, stop)),
            markers=tuple(_markers_within(self.markers, from_s, until_s)),
            impedances=tuple(
                replace(each, onset_s=each.onset_s - from_s) for each in self.impedances if each.onset_s < until_s
            ),
            auxiliary=tuple(each.holding(each.values[start:stop]) for each in self.auxiliary),
            breaks=tuple(at - start for at in self.breaks if start < at < stop),
            started_at=self.started_at and self.started_at + true_offset,
        )

    def pick(self, channels: str | Iterable[str]) -> Recording:
        """Only these channels, in the order given, each with its flags, scale and rails.

        Parameters
        ----------
        channels
            One name or several. A site may be in any letter case, as "oz" for "Oz".

        Examples
        --------
        >>> inion.read("demo/session.inion").pick(["O2", "O1"]).channels
        ('O2', 'O1')
        """
        asked = [channels] if isinstance(channels, str) else list(channels)
        names = tuple(name if name in self.channels else site(str(name)) or str(name) for name in asked)
        if absent := [name for name in names if name not in self.channels]:
            raise InionError(f"The recording lacks {', '.join(absent)}. Its channels are {', '.join(self.channels)}.")
        if not names or len(set(names)) < len(names):
            raise InionError("Name at least one channel, and each only once.")
        rows = [self.channels.index(name) for name in names]
        data_uv = self.data_uv[rows]
        return replace(
            self,
            data_uv=data_uv,
            channels=names,
            flags=self.flags[rows] if self.flags.any() else None,
            step_uv=self.step_uv and tuple(self.step_uv[row] for row in rows),
            rails_uv=self.rails_uv and tuple(self.rails_uv[row] for row in rows),
            bad_channels=tuple(name for name in self.bad_channels if name in names),
            impedances=tuple(replace(each, kohm=tuple(each.kohm[row] for row in rows)) for each in self.impedances),
        )

    def renamed(self, channels: Iterable[str]) -> Recording:
        """The same signals under these names, one for each channel in order."""
        names = tuple(channels)
        bad = tuple(new for old, new in zip(self.channels, names, strict=False) if old in self.bad_channels)
        return replace(self, channels=names, bad_channels=bad)

    def require_sites(self) -> None:
        """Raise an InionError if it is not known which electrode each channel is."""
        self._require(("channel_names", "channel_order"), ("analysis",))

    def require_unit(self) -> None:
        """Raise an InionError if the source names no unit, and the values do not look like microvolts."""
        self._require(("unit",), ("analysis",))

    def require_exportable(self) -> None:
        """Raise an InionError if an export would pass on a guess that other programs would take for a fact."""
        self._require(("channel_names", "channel_order", "unit"), ("export", "analysis"))

    def _require(self, facts: tuple[str, ...], uses: tuple[str, ...]) -> None:
        for each in self.assumed:
            if each.fact in facts and each.state_before in uses:
                flag = "unit" if each.fact == "unit" else "channels"
                advice = "" if flag == "unit" else " Name the channels in order with --channels."
                raise InionError(each.sentence + advice, f"needs_{flag}")

    def with_delay_applied(self) -> Recording:
        """The markers moved by `marker_delay_s` to when their events happened, so that no delay is left."""
        if not (delay_s := self.marker_delay_s):
            return self
        markers = tuple(
            each if each.text == TRIGGER else replace(each, onset_s=each.onset_s + delay_s) for each in self.markers
        )
        return replace(self, markers=markers, marker_delay_s=0.0)

    def to_mne(self) -> mne.io.RawArray:
        """An MNE Raw in volts, with its auxiliary channels, and with markers as annotations.

        A measured marker delay is applied. A gap is zeros under `BAD_ACQ_SKIP`, and a break is marked as MNE marks a
        join. Its description names what MNE has no place for.

        Examples
        --------
        >>> raw = inion.read("demo/session.inion").to_mne()
        """
        from inion.recording.exchange.to_mne import to_raw

        return to_raw(self)

    @classmethod
    def from_mne(cls, raw: mne.io.BaseRaw) -> Recording:
        """An MNE Raw, with its EEG in µV, its events as markers and each `BAD_ACQ_SKIP` as a gap.

        Parameters
        ----------
        raw
            Any Raw, loaded or not. It is left as it is. Its bad channels and its date carry over.

        Examples
        --------
        >>> recording = Recording.from_mne(mne.io.read_raw("sub-01_eeg.vhdr"))
        """
        from inion.recording.mne_raw import read_raw

        return read_raw(cls, raw)


def _gaps_within(gaps: Iterable[Gap], start: int, stop: int) -> Iterable[Gap]:
    for gap in gaps:
        first, end = max(gap.start_sample, start), min(gap.start_sample + gap.sample_count, stop)
        if first < end:
            yield Gap(first - start, end - first, gap.estimated)


def _markers_within(markers: Iterable[Marker], from_s: float, until_s: float) -> Iterable[Marker]:
    for marker in markers:
        onset_s, end_s = marker.onset_s, marker.onset_s + marker.duration_s
        if from_s <= onset_s < until_s and end_s <= until_s:
            yield replace(marker, onset_s=onset_s - from_s)
        elif onset_s < until_s and end_s > from_s:
            onset_s = max(onset_s, from_s)
            yield replace(marker, onset_s=onset_s - from_s, duration_s=min(end_s, until_s) - onset_s)


@dataclass(frozen=True, eq=False)
class Block:
    """The next samples of a stream. Blocks follow each other without holes: a gap is a Block of NaN.

    `data_uv` and `flags` are channels × samples, as in a Recording, and `signal` describes them.
    """

    start_sample: int
    data_uv: Floats
    flags: NDArray[np.uint8]
    signal: Signal = HEADSET_SIGNAL
    gap: Gap | None = None
    # Set by the code that checked the frames' tags, and by nothing else.
    authenticated: bool = False
    # When the first sample was taken, on `time.perf_counter()`, by the clock fit.
    host_time_s: float | None = None
    # Only "live" says that somebody may be wearing the electrodes now.
    origin: SampleOrigin = "unknown"
    # As in a Recording, with the values of these samples.
    auxiliary: tuple[Auxiliary, ...] = ()

    @property
    def channels(self) -> tuple[str, ...]:
        return self.signal.channels

    @property
    def rate_hz(self) -> float:
        return self.signal.rate_hz

    @property
    def hardware(self) -> Hardware:
        return self.signal.hardware

    @property
    def end_sample(self) -> int:
        return self.start_sample + self.data_uv.shape[1]
