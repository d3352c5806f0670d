"""A virtual wearer, who is told what was shown and when, and gives EEG that answers it. No I/O and no clock.

The EEG is a background with a fixed wave added for each thing that was seen. The waves are no larger than in real
recordings, and the background is no smaller: docs/evidence/live.md has the comparison. Real responses also vary from
trial to trial, and real people blink. So this is for rehearsal and tests, and shows nothing about how well a method
works on people.
"""

import math
import threading
from bisect import bisect_left, insort
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from inion.errors import InionError
from inion.recording.model import Floats
from inion.recording.signal import HEADSET_RATE_HZ
from inion.sources.wearer.background import background_uv

WearerAnswer = Literal["yes", "no", "away"]
Patch = Literal["yes", "no", "other"]


@dataclass(frozen=True)
class Wave:
    """A response: bell-shaped peaks, each as (latency_s, width_s, size_uv), and its share at each site."""

    peaks: tuple[tuple[float, float, float], ...]
    shares: tuple[float, ...]

    def at(self, since_s: Floats) -> Floats:
        bells = [size * np.exp(-0.5 * ((since_s - latency) / width) ** 2) for latency, width, size in self.peaks]
        return np.sum(bells, axis=0)


# In the order of the headset's channels: CP5, CP6, PO3, PO4, O1, Oz and O2.
_OCCIPITAL = (0.2, 0.2, 0.7, 0.7, 0.9, 1.0, 0.9)
_PARIETAL = (0.9, 0.9, 1.0, 1.0, 0.7, 0.7, 0.7)
ONSET = Wave(((0.11, 0.018, 3.0), (0.17, 0.022, -3.0)), _OCCIPITAL)
TARGET = Wave(((0.36, 0.06, 5.0),), _PARIETAL)
REVERSAL = Wave(((0.072, 0.01, -2.5), (0.1, 0.013, 7.0), (0.14, 0.018, -4.0)), _OCCIPITAL)
FLASH = Wave(((0.07, 0.008, -1.6), (0.098, 0.01, 2.9), (0.13, 0.014, -1.2)), _OCCIPITAL)
# No wave lasts longer than this.
_WAVE_S = 1.0
# The share of a response that is left when its patch is only near the gaze, and when its flashes are regular.
_NEAR_GAZE, _ADAPTED = 0.1, 0.4
_CLOSED_ALPHA_GAIN = 3.0
# From a cue until alpha starts to follow it, and from then until it has.
_EYES_REACTION_S, _EYES_RAMP_S = 0.4, 0.4


def parse_answers(text: str) -> tuple[WearerAnswer, ...]:
    """The answers in a list such as "yes,no"."""
    known = {answer: answer for answer in get_args(WearerAnswer)}
    words = [word.strip().lower() for word in text.split(",")]
    if not all(word in known for word in words):
        raise InionError(f"A virtual wearer answers yes, no or away, or a list such as yes,no, and not {text!r}.")
    return tuple(known[word] for word in words)


