"""Turns a Recording into what the virtual headset's chip is to convert."""

from collections.abc import Mapping
from fractions import Fraction
from math import isclose
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inion.errors import InionError
from inion.formats.inion.header import Header
from inion.link.wire import GAINS
from inion.recording.model import Flag, Floats, Recording
from inion.recording.neuradock_order import has_assumed_order
from inion.recording.signal import HEADSET_SIGNAL, HIGHEST_COUNT, LOWEST_COUNT, ads1299_signal, uv_per_count
from inion.recording.sites import channel_names
from inion.recording.spans import runs
from inion.unused import Unused

# Of an ADS1299.
_INPUT_COUNT = 8


class Playlist:
    """A board's channels of a recording, at the board's rate. With `length`, it repeats until it is that long.

    `board` holds the names of a board file that differ from the default one. Without GAIN, the recording's is kept.
    Without CHANNELS, the board has the headset's seven, or the recording's own if it lacks any of those.
    """

    def __init__(self, recording: Recording, length: int | None = None, board: Mapping[str, Any] | None = None) -> None:
        board = dict(board or {})
        channels, channel_notes = _played_channels(recording, board)
        if "CHANNELS" not in board and channels != HEADSET_SIGNAL.channels:
            # A file's names need not be ones that a board file may hold. The stream gets them from `header`.
            board["CHANNELS"] = tuple((f"IN{number}", number) for number in range(1, len(channels) + 1))
        rate_hz = float(board.get("RATE_HZ", HEADSET_SIGNAL.rate_hz))
        if recording.data_uv.shape[1] == 0:
            raise InionError("There is nothing to replay: the recording holds no samples.")
        picks = [recording.channels.index(name) for name in channels]
        steps_uv = [recording.step_uv[pick] for pick in picks] if recording.step_uv else [0.0]
        gain = next((gain for gain in GAINS if all(isclose(step, uv_per_count(gain)) for step in steps_uv)), GAINS[0])
        self.gain = gain = board.get("GAIN", gain)
        self.board = {**board, "GAIN": gain}
        self._data_uv, self._flags, self._picks = recording.data_uv, recording.flags, picks
        ratio = Fraction(rate_hz / recording.rate_hz).limit_denominator(10_000)
        notes = ["Replayed through the virtual headset.", *channel_notes, *_changes(recording, picks, gain)]
        if ratio != 1:
            self._data_uv, self._flags = _resampled(recording, picks, ratio)
            self._picks = list(range(len(picks)))
            notes.append(f"Resampled from {recording.rate_hz:g} Hz to {rate_hz:g} Hz for the replay.")
        self.length = length or self._data_uv.shape[1]
        self.markers = recording.markers
        # A headset cannot pause, so the sample after each break is played as a gap.
        self._breaks = [round(at * ratio) for at in recording.breaks]
        # The chip cannot tell the firmware that a length is only an estimate, so the host has to remember.
        self.estimated_starts = {round(gap.start_sample * ratio) for gap in recording.gaps if gap.estimated}
        self.header = Header(
            signal=ads1299_signal(channels, gain, recording.hardware, rate_hz),
            origin="replay",
            synthetic=recording.synthetic,
            bad_channels=tuple(name for name in recording.bad_channels if name in channels),
            high_pass_hz=recording.high_pass_hz,
            low_pass_hz=recording.low_pass_hz,
            mains_hz=recording.mains_hz,
            assumed=recording.assumed,
            unused=(*recording.unused, *_not_played(recording, channels)),
            started_at=recording.started_at,
            notes=tuple(notes),
            marker_delay_s=recording.marker_delay_s,
            marker_jitter_s=recording.marker_jitter_s,
        )

    def counts(self, start: int, count: int) -> Floats:
        """Channels × samples. A sample that any channel lacks is NaN in all."""
        data_uv, step_uv = self._part(self._data_uv, start, count), uv_per_count(self.gain)
        counts = np.rint(data_uv.clip(LOWEST_COUNT * step_uv, HIGHEST_COUNT * step_uv) / step_uv)
        is_break = np.isin(np.arange(start, start + count) % self._data_uv.shape[1], self._breaks)
        return np.where(np.isfinite(data_uv).all(axis=0) & ~is_break, counts, np.nan)

    def rows(self, start: int, count: int) -> bytes:
        """Rows as `inion.virtual.bench.electrodes` takes them."""
        counts = self.counts(start, count).T
        words = np.ascontiguousarray(np.nan_to_num(counts), ">i4").view(np.uint8).reshape(count, -1, 4)
        off = np.packbits(self._part(self._flags, start, count).T & Flag.LEAD_OFF.value, axis=1, bitorder="little")
        unreadable = np.isnan(counts[:, :1]).astype(np.uint8)
        return np.hstack([unreadable, off, words[:, :, 1:].reshape(count, -1)]).tobytes()

    def _part(self, values: NDArray[Any], start: int, count: int) -> NDArray[Any]:
        return values[np.ix_(self._picks, np.arange(start, start + count) % values.shape[1])]


