"""The whole of a recording at a glance: the lowest and highest value of the band-passed signal in each column."""

from weakref import WeakKeyDictionary

import numpy as np

from inion.quality.grid import spans_within
from inion.quality.seconds import Starts
from inion.quality.verdict import Findings
from inion.recording.model import Floats

# More columns than a figure has pixels.
_COLUMNS = 1000
_PIECE_SAMPLES = 1 << 19
_SAMPLED_PIECES = 20
# The report's figure and its viewer both need it.
_known: WeakKeyDictionary[Findings, tuple[Starts, Floats]] = WeakKeyDictionary()


def envelope_uv(findings: Findings) -> tuple[Starts, Floats]:
    """Each column's first sample, and channels × columns × (low, high). Rejected spans are in it; a gap is NaN."""
    if findings not in _known:
        length = findings.grid.sample_count
        edges = np.arange(0, length, max(1, length // _COLUMNS))
        extremes = [_extremes(findings, row_uv, edges) for row_uv in findings.recording.data_uv]
        _known[findings] = edges, np.array(extremes)
    return _known[findings]


def _extremes(findings: Findings, row_uv: Floats, edges: Starts) -> np.ndarray:
    lows_uv, highs_uv = np.full((2, len(edges)), np.nan, np.float32)
    for first, last in spans_within(np.isfinite(row_uv), findings.segments):
        for start in range(first, last - round(findings.recording.rate_hz / 2), _PIECE_SAMPLES):
            stop = min(start + _PIECE_SAMPLES, last)
            shown_uv = findings.band_passed_uv(row_uv[start:stop])
            columns = slice(np.searchsorted(edges, start, "right") - 1, np.searchsorted(edges, stop))
            cuts = np.maximum(edges[columns] - start, 0)
            lows_uv[columns] = np.fmin(lows_uv[columns], np.fmin.reduceat(shown_uv, cuts))
            highs_uv[columns] = np.fmax(highs_uv[columns], np.fmax.reduceat(shown_uv, cuts))
    return np.column_stack([lows_uv, highs_uv])


def row_spacing_uv(findings: Findings) -> float:
    """A round distance between rows, at which ordinary signal does not overlap."""
    recording = findings.recording
    length = min(2 * round(recording.rate_hz), findings.grid.sample_count)
    starts = np.unique(np.linspace(0, findings.grid.sample_count - length, _SAMPLED_PIECES).astype(int))
    sizes_uv = np.abs(findings.band_passed_uv(recording.data_uv[:, starts[:, None] + np.arange(length)]))
    sizes_uv = sizes_uv[np.isfinite(sizes_uv)]
    return float(f"{max(10.0, 18 * np.median(sizes_uv) if sizes_uv.size else 0):.1g}")
