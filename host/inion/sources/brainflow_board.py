"""Any board that BrainFlow drives, as a Source. Its samples carry no tag, so they are never authenticated.

BrainFlow gives most boards' EEG in µV, and stamps each sample in seconds since 1970 as it reaches this computer. It
passes on the board's packet counter but does not check it, and it never reconnects by itself.
"""

import re
import sys
import time
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from inion.errors import InionError
from inion.formats.inion.header import Header
from inion.link import host_clock
from inion.link.source import Event, LinkState
from inion.recording.events import Assumption, Floats
from inion.recording.exchange.selection import Offered, select
from inion.recording.layout import Layout
from inion.recording.signal import Signal, ads1299_signal
from inion.sources.sequencer import PacketCounter, Sequencer

_WAIT_S = 0.02
_RETRY_S = 1.0
_SILENCE_S = 4.0
# From each board's driver in BrainFlow. With a Daisy, two packets make one sample. Other boards' counters are not used:
# some are made up by the driver, and the Ganglion's depends on its firmware.
_COUNTERS = {
    **dict.fromkeys(("synthetic", "cyton"), PacketCounter()),
    "cyton_daisy": PacketCounter(step=2),
    **dict.fromkeys(("muse_2", "muse_s", "muse_2016"), PacketCounter(modulus=2**16, samples=12)),
}
# By BrainFlow's name for their rows, the kind and the unit of other sensors. Its ExG rows are the EEG's own.
_SENSORS = {
    **{kind: (kind, "uV") for kind in ("eog", "ecg", "emg")},
    "accel": ("accelerometer", "g"),
    "gyro": ("gyroscope", "deg/s"),
    "ppg": ("ppg", ""),
    "eda": ("gsr", ""),
    "temperature": ("temperature", "degC"),
    "analog": ("misc", ""),
}
# BrainFlow passes on the volts of ANT Neuro's own library.
_IN_VOLTS = ("ant_neuro",)
# Headsets whose electrodes cannot be moved. On any other board, BrainFlow's names are a guess at the user's wiring.
_FIXED_SITES = ("muse", "brainbit", "crown", "notion", "enophone", "unicorn", "synthetic")
_DEFAULT_NAMES = Assumption(
    "channel_names",
    "The channels have BrainFlow's default names for this board, and may have been elsewhere.",
    "export",
)
# These are not boards. A file is played by naming it as the PORT of the board that made it.
_NOT_BOARDS = ("no", "playback_file", "streaming")


@cache
def load_brainflow() -> Any:
    try:
        from brainflow import board_shim
    except ImportError as error:
        raise InionError("This needs BrainFlow: pip install brainflow", "missing_extra") from error
    if sys.version_info < (3, 12):
        # It seeks its library in a way that this Python refuses, and then with a module that setuptools has dropped.
        board_shim.files = lambda _: files("brainflow")  # pyright: ignore[reportPrivateImportUsage]
    board_shim.BoardShim.disable_board_logger()
    return board_shim


