"""NumPy files: a bare .npy of samples or trials, and Inion's own .npz, which keeps everything."""

import math
import tokenize
import zipfile
import zlib
from datetime import datetime
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy
from pydantic import BaseModel, ConfigDict, PositiveFloat, PositiveInt

from inion.errors import InionError
from inion.formats.origin import assumed_rate, identify, infer_unit
from inion.recording.layout import Layout
from inion.recording.limits import MAX_VALUES, check_rate, check_size
from inion.recording.model import Gap, Marker, Recording, empty_flags
from inion.recording.signal import HEADSET_CHANNELS, HEADSET_RATE_HZ, Hardware
from inion.recording.sites import printable
from inion.recording.spans import gaps_in

NPZ_VERSION = 1
_NOT_NUMPY = (ValueError, EOFError, SyntaxError, TypeError, tokenize.TokenError)


def _read_array(file: IO[bytes], size_bytes: int) -> np.ndarray:
    """Checks the header against the bytes that are there before anything is allocated."""
    version = npy.read_magic(file)
    shape, _, dtype = (npy.read_array_header_1_0 if version == (1, 0) else npy.read_array_header_2_0)(file)
    if dtype.hasobject:
        raise InionError(
            "it is a pickled object array, and opening one can run code. Where it was made, save it as numbers: "
            "np.save(path, np.stack(trials).astype(float)), with trials of one length."
        )
    if math.prod(shape) > MAX_VALUES:
        raise InionError(f"its header says {shape}, and the limit is {MAX_VALUES:,} values.", "too_large")
    if math.prod(shape) * dtype.itemsize > size_bytes - file.tell():
        raise InionError(f"its header says {shape}, but the file is too short for that. Was it copied whole?")
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)


def read_npy(path: Path, layout: Layout) -> Recording:
    """An array of channels and samples, or a batch of trials."""
    rate_hz = layout.rate_hz
    try:
        with path.open("rb") as file:
            array = _read_array(file, path.stat().st_size)
    except _NOT_NUMPY as error:
        raise InionError(f"it is not a NumPy array file ({error}).") from error
    if array.dtype.kind not in "fiu" or array.ndim not in (2, 3) or not array.size:
        raise InionError(
            f"it holds {array.dtype} of shape {array.shape}. Expected real numbers as (channels, samples), "
            "(trials, 7, samples) or (trials, samples, 7)."
        )
    trials = array if array.ndim == 3 else array[None]
    named_in_order = layout.channels is not None and "=" not in layout.channels[0]
    expected = len(layout.channels or ()) if named_in_order else 7
    if trials.shape[1] != expected and (trials.shape[2] == expected or trials.shape[2] < trials.shape[1]):
        trials = trials.swapaxes(1, 2)
    trial_count, channel_count, length = trials.shape
    check_size(channel_count, trial_count * length)
    data_uv = np.ascontiguousarray(trials.swapaxes(0, 1), dtype=np.float64).reshape(channel_count, -1)
    scale, notes = (layout.uv_per_unit, []) if layout.uv_per_unit else infer_unit(data_uv, rate_hz or HEADSET_RATE_HZ)
    data_uv *= scale
    labels = tuple(f"ch{number + 1}" for number in range(channel_count))
    if channel_count == 7 and not named_in_order:
        labels = HEADSET_CHANNELS
        notes.append(f"An array names no channels, so the headset's order was assumed: {', '.join(labels)}.")
    picked = layout.pick(labels, range(channel_count))
    notes += layout.naming_notes(labels, picked)
    channels = tuple(picked.values())
    if len(picked) < channel_count:
        data_uv = data_uv[list(picked)]
    if rate_hz is None:
        rate_hz, note = assumed_rate(channels)
        notes.append(note)
    batch = array.ndim == 3
    markers = [Marker(n * length / rate_hz, f"trial {n + 1}", length / rate_hz) for n in range(trial_count) if batch]
    recording = Recording(
        data_uv,
        channels,
        rate_hz,
        gaps_in(data_uv),
        markers=tuple(markers),
        notes=tuple(notes),
        trial_sample_count=length if batch else None,
    )
    return identify(recording)


class _About(BaseModel):
    """The fields of a Recording that are not arrays."""

    model_config = ConfigDict(allow_inf_nan=False, defer_build=True)

    gaps: tuple[Gap, ...]
    markers: tuple[Marker, ...]
    hardware: Hardware
    step_uv: tuple[PositiveFloat, ...] | None
    rails_uv: tuple[tuple[float, float], ...] | None
    started_at: datetime | None
    measured_rate_hz: float | None
    synthetic: bool
    notes: tuple[str, ...]
    malformed_row_share: float
    trial_sample_count: PositiveInt | None
    # Files of the first release lack this, and that release ignores it.
    bad_channels: tuple[str, ...] = ()


def write_npz(recording: Recording, path: Path) -> list[str]:
    about = _About.model_validate(recording, from_attributes=True)
    with path.open("wb") as file:
        np.savez(
            file,
            format_version=NPZ_VERSION,
            data_uv=recording.data_uv,
            channels=np.array(recording.channels),
            rate_hz=recording.rate_hz,
            flags=recording.flags,
            about=about.model_dump_json(),
        )
    return []


def read_npz(path: Path, _: Layout) -> Recording:
    """What `write_npz` wrote."""
    try:
        with zipfile.ZipFile(path) as archive:

            def member(name: str) -> np.ndarray:
                info = archive.getinfo(f"{name}.npy")
                # Deflate shrinks nothing by more than 1,032 times, whatever the directory claims.
                most_bytes = path.stat().st_size * (1 if info.compress_type == zipfile.ZIP_STORED else 1032)
                with archive.open(info) as file:
                    return _read_array(file, min(info.file_size, most_bytes))

            if (version := int(member("format_version"))) > NPZ_VERSION:
                raise InionError(f"it has format version {version}, from a newer Inion. Upgrade to read it.", "newer")
            about = _About.model_validate_json(str(member("about")))
            return _restore(member("data_uv"), member("flags"), member("channels"), float(member("rate_hz")), about)
    except (zipfile.BadZipFile, zlib.error, KeyError, RuntimeError, *_NOT_NUMPY) as error:
        why = str(error).partition("\n")[0]
        raise InionError(f"it is not an .npz written by `inion export`, or is damaged ({why}).") from error


def _restore(data_uv: np.ndarray, flags: np.ndarray, channels: np.ndarray, rate_hz: float, about: _About) -> Recording:
    if data_uv.ndim != 2 or not data_uv.size or flags.shape != data_uv.shape or channels.shape != data_uv.shape[:1]:
        raise ValueError("its arrays do not fit each other")
    (count, length), data_uv = data_uv.shape, data_uv.astype(np.float64, copy=False)
    check_rate(rate_hz)
    check_size(count, length)
    scales = (each for each in (about.step_uv, about.rails_uv) if each is not None)
    if any(len(each) != count for each in scales) or length % (about.trial_sample_count or 1):
        raise ValueError("its description does not fit its samples")
    end = 0
    for gap in about.gaps:
        start, stop = gap.start_sample, gap.start_sample + gap.sample_count
        if not end <= start < stop <= length or not np.isnan(data_uv[:, start:stop]).all():
            raise ValueError("its gaps are not where its samples are missing")
        end = stop
    names = tuple(printable(str(name)) for name in channels)
    sparse_flags = empty_flags(count, length)
    np.copyto(sparse_flags, flags, casting="unsafe", where=flags != 0)
    return Recording(data_uv, names, rate_hz, flags=sparse_flags, **dict(about))
