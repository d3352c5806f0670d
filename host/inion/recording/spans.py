"""Runs of samples: finding them in a mask, and putting rows back in their places around gaps."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from inion.recording.limits import check_size
from inion.recording.model import Floats, Gap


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


def lay_out(pieces: list[Floats], gaps: Sequence[Gap]) -> Floats:
    """Join channels × samples pieces, with NaN in the gaps. Empties `pieces` as it goes, to hold memory down."""
    channel_count = pieces[0].shape[0]
    present, missing = sum(piece.shape[1] for piece in pieces), sum(gap.sample_count for gap in gaps)
    check_size(channel_count, present, missing)
    data_uv = np.empty((channel_count, present + missing))
    for gap in gaps:
        data_uv[:, gap.start_sample : gap.start_sample + gap.sample_count] = np.nan
    pieces.reverse()
    piece = pieces.pop()
    for start, stop in between(gaps, present + missing):
        while start < stop:
            if piece.shape[1] == 0:
                piece = pieces.pop()
            count = min(stop - start, piece.shape[1])
            data_uv[:, start : start + count] = piece[:, :count]
            piece, start = piece[:, count:], start + count
    return data_uv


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
