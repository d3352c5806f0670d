"""NeuraDock's TCP stream as events: bytes go in, samples and counted gaps come out. No I/O."""

from collections import Counter
from itertools import pairwise

import numpy as np

from inion.dsp import parse_rows
from inion.errors import InionError
from inion.formats.text.neuradock import missing_rows, repeated_rows, row_samples, split_rows
from inion.link.source import Arrived, Event, Missing, Samples
from inion.recording.model import Floats
from inion.recording.signal import HIGHEST_COUNT, LOWEST_COUNT, ads1299_signal, uv_per_count

# The stream does not describe itself. NeuraDock's board has the headset's channels, rate and gain.
SIGNAL = ads1299_signal(hardware="neuradock")
# A row is about 450 bytes.
_LONGEST_LINE = 1 << 14
_COLUMNS = 42
_PAUSE_S = 1.0
# How far their clock may differ from their counter at a loss. A counter at 0 is itself a sign of a restart.
_TOLERANCE_S, _RESTART_TOLERANCE_S = 0.5, 0.1
_DAY_S = 86_400


class RowParser:
    def __init__(self) -> None:
        self.malformed = self.repeated = 0
        self._rest = b""
        self._widths: Counter[int] = Counter()
        # The last good row's (clock, counter), and when it arrived.
        self._stamp: Floats | None = None
        self._arrived_s = 0.0
        self._skipped = self._position = 0
        self._counted = self._reconnected = False

    def reconnected(self) -> None:
        self._rest, self._reconnected = b"", True

    def feed(self, data: bytes, at_s: float) -> list[Event]:
        lines, _, self._rest = (self._rest + data).rpartition(b"\n")
        if len(self._rest) > _LONGEST_LINE:
            self._rest, self.malformed = b"", self.malformed + 1
        values, counts = parse_rows(lines, separator=",", decimal=".", columns=_COLUMNS)
        counts[~np.isfinite(values).any(axis=1) & (self._stamp is None)] = 0  # A header.
        self._widths.update(count for count in counts.tolist() if row_samples(count))
        width = max(self._widths, key=lambda count: (self._widths[count], count), default=_COLUMNS)
        samples = row_samples(width) or 5
        # The store holds counts, which cannot say "not a number".
        values[:, 2:][np.isnan(values[:, 2:])] = np.inf
        whole, signal_uv = split_rows(values, counts, width)
        bad = np.cumsum(~whole & (counts > 0))
        self.malformed += int(bad[-1]) if len(bad) else 0
        skipped = np.diff(bad[whole], prepend=-self._skipped, append=bad[-1:].sum())
        self._skipped = int(skipped[-1])
        if not whole.any():
            return []
        return self._place(values[whole, :2], signal_uv.reshape(-1, samples, len(SIGNAL.channels)), skipped[:-1], at_s)

    def _place(self, stamps: Floats, rows_uv: Floats, skipped: np.ndarray, at_s: float) -> list[Event]:
        samples = rows_uv.shape[1]
        row_s = samples / SIGNAL.rate_hz
        self._counted |= bool(np.ptp(stamps[:, 1]) or (self._stamp is not None and self._stamp[1] != stamps[0, 1]))
        if self._stamp is None:  # As if the row before the first had come.
            self._stamp = np.asarray(stamps[0] - [row_s, self._counted])
            skipped[0], self._reconnected = 0, False
        clock_s, counter = np.insert(stamps, 0, self._stamp, axis=0).T
        new = ~repeated_rows(clock_s, counter, row_s, self._counted)
        self.repeated += int((~new).sum())
        clock_s, counter, rows_uv = clock_s[new], counter[new], rows_uv[new[1:]]
        if not len(rows_uv):
            return []
        try:
            missing, estimated = missing_rows(clock_s, counter, skipped[new[1:]], row_s, self._counted)
        except InionError:  # Their clock jumped by hours.
            missing, estimated = np.zeros(len(rows_uv), int), np.zeros(len(rows_uv), bool)
            missing[0], clock_s = 1, np.zeros_like(clock_s)
        for row in {*np.flatnonzero(missing).tolist(), *[0] * self._reconnected}:
            ours_s = at_s - self._arrived_s - (len(rows_uv) - 1) * row_s if row == 0 else 0.0
            theirs_s = (clock_s[row + 1] - clock_s[row] + _DAY_S / 2) % _DAY_S - _DAY_S / 2
            tolerance_s = _RESTART_TOLERANCE_S if counter[row + 1] == 0 else _TOLERANCE_S
            # Their counter began afresh, and perhaps their clock too, so only a clock can tell how long it was.
            if abs(theirs_s - (missing[row] + 1) * row_s) > tolerance_s:
                elapsed_s = theirs_s if theirs_s > max(0, ours_s - _TOLERANCE_S) else ours_s
                missing[row], estimated[row] = max(1, round(elapsed_s / row_s) - 1), True
        events: list[Event] = []
        if self._position and at_s - self._arrived_s - (missing.sum() + len(rows_uv)) * row_s > _PAUSE_S:
            events.append(Missing(0, estimated=True))  # No sample is lost, but the fit of the clock no longer holds.
        self._stamp, self._arrived_s, self._reconnected = np.array([clock_s[-1], counter[-1]]), at_s, False

        counts = np.clip(np.rint(rows_uv / uv_per_count()), LOWEST_COUNT, HIGHEST_COUNT).astype(np.int32)
        edges = sorted({0, *np.flatnonzero(missing).tolist(), len(counts)})
        for start, stop in pairwise(edges):
            if lost := int(missing[start]) * samples:
                events.append(Missing(lost, bool(estimated[start])))
            block = np.ascontiguousarray(counts[start:stop].reshape(-1, len(SIGNAL.channels)).T)
            self._position += lost + block.shape[1]
            if stop == len(counts):
                events.append(Arrived(self._position - 1, at_s))
            events.append(Samples(block, np.zeros(block.shape, np.uint8)))
        return events
