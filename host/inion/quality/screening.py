"""A whole recording, with the researcher's edits, put through the quality gate: what a workflow is given.

The gate judges the signal as it was recorded, since a flat or clipped electrode shows only there. Estimates are then
taken from the re-referenced and filtered signal. Only a channel that enters an estimate, as a site or as part of the
reference, has a vote on which seconds are rejected.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from inion.analysis.edits import AVERAGE
from inion.analysis.identity import Identity
from inion.analysis.options import TOP_HZ, Options
from inion.dsp import butter_bandpass, sosfiltfilt
from inion.errors import InionError
from inion.quality.checks import BIT, CHECKS
from inion.quality.gate import Bits
from inion.quality.profiles import PROFILES, Judgement, Profile, Trials, spans_of
from inion.quality.seconds import GateSetup, Mask, Starts
from inion.recording.model import Floats, Recording
from inion.recording.signal import HEADSET_CHANNELS
from inion.recording.spans import gaps_in

# Beyond any signal, even one whose 24-bit counts were declared as volts.
_MOST_UV = 1e15


@dataclass(frozen=True, eq=False)
class Screened:
    """Samples are numbered along `signal_uv`: excluded trials are gone, and the published profile closes gaps."""

    # The channels that were judged, after any crop.
    recording: Recording
    # With this recording's own edits.
    options: Options
    setup: GateSetup
    judged: Judgement
    # The channels that the workflow estimates from, bad ones included.
    sites: tuple[str, ...]
    identity: Identity
    # Every channel of the file.
    whole: Recording
    # Channels that are bad in another recording of the same analysis.
    also_left_out: tuple[str, ...] = ()

    @property
    def profile(self) -> Profile:
        return PROFILES[self.options.profile]

    @property
    def segment_samples(self) -> int:
        return self.setup.segment_samples

    @cached_property
    def bad(self) -> Mask:
        """For each channel: the gate's verdict, unless the researcher gave another."""
        names = self.recording.channels
        return (self.judged.bad | np.isin(names, self.options.bad)) & ~np.isin(names, self.options.keep)

    @cached_property
    def left_out(self) -> list[str]:
        """This recording's bad channels, unless the profile averages them in."""
        if not self.profile.leaves_out_bad_channels:
            return []
        return [name for name, bad in zip(self.recording.channels, self.bad, strict=True) if bad]

    def _may_use(self, name: str) -> bool:
        return name not in self.left_out and name not in self.also_left_out

    @property
    def used_sites(self) -> list[str]:
        return list(filter(self._may_use, self.sites))

    @cached_property
    def reference(self) -> list[str]:
        """The channels whose mean is subtracted from every channel."""
        if self.options.reference == (AVERAGE,):
            good = list(filter(self._may_use, self.recording.channels))
            if len(good) == 1:
                raise InionError("An average reference needs two good channels, and there is only one.")
            return good
        if bad := [name for name in self.options.reference if not self._may_use(name)]:
            raise InionError(f"The reference {bad[0]} is a bad channel. Choose another, or pass --keep {bad[0]}.")
        return list(self.options.reference)

    @cached_property
    def failed(self) -> Bits:
        """The checks that count against each second of each channel. A kept channel is excused all but faults."""
        noise = sum(BIT[check.name] for check in CHECKS if check.thresholds)
        excused = noise * np.isin(self.recording.channels, self.options.keep)
        return self.judged.failed & ~excused.astype(np.uint32)[:, None]

    @cached_property
    def _vote(self) -> tuple[Mask, Mask]:
        voters = [*self.used_sites, *self.reference] if self.used_sites else []
        silent = ~np.isin(self.recording.channels, voters)
        return self.profile.vote(replace(self.judged, failed=self.failed), silent)

    @cached_property
    def votes(self) -> Bits:
        """`failed`, for the channels that have a vote."""
        return self.failed * self._vote[0]

    @property
    def rejected(self) -> Mask:
        """For each second."""
        return self._vote[1]

    def samples_kept(self, rejected: Mask) -> Mask:
        """From a verdict on each second to one on each sample."""
        return self.profile.kept_samples(self.judged, rejected, self.segment_samples)

    @cached_property
    def kept(self) -> Mask:
        """For each sample."""
        return self.samples_kept(self.rejected)

    @cached_property
    def clean_spans(self) -> list[tuple[int, int]]:
        return spans_of(self.kept, self.judged.trials)

    def clean_spans_of(self, rows: Sequence[int]) -> list[tuple[int, int]]:
        """The same for channels that may have no vote, and so may have faults where the signal was kept."""
        rejected = self.rejected | self.failed[rows].any(axis=0)
        if not self.profile.leaves_out_bad_channels or (rejected == self.rejected).all():
            return self.clean_spans
        return spans_of(self.samples_kept(rejected), self.judged.trials)

    @cached_property
    def referenced_uv(self) -> Floats:
        data_uv = self.judged.data_uv
        if not self.reference:
            return data_uv
        with np.errstate(invalid="ignore"):
            return data_uv - sum(data_uv[row] for row in self.rows(self.reference)) / len(self.reference)

    @cached_property
    def signal_uv(self) -> Floats:
        """What estimates are taken from. Only the kept samples of the used sites may be."""
        if self.options.filter is None:
            return self.referenced_uv
        rows = self.rows(self.used_sites)
        signal_uv = np.full(self.referenced_uv.shape, np.nan)
        for start, stop in self.clean_spans:
            signal_uv[rows, start:stop] = self.filtered_uv(rows, start, stop)
        return signal_uv

    @property
    def pass_band_hz(self) -> tuple[float, float]:
        return self.options.filter or self.profile.pass_band_hz

    @cached_property
    def filter_sections(self) -> Floats:
        return butter_bandpass(4, *self.pass_band_hz, self.recording.rate_hz)

    def filtered_uv(self, rows: Sequence[int] | slice, start: int, stop: int, out: Floats | None = None) -> Floats:
        """One clean span, band-passed. Each is filtered alone, so no rejected sample reaches a kept one."""
        span_uv = self.referenced_uv[rows, start:stop]
        return span_uv if self.profile.filters_first else sosfiltfilt(self.filter_sections, span_uv, out)

    def rows(self, names: Collection[str]) -> list[int]:
        return [self.recording.channels.index(name) for name in names]

    @cached_property
    def second_edges(self) -> Starts:
        """Where each second begins, and the last one ends. A part-second lies after the whole one before it."""
        starts = self.judged.starts
        overlap = -(starts % self.judged.trials[0][2]) % self.segment_samples
        return np.append(starts + overlap, starts[-1] + self.segment_samples)

    def place(self, starts: Starts) -> list[tuple[int | None, float]]:
        """The trial of each sample, and its time from the start of that trial."""
        all_trials = self.judged.trials
        trials, offsets = np.divmod(starts, all_trials[0][2])
        times_s = (offsets / self.recording.rate_hz).tolist()
        return [(all_trials[trial][0], time_s) for trial, time_s in zip(trials.tolist(), times_s, strict=True)]


