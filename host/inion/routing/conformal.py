"""Split conformal thresholds."""

import math
from collections.abc import Sequence
from fractions import Fraction


def _exact(alpha: float) -> Fraction:
    # In floats, (n + 1)(1 − α) can land just above a whole number, and the ceiling is then one too high.
    return Fraction(str(alpha))


def least_count(alpha: float) -> int:
    return math.ceil(1 / _exact(alpha)) - 1


def rank(count: int, alpha: float) -> int:
    return math.ceil((count + 1) * (1 - _exact(alpha)))


def threshold(scores: Sequence[float], alpha: float) -> float | None:
    """A new score that is exchangeable with these lies strictly above it with chance at most α. None if too few."""
    wanted = rank(len(scores), alpha)
    return sorted(scores)[wanted - 1] if wanted <= len(scores) else None
