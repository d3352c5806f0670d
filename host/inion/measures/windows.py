"""A clean signal cut into windows, with the alpha features of those that are valid."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from inion.analysis.clean_signal import CleanSignal
from inion.analysis.options import WindowOptions
from inion.measures.alpha import EPSILON, LEAST_WINDOWS, AlphaFeatures, peaks_are_usual, window_features
from inion.measures.bands import number
from inion.measures.uncertainty import Spread
from inion.notice import Notice
from inion.quality.grade import GradeReason, NothingToMeasure, by_count
from inion.quality.grid import places
from inion.quality.seconds import Mask, Starts
from inion.recording.model import Floats
from inion.results.model import Headline, MeasureRow, QualityResult, ResultModel

FEW_WINDOWS = 12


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
    # The median over valid windows at each site.
    log_alpha_power_by_channel: dict[str, float] = {}
    # How the windows were measured, for Methods.
    methods: str = ""

    @property
    def is_steady(self) -> bool:
        """Whether the windows differ by no more than the noise of the estimate."""
        return self.spread is not None and not self.spread.exceeds_noise

    def measures(self, condition: str = "") -> list[MeasureRow]:
        by_channel = self.log_alpha_power_by_channel or {"": math.log10(self.median_alpha_power + EPSILON)}
        values = [("log_alpha_power", value, channel) for channel, value in by_channel.items()]
        values += [("alpha_peak_hz", self.median_alpha_peak_hz, "")]
        values += [("alpha_asymmetry", self.mean_asymmetry_right_minus_left, "")]
        return [
            MeasureRow(measure, value, channel, condition, self.valid_window_count)
            for measure, value, channel in values
            if value is not None
        ]


class WindowedResult(QualityResult):
    posterior: Posterior

    def measures(self) -> list[MeasureRow]:
        return self.posterior.measures()

    def headline(self) -> Headline:
        names = ("window_count", "valid_window_count", "median_alpha_power", "median_alpha_peak_hz")
        return super().headline() | {name: getattr(self.posterior, name) for name in names}


@dataclass(frozen=True, eq=False)
class AlphaWindows:
    signal: CleanSignal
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
        return peak_hz if peaks_are_usual(peak_hz) else np.full(len(peak_hz), np.nan)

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
        window_places = places(self.starts, self.signal.segments, self.signal.rate_hz)
        return (
            {"trial": trial, "start_sec": start_s, "valid": valid, **(next(figures) if valid else nulls)}
            for (trial, start_s), valid in zip(window_places, self.valid.tolist(), strict=True)
        )

    @property
    def grade(self) -> GradeReason:
        counts = self.summary.valid_window_count, self.summary.window_count
        return by_count(*counts, "windows", (2 * LEAST_WINDOWS, FEW_WINDOWS))

    def steadiness_notices(self, classes: str) -> list[Notice]:
        """For a workflow that sorts the windows into `classes`."""
        if not self.summary.is_steady:
            return []
        finding = (
            "Alpha power is steady: its spread between windows is no more than estimation noise, so no window is "
            f"labelled {classes}."
        )
        return [Notice("steady_alpha", finding, in_doubt=False)]


def valid_windows(signal: CleanSignal, starts: Starts, length: int) -> Mask:
    """Which windows hold enough kept samples."""
    if not len(starts):
        return np.zeros(0, bool)
    dropped = starts[0] + np.flatnonzero(~signal.kept[starts[0] : starts[-1] + length])
    kept_counts = length - (np.searchsorted(dropped, starts + length) - np.searchsorted(dropped, starts))
    return kept_counts >= signal.estimators.least_kept_share * length


def require_alpha(signal: CleanSignal, options: WindowOptions) -> None:
    if not signal.passes(*options.bands_hz["alpha"]):
        raise NothingToMeasure(f"The alpha band has been filtered away: {signal.pass_band_in_words()}.")


def cut_windows(signal: CleanSignal, options: WindowOptions) -> AlphaWindows:
    require_alpha(signal, options)
    rate_hz, alpha_hz, estimators = signal.rate_hz, options.bands_hz["alpha"], signal.estimators
    length = round(options.window_s * rate_hz)
    starts = signal.window_starts(length, round(options.step_s * rate_hz))
    if not len(starts):
        longest_s = max(segment.stop - segment.start for segment in signal.segments) / rate_hz
        raise NothingToMeasure(
            f"{longest_s:g} s is shorter than one {options.window_s:g} s window. Choose a shorter --window-s."
        )
    valid = valid_windows(signal, starts, length)
    used = starts[valid]
    if len(used) < LEAST_WINDOWS:
        raise NothingToMeasure(f"There are fewer than {LEAST_WINDOWS} valid windows ({len(used)} of {len(starts)}).")

    features = window_features(
        signal.data_uv, signal.channels, rate_hz, used, length, estimators, alpha_hz, signal.pass_band_hz
    )
    review = estimators.review_windows(signal, used, length, features, alpha_hz)
    peaks_hz = review.peak_hz[~np.isnan(review.peak_hz)] if peaks_are_usual(review.peak_hz) else np.zeros(0)
    by_site = np.log10(np.median(features.site_power_uv2, axis=1) + EPSILON)
    summary = Posterior(
        channels=list(signal.channels),
        left_out=signal.sites_left_out,
        window_count=len(starts),
        valid_window_count=len(used),
        excluded_window_count=len(starts) - len(used),
        median_alpha_power=float(np.median(features.power_uv2)),
        median_alpha_peak_hz=float(np.median(peaks_hz)) if len(peaks_hz) else None,
        mean_alpha_peak_hz=float(peaks_hz.mean()) if len(peaks_hz) else None,
        mean_asymmetry_right_minus_left=number(features.asymmetry.mean()),
        spread=review.spread,
        log_alpha_power_by_channel=dict(zip(signal.channels, by_site.tolist(), strict=True)),
        methods=_methods(signal, options),
    )
    notices = _summary_notices(summary) + review.notices
    return AlphaWindows(signal, starts, length, valid, features._replace(peak_hz=review.peak_hz), summary, notices)


def _methods(signal: CleanSignal, options: WindowOptions) -> str:
    least_share = signal.estimators.least_kept_share
    share = "all" if least_share == 1 else f"at least {least_share:.0%} of"
    alpha = "{:g}-{:g} Hz".format(*options.bands_hz["alpha"])
    return (
        f"Windows of {options.window_s:g} s, {options.step_s:g} s apart, were valid when {share} their samples were "
        f"kept. Alpha power is the {alpha} integral of one Hann periodogram, averaged over the sites; "
        f"asymmetry is (R − L) / (R + L). {signal.estimators.peak_rule}"
    )


def _summary_notices(summary: Posterior) -> list[Notice]:
    notices = []
    if excluded := summary.excluded_window_count:
        finding = f"{excluded:,} of {summary.window_count:,} windows were excluded by the quality checks."
        notices.append(Notice("windows_excluded", finding, in_doubt=False))
    if (count := summary.valid_window_count) < FEW_WINDOWS:
        finding = f"Only {count} windows are valid, so medians and thirds are unstable. Record for longer."
        notices.append(Notice("few_windows", finding))
    if summary.left_out:
        has_asymmetry = summary.mean_asymmetry_right_minus_left is not None
        asymmetry = "Asymmetry leaves out its mirror" if has_asymmetry else "Asymmetry is not given"
        finding = f"Posterior alpha leaves out {', '.join(summary.left_out)} as bad. {asymmetry}."
        notices.append(Notice("sites_left_out", finding, tuple(summary.left_out), in_doubt=False))
    return notices