def screen(
    recording: Recording,
    options: Options,
    sites: tuple[str, ...],
    identity: Identity,
    *,
    stimulus_hz: tuple[float, ...] = (),
    ignored_checks: tuple[str, ...] = (),
) -> Screened:
    """`options` holds this recording's edits, as `combine_edits` gives them."""
    _check_rate(recording.rate_hz, options)
    if options.reject and options.exclude_trials:
        raise InionError("--reject and --exclude-trials cannot be combined: leave out whole trials, or spans.")
    whole = recording.crop(*options.crop) if options.crop else recording
    if len(options.reference) == 1:  # That channel is zero from now on.
        sites = tuple(name for name in sites if name not in options.reference)
    if not sites:
        raise InionError("The only site is also the reference, so nothing is left to estimate from.")
    recording = _without_impossible_values(_around(whole, sites, options.reference))
    recording, trials = _select_trials(recording, options.exclude_trials)
    first = round(options.crop[0] * recording.rate_hz) if options.crop else 0
    spans = [tuple(round(time_s * recording.rate_hz) - first for time_s in span) for span in options.reject]
    marked = tuple((max(start, 0), max(stop, start + 1)) for start, stop in spans if max(stop, start + 1) > 0)
    setup = GateSetup(recording.signal, options.mains_hz, marked, stimulus_hz, ignored_checks)
    judged = PROFILES[options.profile].judge(recording, trials, setup)
    return Screened(recording, options, setup, judged, sites, identity, whole)