class VirtualWearer:
    """Times are in seconds on any one clock, and may lie ahead. Any thread may call any method.

    One who answers yes or no attends to all that is shown, and looks at that patch when there is a choice. One who is
    away sees and hears nothing. `noise` scales the background, and `seed` chooses it.
    """

    def __init__(self, answers: str = "yes", *, seed: int = 0, noise: float = 1.0) -> None:
        self._answers = parse_answers(answers)
        self._seed, self._noise = seed, noise
        # Whoever reports frames after showing them may set this to the last one's time. A headset then waits there.
        self.told_until_s = math.inf
        self._question_count = 0
        self._lock = threading.Lock()
        # For each wave, its onsets in order, each with its gain.
        self._onsets: dict[Wave, list[tuple[float, float]]] = {ONSET: [], TARGET: [], REVERSAL: [], FLASH: []}
        # For each patch, the time of its last frame and whether that was lit.
        self._last_frames: dict[str | None, tuple[float, bool]] = {}
        # When the eyes were told to change, and whether they are closed from then on.
        self._eye_cues: list[tuple[float, bool]] = []

    @property
    def answer(self) -> WearerAnswer:
        """The answer to the present question. Before any question, it is the first of the list."""
        return self._answers[max(0, self._question_count - 1) % len(self._answers)]

    def next_question(self) -> WearerAnswer:
        """Go on to the next answer of the list, which starts again after its last."""
        with self._lock:
            self._question_count += 1
            return self.answer

    def see_stimulus(self, at_s: float, *, is_target: bool = False) -> None:
        """Something appeared. One that the wearer was waiting for also evokes a P3."""
        self._evoke(ONSET, [at_s])
        if is_target:
            self._evoke(TARGET, [at_s])

    def see_reversal(self, at_s: float) -> None:
        """A checkerboard swapped its squares."""
        self._evoke(REVERSAL, [at_s])

    def see_flicker(self, times_s: Sequence[float], lit: Sequence[int]) -> None:
        """Frames of a regular flicker: when each appeared, and whether it was lit. They may come in batches."""
        self._evoke(FLASH, self._flash_onsets_s("flicker", times_s, lit), _ADAPTED)

    def see_frames(self, times_s: Sequence[float], lit: Sequence[int], patch: Patch | None = None) -> None:
        """Frames of one patch's code, as for a flicker. Without `patch`, it is the one that they were told to watch."""
        gain = 1.0 if patch in (None, self.answer) else _NEAR_GAZE
        self._evoke(FLASH, self._flash_onsets_s(patch, times_s, lit), gain)

    def hear_eyes_cue(self, at_s: float, closed: bool, *, is_question: bool = False) -> None:
        """A cue to close or open the eyes. If closing them means yes, only one who answers yes does it."""
        obeys = self.answer == "yes" if is_question else self.answer != "away"
        with self._lock:
            insort(self._eye_cues, (at_s, closed and obeys))

    def signal_uv(self, start_s: float, count: int) -> Floats:
        """The headset's channels × `count` samples at its rate, from `start_s` on."""
        return self.samples_uv(round(start_s * HEADSET_RATE_HZ), count, start_s)

    def samples_uv(self, start_sample: int, count: int, start_s: float) -> Floats:
        """As `signal_uv`, with the background counted in samples, so that it does not depend on the clock's origin."""
        times_s = start_s + np.arange(count) / HEADSET_RATE_HZ
        pink_uv, alpha_uv = background_uv(self._seed, start_sample, count)
        with self._lock:
            data_uv = self._noise * (pink_uv + alpha_uv * (1 + (_CLOSED_ALPHA_GAIN - 1) * self._closure(times_s)))
            for wave, onsets in self._onsets.items():
                data_uv += np.outer(wave.shares, _response_uv(wave, onsets, times_s))
        return data_uv

    def _evoke(self, wave: Wave, onsets_s: Sequence[float], gain: float = 1.0) -> None:
        if self.answer == "away":
            return
        with self._lock:
            for onset_s in onsets_s:
                insort(self._onsets[wave], (onset_s, gain))

    def _flash_onsets_s(self, patch: str | None, times_s: Sequence[float], lit: Sequence[int]) -> list[float]:
        """The times at which the patch went from dark to lit. After a break in its frames, it starts from dark."""
        onsets_s = []
        with self._lock:
            for time_s, is_lit in zip(times_s, lit, strict=True):
                last_s, was_lit = self._last_frames.get(patch, (time_s, False))
                if is_lit and not (was_lit and 0 < time_s - last_s < _WAVE_S):
                    onsets_s.append(float(time_s))
                self._last_frames[patch] = (time_s, bool(is_lit))
        return onsets_s

    def _closure(self, times_s: Floats) -> Floats:
        """From 0 with the eyes open to 1 with them closed."""
        closure, was_closed = np.zeros(len(times_s)), False
        for cue_s, is_closed in self._eye_cues:
            if is_closed != was_closed:
                ramp = np.clip((times_s - cue_s - _EYES_REACTION_S) / _EYES_RAMP_S, 0, 1)
                closure += ramp if is_closed else -ramp
            was_closed = is_closed
        return closure


def _response_uv(wave: Wave, onsets: list[tuple[float, float]], times_s: Floats) -> Floats:
    response_uv = np.zeros(len(times_s))
    first, end = bisect_left(onsets, (times_s[0] - _WAVE_S,)), bisect_left(onsets, (times_s[-1],))
    # Onsets are taken a few at a time, so that a long stretch costs time and memory in proportion to its length.
    for at in range(first, end, 32):
        onsets_s, gains = np.array(onsets[at : min(at + 32, end)]).T
        start, stop = np.searchsorted(times_s, [onsets_s[0], onsets_s[-1] + _WAVE_S])
        response_uv[start:stop] += gains @ wave.at(times_s[start:stop] - onsets_s[:, None])
    return response_uv
