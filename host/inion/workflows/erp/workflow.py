from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from inion.analysis.conditions import (
    MarkerOptions,
    condition_names,
    event_markers,
    marker_key,
    no_markers_error,
    ordered_conditions,
    require_default_profile,
)
from inion.analysis.option_values import Range, number_between, range_within, ranges
from inion.analysis.options import option
from inion.errors import InionError
from inion.notice import Notice
from inion.plural import listed
from inion.quality.checks import EXTREME_AMPLITUDE, LINE_NOISE, MUSCLE, SUDDEN_STEP
from inion.quality.gate import BAD_CHANNEL_SHARE
from inion.quality.grade import by_bad_sites, by_count
from inion.quality.notices import describe_part, why_nothing_is_valid
from inion.quality.screening import Screened
from inion.recording.model import Floats, Marker, Recording
from inion.results.description import Chart, Description
from inion.workflows.erp import compute
from inion.workflows.erp.epochs import cut_epochs
from inion.workflows.erp.result import ErpResult, Evoked, EvokedTrial, KnownTiming
from inion.workflows.erp.wording import describe
from inion.workflows.workflow import Workflow

_SPAN_S = (-0.1, 0.8)
_FILTER_HZ = (1.0, 20.0)
# Where the P1, the N1 and the P3 usually lie.
_WINDOWS_S = ((0.08, 0.13), (0.13, 0.2), (0.3, 0.5))
_LONGEST_EPOCH_S = 20
# Two gigabytes of epochs: ten thousand trials of 64 channels at 500 Hz.
_MOST_VALUES = 1 << 28
# A condition with fewer kept trials than the first is unusable, and with the second it is good.
_TRIALS_NEEDED = (5, 20)
# The text of a marker from the headset's trigger input.
_TRIGGER = "trigger"


@dataclass(frozen=True)
class ErpOptions(MarkerOptions):
    amplitude_window: tuple[Range, ...] = option(
        (),
        "Seconds after the marker to give the mean amplitude in. Default: 0.08-0.13, 0.13-0.2 and 0.3-0.5.",
        ranges(range_within(-_LONGEST_EPOCH_S, _LONGEST_EPOCH_S, "An amplitude window, in seconds,", "0.3-0.5")),
        "0.3-0.5",
        repeatable=True,
    )
    peak_to_peak_uv: float = option(
        100.0,
        "Reject an epoch that swings by more. Default: 100.",
        number_between(1, 1e6, "A swing", "µV"),
        "MICROVOLTS",
    )
    marker_delay_ms: float | None = option(
        None,
        "How long after its marker a stimulus appears. Default: as measured for the recording, or none.",
        number_between(-1000, 1000, "A marker's delay", "ms"),
        "MS",
    )


