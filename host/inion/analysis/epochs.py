"""Equal stretches of clean signal around the markers of a person's runs, and why any cannot be used."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from inion.analysis.clean_signal import CleanSignal
from inion.analysis.conditions import (
    CONDITION,
    ConditionEvent,
    FactorOptions,
    Labeller,
    design_markers,
    no_markers_error,
)
from inion.analysis.option_values import Range, number_between, range_within, ranges
from inion.analysis.options import option
from inion.errors import InionError
from inion.measures.epoch_limit import limit_for, unusable_sites
from inion.notice import Notice
from inion.plural import listed
from inion.quality.checks import EXTREME_AMPLITUDE, LINE_NOISE, MARKED_BAD, MUSCLE, SUDDEN_STEP
from inion.quality.grade import GradeReason, NothingToMeasure, by_count
from inion.quality.seconds import Mask, Starts
from inion.recording.events import TRIGGER
from inion.recording.model import Floats, Marker
from inion.results.trials import EpochTrial, KnownTiming

# The filter takes out mains and muscle, and each epoch's own swing is judged after it.
CHECKS_IGNORED_FOR_EPOCHS = tuple(check.name for check in (LINE_NOISE, SUDDEN_STEP, EXTREME_AMPLITUDE, MUSCLE))
# A condition with fewer kept trials than the first is unusable, and with the second it is good.
TRIALS_NEEDED = (5, 20)
LONGEST_EPOCH_S = 20
# Two gigabytes of epochs: ten thousand trials of 64 channels at 500 Hz.
_MOST_VALUES = 1 << 28


@dataclass(frozen=True)
class EpochOptions(FactorOptions):
    amplitude_window: tuple[Range, ...] = option(
        (),
        "Seconds after the marker to give the mean in. Default: 0.08-0.13, 0.13-0.2 and 0.3-0.5; for tfr, 0.5-3.5.",
        ranges(range_within(-LONGEST_EPOCH_S, LONGEST_EPOCH_S, "An amplitude window, in seconds,", "0.3-0.5")),
        "0.3-0.5",
        repeatable=True,
    )
    peak_to_peak_uv: float | None = option(
        None,
        "Reject an epoch that swings by more. Default: a limit from the person's own epochs.",
        number_between(1, 1e6, "A swing", "µV"),
        "MICROVOLTS",
    )
    marker_delay_ms: float | None = option(
        None,
        "How long after its marker a stimulus appears. Default: as measured for the recording, or none.",
        number_between(-1000, 1000, "A marker's delay", "ms"),
        "MS",
    )

    @property
    def epoch_band_hz(self) -> Range:
        return self.filter or (1.0, 20.0)

    @property
    def highest_measured_hz(self) -> float:
        """The filter's transition band reaches a quarter beyond its edge."""
        return 1.25 * self.epoch_band_hz[1]

    @property
    def epoch_span_s(self) -> Range:
        """The seconds around each marker that are cut out and judged."""
        return self.span or (-0.1, 0.8)


@dataclass(frozen=True, eq=False)
class Epochs:
    """`data_uv` is trials × sites × times. It is NaN in a trial that touches a fault."""

    data_uv: Floats
    times_s: Floats
    sites: tuple[str, ...]
    events: Sequence[ConditionEvent]
    trials: Sequence[EpochTrial]
    # The baseline is the first.
    conditions: Sequence[str]
    factors: Mapping[str, Mapping[str, str]]
    limit_uv: float
    timing: KnownTiming

    def kept(self, condition: str) -> Mask:
        return np.array([trial.valid and trial.condition == condition for trial in self.trials])

    @property
    def markers(self) -> list[Marker]:
        return [event.marker for event in self.events]

    def trials_with(self, amplitudes: Mapping[str, Floats]) -> list[EpochTrial]:
        """The trials, each with its own row of these arrays of trials × sites."""
        rows = {measure: values.round(4).tolist() for measure, values in amplitudes.items()}
        return [
            trial.model_copy(update={"amplitudes": {measure: rows[measure][at] for measure in rows}})
            if trial.site
            else trial
            for at, trial in enumerate(self.trials)
        ]

    def rejected_count(self, condition: str) -> int:
        return sum(not trial.valid and trial.condition == condition for trial in self.trials)


@dataclass(frozen=True, eq=False)
class _Cut:
    """Every epoch before any limit on its swing. A trial with a reason cannot be used."""

    data_uv: Floats
    times_s: Floats
    labeller: Labeller
    events: list[ConditionEvent]
    recordings: list[str]
    reasons: list[str | None]
    kept_by_hand: Mask

    @property
    def sound(self) -> Mask:
        return np.array([reason is None for reason in self.reasons])


