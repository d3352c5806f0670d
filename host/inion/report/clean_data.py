"""clean_eeg_data.npz: the band-passed signal, in place, with NaN wherever it was rejected."""

import zipfile
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from inion.quality.screening import Screened
from inion.report.document import file_prefix

FORMAT_VERSION = 1
# Four channels of an hour.
_MOST_VALUES = 1 << 22
_PIECE_SAMPLES = 1 << 18
_SETTLING_PERIODS = 30


def _filter_in_words(screened: Screened) -> str:
    over = "the whole signal" if screened.profile.filters_first else "each clean span alone"
    return (
        "Butterworth band-pass, {:g}-{:g} Hz, order 4, forward and backward, over ".format(*screened.pass_band_hz)
        + over
    )


def write_clean_data(path: Path, recordings: Mapping[str, Screened]) -> None:
    with zipfile.ZipFile(path, "w") as archive:

        def member(name: str) -> zipfile.ZipInfo:
            info = zipfile.ZipInfo(f"{name}.npy")  # Dated 1980, so that the bytes repeat.
            info.create_system = 3
            return info

        def save(name: str, value: object) -> None:
            with archive.open(member(name), "w", force_zip64=True) as file:
                npy.write_array(file, np.asarray(value))

        save("format_version", FORMAT_VERSION)
        for name, each in recordings.items():
            prefix = file_prefix(name)
            save(f"{prefix}channels", each.recording.channels)
            save(f"{prefix}rate_hz", each.recording.rate_hz)
            save(f"{prefix}kept", each.kept)
            save(f"{prefix}filter", _filter_in_words(each))
            save(f"{prefix}filter_hz", each.pass_band_hz)
            save(f"{prefix}reference", np.array(each.reference, str))
            if each.recording.trial_sample_count:
                save(f"{prefix}trials", [number for number, _, _ in each.judged.trials])
            # Written a few channels at a time, where np.savez would need a second copy of the recording.
            with archive.open(member(f"{prefix}data_uv"), "w", force_zip64=True) as file:
                npy.write_array_header_1_0(
                    file, {"descr": "<f4", "fortran_order": False, "shape": each.judged.data_uv.shape}
                )
                for rows in _groups(each):
                    pieces = _clean_pieces(each, rows)
                    # The file has one channel after another, so only a single channel can be written as it comes.
                    for piece in pieces if len(rows) == 1 else [np.hstack(list(pieces))]:
                        file.write(piece.data.cast("B"))


def _spans_of(screened: Screened, row: int) -> list[tuple[int, int]]:
    return [] if screened.recording.channels[row] in screened.left_out else screened.clean_spans_of([row])


def _groups(screened: Screened) -> Iterator[list[int]]:
    """Neighbouring channels that have the same clean spans. The filter is fastest on several at once."""
    most = max(1, _MOST_VALUES // len(screened.kept))
    every_row = range(len(screened.recording.channels))
    for _, alike in groupby(every_row, partial(_spans_of, screened)):
        rows = list(alike)
        yield from (rows[at : at + most] for at in range(0, len(rows), most))


def _clean_pieces(screened: Screened, rows: list[int]) -> Iterator[np.ndarray]:
    """These channels from start to end, in pieces."""
    length, done = len(screened.kept), 0
    # A long span is filtered in pieces, which overlap by more than the filter remembers.
    overlap = round(_SETTLING_PERIODS * screened.recording.rate_hz / screened.pass_band_hz[0])
    neighbours = slice(rows[0], rows[-1] + 1)  # A list of rows would copy them.
    scratch_uv = np.empty((len(rows), min(_PIECE_SAMPLES + 2 * overlap, length)))
    for first, last in _spans_of(screened, rows[0]):
        yield from _missing(len(rows), first - done)
        for start in range(first, last, _PIECE_SAMPLES):
            stop = min(start + _PIECE_SAMPLES, last)
            begin, end = max(start - overlap, first), min(stop + overlap, last)
            piece_uv = screened.filtered_uv(neighbours, begin, end, out=scratch_uv[:, : end - begin])
            yield piece_uv[:, start - begin : stop - begin].astype("<f4", order="C")
        done = last
    yield from _missing(len(rows), length - done)


def _missing(row_count: int, length: int) -> Iterator[np.ndarray]:
    for start in range(0, length, _PIECE_SAMPLES):
        yield np.full((row_count, min(_PIECE_SAMPLES, length - start)), np.nan, "<f4")
