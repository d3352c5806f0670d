"""The whole of a recording at a glance: the lowest and highest value of the band-passed signal in each column."""

from itertools import pairwise
from weakref import WeakKeyDictionary

import numpy as np

from inion.dsp import sosfiltfilt
from inion.quality.screening import Screened
from inion.quality.seconds import Starts
from inion.recording.model import Floats
from inion.recording.spans import runs

# More columns than a figure has pixels.
_COLUMNS = 1000
_PIECE_SAMPLES = 1 << 19
_SAMPLED_PIECES = 20
# The report's figure and its viewer both need it.
_known: WeakKeyDictionary[Screened, tuple[Starts, Floats]] = WeakKeyDictionary()


def envelope_uv(screened: Screened) -> tuple[Starts, Floats]:
    """Each column's first sample, and channels × columns × (low, high). Rejected spans are in it; a gap is NaN."""
    if screened not in _known:
        length = len(screened.kept)
        width = max(1, length // _COLUMNS)
        piece = width * max(1, _PIECE_SAMPLES // width)
        rows = []
        for row_uv in screened.judged.data_uv:
            pieces = (_band_passed(screened, row_uv[at : at + piece], at) for at in range(0, length, piece))
            rows.append(np.concatenate([_extremes(piece_uv, width) for piece_uv in pieces]))
        _known[screened] = np.arange(0, length, width), np.array(rows)
    return _known[screened]


def _extremes(row_uv: Floats, width: int) -> Floats:
    edges = np.arange(0, len(row_uv), width)
    return np.column_stack([np.fmin.reduceat(row_uv, edges), np.fmax.reduceat(row_uv, edges)])


def _band_passed(screened: Screened, row_uv: Floats, first: int) -> Floats:
    if screened.profile.filters_first:
        return row_uv
    shown_uv, trial_length = np.full(len(row_uv), np.nan), screened.judged.trials[0][2]
    for start, stop in runs(np.isfinite(row_uv)):
        # Trials lie end to end, and each is filtered alone.
        edges = [start, *range(start + trial_length - (first + start) % trial_length, stop, trial_length), stop]
        for left, right in pairwise(edges):
            if right - left > screened.segment_samples // 2:
                sosfiltfilt(screened.filter_sections, row_uv[left:right], out=shown_uv[left:right])
    return shown_uv


def row_spacing_uv(screened: Screened) -> float:
    """A round distance between rows, at which ordinary signal does not overlap."""
    length = min(2 * screened.segment_samples, len(screened.kept))
    starts = np.unique(np.linspace(0, len(screened.kept) - length, _SAMPLED_PIECES).astype(int))
    pieces_uv = screened.judged.data_uv[:, starts[:, None] + np.arange(length)]
    sizes_uv = np.abs(sosfiltfilt(screened.filter_sections, pieces_uv))
    sizes_uv = sizes_uv[np.isfinite(sizes_uv)]
    return float(f"{max(10.0, 18 * np.median(sizes_uv) if sizes_uv.size else 0):.1g}")
