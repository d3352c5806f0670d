"""The virtual wearer as a source: their EEG goes through the virtual headset's chip, firmware and radio."""

import sys
import time
from collections.abc import Callable

import numpy as np

from inion.link import host_clock
from inion.link.source import Event, Source
from inion.recording.model import Floats, Recording
from inion.recording.signal import HEADSET_CHANNELS, HEADSET_RATE_HZ, uv_per_count
from inion.sources.playlist import Playlist
from inion.sources.replay import Replay
from inion.sources.wearer.model import VirtualWearer

# A page can report a frame only after it has shown it. So the headset is emulated this far behind real time. Its
# frames still carry the times at which they would have arrived.
LAG_S = 0.75
# If the page's reports are later still, each step waits up to this long for them. The stream slows, and never stalls.
_MOST_WAIT_S = 0.25
# The chip is given so few samples at a time that none is made before a response could begin.
_ROWS_AT_ONCE = 8


class _WearerPlaylist(Playlist):
    """Makes each sample when the chip wants it. `wanted_s()` gives the time at which the chip is asking."""

    def __init__(self, wearer: VirtualWearer, wanted_s: Callable[[], float]) -> None:
        one_sample = np.zeros((len(HEADSET_CHANNELS), 1))
        silence = Recording(one_sample, HEADSET_CHANNELS, HEADSET_RATE_HZ, hardware="inion", synthetic=True)
        super().__init__(silence, length=sys.maxsize)
        note = "The signal is a virtual wearer's, through the virtual headset."
        self.header = self.header.model_copy(update={"notes": (note,), "origin": "virtual"})
        self._wearer, self._wanted_s = wearer, wanted_s

    def counts(self, start: int, count: int) -> Floats:
        return np.rint(self._wearer.samples_uv(start, count, self._wanted_s()) / uv_per_count(self.gain))

    def rows(self, start: int, count: int) -> bytes:
        return super().rows(start, min(count, _ROWS_AT_ONCE))


class WornHeadset(Replay):
    """A Source with no end. Tell `wearer` what is shown, with times on this source's `now_s()`."""

    # Run fast, it must not get ahead of whoever reads it and decides what to show next.
    waits_for_reader = True

    def __init__(self, wearer: VirtualWearer | str, *, fast: bool = False) -> None:
        self.wearer = VirtualWearer(wearer) if isinstance(wearer, str) else wearer
        super().__init__(_WearerPlaylist(self.wearer, self._emulated_s), fast=fast)

    def poll(self) -> list[Event] | None:
        if not self.fast:
            time.sleep(max(0.0, self._emulated_s() + LAG_S - host_clock.now_s()))
            give_up_s = host_clock.now_s() + _MOST_WAIT_S
            while self._emulated_s() > self.wearer.told_until_s and host_clock.now_s() < give_up_s:
                time.sleep(0.01)
        return super().poll()

    def _emulated_s(self) -> float:
        """The moment that the emulation has reached."""
        return self._origin_s + (self._bench.time_s if self._bench else 0.0)


def wearer_of(source: Source) -> VirtualWearer | None:
    """The virtual wearer behind a source, if it has one."""
    return source.wearer if isinstance(source, WornHeadset) else None