def on_common_sites(recordings: dict[str, Screened]) -> dict[str, Screened]:
    """A site that is absent or bad in one recording is left out of all, so no difference is a change of sites."""
    each = list(recordings.values())
    common = tuple(name for name in each[0].sites if all(name in its.sites for its in each))
    if not common:
        raise InionError("These recordings have no site in common.", "missing_sites")
    left_out = tuple(dict.fromkeys(name for its in each for name in its.left_out))
    return {name: replace(its, sites=common, also_left_out=left_out) for name, its in recordings.items()}


def _check_rate(rate_hz: float, options: Options) -> None:
    if rate_hz < 2 * TOP_HZ + 2:
        raise InionError(
            f"At {rate_hz:g} Hz the bands up to 45 Hz are not covered: 92 Hz is the least. If a CSV's times "
            "are milliseconds, pass --time-unit ms."
        )
    if options.filter and options.filter[1] >= rate_hz / 2:
        raise InionError(f"At {rate_hz:g} Hz a filter must end below {rate_hz / 2:g} Hz.")


def _around(recording: Recording, sites: Sequence[str], reference: Sequence[str]) -> Recording:
    """The sites, the reference and any other site of the headset's: the rest are not worth judging."""
    wanted = {*sites, *reference, *HEADSET_CHANNELS}
    names = [name for name in recording.channels if name in wanted]
    if len(names) == len(recording.channels) or reference == (AVERAGE,):
        return recording
    which = "at headset sites" if set(names) <= set(HEADSET_CHANNELS) else f"at {', '.join(names)}"
    note = f"Of {len(recording.channels)} channels, the {len(names)} {which} were used."
    return replace(recording.pick(names), notes=(*recording.notes, note))


def _without_impossible_values(recording: Recording) -> Recording:
    """Such as the largest float, which some programs write for a missing sample. Their squares would overflow."""
    data_uv = recording.data_uv
    highest_uv, lowest_uv = (extreme.reduce(data_uv, axis=None, initial=0) for extreme in (np.fmax, np.fmin))
    if max(highest_uv, -lowest_uv) <= _MOST_UV:
        return recording
    return replace(recording, data_uv=np.where(np.abs(data_uv) > _MOST_UV, np.inf, data_uv))


def _select_trials(recording: Recording, excluded: tuple[int, ...]) -> tuple[Recording, Trials]:
    length = recording.trial_sample_count
    if length is None:
        if excluded:
            raise InionError("--exclude-trials is for an .npy batch of trials, and this is one recording.")
        return recording, [(None, 0, recording.data_uv.shape[1])]
    count = recording.data_uv.shape[1] // length
    if unknown := [number for number in excluded if not 1 <= number <= count]:
        raise InionError(f"There is no trial {unknown[0]}: the batch has trials 1 to {count}.")
    keep = ~np.isin(np.arange(1, count + 1), excluded)
    if not keep.any():
        raise InionError(f"All {count} trials are excluded, so nothing is left to analyse.")
    if excluded:
        samples = np.repeat(keep, length)
        data_uv = recording.data_uv.compress(samples, axis=1)
        flags = recording.flags.compress(samples, axis=1)
        recording = replace(recording, data_uv=data_uv, flags=flags, gaps=gaps_in(data_uv), markers=())
    return recording, [(int(n) + 1, at * length, (at + 1) * length) for at, n in enumerate(np.flatnonzero(keep))]