def cut_epochs(signals: Sequence[CleanSignal], options: EpochOptions) -> Epochs:
    cut = _cut(signals, options)
    swings_uv, sites = np.ptp(cut.data_uv, axis=-1), signals[0].channels
    limit_uv = options.peak_to_peak_uv or limit_for(
        swings_uv[cut.sound].max(axis=1), cut.data_uv.var(axis=-1)[cut.sound].mean(axis=1), cut.times_s
    )
    trials = []
    for at, (event, reason) in enumerate(zip(cut.events, cut.reasons, strict=True)):
        site = swing_uv = None
        if reason is None:
            site, swing_uv = sites[swings_uv[at].argmax()], round(float(swings_uv[at].max()), 2)
            reason = "peak_to_peak" if swings_uv[at].max() > limit_uv and not cut.kept_by_hand[at] else None
        trials.append(
            EpochTrial(
                onset_s=event.marker.onset_s,
                condition=event.condition,
                valid=reason is None,
                reason=reason,
                recording=cut.recordings[at],
                site=site,
                swing_uv=swing_uv,
                columns=dict(event.marker.columns),
            )
        )
    if not any(trial.valid for trial in trials):
        large = f", or swung by over {limit_uv:g} µV. If the signal is sound but large, raise --peak-to-peak-uv"
        raise NothingToMeasure(f"All {len(trials):,} trials touched a fault{large if cut.sound.any() else ''}.")
    timing = _timing(signals, [event.marker for event in cut.events], options)
    labeller = cut.labeller
    return Epochs(
        cut.data_uv, cut.times_s, sites, cut.events, trials, labeller.conditions(), labeller.factors(), limit_uv, timing
    )


def find_swinging_sites(signals: Iterable[CleanSignal], options: EpochOptions) -> Notice | None:
    """The sites that would cost too many trials by themselves."""
    signals = list(signals)
    if not signals:
        return None
    shared = [name for name in signals[0].channels if all(name in signal.channels for signal in signals)]
    cut = _cut([signal.pick(shared) for signal in signals], options)
    is_unusable, limit_uv = unusable_sites(
        np.ptp(cut.data_uv, axis=-1)[cut.sound], cut.times_s, options.peak_to_peak_uv
    )
    sites = [name for name, bad in zip(shared, is_unusable, strict=True) if bad and name not in options.kept_channels]
    if not sites:
        return None
    verb = "was" if len(sites) == 1 else "were"
    finding = f"{listed(sites)} swung by over {limit_uv:.0f} µV in more than 40% of the trials, and {verb} left out."
    return Notice("sites_left_out", finding, tuple(sites), "blinks, or poor contact", "reseat the electrode", False)


def epoch_grades(epochs: Epochs, options: EpochOptions) -> list[GradeReason]:
    """Trials in a pause, or in a span that the researcher rejected, do not count against the recording."""
    pairs = [pair for pair in zip(epochs.trials, epochs.events, strict=True) if pair[0].reason != MARKED_BAD.name]
    count, valid_count = len(pairs), sum(trial.valid for trial, _ in pairs)
    by_condition: dict[str, list[bool]] = {}
    for trial, event in pairs:
        by_condition.setdefault(event.levels[CONDITION], []).append(trial.valid)
    # Without --condition, a remark such as "start" is a condition too, and must not spoil the grade.
    least = 1 if options.condition else TRIALS_NEEDED[0]
    graded = {name: valid for name, valid in by_condition.items() if len(valid) >= least} or by_condition
    return [
        by_count(valid_count, count, "trials", (0.4 * count, 0.7 * count)),
        *(by_count(sum(valid), len(valid), f"trials of {name}", TRIALS_NEEDED) for name, valid in graded.items()),
    ]


def epoch_notices(epochs: Epochs) -> list[Notice]:
    """The grade has both of these from the counts of trials, so neither is a further doubt."""
    notices = []
    if rejected_count := sum(not trial.valid for trial in epochs.trials):
        finding = f"{rejected_count:,} of {len(epochs.trials):,} trials were rejected."
        notices.append(Notice("trials_excluded", finding, in_doubt=False))
    if few := [name for name in epochs.conditions if epochs.kept(name).sum() < TRIALS_NEEDED[1]]:
        finding = f"Fewer than {TRIALS_NEEDED[1]} trials of {listed(few)} were kept, which is too few for a clear mean."
        remedy = "record more trials, or choose the conditions with --condition"
        notices.append(Notice("few_trials", finding, remedy=remedy, in_doubt=False))
    return notices


def measured_windows(options: EpochOptions, defaults_s: Iterable[Range], times_s: Floats) -> list[Range]:
    """The amplitude windows that were asked for, or else those of the defaults that lie in the epoch."""
    if outside := [window_s for window_s in options.amplitude_window if not lies_within(window_s, times_s)]:
        raise InionError("The amplitude window {:g}-{:g} s does not lie in the epoch.".format(*outside[0]))
    return list(options.amplitude_window or (window_s for window_s in defaults_s if lies_within(window_s, times_s)))


def lies_within(window_s: Range, times_s: Floats) -> bool:
    step_s = times_s[1] - times_s[0]
    return (
        times_s[0] - step_s <= window_s[0]
        and window_s[1] <= times_s[-1] + step_s
        and bool(inside(times_s, window_s).any())
    )


