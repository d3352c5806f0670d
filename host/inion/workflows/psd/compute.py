import numpy as np

from inion.analysis.clean_signal import CleanSignal
from inion.analysis.options import Options
from inion.dsp import BANDS_HZ
from inion.measures.aperiodic import fit_spectrum
from inion.measures.bands import band_power, number
from inion.measures.spectra import SEGMENT_S, filtered_away_notices, mean_spectrum
from inion.notice import Notice
from inion.quality.grade import NothingToMeasure
from inion.recording.model import Floats
from inion.workflows.psd.result import ChannelSpectrum, PowerSpectra

_FEW_SEGMENTS = 12
# Half-overlapping Hann segments are this good, compared with separate ones.
_OVERLAP_WORTH = 0.95


def power_spectra(signal: CleanSignal, options: Options) -> tuple[PowerSpectra, list[Notice]]:
    freqs_hz, psd, count = mean_spectrum(signal)
    if not count:
        raise NothingToMeasure(f"There are no {SEGMENT_S} s of clean signal for a spectrum.")
    bands_hz, estimators = options.bands_hz, signal.estimators
    alpha_hz, independent_count = bands_hz["alpha"], _OVERLAP_WORTH * count

    def describe(name: str, row: Floats) -> ChannelSpectrum:
        powers = {
            band: float(band_power(freqs_hz, row, *edges)) if signal.passes(*edges) else None
            for band, edges in bands_hz.items()
        }
        total = sum(float(band_power(freqs_hz, row, *edges)) for edges in BANDS_HZ.values() if signal.passes(*edges))
        peak_hz = estimators.spectrum_peak_hz(freqs_hz, row, independent_count, signal.pass_band_hz, alpha_hz)
        return ChannelSpectrum(
            name=name,
            psd_uv2_per_hz=row.tolist(),
            band_power_uv2=powers,
            relative_band_power={band: power and power / total for band, power in powers.items()} if total else None,
            total_power_uv2=total,
            alpha_peak_hz=number(peak_hz),
        )

    mean_psd = np.asarray(psd.mean(axis=0))
    mean = describe("mean", mean_psd)
    fit = fit_spectrum(freqs_hz, mean_psd, independent_count, signal.pass_band_hz)
    outside = estimators.outside_band_notices(fit.iaf_hz, alpha_hz)
    channels = {name: describe(name, row) for name, row in zip(signal.channels, psd, strict=True)}
    spectra = PowerSpectra(
        segment_s=SEGMENT_S,
        segment_count=count,
        detrend=estimators.detrend,
        source=estimators.spectrum_source,
        freqs_hz=freqs_hz.tolist(),
        bands_hz=bands_hz,
        band_power_uv2=mean.band_power_uv2 or {},
        total_power_uv2=mean.total_power_uv2 or 0.0,
        alpha_peak_hz=None if outside else mean.alpha_peak_hz,
        iaf_hz=fit.iaf_hz,
        aperiodic_exponent=fit.exponent,
        aperiodic_offset=fit.offset,
        channels=[channels.get(name) or ChannelSpectrum(name=name) for name in signal.sites_asked],
    )
    notices = outside + filtered_away_notices([signal], bands_hz)
    if count < _FEW_SEGMENTS:
        notices.append(Notice("few_segments", f"Only {count} clean segments went into the spectrum, so it is noisy."))
    if mean.alpha_peak_hz is None and fit.iaf_hz is None:
        finding = "No alpha peak stands above the 1/f background of the mean spectrum."
        notices.append(Notice("no_alpha_peak", finding, in_doubt=False))
    return spectra, notices
