"""The `psd` workflow: Welch's average over the segments that lie wholly in clean signal."""

import numpy as np

from inion.analysis.bands import alpha_peak, band_power, number, within
from inion.analysis.results import ChannelSpectrum, Spectrum
from inion.analysis.screening import Screened
from inion.analysis.verdict import why_nothing_is_valid
from inion.dsp import BANDS_HZ, segment_psd
from inion.errors import InionError
from inion.recording.model import Floats

SEGMENT_S = 2
TOP_HZ = 45.0
_BATCH = 512


def mean_spectrum(screened: Screened) -> tuple[Floats, Floats, int]:
    """Frequencies to 45 Hz, each channel's density (NaN if it was left out), and the number of segments."""
    rate_hz, length = screened.recording.rate_hz, SEGMENT_S * screened.segment_samples
    signal_uv, spans = screened.signal_uv, screened.clean_spans()
    if screened.published:  # It joins the kept seconds end to end.
        signal_uv = signal_uv.compress(screened.kept, axis=1)
        spans = [(0, signal_uv.shape[1])]
    starts = np.array([at for start, stop in spans for at in range(start, stop - length + 1, length // 2)], np.int64)
    freqs_hz = np.arange(int(np.ceil(TOP_HZ * length / rate_hz)) + 1) * rate_hz / length
    total = np.zeros((len(signal_uv), len(freqs_hz)))
    for at in range(0, len(starts), _BATCH):
        total += segment_psd(
            signal_uv,
            rate_hz,
            starts[at : at + _BATCH],
            length,
            detrend=detrend(screened),
            bins=slice(0, len(freqs_hz)),
        ).sum(axis=1)
    total[np.isin(screened.recording.channels, screened.left_out) | (len(starts) == 0)] = np.nan
    return freqs_hz, total / max(len(starts), 1), len(starts)


def detrend(screened: Screened) -> str:
    """Unfiltered signal drifts, so each segment's straight line is removed."""
    return "constant" if screened.published else "linear"


def spectrum(screened: Screened) -> tuple[Spectrum, list[str]]:
    freqs_hz, psd, count = mean_spectrum(screened)
    if not count:
        raise InionError(
            f"No {SEGMENT_S} s of clean signal for a spectrum. {why_nothing_is_valid(screened)}", "no_signal"
        )

    def describe(name: str, row: Floats) -> ChannelSpectrum:
        used = bool(np.isfinite(row).all())
        powers = {band: float(band_power(freqs_hz, row, *edges)) for band, edges in BANDS_HZ.items()}
        total = sum(powers.values())
        alpha = within(freqs_hz, *BANDS_HZ["alpha"])
        # Half-overlapping Hann segments are 0.95 as good as separate ones.
        peak_hz = (
            freqs_hz[alpha][row[alpha].argmax()] if screened.published else alpha_peak(freqs_hz, row, 0.95 * count)
        )
        return ChannelSpectrum(
            name=name,
            psd_uv2_per_hz=row.tolist() if used else None,
            band_power_uv2=powers if used else None,
            relative_band_power={band: power / total for band, power in powers.items()} if total > 0 else None,
            total_power_uv2=number(total),
            alpha_peak_hz=number(peak_hz),
        )

    mean = describe("mean", psd[np.isfinite(psd).all(axis=1)].mean(axis=0))
    result = Spectrum(
        segment_s=SEGMENT_S,
        segment_count=count,
        detrend=detrend(screened),
        freqs_hz=freqs_hz.tolist(),
        bands_hz=BANDS_HZ,
        band_power_uv2=mean.band_power_uv2 or {},
        total_power_uv2=mean.total_power_uv2 or 0.0,
        alpha_peak_hz=mean.alpha_peak_hz,
        channels=[describe(name, row) for name, row in zip(screened.recording.channels, psd, strict=True)],
    )
    warnings = [f"Only {count} clean segments went into the spectrum, so it is noisy."] if count < 12 else []
    if mean.alpha_peak_hz is None:
        warnings.append("No alpha peak stands above the 1/f background of the mean spectrum.")
    return result, warnings