def inside(times_s: Floats, window_s: Range) -> Mask:
    return (times_s >= window_s[0]) & (times_s <= window_s[1])


def _cut(signals: Sequence[CleanSignal], options: EpochOptions) -> _Cut:
    labeller = Labeller(options)
    events = [_events(signal, signals, labeller, options) for signal in signals]
    count = sum(map(len, events))
    if not count:
        raise no_markers_error(marker for signal in signals for marker in signal.markers)
    times_s = _times_s(signals[0], options.epoch_span_s, count)
    data_uv = np.full((count, len(signals[0].channels), len(times_s)), np.nan)
    recordings, reasons, kept_by_hand = [], [], []
    for signal, own_events in zip(signals, events, strict=True):
        markers = [event.marker for event in own_events]
        onsets = np.rint([_onset_s(marker, signal, options) * signal.rate_hz for marker in markers]).astype(int)
        # Recordings whose fitted rates differ by parts in a million take the same samples.
        samples = onsets[:, None] + np.rint(times_s * signal.rate_hz).astype(int)
        for marker, taken, fault in zip(markers, samples, _faults(signal, samples[:, 0], samples[:, -1]), strict=True):
            onset = round(marker.onset_s * signal.rate_hz)
            is_kept = any(start <= onset < stop for start, stop in signal.kept_by_hand)
            reason = fault or (None if is_kept else marker.columns.get("bad"))
            if reason is None:
                data_uv[len(reasons)] = signal.data_uv[:, taken]
            recordings.append(signal.name)
            reasons.append(reason)
            kept_by_hand.append(is_kept)
    all_events = [event for own_events in events for event in own_events]
    return _Cut(data_uv, times_s, labeller, all_events, recordings, reasons, np.array(kept_by_hand))


def _events(
    signal: CleanSignal, pooled: Sequence[CleanSignal], labeller: Labeller, options: EpochOptions
) -> list[ConditionEvent]:
    """Where the pooled recordings were each given a condition, that is the first part of their trials' conditions."""
    markers = design_markers(signal.markers, "trial", options)
    if len({each.identity.task for each in pooled if each.identity.task_is_stated}) < 2:
        return labeller.events(markers)
    events = Labeller(options).events(markers)
    has_one_kind = len({event.condition for event in events}) == 1
    stated = str(signal.identity.task)
    return [
        labeller.event(marker, {**levels, CONDITION: stated if has_one_kind else f"{stated}/{levels[CONDITION]}"})
        for marker, _, levels in events
    ]


def _times_s(signal: CleanSignal, span_s: Range, trial_count: int) -> Floats:
    (start_s, end_s), rate_hz = span_s, signal.rate_hz
    if not 2 / rate_hz <= end_s - start_s <= LONGEST_EPOCH_S + 1:
        raise InionError(f"An epoch lasts from three samples to {LONGEST_EPOCH_S} s, and --span is in seconds.")
    if trial_count * len(signal.channels) * (end_s - start_s) * rate_hz > _MOST_VALUES:
        raise InionError("These epochs need over 2 GB. Choose fewer --sites, or a shorter --span.", "too_large")
    return np.arange(round(start_s * rate_hz), round(end_s * rate_hz) + 1) / rate_hz


def _faults(signal: CleanSignal, firsts: Starts, lasts: Starts) -> list[str | None]:
    """Why each epoch from its first to its last sample cannot be used, or None. The epochs are in order of time."""
    faults: list[str | None] = [None] * len(firsts)
    for span in reversed(signal.rejected):
        for at in np.flatnonzero((firsts < span.stop) & (span.start <= lasts)):
            faults[at] = span.reason
    starts = [segment.start for segment in signal.segments]
    for at in np.flatnonzero(np.searchsorted(starts, firsts, "right") != np.searchsorted(starts, lasts, "right")):
        faults[at] = "break"
    for at in np.flatnonzero((firsts < 0) | (lasts >= len(signal.kept))):
        faults[at] = "edge"
    return faults


def _delay_s(signal: CleanSignal, options: EpochOptions) -> float | None:
    return signal.marker_delay_s if options.marker_delay_ms is None else options.marker_delay_ms / 1000


def _onset_s(marker: Marker, signal: CleanSignal, options: EpochOptions) -> float:
    return marker.onset_s + (0 if marker.text == TRIGGER else _delay_s(signal, options) or 0)


def _timing(signals: Sequence[CleanSignal], markers: Sequence[Marker], options: EpochOptions) -> KnownTiming:
    """Over several recordings, the mean delay and the largest jitter, if each has one."""
    delays_s = [_delay_s(signal, options) for signal in signals]
    jitters_s = [signal.marker_jitter_s for signal in signals]
    return KnownTiming(
        delay_s=None if None in delays_s else float(np.mean(np.array(delays_s))),
        jitter_s=None if None in jitters_s else float(np.max(np.array(jitters_s))),
        from_trigger=all(marker.text == TRIGGER for marker in markers),
    )
