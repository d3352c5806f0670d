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
from inion.recording.events import OWN_FLAG_BITS
from inion.recording.model import Flag, Floats, Recording
from inion.recording.neuradock_order import has_assumed_order
from inion.recording.signal import HEADSET_SIGNAL, HIGHEST_COUNT, LOWEST_COUNT, ads1299_signal, uv_per_count
from inion.recording.sites import channel_names
from inion.recording.spans import runs
from inion.unused import Unused

# Of an ADS1299.
_INPUT_COUNT = 8
# A recording with the headset's accelerometer is played on a board that has one, unless a board file says otherwise.
_AXES = ("AccelX", "AccelY", "AccelZ")
_ACCELEROMETER = {"ACCEL_SDA_PIN": 6, "ACCEL_SCL_PIN": 7}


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
        gain = board.get("GAIN") or _own_gain(recording, picks)
        self.gain: Any = gain
        signal = ads1299_signal(channels, gain, recording.hardware, rate_hz)
        self._steps_uv = np.array(signal.step_uv)[:, None]
        motion = {each.name: each.values for each in recording.auxiliary if each.name in _AXES and each.unit == "g"}
        if len(motion) == len(_AXES) and not board.keys() & _ACCELEROMETER.keys():
            board |= _ACCELEROMETER
        is_felt = len(motion) == len(_AXES) and board["ACCEL_SDA_PIN"] is not None
        self._motion_g = np.array([motion[name] for name in _AXES]) if is_felt else None
        self.row_bytes = 2 + 3 * len(channels) + (2 * len(_AXES) if is_felt else 0)
        self.board = {**board, "GAIN": gain}
        self._data_uv, self._flags, self._picks = recording.data_uv, recording.flags, picks
        ratio = Fraction(rate_hz / recording.rate_hz).limit_denominator(10_000)
        notes = [
            "Replayed through the virtual headset.",
            *channel_notes,
            *_changes(recording, picks, self._steps_uv[:, 0]),
        ]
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
            signal=signal,
            origin="replay",
            synthetic=recording.synthetic,
            bad_channels=tuple(name for name in recording.bad_channels if name in channels),
            high_pass_hz=recording.high_pass_hz,
            low_pass_hz=recording.low_pass_hz,
            mains_hz=recording.mains_hz,
            assumed=recording.assumed,
            unused=(*recording.unused, *_not_played(recording, (*channels, *(_AXES if is_felt else ())))),
            started_at=recording.started_at,
            notes=tuple(notes),
            marker_delay_s=recording.marker_delay_s,
            marker_jitter_s=recording.marker_jitter_s,
        )

    def counts(self, start: int, count: int) -> Floats:
        """Channels × samples. A sample that any channel lacks is NaN in all."""
        data_uv, step_uv = self._part(self._data_uv, start, count), self._steps_uv
        counts = np.rint(data_uv.clip(LOWEST_COUNT * step_uv, HIGHEST_COUNT * step_uv) / step_uv)
        is_break = np.isin(np.arange(start, start + count) % self._data_uv.shape[1], self._breaks)
        return np.where(np.isfinite(data_uv).all(axis=0) & ~is_break, counts, np.nan)

    def rows(self, start: int, count: int) -> bytes:
        """Rows as `inion.virtual.bench.electrodes` takes them."""
        counts = self.counts(start, count).T
        words = np.ascontiguousarray(np.nan_to_num(counts), ">i4").view(np.uint8).reshape(count, -1, 4)
        off = np.packbits(self._part(self._flags, start, count).T & Flag.LEAD_OFF.value, axis=1, bitorder="little")
        unreadable = np.isnan(counts[:, :1]).astype(np.uint8)
        return np.hstack([unreadable, off, words[:, :, 1:].reshape(count, -1), self._motion(start, count)]).tobytes()

    def _motion(self, start: int, count: int) -> NDArray[np.uint8]:
        """For each row, what `inion.virtual.bench.accelerometer` is to feel. Without it, the head is still."""
        if self._motion_g is None:
            return np.empty((count, 0), np.uint8)
        length = self._data_uv.shape[1]
        motion_g = self._motion_g[:, np.arange(start, start + count) % length * self._motion_g.shape[1] // length]
        counts = np.nan_to_num(np.rint(motion_g.T * 8000).clip(-0x8000, 0x7FF0), nan=0x7FFF)
        return np.ascontiguousarray(counts, ">i2").view(np.uint8)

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
    names = [
        name for name in (*recording.channels, *(each.name for each in recording.auxiliary)) if name not in channels
    ]
    return [Unused("channel", tuple(names), "the virtual headset plays only its own channels")] if names else []


def _own_gain(recording: Recording, picks: list[int]) -> int | tuple[int, ...]:
    """The gain that these channels were recorded at, if an ADS1299 did it, as a board file would give it."""
    steps_uv = [recording.step_uv[pick] for pick in picks] if recording.step_uv else []
    gains = tuple(gain for step_uv in steps_uv for gain in GAINS if isclose(step_uv, uv_per_count(gain)))
    if len(gains) < len(picks):
        return GAINS[0]
    return gains[0] if len(set(gains)) == 1 else gains


def _changes(recording: Recording, picks: list[int], steps_uv: Floats) -> list[str]:
    """What the headset cannot pass on as it is."""
    rails_uv = (0.5 - LOWEST_COUNT) * steps_uv
    lacking, beyond = np.zeros(recording.data_uv.shape[1], np.uint8), 0
    for pick, rail_uv in zip(picks, rails_uv, strict=True):
        known = np.isfinite(signal := recording.data_uv[pick])
        if not known.any():
            raise InionError(f"There is nothing to replay: {recording.channels[pick]} holds no samples.")
        lacking += ~known
        beyond += np.count_nonzero(known & (np.abs(signal) > rail_uv))
    counts = {
        "Samples that only some channels had, and that became gaps": np.count_nonzero(lacking % len(picks)),
        f"Values beyond ±{rails_uv.min():,.0f} µV, clipped": beyond,
    }
    if recording.own_flags:
        counts[f"Values flagged as {' or '.join(recording.own_flags)}, which are judged afresh"] = np.count_nonzero(
            recording.flags[picks] & sum(OWN_FLAG_BITS)
        )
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
