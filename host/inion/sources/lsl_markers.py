"""The samples of an LSL stream of markers, as texts with their times on the host's clock. No I/O."""

from collections.abc import Sequence

from inion.link import host_clock
from inion.recording.exchange.triggers import CodeStream

# A stamp this near to now on some clock is on that clock. The clocks in question are years apart.
_SAME_CLOCK_S = 3600.0


class MarkerSamples:
    """Takes one connection's samples in order."""

    def __init__(self, nominal_hz: float) -> None:
        self._codes = CodeStream(nominal_hz)

    def marker(self, sample: Sequence[object], stamp_s: float, to_host_s: float) -> tuple[str, float] | None:
        """The text and the time, or None for a sample that is no event.

        `stamp_s` is as the sender gave it, and `to_host_s` is what turns a time on its LSL clock into the host's.
        """
        if all(isinstance(value, int | float) for value in sample):
            text = self._codes.text_of([float(str(value)) for value in sample], stamp_s)
        else:
            text = ",".join(map(str, sample))
        if not text:
            return None
        now_s = host_clock.now_s()
        # EEG-ExPy and muse-lsl stamp with Unix time.
        times_s = (stamp_s + to_host_s, stamp_s - host_clock.unix_ahead_s())
        return text, next((at_s for at_s in times_s if abs(at_s - now_s) < _SAME_CLOCK_S), now_s)