def _played_channels(recording: Recording, board: Mapping[str, Any]) -> tuple[tuple[str, ...], list[str]]:
    """The recording's channels that are played, in order, and a note if they are not the ones that were expected."""
    wanted = channel_names(name for name, _ in board.get("CHANNELS", ())) or HEADSET_SIGNAL.channels
    absent = ", ".join(name for name in wanted if name not in recording.channels)
    own = ", ".join(recording.channels)
    if has_assumed_order(recording) and "CHANNELS" not in board:
        return recording.channels, []  # Its columns must stay as they came.
    if not absent:
        return wanted, []
    if "CHANNELS" in board:
        raise InionError(f"The board file names channels that this recording lacks: {absent}. It has {own}.")
    if len(recording.channels) > _INPUT_COUNT:
        raise InionError(
            f"This recording lacks {absent}, and its {len(recording.channels)} channels are more than the headset's "
            f"{_INPUT_COUNT} inputs. Choose some: with CHANNELS in a board file for `inion record --board`, or in "
            "Python with inion.read(FILE).pick([...])."
        )
    return recording.channels, [f"The recording lacks the headset's {absent}, so its own channels are played: {own}."]


def _not_played(recording: Recording, channels: tuple[str, ...]) -> list[Unused]:
    names = [name for name in recording.channels if name not in channels] + [each.name for each in recording.auxiliary]
    return [Unused("channel", tuple(names), "the virtual headset plays only its own channels")] if names else []


def _changes(recording: Recording, picks: list[int], gain: int) -> list[str]:
    """What the headset cannot pass on as it is."""
    rail_uv = (0.5 - LOWEST_COUNT) * uv_per_count(gain)
    lacking, beyond = np.zeros(recording.data_uv.shape[1], np.uint8), 0
    for pick in picks:
        known = np.isfinite(signal := recording.data_uv[pick])
        if not known.any():
            raise InionError(f"There is nothing to replay: {recording.channels[pick]} holds no samples.")
        lacking += ~known
        beyond += np.count_nonzero(known & (np.abs(signal) > rail_uv))
    counts = {
        "Samples that only some channels had, and that became gaps": np.count_nonzero(lacking % len(picks)),
        f"Values beyond ±{rail_uv:,.0f} µV, clipped": beyond,
    }
    return [f"{change}: {count:,}." for change, count in counts.items() if count]


def _resampled(recording: Recording, picks: list[int], ratio: Fraction) -> tuple[Floats, NDArray[np.uint8]]:
    from scipy.signal import resample_poly

    length = recording.data_uv.shape[1]
    new_length = max(1, round(length * ratio))
    data_uv = np.empty((len(picks), new_length))
    unknown = np.zeros(length, bool)
    for row, pick in enumerate(picks):
        signal = recording.data_uv[pick]
        known = np.isfinite(signal)
        unknown |= ~known
        # The filter runs over a straight line through each gap, and around the mean, so that neither rings.
        bridged = signal if known.all() else np.interp(np.arange(length), np.flatnonzero(known), signal[known])
        mean_uv = bridged.mean()
        resampled = resample_poly(bridged - mean_uv, ratio.numerator, ratio.denominator, padtype="edge")
        data_uv[row] = resampled[:new_length] + mean_uv
    for start, stop in runs(unknown):
        data_uv[:, round(start * ratio) : max(round(stop * ratio), round(start * ratio) + 1)] = np.nan
    nearest = np.minimum(np.arange(new_length) * ratio.denominator // ratio.numerator, length - 1)
    return data_uv, recording.flags[picks][:, nearest]
