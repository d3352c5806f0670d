import numpy as np

from inion.dsp import BANDS_HZ
from inion.errors import InionError
from inion.measures.aperiodic import fit_spectrum, outside_band_notices
from inion.measures.bands import alpha_peak, band_power, number, within
from inion.measures.spectra import SEGMENT_S, mean_spectrum
from inion.notice import Notice
from inion.quality.notices import why_nothing_is_valid
from inion.quality.screening import Screened
from inion.recording.model import Floats
from inion.workflows.psd.result import ChannelSpectrum, PowerSpectra

_FEW_SEGMENTS = 12
# Half-overlapping Hann segments are this good, compared with separate ones.
_OVERLAP_WORTH = 0.95


def power_spectra(screened: Screened) -> tuple[PowerSpectra, list[Notice]]:
    freqs_hz, psd, count = mean_spectrum(screened)
    if not count:
        raise InionError(
            f"No {SEGMENT_S} s of clean signal for a spectrum. {why_nothing_is_valid(screened)}", "no_signal"
        )

    bands_hz = screened.options.bands_hz

    def describe(name: str, row: Floats) -> ChannelSpectrum:
        used = bool(np.isfinite(row).all())
        powers = {band: float(band_power(freqs_hz, row, *edges)) for band, edges in bands_hz.items()}
        total = sum(float(band_power(freqs_hz, row, *edges)) for edges in BANDS_HZ.values())
        if screened.profile.tests_against_chance:
            peak_hz = alpha_peak(freqs_hz, row, _OVERLAP_WORTH * count, bands_hz["alpha"])
        else:
            alpha = within(freqs_hz, *bands_hz["alpha"])
            peak_hz = freqs_hz[alpha][row[alpha].argmax()]
        return ChannelSpectrum(
            name=name,
            psd_uv2_per_hz=row.tolist() if used else None,
            band_power_uv2=powers if used else None,
            relative_band_power={band: power / total for band, power in powers.items()} if total > 0 else None,
            total_power_uv2=number(total),
            alpha_peak_hz=number(peak_hz),
        )

    mean_psd = psd[np.isfinite(psd).all(axis=1)].mean(axis=0)
    mean = describe("mean", mean_psd)
    fit = fit_spectrum(freqs_hz, mean_psd, _OVERLAP_WORTH * count, screened.options.filter)
    outside = outside_band_notices(fit.iaf_hz, bands_hz["alpha"]) if screened.profile.tests_against_chance else []
    spectra = PowerSpectra(
        segment_s=SEGMENT_S,
        segment_count=count,
        detrend=screened.profile.detrend,
        freqs_hz=freqs_hz.tolist(),
        bands_hz=bands_hz,
        band_power_uv2=mean.band_power_uv2 or {},
        total_power_uv2=mean.total_power_uv2 or 0.0,
        alpha_peak_hz=None if outside else mean.alpha_peak_hz,
        iaf_hz=fit.iaf_hz,
        aperiodic_exponent=fit.exponent,
        aperiodic_offset=fit.offset,
        channels=[
            describe(name, row)
            for name, row in zip(screened.recording.channels, psd, strict=True)
            if name in screened.sites
        ],
    )
    notices = outside
    if count < _FEW_SEGMENTS:
        notices.append(Notice("few_segments", f"Only {count} clean segments went into the spectrum, so it is noisy."))
    if mean.alpha_peak_hz is None and fit.iaf_hz is None:
        notices.append(Notice("no_alpha_peak", "No alpha peak stands above the 1/f background of the mean spectrum."))
    return spectra, notices
