"""A screened recording cut into windows, with the alpha features of those that are valid."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from inion.analysis.options import WindowOptions
from inion.errors import InionError
from inion.measures.alpha import EPSILON, LEAST_WINDOWS, AlphaFeatures, window_features
from inion.measures.aperiodic import fit_spectrum, outside_band_notices
from inion.measures.bands import alpha_peak, number
from inion.measures.uncertainty import Spread, independent_windows, spread
from inion.notice import Notice
from inion.quality.grade import GradeReason, by_count
from inion.quality.notices import why_nothing_is_valid
from inion.quality.screening import Screened
from inion.quality.seconds import Mask, Starts
from inion.recording.model import Floats
from inion.results.model import Headline, MeasureRow, QualityResult, ResultModel

FEW_WINDOWS = 12
# Fewer peaks than this say more about chance than about the recording.
_LEAST_PEAK_SHARE = 0.25
_BATCH = 256


class WindowRow(ResultModel):
    """Every figure of an excluded window is null. In a batch, `start_sec` counts from the start of its trial."""

    trial: int | None
    start_sec: float
    valid: bool
    posterior_alpha_power: float | None
    posterior_log_alpha_power: float | None
    alpha_peak_hz: float | None
    alpha_asymmetry_right_minus_left: float | None


class Posterior(ResultModel):
    channels: list[str]
    left_out: list[str]
    window_count: int
    valid_window_count: int
    excluded_window_count: int
    median_alpha_power: float
    median_alpha_peak_hz: float | None
    mean_alpha_peak_hz: float | None
    mean_asymmetry_right_minus_left: float | None
    spread: Spread | None

    def measures(self, condition: str = "") -> list[MeasureRow]:
        values = {
            "log_alpha_power": math.log10(self.median_alpha_power + EPSILON),
            "alpha_peak_hz": self.median_alpha_peak_hz,
            "alpha_asymmetry": self.mean_asymmetry_right_minus_left,
        }
        return [MeasureRow(name, value, condition=condition) for name, value in values.items() if value is not None]


class WindowedResult(QualityResult):
    posterior: Posterior

    def measures(self) -> list[MeasureRow]:
        return self.posterior.measures()

    def headline(self) -> Headline:
        names = ("window_count", "valid_window_count", "median_alpha_power", "median_alpha_peak_hz")
        return super().headline() | {name: getattr(self.posterior, name) for name in names}


@dataclass(frozen=True, eq=False)
class AlphaWindows:
    screened: Screened
    starts: Starts
    length: int
    valid: Mask
    # Of the valid windows only.
    features: AlphaFeatures
    summary: Posterior
    notices: list[Notice]

    @property
    def usual_peak_hz(self) -> Floats:
        """The peaks that may enter a score or a comparison: none, if only a few windows have one."""
        peak_hz = self.features.peak_hz
        return peak_hz if _peaks_are_usual(peak_hz) else np.full(len(peak_hz), np.nan)

    def rows(self, **columns: Floats | list[Any]) -> Iterator[dict[str, Any]]:
        """One row a window, from columns that have a value for each valid one."""
        columns = {
            "posterior_alpha_power": self.features.power_uv2,
            "posterior_log_alpha_power": self.features.log_power,
            "alpha_peak_hz": self.features.peak_hz,
            "alpha_asymmetry_right_minus_left": self.features.asymmetry,
        } | columns
        lists = [
            values if isinstance(values, list) else np.where(np.isnan(values), np.array(None), values).tolist()
            for values in columns.values()
        ]
        figures = (dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True))
        nulls = dict.fromkeys(columns)
        return (
            {"trial": trial, "start_sec": start_s, "valid": valid, **(next(figures) if valid else nulls)}
            for (trial, start_s), valid in zip(self.screened.place(self.starts), self.valid.tolist(), strict=True)
        )

    @property
    def grade(self) -> GradeReason:
        counts = self.summary.valid_window_count, self.summary.window_count
        return by_count(*counts, "windows", (2 * LEAST_WINDOWS, FEW_WINDOWS))

    def steadiness_notices(self, classes: str) -> list[Notice]:
        """For a workflow that sorts the windows into `classes`."""
        if self.summary.spread is None or self.summary.spread.exceeds_noise:
            return []
        finding = (
            "Alpha power is steady: its spread between windows is no more than estimation noise, so the "
            f"{classes} labels only rank noise."
        )
        return [Notice("steady_alpha", finding)]


def _peaks_are_usual(peak_hz: Floats) -> bool:
    return int(np.count_nonzero(~np.isnan(peak_hz))) >= max(LEAST_WINDOWS, _LEAST_PEAK_SHARE * len(peak_hz))


def valid_windows(screened: Screened, starts: Starts, length: int) -> Mask:
    """Which windows hold enough kept samples."""
    dropped = np.flatnonzero(~screened.kept)
    kept_counts = length - (np.searchsorted(dropped, starts + length) - np.searchsorted(dropped, starts))
    return kept_counts >= screened.profile.least_kept_share * length


def cut_windows(screened: Screened, options: WindowOptions) -> AlphaWindows:
    rate_hz, trials = screened.recording.rate_hz, screened.judged.trials
    length, step = round(options.window_s * rate_hz), round(options.step_s * rate_hz)
    starts = np.concatenate([np.arange(first, last - length + 1, step) for _, first, last in trials])
    valid = valid_windows(screened, starts, length)
    sites, alpha_hz = screened.used_sites, screened.options.bands_hz["alpha"]
    left_out = [name for name in screened.sites if name not in sites]
    if not len(starts):
        raise InionError(
            f"{trials[0][2] / rate_hz:g} s is shorter than one {options.window_s:g} s window. "
            "Choose a shorter --window-s.",
            "too_short",
        )
    if not sites:
        raise InionError(f"Every posterior channel is bad. {why_nothing_is_valid(screened)}", "no_signal")
    if (count := int(valid.sum())) < LEAST_WINDOWS:
        raise InionError(
            f"Fewer than {LEAST_WINDOWS} valid windows ({count} of {len(starts)}). {why_nothing_is_valid(screened)}",
            "no_signal",
        )

    used = starts[valid]
    features, freqs_hz, mean_psd = _features_in_batches(screened, sites, used, length)
    notices = _count_notices(count, len(starts))
    found_spread = None
    if screened.profile.tests_against_chance:
        segments = independent_windows(used, length)
        if outside := outside_band_notices(fit_spectrum(freqs_hz, mean_psd, segments).iaf_hz, alpha_hz):
            features.peak_hz[:] = np.nan
            notices += outside
        elif np.isnan(alpha_peak(freqs_hz, mean_psd, segments, alpha_hz)):
            features.peak_hz[:] = np.nan
            finding = "No alpha peak stands above the 1/f background, so no peak frequency is given."
            notices.append(Notice("no_alpha_peak", finding))
        elif not _peaks_are_usual(features.peak_hz):
            finding = (
                f"Alpha is weak: it has a peak in only {np.count_nonzero(~np.isnan(features.peak_hz))} of {count} "
                "windows, so no peak frequency is given for the recording."
            )
            notices.append(Notice("weak_alpha_peak", finding))
        if left_out:
            mirrors = "Asymmetry is not given" if np.isnan(features.asymmetry[0]) else "Asymmetry leaves out its mirror"
            if own := [name for name in left_out if name in screened.left_out]:
                finding = f"Posterior alpha leaves out {', '.join(own)} as bad. {mirrors}."
                notices.append(Notice("sites_left_out", finding, tuple(own)))
        found_spread = spread(
            screened.signal_uv, screened.rows(sites), rate_hz, used, length, features.log_power, alpha_hz
        )
    peaks_hz = features.peak_hz[~np.isnan(features.peak_hz)]
    if not _peaks_are_usual(features.peak_hz):
        peaks_hz = peaks_hz[:0]
    summary = Posterior(
        channels=sites,
        left_out=left_out,
        window_count=len(starts),
        valid_window_count=count,
        excluded_window_count=len(starts) - count,
        median_alpha_power=float(np.median(features.power_uv2)),
        median_alpha_peak_hz=float(np.median(peaks_hz)) if len(peaks_hz) else None,
        mean_alpha_peak_hz=float(peaks_hz.mean()) if len(peaks_hz) else None,
        mean_asymmetry_right_minus_left=number(features.asymmetry.mean()),
        spread=found_spread,
    )
    return AlphaWindows(screened, starts, length, valid, features, summary, notices)


def _features_in_batches(
    screened: Screened, sites: list[str], starts: Starts, length: int
) -> tuple[AlphaFeatures, Floats, Floats]:
    """The features of each window, and the frequencies and values of the windows' mean spectrum."""
    parts, total, freqs_hz = [], np.float64(0), np.zeros(0)
    for at in range(0, len(starts), _BATCH):
        part, freqs_hz, spectra = window_features(
            screened.signal_uv,
            screened.recording.signal,
            sites,
            starts[at : at + _BATCH],
            length,
            screened.profile,
            screened.options.bands_hz["alpha"],
        )
        parts.append(part)
        total = total + spectra.sum(axis=0)
    return AlphaFeatures(*map(np.concatenate, zip(*parts, strict=True))), freqs_hz, np.asarray(total) / len(starts)


def _count_notices(valid_count: int, count: int) -> list[Notice]:
    notices = []
    if valid_count < count:
        finding = f"{count - valid_count:,} of {count:,} windows were excluded by the quality checks."
        notices.append(Notice("windows_excluded", finding))
    if valid_count < FEW_WINDOWS:
        finding = f"Only {valid_count} windows are valid, so medians and thirds are unstable. Record for longer."
        notices.append(Notice("few_windows", finding))
    return notices
