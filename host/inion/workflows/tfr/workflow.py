from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from inion.analysis.clean_signal import CleanSignal
from inion.analysis.epochs import (
    CHECKS_IGNORED_FOR_EPOCHS,
    LONGEST_EPOCH_S,
    EpochOptions,
    cut_epochs,
    epoch_grades,
    epoch_notices,
    find_swinging_sites,
)
from inion.analysis.option_values import Range, range_within
from inion.analysis.options import option
from inion.errors import InionError
from inion.measures.spectra import filtered_away_notices
from inion.measures.statistics import estimate
from inion.notice import Notice
from inion.quality.grade import NothingToMeasure
from inion.results.across_people import ConditionWaves, PeoplesWaves, Waves
from inion.results.description import Chart, Description
from inion.results.measured import Measured
from inion.workflows.tfr import compute
from inion.workflows.tfr.result import PowerChange, PowerDifferenceMap, TfrResult, TimeFrequency
from inion.workflows.tfr.wording import describe, describe_group
from inion.workflows.workflow import Workflow

# Below this, a wavelet of f / 2 cycles is under two cycles long.
_LOWEST_HZ = 4
_DEFAULT_BANDS = ("theta", "alpha", "beta")
_SPAN_S, _BASELINE_S, _WINDOW_S = (-2.0, 4.0), (-1.5, -0.5), (0.5, 3.5)


