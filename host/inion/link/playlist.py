"""Turns a Recording into what the virtual headset's chip is to convert."""

from fractions import Fraction
from math import isclose

import numpy as np
from numpy.typing import NDArray

from inion.errors import InionError
from inion.link.wire import GAINS
from inion.recording.model import HEADSET_CHANNELS, HEADSET_RATE_HZ, Flag, Floats, Recording, uv_per_count
from inion.recording.spans import runs
from inion.recording.store import HIGHEST_COUNT, LOWEST_COUNT, Header

# In a row's first byte, beside the lead-off bits: the chip's answer is lost on the bus.
_UNREADABLE = 0x80


class Playlist:
    """The headset's seven channels of a recording at 250 Hz. With `length`, it repeats until it is that long."""

    def __init__(self, recording: Recording, length: int | None = None) -> None:
        if absent := [name for name in HEADSET_CHANNELS if name not in recording.channels]:
            raise InionError(
                f"A replay needs the headset's channels, and this recording lacks {', '.join(absent)}. "
                "`inion analyze` takes it as it is."
            )
        if recording.data_uv.shape[1] == 0:
            raise InionError("There is nothing to replay: the recording holds no samples.")
        picks = [recording.channels.index(name) for name in HEADSET_CHANNELS]
        steps_uv = [recording.step_uv[pick] for pick in picks] if recording.step_uv else [0.0]
        gain = next((gain for gain in GAINS if all(isclose(step, uv_per_count(gain)) for step in steps_uv)), 24)
        self._data_uv, self._flags, self._picks = recording.data_uv, recording.flags, picks
        ratio = Fraction(HEADSET_RATE_HZ / recording.rate_hz).limit_denominator(10_000)
        notes = ["Replayed through the virtual headset."]
        if ratio != 1:
            self._data_uv, self._flags = _resampled(recording, picks, ratio)
            self._picks = list(range(len(picks)))
            notes.append(f"Resampled from {recording.rate_hz:g} Hz to {HEADSET_RATE_HZ:g} Hz for the replay.")
        self.length = length or self._data_uv.shape[1]
        self.markers = recording.markers
        # The chip cannot tell the firmware that a length is only an estimate, so the host has to remember.
        self.estimated_starts = {round(gap.start_sample * ratio) for gap in recording.gaps if gap.estimated}
        self.header = Header.model_validate(
            {
                "channels": HEADSET_CHANNELS,
                "rate_hz": HEADSET_RATE_HZ,
                "gain": gain,
                "hardware": recording.hardware,
                "synthetic": recording.synthetic,
                "started_at": recording.started_at,
                "notes": notes,
            }
        )

    def rows(self, start: int, count: int) -> bytes:
        """Rows as `inion.virtual.bench.chip` takes them. A sample that any channel lacks is unreadable."""
        where = np.ix_(self._picks, np.arange(start, start + count) % self._data_uv.shape[1])
        data_uv = self._data_uv[where].T
        known = np.isfinite(data_uv)
        counts = np.rint(np.where(known, data_uv, 0) / uv_per_count(self.header.gain)).clip(LOWEST_COUNT, HIGHEST_COUNT)
        words = np.ascontiguousarray(counts, ">i4").view(np.uint8).reshape(count, -1, 4)
        first = np.packbits(self._flags[where].T & Flag.LEAD_OFF.value, axis=1, bitorder="little")
        first[~known.all(axis=1)] = _UNREADABLE
        return np.hstack([first, words[:, :, 1:].reshape(count, -1)]).tobytes()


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
        if not known.any():
            raise InionError(f"There is nothing to replay: {recording.channels[pick]} holds no samples.")
        # The filter runs over a straight line through each gap, and around the mean, so that neither rings.
        bridged = signal if known.all() else np.interp(np.arange(length), np.flatnonzero(known), signal[known])
        mean_uv = bridged.mean()
        resampled = resample_poly(bridged - mean_uv, ratio.numerator, ratio.denominator, padtype="edge")
        data_uv[row] = resampled[:new_length] + mean_uv
    for start, stop in runs(unknown):
        data_uv[:, round(start * ratio) : max(round(stop * ratio), round(start * ratio) + 1)] = np.nan
    nearest = np.minimum(np.arange(new_length) * ratio.denominator // ratio.numerator, length - 1)
    return data_uv, recording.flags[picks][:, nearest]
