"""What every challenge does: it gathers the samples of the answer, and looks at them ten times.

    start      look   look    look ...                     last look
      |----------|------|-------|------------------------------|
                 the first look at which an answer passes ends it

An answer passes when it takes a place in its race, scores above every other answer that was offered, and shows a
response that is large enough. Only the first is needed for α. The others can only refuse more.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from inion.recording.model import Floats
from inion.routing.challenges.rule import LOOK_COUNT, Race, places
from inion.routing.record import Look
from inion.routing.windows import Window

ChallengeKind = Literal["code", "eyes"]
YES, NO = "yes", "no"
# The quality checks judge a second at a time.
PIECE_S = 1.0
_LEAST_CLEAN_SHARE = 0.5


def passing_answer(look: Look, number: int, alpha: float, rivals: int, threshold: float, margin: float) -> str | None:
    """The answer that passes at the look of this number, from 1, if one does. An audit calls this on the log."""
    best, *others = sorted(look.scores, key=lambda answer: -look.scores[answer])
    has_place = look.ranks[best] <= places(alpha, rivals, number)
    is_alone = not others or look.scores[best] > look.scores[others[0]] + margin
    is_large = look.response is not None and look.response > threshold
    return best if has_place and is_alone and is_large and look.clean_share >= _LEAST_CLEAN_SHARE else None


class Challenge(ABC):
    """Times are sample numbers. `start` is None until the wearer has been given the first frame or cue."""

    kind: ClassVar[ChallengeKind]
    # By how much an answer must score above the others.
    margin: ClassVar[float] = 0.0

    def __init__(self, answers: Sequence[str], alpha: float, rivals: int, threshold: float, rate_hz: float) -> None:
        self.answers, self.alpha, self.rivals, self.threshold = tuple(answers), alpha, rivals, threshold
        self.start: int | None = None
        self.looks: list[Look] = []
        self.answer: str | None = None
        self._rate_hz = rate_hz
        self._races = {answer: Race(alpha, rivals) for answer in answers}
        self._pieces_uv: list[Floats] = []
        self._kept = np.zeros(0, bool)

    @property
    def is_over(self) -> bool:
        return self.answer is not None or len(self.looks) == LOOK_COUNT

    @property
    def is_too_poor(self) -> bool:
        return bool(self.looks) and self.looks[-1].clean_share < _LEAST_CLEAN_SHARE

    @property
    def wanted(self) -> tuple[int, int] | None:
        """The range of samples that `hear` needs next, or None while that is not known."""
        if self.start is None or (length := self._look_length(len(self.looks))) is None:
            return None
        piece = round(PIECE_S * self._rate_hz)
        stop = self.start + min(length, len(self._kept) + piece)
        return stop - piece, stop

    def hear(self, window: Window) -> None:
        """Take the `wanted` samples. If they fail a quality check, those that are new are no evidence."""
        assert self.start is not None and (window.start, window.stop) == self.wanted
        new_count = window.stop - self.start - len(self._kept)
        self._pieces_uv.append(window.data_uv[:, window.data_uv.shape[1] - new_count :])
        self._kept = np.append(self._kept, np.full(new_count, window.is_clean))
        if len(self._kept) == self._look_length(len(self.looks)):
            self._look(np.hstack(self._pieces_uv))

    def _look(self, data_uv: Floats) -> None:
        scores, rival_scores, response = self._score(data_uv, self._kept, len(self.looks))
        look = Look(
            at_s=round(len(self._kept) / self._rate_hz, 3),
            scores={answer: round(float(score), 4) for answer, score in zip(self.answers, scores, strict=True)},
            ranks={
                answer: self._races[answer].look(score, rivals)
                for answer, score, rivals in zip(self.answers, scores, rival_scores, strict=True)
            },
            response=None if response is None else round(response, 4),
            clean_share=round(float(self._kept.mean()), 3),
        )
        self.looks.append(look)
        self.answer = passing_answer(look, len(self.looks), self.alpha, self.rivals, self.threshold, self.margin)

    @abstractmethod
    def drawn(self) -> dict[str, str | list[float]]:
        """What the wearer is given, for the log."""

    @abstractmethod
    def _look_length(self, index: int) -> int | None:
        """How many samples the look of this index reads, or None while that is not known."""

    @abstractmethod
    def _score(
        self, data_uv: Floats, kept: NDArray[np.bool_], index: int
    ) -> tuple[Floats, Sequence[Floats], float | None]:
        """Each answer's score, the scores of each one's rivals, and the size of the response to the best answer."""
