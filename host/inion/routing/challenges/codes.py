"""The challenge of flashing codes: each answer is a patch with a fresh code, and the wearer looks at one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from inion.measures.codes import FRAMES_PER_S, FlashModel, FlashTrial, Frames, as_digits, flash_onsets, modulated
from inion.recording.model import Floats
from inion.routing.challenges.challenge import Challenge
from inion.routing.challenges.rule import random_bytes

# The frames after which it looks: from 1.5 to 10.5 s at 60 frames a second, and most often early on.
LOOK_FRAMES = (90, 120, 150, 180, 220, 260, 320, 400, 500, 630)
FRAME_COUNT = LOOK_FRAMES[-1]
# The least response, as a share of the calibrated one. A patch that is only near the gaze evokes a smaller response,
# which α does not cover, because it does depend on the draw.
LEAST_GAIN = 0.35


def draw_codes(seed: bytes, count: int, frame_count: int = FRAME_COUNT) -> Frames:
    """Codes × frames. The first rows do not depend on `count`."""
    bits = np.unpackbits(random_bytes(seed, count, frame_count // 16 + 1), axis=1)
    return modulated(bits[:, : frame_count // 2])


@dataclass(frozen=True, eq=False)
class CodeDraw:
    """Codes × frames: one for each answer, and those that were not drawn."""

    shown: Frames
    undrawn: Frames

    @cached_property
    def onsets(self) -> NDArray[np.float32]:
        return flash_onsets(np.vstack([self.shown, self.undrawn]))


class CodeChallenge(Challenge):
    kind = "code"
    # Scores are log-likelihoods, so this is odds of 200 to 1. Without it, a yes that leads by chance at an early look
    # could overtake a no whose evidence is still building up.
    margin = math.log(200)

    def __init__(self, answers: Sequence[str], draw: CodeDraw, model: FlashModel, alpha: float, rate_hz: float) -> None:
        super().__init__(answers, alpha, len(draw.undrawn), LEAST_GAIN, rate_hz)
        self.codes = dict(zip(answers, draw.shown, strict=True))
        self._draw, self._model = draw, model
        self._frames_at = np.zeros(0)

    def add_frames(self, frames_at: Floats) -> bool:
        """Take the times of the next frames, in samples. False if they cannot be those of a screen."""
        joined = np.append(self._frames_at, frames_at)[:FRAME_COUNT]
        if not (len(joined) and np.isfinite(joined).all() and (np.diff(joined) > 0).all()):
            return False
        for frame_count in LOOK_FRAMES:
            if frame_count <= len(joined):
                frames_per_s = frame_count * self._rate_hz / (joined[frame_count - 1] - joined[0])
                if not FRAMES_PER_S / 4 < frames_per_s < FRAMES_PER_S * 1.45:
                    return False
        self._frames_at, self.start = joined, int(joined[0])
        return True

    def drawn(self) -> dict[str, str | list[float]]:
        return {answer: as_digits(code) for answer, code in self.codes.items()}

    def _look_length(self, index: int) -> int | None:
        if self.start is None or len(self._frames_at) < LOOK_FRAMES[index]:
            return None
        return round(self._frames_at[LOOK_FRAMES[index] - 1] + self._rate_hz / FRAMES_PER_S) - self.start

    def _score(
        self, data_uv: Floats, kept: NDArray[np.bool_], index: int
    ) -> tuple[Floats, Sequence[Floats], float | None]:
        assert self.start is not None
        times_s = (self._frames_at[: LOOK_FRAMES[index]] - self.start) / self._rate_hz
        evidence = self._model.weigh(FlashTrial(data_uv, self._rate_hz, times_s, kept))
        scores, rival_scores = np.split(evidence.scores(self._draw.onsets), [len(self.answers)])
        energy = evidence.energy(self._draw.onsets[scores.argmax()])
        return scores, [rival_scores] * len(scores), float(scores.max() / energy) if energy > 0 else None