class BrainFlowSource:
    """`address` is BOARD[:PORT]. Once a sample has come, a board that falls silent is opened again, for ever."""

    fast = False

    def __init__(self, address: str, layout: Layout, *, patience_s: float = 10.0) -> None:
        self._brainflow = brainflow = load_brainflow()
        typed, _, port = address.partition(":")
        self._name = name = typed.strip().lower().replace("-", "_").removesuffix("_board")
        boards = {board.name.lower().replace("_board", ""): board for board in brainflow.BoardIds}
        if name not in boards or name in _NOT_BOARDS:
            known = ", ".join(sorted(set(boards) - set(_NOT_BOARDS)))
            raise InionError(f"BrainFlow has no board {typed!r}. To play a file, give BOARD:FILE. Its boards: {known}.")
        self._about = brainflow.BoardShim.get_board_descr(boards[name])
        self._settings, self._board_id = brainflow.BrainFlowInputParams(), boards[name]
        # BrainFlow does not say when a file has been played, so its rows are counted. None is a real board.
        self._rows_left: int | None = None
        if Path(port).is_file():
            self._settings.file, self._settings.master_board = port, boards[name]
            self._board_id, self._rows_left = boards["playback_file"], _count_rows(Path(port), self._about["num_rows"])
        elif port:
            vars(self._settings).update(_port_settings(port))
        self.true_clock = self._rows_left is None and name != "synthetic"
        self.header, self._rows = self._describe(layout)
        signal = self.header.signal
        self._sequencer = Sequencer(
            len(signal.channels), signal.rate_hz, _COUNTERS.get(name), len(self.header.auxiliary), trigger_count=1
        )
        self._uv_per_value = layout.uv_per_unit or (1e6 if name.startswith(_IN_VOLTS) else 1.0)
        self._wall_clock = host_clock.WallClock()
        self._file_behind_s: float | None = None
        # A file's counter may have been left at 0, and then says nothing.
        self._last_count: float | None = None
        self._repeats, self._has_counted = 0, self._rows_left is None
        self.board: Any = None
        self._heard_s = self._retry_s = self.now_s()
        self._patience_s: float | None = patience_s
        self._began_s = self._heard_s
        self._connections = 0
        self._error: str | None = None

    @property
    def link(self) -> LinkState:
        return LinkState(reconnects=max(0, self._connections - 1), last_error=self._error)

    def now_s(self) -> float:
        return host_clock.now_s()

    def poll(self) -> list[Event] | None:
        if self._rows_left == 0:
            return None
        time.sleep(_WAIT_S)
        try:
            events = self._receive() if self.board or self._connect() else []
        except self._brainflow.BrainFlowError as error:
            self._error = f"BrainFlow cannot use the {self._name} ({error}). Check that it is on, and check its PORT."
            events, self._retry_s = self.close(), self.now_s() + _RETRY_S
            if error.exit_code == self._brainflow.BrainFlowExitCodes.INVALID_ARGUMENTS_ERROR and not self._connections:
                raise InionError(f"The {self._name} needs another PORT, as in {self._name}:COM3.") from error
        if self._patience_s is not None and self.now_s() > self._began_s + self._patience_s:
            raise InionError(self._error or f"The {self._name} sends no samples.", "no_samples")
        return events

    def close(self) -> list[Event]:
        board, self.board = self.board, None
        if board is not None:
            with suppress(self._brainflow.BrainFlowError):
                board.release_session()
        return self._sequencer.restart(self.now_s())

    def _describe(self, layout: Layout) -> tuple[Header, list[int]]:
        """The header, and the rows of BrainFlow's table that hold its channels and then its auxiliary channels."""
        rows = list(self._about.get("eeg_channels", []))
        if not rows:
            raise InionError(f"BrainFlow lists no EEG channels for the {self._name}.")
        names = [name for name in self._about.get("eeg_names", "").split(",") if name]
        has_names, eeg = len(names) == len(rows), range(len(rows))
        offered = [Offered(name, "uV") for name in names] if has_names else [Offered(f"ch{at + 1}", "uV") for at in eeg]
        for key, (kind, unit) in _SENSORS.items():
            own_rows = [row for row in self._about.get(f"{key}_channels", []) if row not in rows]
            offered += [Offered(f"{key.upper()}{number}", unit, kind) for number in range(1, len(own_rows) + 1)]
            rows += own_rows
        selection = select(offered, replace(layout, unit=None), eeg)
        how = "Recorded through BrainFlow" if self._rows_left is None else "Played from a file by BrainFlow"
        is_stated = layout.names_in_order or len(layout.channels or ()) >= len(eeg)
        is_guess = has_names and not is_stated and not self._name.startswith(_FIXED_SITES)
        # BrainFlow takes a Cyton's ADS1299 to be at its default gain.
        rails_uv = ads1299_signal(selection.channels).rails_uv if self._name.startswith("cyton") else None
        synthetic = self._name == "synthetic"
        header = Header(
            signal=Signal(selection.channels, float(self._about["sampling_rate"]), rails_uv=rails_uv),
            origin="replay" if self._rows_left is not None else "virtual" if synthetic else "live",
            synthetic=synthetic,
            notes=(f"{how}, as its {self._name} board.", *selection.notes),
            assumed=(_DEFAULT_NAMES,) if is_guess else (),
            unused=selection.unused,
            auxiliary=tuple(selection.auxiliary.values()),
        )
        return header, [rows[at] for at in (*selection.eeg, *selection.auxiliary)]

    def _connect(self) -> bool:
        if self.now_s() < self._retry_s:
            return False
        self.board = self._brainflow.BoardShim(self._board_id, self._settings)
        self.board.prepare_session()
        if self._rows_left is not None:
            # BrainFlow would stamp each row as it plays it, and a busy computer would then change the file's gaps.
            self.board.config_board("old_timestamps")
            self._file_behind_s = None
        self.board.start_stream()
        self._connections, self._heard_s, self._last_count = self._connections + 1, self.now_s(), None
        if (
            self._connections == 1
        ):  # BrainFlow allows a board 15 s to connect, which is no part of the wait for samples.
            self._began_s = self._heard_s
        return True

    def _receive(self) -> list[Event]:
        data, now_s = self.board.get_board_data(), self.now_s()
        if data.shape[1]:
            self._heard_s, self._patience_s, self._error = now_s, None, None
        elif self._rows_left is None and now_s - self._heard_s > _SILENCE_S:
            self._error = f"The {self._name} has fallen silent. Opening it again."
            return self.close()
        if self._rows_left is not None:
            self._rows_left = max(0, self._rows_left - data.shape[1])
        values, counts = data[self._rows], data[self._about.get("package_num_channel", 0)]
        values[: len(self.header.signal.channels)] *= self._uv_per_value
        if self._name == "cyton_daisy":
            counts = self._without_stale_samples(values, counts)
        values = np.vstack([values, data[self._about["marker_channel"]]])
        stamps_s = self._on_host_clock(data[self._about["timestamp_channel"]], now_s)
        return self._sequencer.feed(values, stamps_s, now_s, counts)

    def _on_host_clock(self, stamps_s: Floats, now_s: float) -> Floats:
        if self._rows_left is None:
            # No sample is from the future, though a board's own clock may say so.
            return np.minimum(self._wall_clock.to_host(stamps_s, now_s, host_clock.unix_ahead_s()), now_s)
        if self._file_behind_s is None and len(stamps_s):
            self._file_behind_s = now_s - float(stamps_s[-1])
        return stamps_s + (self._file_behind_s or 0.0)

    def _without_stale_samples(self, values: Floats, counts: Floats) -> Floats:
        """Blank each sample that repeats the counter, and return the counts that the samples should have had.

        When a Daisy's packet is lost, BrainFlow still gives its sample, with the old counter and channels 9 to 16.
        """
        mended = counts.copy()
        for at, count in enumerate(counts.tolist()):
            if count == self._last_count and self._has_counted:
                values[:, at] = np.nan
                self._repeats += 1
                mended[at] = (count + 2 * self._repeats) % 256
            else:
                self._has_counted |= self._last_count is not None and count != self._last_count
                self._last_count, self._repeats = count, 0
        return mended


def _port_settings(port: str) -> dict[str, object]:
    """Which of BrainFlow's settings PORT is, by its form."""
    if re.fullmatch(r"/.+|COM\d+", port, re.IGNORECASE):
        return {"serial_port": port}
    if re.fullmatch(r"([0-9a-f]{2}:){5}[0-9a-f]{2}|[0-9a-f-]{36}", port, re.IGNORECASE):
        return {"mac_address": port}
    if match := re.fullmatch(r"(\d+(?:\.\d+){3})(?::(\d+))?", port):
        return {"ip_address": match[1], "ip_port": int(match[2] or 0)}
    if port.lower().endswith((".csv", ".tsv", ".txt")):
        raise InionError(f"There is no file {port} to play.")
    return {"serial_number": port}


def _count_rows(path: Path, width: int) -> int:
    """Those that BrainFlow will play. It skips any of another width."""
    with path.open("rb") as file:
        count = sum(len(line.rstrip(b"\n\t,").split(b"\t" if b"\t" in line else b",")) == width for line in file)
    if not count:
        raise InionError(f"{path} has no rows of {width} values, so BrainFlow did not write it for this board.")
    return count
