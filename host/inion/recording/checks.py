"""What a Recording checks and derives when it is made."""

from __future__ import annotations

import math
import mmap
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, get_args

import numpy as np
from numpy.typing import NDArray

from inion.errors import InionError
from inion.recording.auxiliary import KINDS
from inion.recording.events import Floats, Gap, Marker
from inion.recording.signal import Hardware
from inion.recording.spans import gaps_in

if TYPE_CHECKING:
    from inion.recording.model import Recording

_SEQUENCES = ("channels", "markers", "notes", "bad_channels", "impedances", "assumed", "unused", "auxiliary")


def checked_fields(recording: Recording) -> dict[str, Any]:
    """The fields in their proper types, with the gaps found. Raises an InionError for fields that do not fit."""
    data_uv = np.asarray(recording.data_uv)
    if data_uv.ndim != 2 or data_uv.dtype.kind not in "fiu" or not len(data_uv):
        raise InionError(f"data_uv must be real numbers as channels × samples, not {data_uv.dtype} {data_uv.shape}.")
    fields: dict[str, Any] = {name: tuple(getattr(recording, name)) for name in _SEQUENCES}
    _check_channels(recording, fields["channels"], data_uv.shape)
    _check_times(recording, data_uv.shape[1])
    if recording.hardware not in get_args(Hardware):
        raise InionError(f"hardware is one of {', '.join(get_args(Hardware))}, not {recording.hardware!r}.")
    data_uv = _blanked(data_uv.astype(np.float64, copy=False), recording.gaps)
    return fields | {
        "data_uv": data_uv,
        "gaps": _gaps(data_uv, recording.gaps),
        # These zeros take no memory.
        "flags": np.broadcast_to(np.uint8(0), data_uv.shape) if recording.flags is None else recording.flags,
        "breaks": tuple(sorted({int(at) for at in recording.breaks if 0 < at < data_uv.shape[1]})),
    }


def empty_flags(channel_count: int, length: int) -> NDArray[np.uint8]:
    """Zeros that take memory only where a flag is set. np.zeros asks for huge pages, so a few would fill it all."""
    pages = mmap.mmap(-1, channel_count * length, access=mmap.ACCESS_COPY)
    return np.frombuffer(pages, np.uint8).reshape(channel_count, length)


def _check_channels(recording: Recording, channels: tuple[str, ...], shape: tuple[int, ...]) -> None:
    if len(channels) != shape[0]:
        raise InionError(f"There are {len(channels)} channel names for {shape[0]} rows. data_uv is channels × samples.")
    names = [*channels, *(each.name for each in recording.auxiliary)]
    if len(set(names)) < len(names) or not all(isinstance(name, str) for name in names):
        raise InionError(f"Each channel needs a name of its own, and they are {', '.join(map(str, names))}.")
    if unknown := [name for name in recording.bad_channels if name not in names]:
        raise InionError(f"bad_channels names {', '.join(unknown)}, which the recording lacks.")
    if recording.flags is not None and np.shape(recording.flags) != shape:
        raise InionError(f"flags must have the shape of data_uv, {shape}, not {np.shape(recording.flags)}.")
    per_channel = (recording.step_uv, recording.rails_uv, *(each.kohm for each in recording.impedances))
    if any(values is not None and len(values) != shape[0] for values in per_channel):
        raise InionError("step_uv, rails_uv and each impedance must have one entry for each channel.")
    for each in recording.auxiliary:
        if each.kind not in KINDS or np.shape(each.values) != shape[1:]:
            raise InionError(f"{each.name} needs one value for each sample, and a kind among {', '.join(KINDS)}.")


def _check_times(recording: Recording, length: int) -> None:
    if not 0 < recording.rate_hz < math.inf:
        raise InionError(f"rate_hz must be a positive number, not {recording.rate_hz}.")
    if not all(isinstance(marker, Marker) for marker in recording.markers):
        raise InionError("Each marker must be an inion.Marker(onset_s, text).")
    if (trial := recording.trial_sample_count) is not None and (trial < 1 or length % trial):
        raise InionError(f"{length} samples are not a whole number of trials of {trial}.")
    in_range = [0 <= gap.start_sample <= gap.start_sample + gap.sample_count <= length for gap in recording.gaps]
    if not all(in_range) or not all(0 <= at <= length for at in recording.breaks):
        raise InionError(f"A gap or a break lies outside the recording's {length} samples.")


def _blanked(data_uv: Floats, stated: Sequence[Gap]) -> Floats:
    """The samples with NaN in each stated gap. They are copied if any must change."""
    spans = [slice(gap.start_sample, gap.start_sample + gap.sample_count) for gap in stated]
    if not all(np.isnan(data_uv[:, span]).all() for span in spans):
        data_uv = data_uv.copy()
        for span in spans:
            data_uv[:, span] = np.nan
    return data_uv


def _gaps(data_uv: Floats, stated: Sequence[Gap]) -> tuple[Gap, ...]:
    """Each run of NaN, which is `estimated` if a stated gap within it is."""
    gaps = list(gaps_in(data_uv))
    starts = [gap.start_sample for gap in gaps]
    for gap in stated:
        if gap.estimated and gap.sample_count:
            at = bisect_right(starts, gap.start_sample) - 1
            gaps[at] = replace(gaps[at], estimated=True)
    return tuple(gaps)
