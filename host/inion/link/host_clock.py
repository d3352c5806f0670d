"""The clock of `Block.host_time_s` and of markers, and how it stands to the time of day.

Before Python 3.13, `time.monotonic` and `time.time` move in steps of 16 ms on Windows, which is four samples.
`time.perf_counter` does not, and everywhere else it is the same clock as `time.monotonic`.
"""

import sys
import time

import numpy as np
from numpy.typing import NDArray

# Windows counts tenths of a microsecond from the year 1601.
_TICKS_A_SECOND = 10**7
_TICKS_BEFORE_1970 = 11_644_473_600 * _TICKS_A_SECOND


def now_s() -> float:
    return time.perf_counter()


def unix_ahead_s() -> float:
    """Seconds since 1970, less `now_s()`."""
    if sys.platform == "win32":
        import ctypes

        ticks = ctypes.c_uint64()
        ctypes.windll.kernel32.GetSystemTimePreciseAsFileTime(ctypes.byref(ticks))
        return (ticks.value - _TICKS_BEFORE_1970) / _TICKS_A_SECOND - now_s()
    return time.time() - now_s()


class WallClock:
    """Turns stamps in seconds since 1970 into the host's clock, by the offset that held when each was made."""

    def __init__(self) -> None:
        self._ahead_s: float | None = None

    def to_host(self, stamps_s: NDArray[np.float64], at_s: float, ahead_s: float) -> NDArray[np.float64]:
        """`stamps_s` were made since the last call, and by `at_s`. `ahead_s` is `unix_ahead_s()` now."""
        by_new_s, by_old_s = stamps_s - ahead_s, stamps_s - (self._ahead_s or ahead_s)
        if len(stamps_s):
            self._ahead_s = ahead_s
        # If the clock was set meanwhile, the offset that held is the one that puts the stamp nearer to now.
        return np.where(np.abs(by_old_s - at_s) < np.abs(by_new_s - at_s), by_old_s, by_new_s)
