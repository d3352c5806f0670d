"""Telling that two files hold one recording, even when one is an export of the other in a coarser format."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from inion.recording.model import Recording

_SAMPLES = 256
# An export rounds by far less than this share of the signal's own spread.
_TOLERANCE = 0.01


class Sketch(NamedTuple):
    """Values from all over a recording, less their mean. Some formats pad the end, so the length is left out."""

    channel_count: int
    values_uv: list[float]


def sketch_of(recording: Recording) -> Sketch:
    channel_count, length = recording.data_uv.shape
    whole_seconds = math.ceil(length / round(recording.rate_hz))
    reach = (whole_seconds - 1) * round(recording.rate_hz) or length
    samples = np.linspace(0, reach - 1, _SAMPLES).astype(int)
    # Steps from one sample to the next have no offset, and so show the recording's own size.
    rows = np.arange(_SAMPLES) % channel_count
    with np.errstate(invalid="ignore", over="ignore"):
        steps_uv = recording.data_uv[rows, np.minimum(samples + 3, length - 1)] - recording.data_uv[rows, samples]
    return Sketch(channel_count, np.nan_to_num(steps_uv, posinf=0, neginf=0).clip(-1e6, 1e6).round(3).tolist())


def find_repeats(sketches: Mapping[str, Sketch]) -> dict[str, str]:
    """For each recording that an earlier one repeats, that one's name. A dead recording is like no other."""
    order = {name: at for at, name in enumerate(sketches)}
    values = {name: np.array(sketch.values_uv) for name, sketch in sketches.items()}
    sizes = {name: float(np.abs(each).mean()) for name, each in values.items()}
    by_size = sorted((name for name in sketches if sizes[name]), key=sizes.__getitem__)
    repeats: dict[str, str] = {}
    for at, name in enumerate(by_size):
        for other_at in range(at + 1, len(by_size)):
            other, tolerance_uv = by_size[other_at], _TOLERANCE * sizes[name]
            if sizes[other] - sizes[name] > tolerance_uv / 4:
                break
            is_alike = sketches[name].channel_count == sketches[other].channel_count
            if is_alike and np.abs(values[name] - values[other]).max() <= 4 * tolerance_uv:
                first, later = sorted((name, other), key=order.__getitem__)
                repeats[later] = min(first, repeats.get(later, first), key=order.__getitem__)
    return repeats
