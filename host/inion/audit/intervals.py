"""Rates with their denominators and 95% intervals."""

from collections.abc import Sequence
from typing import Any

import numpy as np

_RESAMPLES = 2000


def wilson(count: int, total: int) -> tuple[float, float]:
    from scipy.stats import binomtest

    low, high = binomtest(count, total).proportion_ci(method="wilson")
    return float(low), float(high)


def bootstrap(people: Sequence[tuple[int, int]]) -> tuple[float, float] | None:
    """Percentiles of the pooled rate as whole people, each a (count, total), are redrawn. None for one person."""
    table = np.array([person for person in people if person[1]])
    if len(table) < 2:
        return None
    counts, totals = table[np.random.default_rng(0).integers(len(table), size=(_RESAMPLES, len(table)))].sum(axis=1).T
    low, high = np.quantile(counts / totals, [0.025, 0.975])
    return float(low), float(high)


def rate(people: Sequence[tuple[int, int]]) -> dict[str, Any]:
    """Over no cases there is no rate."""
    count, total = sum(person[0] for person in people), sum(person[1] for person in people)
    return {
        "count": count,
        "of": total,
        "rate": count / total if total else None,
        "wilson": wilson(count, total) if total else None,
        "bootstrap": bootstrap(people),
    }
