"""The bare binding to native/inion.h. Callers check sizes; arrays here are aligned float64 unless said otherwise."""

import os
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inion.dsp._core import ffi, lib  # pyright: ignore[reportMissingModuleSource]
from inion.dsp.threads import is_small, share
from inion.errors import InionError

Doubles = NDArray[np.float64]
SegmentStarts = range | NDArray[np.int64]

DETREND_NONE: int = lib.INION_DETREND_NONE
DETREND_CONSTANT: int = lib.INION_DETREND_CONSTANT
DETREND_LINEAR: int = lib.INION_DETREND_LINEAR

# Welch's sum is made in parts of this many segments, whatever the number of threads, so its bits never change.
_SEGMENTS_A_PART = 512
# The widest build has eight lanes; threads take work in multiples of that.
_LANES = 8
_DOUBLES, _INT64S = ffi.typeof("double[]"), ffi.typeof("int64_t[]")
_SEGMENTS = ffi.typeof("inion_segments *")
_buffer = ffi.from_buffer


def _builds() -> dict[str, Any]:
    builds = {}
    while kernels := lib.inion_kernels_at(len(builds)):
        builds[ffi.string(lib.inion_kernels_name(kernels)).decode("ascii")] = kernels
    return builds


BUILDS = _builds()


@cache
def instruction_set() -> str:
    """The build in use: `INION_ISA` as it was at the first call, or the fastest that this processor runs."""
    name = os.environ.get("INION_ISA", "").strip().lower() or next(iter(BUILDS))
    if name not in BUILDS:
        raise InionError(f"INION_ISA is {name!r}, but this machine runs {', '.join(BUILDS)}. Unset it or pick one.")
    return name


class FftPlan:
    """The C tables for one window and transform length. No window means the periodic Hann.

    A paired plan serves only a mean spectrum with no linear detrend, and halves its work if `nfft` is odd.
    """

    def __init__(self, length: int, nfft: int, window: Doubles | None = None, paired: bool = False) -> None:
        make = lib.inion_paired_plan_new if paired else lib.inion_plan_new
        tables = make(length, nfft, ffi.NULL if window is None else _buffer(_DOUBLES, window))
        if not tables:
            raise MemoryError(f"no memory for a transform of {nfft} points")
        self.tables = ffi.gc(tables, lib.inion_plan_free)
        self.nfft = nfft
        self.window_sum: float = lib.inion_window_sum(tables)
        self.window_energy: float = lib.inion_window_energy(tables)


def _address(x: Doubles) -> Any:
    return _buffer(_DOUBLES, x) if x.flags.c_contiguous else ffi.cast("double *", x.ctypes.data)