@dataclass(frozen=True)
class TfrOptions(EpochOptions):
    baseline_span: Range | None = option(
        None,
        "Seconds from the marker that power is measured against. Default: -1.5,-0.5.",
        range_within(-LONGEST_EPOCH_S, LONGEST_EPOCH_S, "A baseline span, in seconds from the marker,", "-1.5,-0.5"),
        "START,END",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        start_s, end_s = self.shown_span_s
        for flag, spans_s in (("--baseline-span", [self.baseline_span_s]), ("--amplitude-window", self.windows_s)):
            for first_s, last_s in spans_s:
                if not (start_s <= first_s and last_s <= end_s and last_s - first_s >= compute.STEP_S):
                    raise InionError(
                        f"{first_s:g} to {last_s:g} s must last {compute.STEP_S:g} s or more, and lie in the span of "
                        f"{start_s:g} to {end_s:g} s. Set {flag} or --span."
                    )
        if too_low := [name for name, (low_hz, _) in self.measured_bands_hz.items() if low_hz < _LOWEST_HZ]:
            raise InionError(f"The wavelets start at {_LOWEST_HZ} Hz, so they cannot measure the {too_low[0]} band.")

    @property
    def shown_span_s(self) -> Range:
        return self.span or _SPAN_S

    @property
    def baseline_span_s(self) -> Range:
        return self.baseline_span or _BASELINE_S

    @property
    def windows_s(self) -> tuple[Range, ...]:
        return self.amplitude_window or ((_WINDOW_S[0], min(_WINDOW_S[1], self.shown_span_s[1])),)

    @property
    def measured_bands_hz(self) -> dict[str, Range]:
        """Theta, alpha and beta, and any band that --band names."""
        return {name: edges for name, edges in self.bands_hz.items() if name in (*_DEFAULT_BANDS, *dict(self.band))}

    @property
    def top_hz(self) -> float:
        return max(high_hz for _, high_hz in self.measured_bands_hz.values())

    @property
    def epoch_band_hz(self) -> Range:
        return self.filter or (1.0, min(self.top_hz + 5, 45.0))

    @property
    def epoch_span_s(self) -> Range:
        """An epoch reaches as far as the wavelets at its two ends do."""
        return self.shown_span_s[0] - compute.WAVELET_REACH_S, self.shown_span_s[1] + compute.WAVELET_REACH_S


class TfrWorkflow(Workflow[TfrOptions, TfrResult]):
    name = "tfr"
    title = "Power over time and frequency"
    summary = "How power changes around markers, against a baseline before them."
    options = TfrOptions
    result = TfrResult
    pools = True
    main_measure = "alpha_change_db"
    ignored_checks = CHECKS_IGNORED_FOR_EPOCHS
    group_part = TimeFrequency

    def find_bad_sites(self, signals: Iterable[CleanSignal], options: TfrOptions) -> Notice | None:
        return find_swinging_sites(signals, options)

    def measure(self, signals: Sequence[CleanSignal], options: TfrOptions) -> Measured:
        wanted_hz = options.measured_bands_hz
        bands_hz = {name: edges for name, edges in wanted_hz.items() if all(each.passes(*edges) for each in signals)}
        if not bands_hz:
            raise NothingToMeasure(f"Every band has been filtered away: {signals[0].pass_band_in_words()}.")
        regions = {
            _measure_name(band, window_s, len(options.windows_s)): (edges_hz, window_s)
            for window_s in options.windows_s
            for band, edges_hz in bands_hz.items()
        }
        epochs = cut_epochs(signals, options)
        freqs_hz = np.arange(_LOWEST_HZ, np.floor(options.top_hz) + 1.0)
        grid = compute.Grid.of(epochs.times_s, options.shown_span_s, freqs_hz, options.baseline_span_s, regions)
        power, sites = compute.power_at_sites(epochs, grid, signals[0].rate_hz), epochs.sites
        if options.site_contrast:
            power, sites = compute.first_less_second(power), ("-".join(sites),)
        tfr = TimeFrequency(
            times_s=grid.in_columns(grid.times_s).round(6).tolist(),
            freqs_hz=freqs_hz.tolist(),
            sites=list(sites),
            baseline_span_s=options.baseline_span_s,
            bands_hz={measure: band_hz for measure, (band_hz, _) in regions.items()},
            windows_s={measure: window_s for measure, (_, window_s) in regions.items()},
            conditions=compute.condition_maps(epochs, power, grid, sites),
            differences=[],
            changes=compute.band_changes(power, sites),
            most_peak_to_peak_uv=epochs.limit_uv,
            marker_timing=epochs.timing,
        )
        fields = {
            "tfr": tfr,
            "factors": epochs.factors,
            "contrasts": compute.band_contrasts(power, epochs.conditions[0]),
            "trials": epochs.trials_with(power.trials_db),
        }
        notices = epoch_notices(epochs) + filtered_away_notices(signals, wanted_hz)
        return Measured(fields, notices, epoch_grades(epochs, options), used_markers=epochs.markers)

    def describe(self, result: TfrResult) -> Description:
        return describe(result)

    def figures(self, result: TfrResult, signals: Sequence[CleanSignal]) -> Iterable[Chart]:
        return self.group_figures(result.tfr)

    def waves(self, result: TfrResult) -> Waves:
        tfr = result.tfr
        conditions = {
            name: ConditionWaves(
                np.array([each.change_db[site] for site in tfr.sites]), each.trial_count, each.rejected_count
            )
            for name, each in tfr.conditions.items()
            if each.trial_count
        }
        return Waves(
            tfr.sites, np.array(tfr.times_s), conditions, tfr.model_copy(update={"conditions": {}, "changes": []})
        )

    def across_people(self, waves: PeoplesWaves) -> TimeFrequency:
        conditions = {
            name: PowerChange(
                trial_count=average.trial_count,
                rejected_count=average.rejected_count,
                people=len(average.values),
                change_db=compute.as_maps(average.values.mean(axis=0), waves.sites),
            )
            for name, average in waves.averages.items()
        }
        differences = [
            PowerDifferenceMap(
                condition=name, baseline=baseline, change_db=compute.as_maps(estimate(samples).value, waves.sites)
            )
            for name, baseline, samples in waves.contrasts
        ]
        limit_uv = max(settings.most_peak_to_peak_uv for settings in waves.settings)
        grand = {
            "sites": list(waves.sites),
            "conditions": conditions,
            "differences": differences,
            "most_peak_to_peak_uv": limit_uv,
        }
        return waves.settings[0].model_copy(update=grand)

    def describe_group(self, part: TimeFrequency) -> Description:
        return describe_group(part)

    def group_figures(self, part: TimeFrequency) -> Iterable[Chart]:
        from inion.workflows.tfr.figure import power_charts

        return power_charts(part)


def _measure_name(band: str, window_s: Range, window_count: int) -> str:
    window = f"_{1000 * window_s[0]:g}_{1000 * window_s[1]:g}ms" if window_count > 1 else ""
    return f"{band}_change_db{window}"


WORKFLOW = TfrWorkflow()
