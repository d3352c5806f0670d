"""Band powers by window, by block and by condition, and each condition against the baseline."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from inion.analysis.conditions import ConditionSpan, Contrast, interval_around
from inion.analysis.options import TOP_HZ, WindowOptions
from inion.dsp import segment_psd
from inion.measures.alpha import EPSILON
from inion.measures.aperiodic import SpectrumFit, fit_spectrum
from inion.measures.bands import band_power
from inion.measures.statistics import block_half_widths
from inion.measures.uncertainty import independent_windows
from inion.measures.windows import valid_windows
from inion.quality.screening import Screened
from inion.quality.seconds import Mask, Starts
from inion.recording.model import Floats
from inion.workflows.conditions.result import ConditionSummary

_BATCH = 256


@dataclass(frozen=True, eq=False)
class MeasuredBlock:
    recording: str
    condition: str
    start_s: float
    end_s: float
    window_starts_s: Floats
    valid: Mask
    # Valid windows × sites × bands.
    log_power: Floats
    # The sum over valid windows of the sites' mean, on `common_freqs_hz`.
    psd_sum: Floats
    independent_windows: float

    @property
    def median_log_power(self) -> Floats:
        """Sites × bands."""
        return np.median(self.log_power, axis=0)


def measure_names(options: WindowOptions) -> list[str]:
    return [f"log_{band}_power" for band in options.bands_hz]


def common_freqs_hz(options: WindowOptions) -> Floats:
    """Recordings at different rates have almost the same bins, and are put on these."""
    return np.arange(int(np.ceil(TOP_HZ * options.window_s)) + 1) / options.window_s


def measure_block(name: str, screened: Screened, block: ConditionSpan, options: WindowOptions) -> MeasuredBlock:
    rate_hz, rows = screened.recording.rate_hz, screened.rows(screened.used_sites)
    length, step = round(options.window_s * rate_hz), round(options.step_s * rate_hz)
    starts: Starts = np.arange(block.start, block.stop - length + 1, step)
    valid = valid_windows(screened, starts, length)
    used = starts[valid]
    freqs_hz = np.arange(int(np.ceil(TOP_HZ * length / rate_hz)) + 1) * rate_hz / length
    bands_hz = screened.options.bands_hz.values()
    log_power, psd_sum = np.empty((len(used), len(rows), len(bands_hz))), np.zeros(len(freqs_hz))
    for at in range(0, len(used), _BATCH):
        batch, bins = used[at : at + _BATCH], slice(0, len(freqs_hz))
        psd = segment_psd(screened.signal_uv, rate_hz, batch, length, detrend="linear", bins=bins)[rows]
        powers_uv2 = np.array([band_power(freqs_hz, psd, *edges) for edges in bands_hz])
        log_power[at : at + _BATCH] = np.log10(powers_uv2.T + EPSILON)
        psd_sum += psd.mean(axis=0).sum(axis=0)
    return MeasuredBlock(
        recording=name,
        condition=block.condition,
        start_s=block.start / rate_hz,
        end_s=block.stop / rate_hz,
        window_starts_s=starts / rate_hz,
        valid=valid,
        log_power=log_power,
        psd_sum=np.interp(common_freqs_hz(options), freqs_hz, psd_sum),
        independent_windows=independent_windows(used, length) if len(used) else 0.0,
    )


def summarise(name: str, blocks: Sequence[MeasuredBlock], sites: list[str], options: WindowOptions) -> ConditionSummary:
    valid_blocks = [block for block in blocks if block.valid.any()]
    valid_count = sum(int(block.valid.sum()) for block in blocks)
    measures = by_channel = band_power_uv2 = psd = None
    fit = SpectrumFit()
    if valid_blocks:
        by_site = np.mean([block.median_log_power for block in valid_blocks], axis=0)
        names = measure_names(options)
        measures = dict(zip(names, by_site.mean(axis=0).tolist(), strict=True))
        by_channel = {
            site: dict(zip(names, row, strict=True)) for site, row in zip(sites, by_site.tolist(), strict=True)
        }
        band_power_uv2 = {band: 10**value for band, value in zip(options.bands_hz, measures.values(), strict=True)}
        psd = np.sum([block.psd_sum for block in valid_blocks], axis=0) / valid_count
        segments = sum(block.independent_windows for block in valid_blocks)
        fit = fit_spectrum(common_freqs_hz(options), psd, segments, options.filter)
    return ConditionSummary(
        name=name,
        block_count=len(blocks),
        valid_window_count=valid_count,
        window_count=sum(len(block.valid) for block in blocks),
        valid_block_count=len(valid_blocks),
        measures=measures,
        by_channel=by_channel,
        band_power_uv2=band_power_uv2,
        psd_uv2_per_hz=None if psd is None else psd.tolist(),
        iaf_hz=fit.iaf_hz,
        aperiodic_exponent=fit.exponent,
        aperiodic_offset=fit.offset,
    )


def contrasts(blocks: Sequence[MeasuredBlock], condition: str, baseline: str, names: list[str]) -> list[Contrast]:
    """One for each measure, or none if either condition has no valid block."""
    pair = [block for block in blocks if block.condition in (condition, baseline) and block.valid.any()]
    is_condition = np.array([block.condition == condition for block in pair])
    if is_condition.all() or not is_condition.any():
        return []
    values = np.array([block.median_log_power.mean(axis=0) for block in pair])
    weights = np.where(is_condition, 1 / is_condition.sum(), -1 / (~is_condition).sum())
    runs = np.unique([block.recording for block in pair], return_inverse=True)[1]
    centres_s = np.array([(block.start_s + block.end_s) / 2 for block in pair])
    half_widths = block_half_widths(values, is_condition, runs, centres_s, weights)
    differences = values[is_condition].mean(axis=0) - values[~is_condition].mean(axis=0)
    return [
        Contrast(
            condition=condition,
            baseline=baseline,
            measure=name,
            difference=difference,
            interval_95=interval_around(difference, None if half_widths is None else float(half_widths[at])),
        )
        for at, (name, difference) in enumerate(zip(names, differences.tolist(), strict=True))
    ]