class ErpWorkflow(Workflow[ErpOptions, ErpResult]):
    name = "erp"
    title = "Evoked responses"
    summary = "Epochs averaged by condition, their differences, and a test of each."
    options = ErpOptions
    result = ErpResult
    pools = True
    # The filter takes out mains and muscle, and each epoch's own swing is judged after it.
    ignored_checks = tuple(check.name for check in (LINE_NOISE, SUDDEN_STEP, EXTREME_AMPLITUDE, MUSCLE))

    def compute(self, recordings: Mapping[str, Screened], options: ErpOptions) -> ErpResult:
        require_default_profile(options)
        by_key = condition_names(
            [marker for its in recordings.values() for marker in event_markers(its.recording)], options
        )
        markers = {
            name: [marker for marker in event_markers(its.recording) if marker_key(marker.text) in by_key]
            for name, its in recordings.items()
        }
        if not any(markers.values()):
            raise no_markers_error(recordings.values())
        first = next(iter(recordings.values()))
        if not first.used_sites:
            raise InionError(f"Every site is bad. {why_nothing_is_valid(first)}", "no_signal")
        times_s = _times_s(first, options, sum(map(len, markers.values())))
        band_hz = first.options.filter or _FILTER_HZ

        trials, pieces = [], []
        for name, screened in recordings.items():
            onsets_s = [_onset_s(marker, screened.recording, options) for marker in markers[name]]
            epochs = cut_epochs(screened, onsets_s, times_s, band_hz)
            pieces.append(epochs.data_uv)
            for marker, reason in zip(markers[name], epochs.reasons, strict=True):
                condition = by_key[marker_key(marker.text)]
                trials.append(
                    EvokedTrial(
                        onset_s=marker.onset_s, condition=condition, valid=not reason, reason=reason, recording=name
                    )
                )
        data_uv = np.concatenate(pieces)
        too_large = np.ptp(data_uv, axis=-1) > options.peak_to_peak_uv
        noisy = _noisy_sites(too_large[[trial.valid for trial in trials]], first)
        sites = [name for name in first.used_sites if name not in noisy]
        columns = [first.used_sites.index(name) for name in sites]
        for at in np.flatnonzero(too_large[:, columns].any(axis=1)):
            trials[at] = trials[at].model_copy(update={"valid": False, "reason": "peak_to_peak"})
        if not any(trial.valid for trial in trials):
            raise InionError(
                f"All {len(trials):,} trials were rejected. If the signal is sound but large, raise --peak-to-peak-uv. "
                "`--workflow quality` shows what is wrong with it.",
                "no_signal",
            )
        timing = _timing(recordings, markers, options)
        return self._result(recordings, options, trials, data_uv[:, columns], sites, noisy, times_s, timing)

    def _result(
        self,
        recordings: Mapping[str, Screened],
        options: ErpOptions,
        trials: Sequence[EvokedTrial],
        data_uv: Floats,
        sites: list[str],
        noisy: list[str],
        times_s: Floats,
        timing: KnownTiming,
    ) -> ErpResult:
        names = ordered_conditions((trial.condition for trial in trials), options)
        totals = {name: sum(trial.condition == name for trial in trials) for name in names}
        kept = {name: [at for at, each in enumerate(trials) if each.valid and each.condition == name] for name in names}
        epochs_uv = {name: data_uv[its] for name, its in kept.items()}
        runs_of = {name: np.array([trials[at].recording for at in its]) for name, its in kept.items()}
        testable = [name for name in names[1:] if min(len(kept[name]), len(kept[names[0]])) > 1]
        windows = [compute.amplitudes(epochs_uv, window_s, sites, times_s) for window_s in _windows_s(options, times_s)]
        erp = Evoked(
            times_s=times_s.tolist(),
            conditions={name: compute.average(its, totals[name] - len(its), sites) for name, its in epochs_uv.items()},
            differences=[compute.difference((name, names[0]), epochs_uv, runs_of, sites, times_s) for name in testable],
            amplitudes=[each for amplitudes, _ in windows for each in amplitudes],
            sites=sites,
            filter_hz=options.filter or _FILTER_HZ,
            most_peak_to_peak_uv=options.peak_to_peak_uv,
            marker_timing=timing,
        )
        # Without --condition, a remark such as "start" is a condition too, and must not spoil the grade.
        graded = [name for name in names if totals[name] >= (1 if options.condition else _TRIALS_NEEDED[0])] or names
        valid_count = sum(trial.valid for trial in trials)
        grades = [
            by_count(valid_count, len(trials), "trials", (0.4 * len(trials), 0.7 * len(trials))),
            *(by_count(len(kept[name]), totals[name], f"trials of {name}", _TRIALS_NEEDED) for name in graded),
        ]
        if noisy:
            grades.append(by_bad_sites(noisy, len(sites) + len(noisy)))
        return self.finish(
            {name: describe_part(screened) for name, screened in recordings.items()},
            options,
            _notices(erp, noisy, len(trials) - valid_count, len(trials)),
            grades,
            erp=erp,
            contrasts=[each for _, contrasts in windows for each in contrasts],
            trials=trials,
        )

    def describe(self, result: ErpResult) -> Description:
        return describe(result)

    def figures(self, result: ErpResult, recordings: Mapping[str, Screened]) -> Iterable[Chart]:
        from inion.workflows.erp.figure import averages_figure, differences_figure

        yield Chart("erp", "Each condition's average, with its 95% interval.", lambda: averages_figure(result.erp))
        caption = "Differences, with their 95% intervals. Bars mark where one is significant."
        yield Chart("differences", caption, lambda: differences_figure(result.erp))


