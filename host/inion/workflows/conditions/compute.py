"""Band powers by window, by block and by condition, and each condition against the baseline."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from inion.analysis.clean_signal import CleanSignal
from inion.analysis.conditions import EventSpan
from inion.analysis.options import TOP_HZ, WindowOptions
from inion.dsp import segment_psd
from inion.measures.alpha import EPSILON
from inion.measures.aperiodic import fit_spectrum
from inion.measures.bands import Band, band_power
from inion.measures.drift import block_half_widths
from inion.measures.uncertainty import independent_windows
from inion.measures.windows import valid_windows
from inion.quality.seconds import Mask
from inion.recording.model import Floats
from inion.results.contrast import Contrast, interval_around
from inion.workflows.conditions.result import BlockRow, BlockWindowRow, ConditionSummary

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
    # The sum over valid windows of the sites' mean, on the frequencies that all the recordings share.
    psd_sum: Floats
    independent_windows: float


class BandMeasures:
    """Measures blocks in the bands that no filter has taken from any of the signals."""

    def __init__(self, signals: Sequence[CleanSignal], options: WindowOptions) -> None:
        self._options, self._sites = options, signals[0].channels
        bands_hz = options.bands_hz.items()
        self._bands_hz = {name: edges for name, edges in bands_hz if all(each.passes(*edges) for each in signals)}
        self._names = [f"log_{band}_power" for band in self._bands_hz]
        self._site_weights = np.array(options.site_weights(len(self._sites)))
        lows_hz, highs_hz = zip(*(signal.pass_band_hz for signal in signals), strict=True)
        self._pass_band_hz: Band = max(lows_hz), min(highs_hz)
        # Recordings at different rates have almost the same bins, and are put on these.
        self.freqs_hz = np.arange(int(np.ceil(TOP_HZ * options.window_s)) + 1) / options.window_s

    def block(self, signal: CleanSignal, span: EventSpan) -> MeasuredBlock:
        rate_hz = signal.rate_hz
        length, step = round(self._options.window_s * rate_hz), round(self._options.step_s * rate_hz)
        starts = signal.window_starts(length, step, span.start, span.stop)
        valid = valid_windows(signal, starts, length)
        used = starts[valid]
        freqs_hz = np.arange(int(np.ceil(TOP_HZ * length / rate_hz)) + 1) * rate_hz / length
        log_power, psd_sum = np.empty((len(used), len(self._sites), len(self._names))), np.zeros(len(freqs_hz))
        for at in range(0, len(used), _BATCH):
            batch, bins = used[at : at + _BATCH], slice(0, len(freqs_hz))
            psd = segment_psd(signal.data_uv, rate_hz, batch, length, detrend="linear", bins=bins)
            powers_uv2 = np.array([band_power(freqs_hz, psd, *edges) for edges in self._bands_hz.values()])
            log_power[at : at + _BATCH] = np.log10(powers_uv2.T + EPSILON)
            psd_sum += psd.mean(axis=0).sum(axis=0)
        return MeasuredBlock(
            recording=signal.name,
            condition=span.event.condition,
            start_s=span.start / rate_hz,
            end_s=span.stop / rate_hz,
            window_starts_s=starts / rate_hz,
            valid=valid,
            log_power=log_power,
            psd_sum=np.interp(self.freqs_hz, freqs_hz, psd_sum),
            independent_windows=independent_windows(used, length) if len(used) else 0.0,
        )

    def summary(self, name: str, blocks: Sequence[MeasuredBlock]) -> ConditionSummary:
        valid_blocks = [block for block in blocks if block.valid.any()]
        valid_count = sum(int(block.valid.sum()) for block in blocks)
        summary = ConditionSummary(
            name=name,
            block_count=len(blocks),
            valid_window_count=valid_count,
            window_count=sum(len(block.valid) for block in blocks),
            valid_block_count=len(valid_blocks),
        )
        if not valid_blocks:
            return summary
        by_site = np.mean([np.median(block.log_power, axis=0) for block in valid_blocks], axis=0)
        powers_uv2 = dict(zip(self._bands_hz, (10 ** by_site.mean(axis=0)).tolist(), strict=True))
        psd = np.sum([block.psd_sum for block in valid_blocks], axis=0) / valid_count
        fit = fit_spectrum(self.freqs_hz, psd, sum(block.independent_windows for block in blocks), self._pass_band_hz)
        measured = {
            "measures": self._named(self._site_weights @ by_site),
            "by_channel": {site: self._named(row) for site, row in zip(self._sites, by_site, strict=True)},
            "band_power_uv2": dict.fromkeys(self._options.bands_hz) | powers_uv2,
            "psd_uv2_per_hz": psd.tolist(),
            "iaf_hz": fit.iaf_hz,
            "aperiodic_exponent": fit.exponent,
            "aperiodic_offset": fit.offset,
        }
        return summary.model_copy(update=measured)

    def contrasts(self, blocks: Sequence[MeasuredBlock], condition: str, baseline: str) -> list[Contrast]:
        """One for each band, or none if either condition has no valid block."""
        pair = [block for block in blocks if block.condition in (condition, baseline) and block.valid.any()]
        is_condition = np.array([block.condition == condition for block in pair])
        if is_condition.all() or not is_condition.any():
            return []
        values = np.array([self._value(block) for block in pair])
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
            for at, (name, difference) in enumerate(zip(self._names, differences.tolist(), strict=True))
        ]

    def block_row(self, block: MeasuredBlock) -> BlockRow:
        return BlockRow(
            recording=block.recording,
            condition=block.condition,
            start_sec=block.start_s,
            end_sec=block.end_s,
            window_count=len(block.valid),
            valid_window_count=int(block.valid.sum()),
            measures=self._named(self._value(block)) if block.valid.any() else None,
        )

    def window_rows(self, number: int, block: MeasuredBlock) -> list[BlockWindowRow]:
        values = map(self._named, self._site_weights @ block.log_power)
        return [
            BlockWindowRow(block=number, start_sec=start_s, valid=valid, measures=next(values) if valid else None)
            for start_s, valid in zip(block.window_starts_s.tolist(), block.valid.tolist(), strict=True)
        ]

    def _value(self, block: MeasuredBlock) -> Floats:
        """For each band, the median over the valid windows, taken over the sites."""
        return self._site_weights @ np.median(block.log_power, axis=0)

    def _named(self, values: Floats) -> dict[str, float | None]:
        nulls: dict[str, float | None] = dict.fromkeys(f"log_{band}_power" for band in self._options.bands_hz)
        return nulls | dict(zip(self._names, values.tolist(), strict=True))
