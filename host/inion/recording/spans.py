"""Runs of samples: finding them in a mask, and putting rows back in their places around gaps."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from inion.recording.events import Floats, Gap
from inion.recording.limits import MAX_VALUES, check_size


def runs(mask: NDArray[np.bool_]) -> list[tuple[int, int]]:
    """The (start, stop) of each run of True."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def gaps_in(data_uv: Floats) -> tuple[Gap, ...]:
    """Where no channel has a value."""
    missing = np.isnan(data_uv[0])
    missing[missing] = np.isnan(data_uv[:, missing]).all(axis=0)
    return tuple(Gap(start, stop - start) for start, stop in runs(missing))


def between(gaps: Sequence[Gap], length: int) -> list[tuple[int, int]]:
    """The (start, stop) of each stretch that has samples."""
    starts = [0, *(gap.start_sample + gap.sample_count for gap in gaps)]
    stops = [*(gap.start_sample for gap in gaps), length]
    return [(start, stop) for start, stop in zip(starts, stops, strict=True) if stop > start]


class SampleBuffer:
    """Samples as they are read, before their exact number or their gaps are known.

    They are kept in one array with room to spare, and moved apart within it to make the gaps. So a long recording is
    held twice only if it outgrows that room. Room that is never written to costs no memory.
    """

    _SPARE_SHARE = 0.1

    def __init__(self, channel_count: int, expected_length: int) -> None:
        room = round(expected_length * (1 + self._SPARE_SHARE))
        self._values = np.empty((channel_count, min(room, MAX_VALUES // channel_count)))
        self.length = 0

    def add(self, piece: Floats) -> None:
        length = self.length + piece.shape[1]
        check_size(len(self._values), length)
        if length > self._values.shape[1]:
            self._grow_to(2 * length)
        self._values[:, self.length : length] = piece
        self.length = length

    def _grow_to(self, room: int) -> None:
        larger = np.empty((len(self._values), room))
        larger[:, : self.length] = self._values[:, : self.length]
        self._values = larger

    def lay_out(self, gaps: Sequence[Gap] = (), keep: NDArray[np.bool_] | None = None) -> Floats:
        """The samples in `keep`, or all, with NaN in the gaps. Nothing can be added afterwards."""
        if keep is not None:
            self._drop_all_but(keep)
        missing = sum(gap.sample_count for gap in gaps)
        check_size(len(self._values), self.length, missing)
        total = self.length + missing
        if total > self._values.shape[1]:
            self._grow_to(total)
        unmoved = self.length
        # From the last stretch to the first, so that none lands on samples that have yet to move.
        for start, stop in reversed(between(gaps, total)):
            unmoved -= stop - start
            _move(self._values, unmoved, start, stop - start)
        for gap in gaps:
            self._values[:, gap.start_sample : gap.start_sample + gap.sample_count] = np.nan
        self._shrink_to(total)
        return self._values

    def _shrink_to(self, length: int) -> None:
        """Close up the rows and free the rest, since other libraries may want an array that is contiguous."""
        channel_count, room = self._values.shape
        for row in range(channel_count):
            _move(self._values.reshape(1, -1), row * room, row * length, length)
        self._values.resize((channel_count, length), refcheck=False)  # No view of it has been given out.

    def _drop_all_but(self, keep: NDArray[np.bool_]) -> None:
        self.length = 0
        for start, stop in runs(keep):
            _move(self._values, start, self.length, stop - start)
            self.length += stop - start


def _move(values: Floats, source: int, target: int, count: int) -> None:
    """NumPy moves within one row in place, but would copy a block of rows first."""
    if source != target:
        for row in values:
            row[target : target + count] = row[source : source + count]


def samples_of_rows(missing_rows: NDArray[np.int64], row_samples: int) -> NDArray[np.int64]:
    """Each row's first sample and then the end, from how many rows are missing after each row but the last."""
    samples = np.full(len(missing_rows) + 2, row_samples, np.int64)
    samples[0] = 0
    after = np.flatnonzero(missing_rows)
    samples[after + 1] += row_samples * missing_rows[after]
    return np.cumsum(samples, out=samples)


def gaps_between_rows(
    missing_rows: NDArray[np.int64], row_samples: int, estimated: NDArray[np.bool_] | None = None
) -> tuple[Gap, ...]:
    """Gaps, from how many rows are missing after each row but the last."""
    after = np.flatnonzero(missing_rows)
    counts = missing_rows[after]
    starts = after + 1 + np.cumsum(counts) - counts
    return tuple(
        Gap(int(start) * row_samples, int(count) * row_samples, estimated is not None and bool(estimated[row]))
        for start, count, row in zip(starts, counts, after, strict=True)
    )
