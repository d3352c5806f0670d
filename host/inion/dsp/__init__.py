"""Spectra, filters and the number parser, on the C in native/. Nothing here imports SciPy on the usual path."""

from inion.dsp.filters import butter_bandpass, sosfiltfilt
from inion.dsp.rows import parse_rows
from inion.dsp.segments import BANDS_HZ, BandPowers, SegmentStats, band_powers, segment_psd, segment_stats
from inion.dsp.spectrum import welch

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
    "welch",
]