def _segments(strides: tuple[int, ...], starts: SegmentStarts) -> Any:
    """Borrows an array of starts, which the caller keeps alive. A range starts at 0."""
    hop, table = (starts.step, ffi.NULL) if isinstance(starts, range) else (0, _buffer(_INT64S, starts))
    return ffi.new(_SEGMENTS, (strides[0] // 8, strides[1] // 8, len(starts), hop, table))


def spectra(
    plan: FftPlan, x: Doubles, starts: SegmentStarts, detrend: int, scale: float, low: int, high: int
) -> Doubles:
    out = np.empty((len(x), len(starts), high - low))
    if out.size:
        source = BUILDS[instruction_set()], plan.tables, _address(x), _segments(x.strides, starts)
        job = *source, detrend, scale, low, high, _address(out)
        share(lib.inion_spectra, job, len(x) * len(starts), plan.nfft, _LANES)
    return out


def spectra_by_bin(plan: FftPlan, x: Doubles, starts: range, detrend: int, scale: float, out: Doubles) -> None:
    """`out` is contiguous, and bins × rows × segments."""
    items = len(x) * len(starts)
    source = BUILDS[instruction_set()], plan.tables, _address(x), _segments(x.strides, starts)
    share(lib.inion_spectra_by_bin, (*source, detrend, scale, items, _address(out)), items, plan.nfft, _LANES)


def prepare_mean_spectrum(
    plan: FftPlan, rows: int, strides: tuple[int, ...], starts: range, detrend: int, scale: float
) -> Callable[[Doubles], Doubles]:
    """Returns a function that gives each row's mean spectrum, for any array with these rows and strides."""
    count = len(starts)
    parts = -(-count // _SEGMENTS_A_PART)
    sums, samples_a_sum = rows * parts, plan.nfft * count // parts
    are_interleaved = strides[0] == 8 and rows > 1
    multiple = parts if are_interleaved else 1 if count >= _LANES else _LANES
    tables, segments, shape = plan.tables, _segments(strides, starts), (sums, plan.nfft // 2 + 1)
    scale /= count
    kernel = lib.inion_spectrum_sums

    def in_one_call(x: Doubles) -> Doubles:
        out = np.empty(shape)
        build = BUILDS[instruction_set()]
        if kernel(build, tables, _address(x), segments, detrend, scale, 1, _buffer(_DOUBLES, out), 0, rows):
            raise MemoryError("no memory for the native code's scratch space")
        return out

    def in_parts(x: Doubles) -> Doubles:
        out = np.empty(shape)
        job = BUILDS[instruction_set()], tables, _address(x), segments, detrend, scale, parts, _address(out)
        share(kernel, job, sums, samples_a_sum, multiple)
        return out if parts == 1 else out.reshape(rows, parts, -1).sum(axis=1)

    return in_one_call if parts == 1 and is_small(sums * samples_a_sum) else in_parts


def band_powers(
    plan: FftPlan, x: Doubles, starts: SegmentStarts, scale: float, edges: list[int], peak: range
) -> tuple[Doubles, Doubles]:
    bands = len(edges) - 1
    powers, peak_bins = np.empty((len(x), len(starts), bands)), np.empty((len(x), len(starts)))
    source = BUILDS[instruction_set()], plan.tables, _address(x), _segments(x.strides, starts)
    job = *source, scale, edges, bands, peak.start, peak.stop, _address(powers), _address(peak_bins)
    share(lib.inion_band_powers, job, peak_bins.size, plan.nfft, _LANES)
    return powers, peak_bins


def stats(x: Doubles, starts: SegmentStarts, length: int, levels: Doubles) -> Doubles:
    items = len(x) * len(starts)
    out = np.empty((lib.INION_STATS, len(x), len(starts)))
    source = BUILDS[instruction_set()], _address(x), _segments(x.strides, starts)
    share(lib.inion_stats, (*source, length, _address(levels), items, _address(out)), items, length, _LANES)
    return out


def wavelet_power(x: Doubles, even: Doubles, odd: Doubles, samples: NDArray[np.int64]) -> Doubles:
    """`even` and `odd` are contiguous, and wavelets × taps."""
    out = np.empty((len(x), len(even), len(samples)))
    if out.size:
        bank = ffi.new("inion_wavelets *", (*even.shape, _address(even), _address(odd)))
        source = BUILDS[instruction_set()], bank, _address(x), _segments(x.strides, range(1)), x.shape[1]
        job = *source, _buffer(_INT64S, samples), len(samples), _address(out)
        # A sample of a spectrum costs about as much as thirty taps.
        share(lib.inion_wavelet_power, job, len(x), len(samples) * even.size // 30, _LANES)
    return out


def filtfilt(sections: list[tuple[float, ...]], pad: int, x: Doubles, out: Doubles) -> None:
    rows, samples = x.shape
    job = BUILDS[instruction_set()], ffi.new("inion_section[]", sections), len(sections), pad, samples
    for array in (x, out):
        job += (_address(array), array.strides[0] // 8, array.strides[1] // 8)
    # A channel cannot be split, so threads take them in fours: seven channels still use two cores.
    share(lib.inion_filtfilt, job, rows, samples * len(sections), 4)


def parse_rows(data: Any, separator: bytes, decimal: bytes, columns: int) -> tuple[Doubles, NDArray[np.int32]]:
    with _buffer(data) as text:
        lines = lib.inion_count_lines(text, len(text))
        values, counts = np.empty((lines, columns)), np.empty(lines, np.int32)
        outputs = _address(values), _buffer("int32_t[]", counts)
        if lines and lib.inion_parse_rows(text, len(text), separator, decimal, lines, columns, *outputs):
            raise MemoryError("no memory for the last line")
    return values, counts
