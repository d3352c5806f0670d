"""The one rule: the signal must follow the challenge that was drawn better than those that were not.

The drawn challenge and its rivals come from one distribution, and are scored alike. If the signal ignores the draw,
each of them is as likely as any other to come first. α is spent over several looks by giving out places:

    2,000 challenges, α = 0.005   ->   10 places, one at each of ten looks
    at a look, the best challenge that has no place yet takes the one that has just opened

The drawn challenge passes if it takes a place. Exactly 10 of the 2,000 ever do, so that happens with chance at most α,
whatever the signal is and however the looks depend on each other.
"""

import hashlib
import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from inion.recording.model import Floats

LOOK_COUNT = 10
LEAST_ALPHA = 0.0005
_LEAST_FIELD = 2000


def _exact(alpha: float) -> Fraction:
    # In floats, a product with α can land just beside a whole number, and is then rounded the wrong way.
    return Fraction(str(alpha))


def rival_count(alpha: float) -> int:
    """How many undrawn challenges give every look a place of its own."""
    return max(_LEAST_FIELD, math.ceil(LOOK_COUNT / _exact(max(alpha, LEAST_ALPHA)))) - 1


def places(alpha: float, rivals: int, look_count: int) -> int:
    """How many places have opened by the end of this many looks."""
    return math.floor(_exact(alpha) * (rivals + 1) * min(look_count, LOOK_COUNT) / LOOK_COUNT)


def random_bytes(seed: bytes, rows: int, columns: int) -> np.ndarray:
    """A table of bytes that nobody can predict without the seed, and that an audit can make again with it."""
    return np.frombuffer(hashlib.shake_256(seed).digest(rows * columns), np.uint8).reshape(rows, columns)


class Race:
    """One drawn challenge against its rivals, from look to look."""

    def __init__(self, alpha: float, rivals: int) -> None:
        self._alpha = alpha
        self._has_place = np.zeros(rivals, bool)
        self._look_count = 0

    def look(self, score: float, rival_scores: Floats) -> int:
        """The drawn challenge's rank, counting the rivals that have a place already. A tie counts against it."""
        self._look_count += 1
        rank = 1 + np.count_nonzero(self._has_place | ~(rival_scores < score))
        opened = places(self._alpha, len(rival_scores), self._look_count) - np.count_nonzero(self._has_place)
        best_first = np.argsort(np.where(self._has_place, np.inf, -rival_scores))
        self._has_place[best_first[:opened]] = True
        return int(rank)


def conformal_least_count(alpha: float) -> int:
    """The fewest scores from which `conformal_threshold` gives a threshold."""
    return math.ceil(1 / _exact(alpha)) - 1


def conformal_threshold(scores: Sequence[float], alpha: float) -> float | None:
    """A new score that is exchangeable with these lies strictly above it with chance at most α. None if too few."""
    wanted = math.ceil((len(scores) + 1) * (1 - _exact(alpha)))
    return sorted(scores)[wanted - 1] if wanted <= len(scores) else None
