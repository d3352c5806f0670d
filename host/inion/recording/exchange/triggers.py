"""The events in a trigger channel, which holds a code at every sample."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inion.recording.events import Marker
from inion.recording.spans import runs

Codes = NDArray[np.int64]

# A line that carries pulses rests for most of the time. One that holds each code until the next does not.
_LEAST_IDLE_SHARE = 0.75
# An amplifier may give zeros while it starts up.
_MOST_STARTUP_SHARE = 0.01
# A trigger's pulse is shorter than this, and a state such as closed eyes is longer.
_LEAST_STATE_S = 1.0


def trigger_events(codes: Codes) -> tuple[Codes, Codes]:
    """The samples at which the lines change to a code other than the idle one, and the codes without the idle bits."""
    if not len(codes):
        return codes, codes
    if (codes >= 0).all():
        # With an 8-bit cable, some or all of the other lines float high.
        codes = codes & ~(np.bitwise_and.reduce(codes) & ~0xFF)
    idle = _idle_code(codes)
    changes = np.flatnonzero((codes[1:] != codes[:-1]) & (codes[1:] != idle)) + 1
    if len(changes) > len(codes) / 4:  # A signal, not events.
        changes = changes[:0]
    found = codes[changes]
    if ((found & idle) == idle).all():
        found = found & ~idle
    return changes[found != 0], found[found != 0]


def two_levels(codes: NDArray[Any], rate_hz: float, texts: tuple[str, str] = ("0", "1")) -> list[Marker]:
    """A lasting marker for each run of 0 and of 1, if the codes are those two states. No markers if they are pulses."""
    is_one, is_zero = codes == 1, codes == 0
    levels = (runs(is_zero), runs(is_one))
    if not all(levels) or not (is_one | is_zero | np.isnan(codes)).all():
        return []
    if min(np.median(np.diff(level)) for level in levels) < _LEAST_STATE_S * rate_hz:
        return []
    spans = sorted((start, stop, text) for level, text in zip(levels, texts, strict=True) for start, stop in level)
    return [Marker(start / rate_hz, text, (stop - start) / rate_hz) for start, stop, text in spans]


def biosemi_restarts(status: NDArray[Any]) -> list[int]:
    """The samples at which a paused recording went on. BioSemi raises bit 16 of Status as each epoch starts."""
    return (np.flatnonzero(np.diff((status >> 16) & 1) == 1) + 1).tolist()


def _idle_code(codes: Codes) -> int:
    # A code that holds over half of the samples is their median.
    usual = int(np.median(codes))
    rests_there = np.mean(codes == usual) > _LEAST_IDLE_SHARE and np.mean(codes == 0) < _MOST_STARTUP_SHARE
    return usual if rests_there else 0


class CodeStream:
    """Tells the events among the numbers of a stream of markers. It takes them in order, live or from a file.

    Most senders push a code for each event. Some push a value at every sample, and there an event is a change to a code
    that is not zero.
    """

    # No person is shown two stimuli this close together.
    _HELD_WITHIN_S = 0.05
    _REPEATS_OF_A_DENSE_STREAM = 10

    def __init__(self, nominal_hz: float) -> None:
        self.is_dense = False
        self._is_regular = nominal_hz > 0
        self._held_within_s = max(self._HELD_WITHIN_S, 1.5 / nominal_hz if nominal_hz >= 10 else 0)
        self._last: tuple[float, ...] | None = None
        self._last_s = -math.inf
        self._repeats = 0

    def text_of(self, sample: Sequence[float], at_s: float) -> str | None:
        """The marker's text, or None if this sample is no event."""
        values = tuple(0.0 if math.isnan(value) else value for value in sample)
        is_first, is_same, is_soon = self._last is None, values == self._last, at_s - self._last_s < self._held_within_s
        self._last, self._last_s = values, at_s
        self._repeats = self._repeats + 1 if is_same and is_soon else 0
        self.is_dense |= self._repeats >= self._REPEATS_OF_A_DENSE_STREAM
        if is_same and (is_soon or self.is_dense):
            return None
        if not any(values) and (is_soon or is_first or self.is_dense or self._is_regular):
            return None
        return ", ".join(f"{value:.15g}" for value in values)
