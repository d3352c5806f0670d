"""The firmware on MicroPython, played as fast as it goes, with the heap locked while it samples and sends."""

import numpy as np
from hil_tests.rig.tools import on_micropython

import inion
from inion.link.board import read_board
from inion.link.firmware import FIRMWARE
from inion.sources.faults import Faults
from inion.sources.replay import Replay
from inion.streaming.stream import Stream
from inion.virtual.synthetic import synthetic

EIGHT_CHANNEL_FILE = FIRMWARE / "boards" / "esp32s3_8ch_srb2.py"
EIGHT_CHANNELS = dict(read_board(EIGHT_CHANNEL_FILE))


def replay(source, *, board=None, firmware=FIRMWARE, **faults):
    return Replay(source, fast=True, board=board, faults=Faults(**faults), command=on_micropython(), firmware=firmware)


def record(headset, path):
    """The stored recording, and the link's health."""
    with Stream(headset, record=path) as stream:
        for _ in stream:
            pass
    return inion.read(path), stream.health


def signal_for(board, duration_s):
    """Synthetic EEG in whole counts, for a board's own channels and rate."""
    names, rate_hz = tuple(name for name, _ in board["CHANNELS"]), board["RATE_HZ"]
    parts = [synthetic(duration_s * rate_hz / 250, seed=seed).data_uv for seed in (1, 2)]
    return inion.Recording(np.vstack(parts)[: len(names)], names, float(rate_hz))


def events_of(headset):
    """A list that fills with what the stand-ins report, as (seconds, kind, details)."""
    events, hear = [], headset._hear
    headset._hear = lambda event: (events.append(event), hear(event))
    return events
