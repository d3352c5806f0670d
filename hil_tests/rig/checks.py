"""What the tests ask of a recording."""

import subprocess
import sys

import numpy as np

from inion.recording.model import uv_per_count


def inion_command(*arguments):
    return [sys.executable, "-m", "inion", *map(str, arguments)]


def run_inion(*arguments):
    return subprocess.run(inion_command(*arguments), capture_output=True, encoding="utf-8", timeout=120, check=False)


def counts(recording):
    return np.rint(recording.data_uv / uv_per_count())


def place_in(source, piece):
    """Where these samples are in the source, which the headset had been playing before anyone connected."""
    whole = counts(source)
    (start,) = np.flatnonzero((whole == piece[:, :1]).all(axis=0))
    np.testing.assert_array_equal(piece, whole[:, start : start + piece.shape[1]])
    return start


def assert_whole(recording, headset, duration_s):
    assert recording.gaps == ()
    assert recording.sample_count == duration_s * 250
    if headset.source is not None:
        place_in(headset.source, counts(recording))
