"""The challenge of closed eyes: tones come at random times, and the wearer's alpha must follow them.

    tones    high      low    high          low      high   ...
    yes       | closed  | open |   closed    |  open  |
    no        |  open   |closed|    open     | closed |

A schedule's score is the rank correlation of a trace of alpha with it. No is the same schedule the other way round, so
it takes as long as yes, and is as hard to guess.
"""

from collections.abc import Sequence
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from inion.recording.model import Floats
from inion.routing.calibration import EyesCalibration
from inion.routing.challenges.challenge import NO, YES, Challenge
from inion.routing.challenges.rule import random_bytes
from inion.routing.closure import STEP_S, TRACE_WINDOW_S, closure_score, trace_windows
from inion.routing.windows import WINDOW_S

LOOKS_S = (15.0, 20.0, 24.0, 27.0, 30.0, 33.0, 36.0, 39.0, 42.0, 45.0)
# From one tone to the next.
HOLD_S = (1.5, 5.0)
# From a tone until alpha has followed it. People differ, so each schedule gets the best of these.
LAGS_S = (0.3, 0.55, 0.8)
_CUE_COUNT = 32


def draw_schedules(seed: bytes, count: int) -> Floats:
    """Schedules × cues, in seconds from the first cue, which is to close the eyes. Each runs past the last look."""
    shares = random_bytes(seed, count, _CUE_COUNT - 1) / 255
    return np.pad(np.cumsum(HOLD_S[0] + shares * (HOLD_S[1] - HOLD_S[0]), axis=1), ((0, 0), (1, 0)))


def schedule_scores(trace: Floats, kept: NDArray[np.bool_], schedules_s: Floats) -> Floats:
    """Lags × schedules: how much higher the trace is while each has the eyes closed, as a rank correlation."""
    edges_s = TRACE_WINDOW_S / 2 + STEP_S * (np.arange(len(trace) + 1) - 0.5)
    # Until the first tone has been followed, yes and no look the same.
    kept = kept & (edges_s[:-1] > max(LAGS_S))
    count = np.count_nonzero(kept)
    if count < 2:
        return np.zeros((len(LAGS_S), len(schedules_s)))
    ranks = np.zeros(len(trace))
    ranks[kept] = (trace[kept].argsort().argsort() - (count - 1) / 2) / (count / np.sqrt(12))
    # A running sum gives the sum between two cues by one subtraction. Its real part sums ranks, and the other counts.
    running = np.append(0, np.cumsum(ranks + 1j * kept))
    reached = 2 * (int(edges_s[-1] / HOLD_S[0]) // 2 + 1)
    at_cues = np.interp(schedules_s[:, :reached] + np.reshape(LAGS_S, (-1, 1, 1)), edges_s, running)
    closed = at_cues[..., 1::2].sum(axis=2) - at_cues[..., ::2].sum(axis=2)
    return closed.real / np.sqrt(np.maximum(closed.imag * (count - closed.imag), 1))


class EyesChallenge(Challenge):
    """The first of `schedules_s` is the drawn one."""

    kind = "eyes"

    def __init__(self, schedules_s: Floats, calibration: EyesCalibration, alpha: float, rate_hz: float) -> None:
        super().__init__((YES, NO), alpha, len(schedules_s) - 1, calibration.threshold, rate_hz)
        self.cues_s = schedules_s[0][schedules_s[0] < LOOKS_S[-1]]
        self._schedules_s, self._calibration = schedules_s, calibration

    def drawn(self) -> dict[str, str | list[float]]:
        return {"cues_s": self.cues_s.round(3).tolist()}

    def _look_length(self, index: int) -> int | None:
        return round(LOOKS_S[index] * self._rate_hz)

    def _score(
        self, data_uv: Floats, kept: NDArray[np.bool_], index: int
    ) -> tuple[Floats, Sequence[Floats], float | None]:
        trace = self._calibration.trace.of(data_uv, self._rate_hz)
        by_lag = schedule_scores(trace, trace_windows(kept, self._rate_hz).min(axis=-1), self._schedules_s)
        yes, no = by_lag.max(axis=0), -by_lag.min(axis=0)
        closure = self._closure(data_uv, kept, first_cue=0 if yes[0] >= no[0] else 1)
        return np.array([yes[0], no[0]]), [yes[1:], no[1:]], closure

    def _closure(self, data_uv: Floats, kept: NDArray[np.bool_], first_cue: int) -> float | None:
        """The mean score of the clean windows in which the eyes were to be closed, if they close at this cue."""
        edges = np.rint((self._schedules_s[0] + LAGS_S[1]) * self._rate_hz).astype(int)
        length = round(WINDOW_S * self._rate_hz)
        scores = [
            closure_score(data_uv[:, start : start + length], self._rate_hz, self._calibration.band_hz)
            for closed_at, opened_at in zip(edges[first_cue::2], edges[first_cue + 1 :: 2], strict=False)
            for start in range(closed_at, min(opened_at, len(kept)) - length + 1, length)
            if kept[start : start + length].all()
        ]
        return fmean(scores) if scores else None
