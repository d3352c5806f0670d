"""How far each site's clean signal resembles that of the sites around it."""

import numpy as np

from inion.dsp import butter_bandpass, sosfiltfilt
from inion.quality.grid import Span, spans_within
from inion.quality.verdict import Verdict
from inion.recording.posterior import neighbours

_PIECE_SAMPLES = 1 << 16
# Enough of strong mains gets through the usual band-pass to decide a correlation.
_CLEAR_OF_MAINS_HZ = (0.5, 35.0)
# A correlation is as good as settled after this much signal.
_CORRELATED_S, _CORRELATED_PIECE_S = 900, 30


def neighbour_correlations(verdict: Verdict) -> dict[str, float]:
    """Each site against the mean of its neighbours, as recorded: an average reference would pull neighbours apart."""
    findings, recording = verdict.findings, verdict.findings.recording
    near = neighbours(recording.channels)
    usable = [name for name in recording.channels if name in near and name not in verdict.left_out]
    if not usable:
        return {}
    rows, length = findings.rows(usable), round(recording.rate_hz)
    # A channel with no vote may have faults where the signal was kept.
    without_a_vote = [name for name in usable if name not in (*verdict.sites, *verdict.reference)]
    faults = np.logical_and(verdict.failed[findings.rows(without_a_vote)].any(axis=0), findings.filter_hz is None)
    spans = spans_within(findings.kept_without(verdict.kept, faults), findings.segments)
    has_mains = any(powers_uv2[rows].any() for powers_uv2 in findings.steady_mains_uv2.values())
    products, sums, count = np.zeros((len(rows), len(rows))), np.zeros(len(rows)), 0
    for start, stop in _sampled(spans, length):
        span_uv = findings.band_passed_uv(recording.data_uv[rows, start:stop])
        if has_mains:
            span_uv = sosfiltfilt(butter_bandpass(4, *_CLEAR_OF_MAINS_HZ, recording.rate_hz), span_uv)
        span_uv = span_uv[:, : span_uv.shape[1] - span_uv.shape[1] % length]
        for at in range(0, span_uv.shape[1], _PIECE_SAMPLES):
            piece_uv = span_uv[:, at : at + _PIECE_SAMPLES]
            products += piece_uv @ piece_uv.T
            sums += piece_uv.sum(axis=1)
            count += piece_uv.shape[1]
    covariance = products - np.outer(sums, sums) / max(count, 1)
    correlations = {}
    for at, name in enumerate(usable):
        weights = np.array([other in near[name] for other in usable], float)
        if (scale := covariance[at, at] * (weights @ covariance @ weights)) > 0:
            # Rounded, because the last bits of a matrix product depend on the processor.
            correlations[name] = round(float(covariance[at] @ weights / np.sqrt(scale)), 9)
    return correlations


def _sampled(spans: list[Span], length: int) -> list[Span]:
    """All the spans or, of a long recording, pieces from all over it. `length` is the samples in a second."""
    if sum(stop - start for start, stop in spans) <= _CORRELATED_S * length:
        return spans
    step = _CORRELATED_PIECE_S * length
    pieces = [(at, min(at + step, stop)) for start, stop in spans for at in range(start, stop - length + 1, step)]
    return pieces[:: -(-sum(stop - start for start, stop in pieces) // (_CORRELATED_S * length))]
