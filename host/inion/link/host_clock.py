"""The clock of `Block.host_time_s` and of markers, and how it stands to the time of day.

Before Python 3.13, `time.monotonic` and `time.time` move in steps of 16 ms on Windows, which is four samples.
`time.perf_counter` does not, and everywhere else it is the same clock as `time.monotonic`.
"""

import sys
import time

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
