"""A synthetic source that lives outside the package. `python -m tests.live.toy` is `inion` with a `--toy` flag."""

import time
from datetime import UTC, datetime

import numpy as np
from tests.signals import steady_uv

from inion.cli import main
from inion.formats.inion.header import Header
from inion.link.source import Arrived, LinkState, Samples
from inion.recording.model import Marker
from inion.recording.signal import Signal
from inion.sources.table import SOURCES, SourceKind

SIXTEEN = ("Fp1", "Fp2", "F3", "F4", "F7", "F8", "C3", "C4", "T7", "T8", "P3", "P4", "P7", "P8", "O1", "O2")
SIGNALS = {
    "3x500": Signal(("O1", "Cz", "O2"), 500.0, step_uv=(0.5, 0.25, 0.125)),
    "16x125": Signal(SIXTEEN, 125.0),
    "unnamed": Signal(tuple(f"E{number}" for number in range(1, 41)), 1000.0),
}
SECONDS = 120


def toy_values(name):
    signal = SIGNALS[name]
    data_uv = steady_uv(SECONDS, rate_hz=signal.rate_hz, channels=len(signal.channels))
    return np.rint(data_uv / np.array(signal.step_uv)[:, None]).astype(np.int32) if signal.step_uv else data_uv


def toy_uv(name):
    return toy_values(name) * np.array(SIGNALS[name].step_uv or [1.0])[:, None]


class Toy:
    """Sample i is taken at `started_at` + i / rate exactly.

    Run fast, it has a block of a or b every 20 s, and ends. In real time it repeats itself, however long a test takes.
    """

    true_clock, link = False, LinkState()

    def __init__(self, name, fast):
        self.fast, self._values, self._position = fast, toy_values(name), 0
        self._origin_s = time.perf_counter()
        self.header = Header(signal=SIGNALS[name], synthetic=True, started_at=datetime.now(UTC))

    def now_s(self):
        return time.perf_counter()

    def poll(self):
        rate_hz, start = self.header.signal.rate_hz, self._position
        if self.fast and start >= self._values.shape[1]:
            return None
        time.sleep(0 if self.fast else 0.04)
        self._position = int(start + 20 * rate_hz if self.fast else (self.now_s() - self._origin_s) * rate_hz)
        values = self._values.take(range(start, self._position), axis=1, mode="wrap")
        events = [Samples(values, np.zeros(values.shape, np.uint8))]
        if self.fast:
            return [*events, Marker(start / rate_hz, "ab"[int(start / rate_hz) // 20 % 2], 20.0)]
        return [Arrived(self._position - 1, self._origin_s + (self._position - 1) / rate_hz), *events]

    def close(self):
        return []


TOY = SourceKind("toy", lambda name, options: Toy(name, options.fast), takes=("fast",))

if __name__ == "__main__":
    SOURCES.append(TOY)
    main()
