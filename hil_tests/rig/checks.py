"""What the tests ask of a recording."""

import subprocess
import sys

import numpy as np

from inion.recording.signal import uv_per_count
from inion.recording.sites import channel_names


def inion_command(*arguments):
    return [sys.executable, "-m", "inion", *map(str, arguments)]


def run_inion(*arguments, timeout_s=120):
    command = inion_command(*arguments)
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=timeout_s, check=False)


def verdicts(output):
    """The doctor's verdict on each check."""
    return {line[:11].strip(): line[13:25].strip() for line in output.splitlines()}


def counts(recording):
    return np.rint(recording.data_uv / np.array(recording.step_uv or [uv_per_count()])[:, None])


def place_in(playlist, piece):
    """Where these counts are in what the headset plays, over and over, from before anyone connects."""
    first = np.flatnonzero(~np.isnan(piece[0]))[0]
    for start in np.flatnonzero((playlist.counts(first, playlist.length) == piece[:, [first]]).all(axis=0)):
        if np.array_equal(piece, playlist.counts(start, piece.shape[1]), equal_nan=True):
            return start
    raise AssertionError("The recording is not a stretch of what the headset played.")


def assert_whole(recording, headset, duration_s):
    """Every sample as it was played, and no gap but the source's own."""
    assert recording.duration_s == duration_s
    if not hasattr(headset, "playlist"):
        assert recording.gaps == ()
    else:
        # Over the radio, the names are those that the board has, which need not be the played file's.
        on_board = channel_names(name for name, _ in headset.playlist.board.get("CHANNELS", ()))
        assert recording.channels == (on_board or headset.playlist.header.signal.channels)
        place_in(headset.playlist, counts(recording))
