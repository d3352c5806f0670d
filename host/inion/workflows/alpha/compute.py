from collections.abc import Iterator
from itertools import groupby

import numpy as np

from inion.analysis.clean_signal import CleanSignal
from inion.dsp import butter_bandpass, sosfiltfilt
from inion.measures.alpha import ALPHA_STATES, alpha_states
from inion.measures.bands import Band
from inion.measures.windows import AlphaWindows
from inion.recording.model import Floats
from inion.workflows.alpha.result import AlphaDynamics, AlphaWindowRow, StateRun

# A long span is taken in pieces that overlap. The filter forgets in a few seconds, and what the Hilbert transform
# carries further than the overlap changes a window's mean by a few parts in 10,000 at most.
_PIECE_SAMPLES = 1 << 18
_OVERLAP_SAMPLES = 1 << 14


def _envelope_pieces(signal: CleanSignal, alpha_hz: Band) -> Iterator[tuple[int, Floats]]:
    """The Hilbert envelope of the posterior mean, band-passed to alpha: each piece's first sample, and its values."""
    from scipy.signal import hilbert

    sections = butter_bandpass(4, *alpha_hz, signal.rate_hz)
    step = _PIECE_SAMPLES - 2 * _OVERLAP_SAMPLES
    for first, last in signal.estimators.envelope_spans(signal):
        for start in range(first, last, step):
            begin, end = max(start - _OVERLAP_SAMPLES, first), min(start + step + _OVERLAP_SAMPLES, last)
            alpha_uv = sosfiltfilt(sections, signal.data_uv[:, begin:end].mean(axis=0))
            analytic_uv = np.asarray(hilbert(alpha_uv, 1 << (end - begin - 1).bit_length()))
            yield start, np.abs(analytic_uv[start - begin : end - begin][:step])


def _envelope_uv(windows: AlphaWindows, alpha_hz: Band) -> Floats:
    """Each valid window's mean envelope, from the running sum at the window's two ends."""
    starts = windows.starts[windows.valid]
    ends = np.union1d(starts, starts + windows.length)
    sums, total = np.zeros(len(ends)), 0.0
    for start, envelope_uv in _envelope_pieces(windows.signal, alpha_hz):
        running = np.cumsum(np.append(total, envelope_uv))
        low, high = np.searchsorted(ends, [start, start + len(running)])
        sums[low:high] = running[ends[low:high] - start]
        total = running[-1]
    before, after = sums[np.searchsorted(ends, [starts, starts + windows.length])]
    return (after - before) / windows.length


def alpha_dynamics(windows: AlphaWindows, alpha_hz: Band) -> tuple[AlphaDynamics, list[AlphaWindowRow]]:
    log_power = windows.features.log_power
    thirds, suppression, (weak_max, strong_min) = alpha_states(log_power, log_power)
    states = [None] * len(thirds) if windows.summary.is_steady else thirds
    columns = windows.rows(
        alpha_state=states, alpha_suppression_from_baseline=suppression, envelope_uv=_envelope_uv(windows, alpha_hz)
    )
    rows = [AlphaWindowRow(**row) for row in columns]
    valid = [row for row in rows if row.valid]
    window_s = windows.length / windows.signal.rate_hz
    runs = []
    for (trial, state), group in groupby(rows, key=lambda row: (row.trial, row.alpha_state)):
        if state is not None:
            run = list(group)
            start_s, end_s = run[0].start_sec, run[-1].start_sec + window_s
            runs.append(
                StateRun(alpha_state=state, trial=trial, start_sec=start_s, end_sec=end_s, window_count=len(run))
            )
    dynamics = AlphaDynamics(
        state_counts={state: sum(each == state for each in states) for state in ALPHA_STATES},
        weak_alpha_max_log_power=weak_max,
        strong_alpha_min_log_power=strong_min,
        max_alpha_suppression_from_baseline=float(suppression.max()),
        median_alpha_peak_hz=windows.summary.median_alpha_peak_hz,
        strongest_window=valid[log_power.argmax()],
        weakest_window=valid[log_power.argmin()],
        runs=runs,
    )
    return dynamics, rows