def _times_s(first: Screened, options: ErpOptions, trial_count: int) -> Floats:
    start_s, end_s = options.span or _SPAN_S
    rate_hz = first.recording.rate_hz
    if not 2 / rate_hz <= end_s - start_s <= _LONGEST_EPOCH_S:
        raise InionError(f"An epoch lasts from three samples to {_LONGEST_EPOCH_S} s, and --span is in seconds.")
    if trial_count * len(first.used_sites) * (end_s - start_s) * rate_hz > _MOST_VALUES:
        raise InionError("These epochs need over 2 GB. Choose fewer --sites, or a shorter --span.", "too_large")
    return np.arange(round(start_s * rate_hz), round(end_s * rate_hz) + 1) / rate_hz


def _windows_s(options: ErpOptions, times_s: Floats) -> list[Range]:
    def fits(window_s: Range) -> bool:
        step_s = times_s[1] - times_s[0]
        inside = times_s[0] - step_s <= window_s[0] and window_s[1] <= times_s[-1] + step_s
        return inside and bool(((times_s >= window_s[0]) & (times_s <= window_s[1])).any())

    if outside := [window_s for window_s in options.amplitude_window if not fits(window_s)]:
        raise InionError("The amplitude window {:g}-{:g} s does not lie in the epoch.".format(*outside[0]))
    return list(options.amplitude_window or filter(fits, _WINDOWS_S))


def _delay_s(recording: Recording, options: ErpOptions) -> float | None:
    return recording.marker_delay_s if options.marker_delay_ms is None else options.marker_delay_ms / 1000


def _onset_s(marker: Marker, recording: Recording, options: ErpOptions) -> float:
    return marker.onset_s + (0 if marker.text == _TRIGGER else _delay_s(recording, options) or 0)


def _timing(
    recordings: Mapping[str, Screened], markers: Mapping[str, list[Marker]], options: ErpOptions
) -> KnownTiming:
    """Over several recordings, the mean delay and the largest jitter, if each has one."""
    delays_s = [_delay_s(each.recording, options) for each in recordings.values()]
    jitters_s = [each.recording.marker_jitter_s for each in recordings.values()]
    return KnownTiming(
        delay_s=None if None in delays_s else float(np.mean(np.array(delays_s))),
        jitter_s=None if None in jitters_s else float(np.max(np.array(jitters_s))),
        from_trigger=all(marker.text == _TRIGGER for its in markers.values() for marker in its),
    )


def _noisy_sites(too_large: np.ndarray, screened: Screened) -> list[str]:
    """Sites that would cost too many trials by themselves. Where all would, the fault is not the sites'."""
    shares = too_large.sum(axis=0) / max(len(too_large), 1)
    noisy = [name for name, share in zip(screened.used_sites, shares, strict=True) if share > BAD_CHANNEL_SHARE]
    return [] if noisy == screened.used_sites else [name for name in noisy if name not in screened.options.keep]


def _notices(erp: Evoked, noisy: list[str], rejected_count: int, count: int) -> list[Notice]:
    notices = []
    if noisy:
        finding = (
            f"{listed(noisy)} swung by over {erp.most_peak_to_peak_uv:g} µV in more than {BAD_CHANNEL_SHARE:.0%} of "
            f"the trials, and {'was' if len(noisy) == 1 else 'were'} left out."
        )
        notices.append(
            Notice("sites_left_out", finding, tuple(noisy), "blinks, or poor contact", "reseat the electrode")
        )
    if rejected_count:
        notices.append(Notice("trials_excluded", f"{rejected_count:,} of {count:,} trials were rejected."))
    if few := [name for name, each in erp.conditions.items() if each.trial_count < _TRIALS_NEEDED[1]]:
        finding = (
            f"Fewer than {_TRIALS_NEEDED[1]} trials of {listed(few)} were kept, which is too few for a clear average."
        )
        notices.append(
            Notice("few_trials", finding, remedy="record more trials, or choose the conditions with --condition")
        )
    return notices


WORKFLOW = ErpWorkflow()
