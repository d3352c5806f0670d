"""A screened recording cut into windows, with the features of those that are valid."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from inion.analysis.bands import alpha_peak, number
from inion.analysis.features import Features, posterior_sites, window_features
from inion.analysis.montage import POSTERIOR
from inion.analysis.quality_gate import Mask, Starts
from inion.analysis.results import Posterior
from inion.analysis.screening import Screened
from inion.analysis.uncertainty import independent_windows, spread
from inion.analysis.verdict import why_nothing_is_valid
from inion.errors import InionError
from inion.recording.model import Floats

LEAST_WINDOWS = 3
FEW_WINDOWS = 12
_PUBLISHED_KEPT_SHARE = 0.8
# Fewer peaks than this say more about chance than about the recording.
_LEAST_PEAK_SHARE = 0.25
_BATCH = 256


@dataclass(frozen=True, eq=False)
class Windows:
    screened: Screened
    starts: Starts
    length: int
    valid: Mask
    # Of the valid windows only.
    features: Features
    summary: Posterior
    warnings: list[str]

    @property
    def usual_peak_hz(self) -> Floats:
        """The peaks that may enter a score or a comparison: none, if only a few windows have one."""
        peak_hz = self.features.peak_hz
        return peak_hz if _peaks_are_usual(peak_hz) else np.full(len(peak_hz), np.nan)

    def rows(self, **columns: Floats | list[Any]) -> list[dict[str, Any]]:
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
        return [
            {"trial": trial, "start_sec": start_s, "valid": valid, **(next(figures) if valid else nulls)}
            for (trial, start_s), valid in zip(self.screened.place(self.starts), self.valid.tolist(), strict=True)
        ]


def _peaks_are_usual(peak_hz: Floats) -> bool:
    return int(np.count_nonzero(~np.isnan(peak_hz))) >= max(LEAST_WINDOWS, _LEAST_PEAK_SHARE * len(peak_hz))


def cut_windows(screened: Screened, also_left_out: Collection[str] = ()) -> Windows:
    recording, options = screened.recording, screened.options
    length = round(options.window_s * recording.rate_hz)
    step = round(options.step_s * recording.rate_hz)
    starts = np.concatenate([np.arange(first, last - length + 1, step) for _, first, last in screened.trials])
    dropped = np.flatnonzero(~screened.kept)
    kept_counts = length - (np.searchsorted(dropped, starts + length) - np.searchsorted(dropped, starts))
    valid = kept_counts >= (_PUBLISHED_KEPT_SHARE * length if screened.published else length)
    left_out = [name for name in POSTERIOR if name in screened.left_out or name in also_left_out]
    sites = posterior_sites(left_out)
    if not len(starts):
        raise InionError(
            f"{screened.trials[0][2] / recording.rate_hz:g} s is shorter than one {options.window_s:g} s window. "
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

    used, parts, total, freqs_hz = starts[valid], [], np.float64(0), np.zeros(0)
    for at in range(0, count, _BATCH):
        part, freqs_hz, spectra = window_features(
            screened.signal_uv,
            recording.channels,
            recording.rate_hz,
            used[at : at + _BATCH],
            length,
            left_out=left_out,
            published=screened.published,
        )
        parts.append(part)
        total = total + spectra.sum(axis=0)
    features = Features(*map(np.concatenate, zip(*parts, strict=True)))

    warnings = []
    if count < len(starts):
        warnings.append(f"{len(starts) - count} of {len(starts)} windows were excluded by the quality checks.")
    if count < FEW_WINDOWS:
        warnings.append(f"Only {count} windows are valid, so medians and thirds are unstable. Record for longer.")
    found_spread = None
    if not screened.published:
        if np.isnan(alpha_peak(freqs_hz, np.asarray(total) / count, independent_windows(used, length))):
            features.peak_hz[:] = np.nan
            warnings.append("No alpha peak stands above the 1/f background, so no peak frequency is given.")
        elif not _peaks_are_usual(features.peak_hz):
            warnings.append(
                f"Alpha is weak: it has a peak in only {np.count_nonzero(~np.isnan(features.peak_hz))} of {count} "
                "windows, so the peak's frequency enters no score or comparison."
            )
        if left_out:
            mirrors = "Asymmetry is not given" if np.isnan(features.asymmetry[0]) else "Asymmetry leaves out its mirror"
            warnings.append(f"Posterior alpha leaves out {', '.join(left_out)} as bad. {mirrors}.")
        rows = [recording.channels.index(name) for name in sites]
        found_spread = spread(screened.signal_uv, rows, recording.rate_hz, used, length, features.log_power)
    peaks_hz = features.peak_hz[~np.isnan(features.peak_hz)]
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
    return Windows(screened, starts, length, valid, features, summary, warnings)


def steadiness_warning(windows: Windows, classes: str) -> list[str]:
    if windows.summary.spread is None or windows.summary.spread.exceeds_noise:
        return []
    return [
        "Alpha power is steady: its spread between windows is no more than estimation noise, so the "
        f"{classes} labels only rank noise."
    ]
