"""How well channels' labels fit their signals.

Electrodes that are near each other correlate more than far ones. The *fit* of a set of labels is the correlation, over
pairs of channels, between how alike two signals are and how near their labelled sites lie. Each channel's own average
is first taken out of both tables, since a reference or a noisy electrode raises or lowers all of a channel's pairs.
A mirror image fits equally well, so the fit cannot tell left from right.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from inion.dsp.medians import medians
from inion.recording.model import Floats, Recording
from inion.recording.montage import POSITIONS
from inion.recording.spans import between

# Above most blinks and drift, and below most muscle and the mains.
BAND_HZ = (8.0, 30.0)
_PIECE_S = 2.0
_LEAST_PIECES, _MOST_PIECES = 8, 60
# With fewer, too little is left once each channel's average is out.
LEAST_CHANNELS = 5
# Correlations that differ by less than this, or by less than three standard errors, say nothing of positions.
_LEAST_PATTERN = 0.02


def _piece_starts(recording: Recording, length: int) -> list[int]:
    """Spread evenly over the recording, and clear of its gaps and breaks."""
    cuts = np.array([start for start, _ in recording.segments])
    spans = [
        span
        for start, stop in between(recording.gaps, recording.data_uv.shape[1])
        for span in pairwise([start, *cuts[(cuts > start) & (cuts < stop)].tolist(), stop])
    ]
    starts = [at for start, stop in spans for at in range(start, stop - length + 1, length)]
    return [starts[at] for at in np.linspace(0, len(starts) - 1, min(len(starts), _MOST_PIECES)).astype(int)]


def band_correlations(recording: Recording, rows: list[int]) -> tuple[list[int], Floats]:
    """The rows that have a signal, and their correlations in the band, as pieces × channels × channels."""
    length = min(round(_PIECE_S * recording.rate_hz), recording.trial_sample_count or recording.data_uv.shape[1])
    frequencies_hz = np.fft.rfftfreq(length, 1 / recording.rate_hz)
    in_band = (frequencies_hz >= BAND_HZ[0]) & (frequencies_hz <= BAND_HZ[1])
    starts, taper = _piece_starts(recording, length), np.hanning(length)
    if len(starts) < _LEAST_PIECES or not in_band.any():
        return [], np.zeros((0, 0, 0))
    with np.errstate(all="ignore"):
        pieces = (recording.data_uv[rows, start : start + length] for start in starts)
        spectra = np.array([np.fft.rfft((piece - piece[:, :1]) * taper)[:, in_band] for piece in pieces])
        sizes = np.abs(spectra)
        power = (sizes**2).sum(axis=2)
    has_signal = np.isfinite(power) & (power > 0)
    live = has_signal.mean(axis=0) > 0.5
    used = np.ix_(has_signal[:, live].all(axis=1), live)
    spectra, sizes = spectra[used], sizes[used]
    if len(spectra) < _LEAST_PIECES or not live.any():
        return [], np.zeros((0, 0, 0))
    # Every frequency gets an equal say, so that one rhythm, which has one source, does not decide.
    typical = np.maximum(medians(sizes.reshape(-1, sizes.shape[2]), axis=0), np.finfo(float).tiny)
    parts = np.ascontiguousarray(spectra).view(float) / np.repeat(typical, 2)
    parts /= np.sqrt(np.einsum("pcf,pcf->pc", parts, parts))[..., None]
    return np.compress(live, rows).tolist(), parts @ parts.swapaxes(1, 2)


def _centred(table: Floats) -> Floats:
    """What is left of a table of pairs when the best term for each channel is taken out (U-centring)."""
    count = table.shape[-1]
    sums = table.sum(axis=-1) - np.diagonal(table, axis1=-2, axis2=-1)
    terms = (sums - sums.sum(axis=-1, keepdims=True) / (2 * (count - 1))) / (count - 2)
    left = table - terms[..., None]
    left -= terms[..., None, :]
    left *= 1 - np.eye(count)
    return left


def likeness_pattern(correlations: Floats) -> Floats | None:
    """How much more alike each pair is than its channels' other pairs. None if that is no more than chance."""
    if correlations.shape[1] < LEAST_CHANNELS:
        return None
    pieces = _centred(correlations)
    pattern = _centred(medians(correlations, axis=0))
    standard_error = np.sqrt(pieces.var(axis=0).mean() / len(pieces))
    return pattern if pattern.std() > max(_LEAST_PATTERN, 3 * standard_error) else None


def site_nearness(sites: Sequence[str]) -> Floats:
    positions = np.array([POSITIONS[site] for site in sites])
    return _centred(-np.arccos(np.clip(positions @ positions.T, -1, 1)))


def fit_of(pattern: Floats, nearness: Floats) -> float:
    return float((pattern * nearness).sum() / max(np.linalg.norm(pattern) * np.linalg.norm(nearness), 1e-12))
