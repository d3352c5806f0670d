"""What the `headset` fixture gives a test: one headset, emulated or real."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from inion.errors import InionError
from inion.formats.registry import read
from inion.link.board import board_settings, parse_board
from inion.link.firmware import firmware_hash
from inion.output import unused
from inion.recording.model import Recording
from inion.recording.signal import HEADSET_CHANNELS, HEADSET_RATE_HZ, MadeBy
from inion.recording.sites import channel_names
from inion.streaming.health import Health
from inion.streaming.stream import Stream, stream
from inion.virtual.synthetic import synthetic

_SYNTHETIC_S = 120


@dataclass
class HeadsetUnderTest:
    """`source` holds the keywords of `inion.stream`. A real headset is expected to have `board` and `firmware`."""

    source: Mapping[str, Any]
    folder: Path
    board: Any = None
    firmware: Any = None
    # That of the last recording.
    health: Health | None = None

    @property
    def name(self) -> str | None:
        """The name by which it is reached over the radio, if it is."""
        return self.source.get("device")

    def stream(self, **options: Any) -> Stream:
        """As `inion.stream`. An emulated headset runs as fast as it can, unless you give `fast=False`."""
        return stream(**{**self.source, **options})

    def record(self, duration_s: float, **options: Any) -> Recording:
        """Record for this long, and read the file back."""
        path = unused(self.folder, "headset", ".inion")
        with self.stream(duration_s=duration_s, record=path, **options) as blocks:
            for _ in blocks:
                pass
        self.health, recording = blocks.health, read(path)
        if recording.origin == "live" and recording.made_by is not None:
            self._check_build(recording.made_by)
        return recording

    def _check_build(self, made_by: MadeBy) -> None:
        """A test of one board file or firmware must not pass on a headset that has another."""
        if self.firmware is not None and made_by.firmware_hash != firmware_hash(Path(self.firmware)):
            raise InionError(f"{made_by.unit} does not have the firmware in {self.firmware}. Flash it with that.")
        if self.board is not None:
            flashed = dict(parse_board(made_by.board.encode(), "The headset's board file")) if made_by.board else {}
            if other := [name for name, value in board_settings(self.board).items() if flashed.get(name, ()) != value]:
                raise InionError(f"{made_by.unit} has another {', '.join(other)} than this test's board. Flash it.")


def emulated(folder: Path, recording: Any, board: Any, firmware: Any, faults: Mapping[str, Any]) -> HeadsetUnderTest:
    """With no recording, it plays two minutes of synthetic EEG on the board's channels."""
    if recording is None:
        recording = synthetic_for(board_settings(board) if board else {})
    source = {"replay": recording, "board": board, "firmware": firmware, "faults": faults, "fast": True}
    return HeadsetUnderTest(source, folder)


def synthetic_for(board: Mapping[str, Any]) -> Recording:
    """Synthetic EEG with the names of these settings' channels."""
    names = channel_names(name for name, _ in board.get("CHANNELS", ())) or HEADSET_CHANNELS
    if names == HEADSET_CHANNELS:
        return synthetic(_SYNTHETIC_S, seed=5)
    data_uv = np.vstack([synthetic(_SYNTHETIC_S, seed=seed).data_uv for seed in (5, 6)])[: len(names)]
    return Recording(data_uv, names, HEADSET_RATE_HZ, hardware="inion", synthetic=True)
