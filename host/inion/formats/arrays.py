"""NumPy files: a bare .npy of samples or trials, and Inion's own .npz, which keeps everything."""

import math
import tokenize
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from inion.errors import InionError
from inion.formats.about import About
from inion.formats.origin import identify, infer_unit, no_rate
from inion.recording.checks import empty_flags
from inion.recording.events import Assumption
from inion.recording.exchange.selection import Offered, select
from inion.recording.layout import Layout
from inion.recording.limits import MAX_VALUES, check_rate, check_size
from inion.recording.model import Marker, Recording
from inion.recording.signal import HEADSET_CHANNELS
from inion.recording.sites import printable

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
    expected = len(layout.names_in_order) or 7
    if trials.shape[1] != expected and (trials.shape[2] == expected or trials.shape[2] < trials.shape[1]):
        trials = trials.swapaxes(1, 2)
    trial_count, channel_count, length = trials.shape
    check_size(channel_count, trial_count * length)
    data_uv = np.ascontiguousarray(trials.swapaxes(0, 1), dtype=np.float64).reshape(channel_count, -1)
    if (rate_hz := layout.rate_hz) is None:
        raise no_rate()
    scale, assumed = (layout.uv_per_unit, []) if layout.uv_per_unit else infer_unit(data_uv, rate_hz)
    data_uv *= scale
    labels = tuple(f"ch{number + 1}" for number in range(channel_count))
    if channel_count == 7 and not layout.names_in_order:
        labels = HEADSET_CHANNELS
        sentence = f"An array names no channels, so the headset's order was assumed: {', '.join(labels)}."
        assumed.append(Assumption("channel_names", sentence))
    selection = select([Offered(label, "uV") for label in labels], replace(layout, unit=None), range(channel_count))
    batch = array.ndim == 3
    markers = [Marker(n * length / rate_hz, f"trial {n + 1}", length / rate_hz) for n in range(trial_count) if batch]
    fields = selection.fields(
        data_uv if len(selection.eeg) == channel_count else data_uv[list(selection.eeg)],
        rate_hz,
        data_uv[list(selection.auxiliary)],
        markers=markers,
        assumed=assumed,
        trial_sample_count=length if batch else None,
    )
    recording = Recording(**fields)
    return identify(recording)


def write_npz(recording: Recording, path: Path) -> list[str]:
    with path.open("wb") as file:
        np.savez(
            file,
            format_version=NPZ_VERSION,
            data_uv=recording.data_uv,
            channels=np.array(recording.channels),
            rate_hz=recording.rate_hz,
            flags=recording.flags,
            auxiliary=np.array([each.values for each in recording.auxiliary]),
            about=About.of(recording).model_dump_json(),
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
            about = About.model_validate_json(str(member("about")))
            values = member("auxiliary").astype(np.float64) if about.auxiliary else []
            auxiliary = tuple(channel.holding(row) for channel, row in zip(about.auxiliary, values, strict=True))
            arrays = member("data_uv"), member("flags"), member("channels")
            return _restore(*arrays, float(member("rate_hz")), dict(about) | {"auxiliary": auxiliary})
    except (zipfile.BadZipFile, zlib.error, KeyError, RuntimeError, *_NOT_NUMPY) as error:
        why = str(error).partition("\n")[0]
        raise InionError(f"it is not an .npz written by `inion export`, or is damaged ({why}).") from error


def _restore(data_uv: np.ndarray, flags: np.ndarray, channels: np.ndarray, rate_hz: float, fields: dict) -> Recording:
    if data_uv.ndim != 2 or not data_uv.size or flags.shape != data_uv.shape or channels.shape != data_uv.shape[:1]:
        raise ValueError("its arrays do not fit each other")
    (count, length), data_uv = data_uv.shape, data_uv.astype(np.float64, copy=False)
    check_rate(rate_hz)
    check_size(count, length)
    names = tuple(printable(str(name)) for name in channels)
    sparse_flags = empty_flags(count, length)
    np.copyto(sparse_flags, flags, casting="unsafe", where=flags != 0)
    try:
        recording = Recording(data_uv, names, rate_hz, flags=sparse_flags, **fields)
    except InionError as error:
        raise ValueError(str(error).rstrip(".")) from error
    if recording.data_uv is not data_uv:
        raise ValueError("its gaps are not where its samples are missing")
    return recording
