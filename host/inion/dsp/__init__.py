"""Spectra, wavelets, filters and the number parser, on the C in native/. The usual path imports no SciPy."""

from inion.dsp.filters import butter_bandpass, sosfiltfilt
from inion.dsp.rows import parse_rows
from inion.dsp.segments import BANDS_HZ, BandPowers, SegmentStats, band_powers, segment_psd, segment_stats
from inion.dsp.spectrum import welch
from inion.dsp.wavelets import wavelet_power

__all__ = [
    "BANDS_HZ",
    "BandPowers",
    "SegmentStats",
    "band_powers",
    "butter_bandpass",
    "parse_rows",
    "segment_psd",
    "segment_stats",
    "sosfiltfilt",
    "wavelet_power",
    "welch",
]
