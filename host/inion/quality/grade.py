"""Good, usable or unusable: whether a recording serves the workflow that was run, and the reason in one sentence.

Each thing that can run short gives a verdict, and the grade is the worst of them.
"""

from collections.abc import Iterable
from typing import Literal, NamedTuple, get_args

import numpy as np

from inion.notice import Notice
from inion.plural import counted, listed

Grade = Literal["good", "usable", "unusable"]
GRADES: tuple[Grade, ...] = get_args(Grade)

# Under the first of each pair a recording is unusable, and from the second it is good. The published method also warns
# under 80 %. The rest are judgements: docs/reports.md lists them.
KEPT_SHARE = (0.5, 0.8)
GOOD_SITE_SHARE = (0.6, 0.9)
CLEAN_S = (4, 10)


class GradeReason(NamedTuple):
    grade: Grade
    reason: str
    # Whether more signal of the same kind would have mended it.
    is_shortage: bool = False


class NothingToMeasure(Exception):
    """The signal is too poor or too short for its workflow. That is a result, graded unusable, and no error."""


def graded(value: float, limits: tuple[float, float]) -> Grade:
    return GRADES[2 - int(np.searchsorted(limits, value, "right"))]


def worst(reasons: Iterable[GradeReason]) -> GradeReason:
    """The reason with the lowest grade. Of several, it is the one that was given first."""
    return max(reasons, key=lambda each: GRADES.index(each.grade))


def kept_percent(share: float) -> str:
    """Rounded, but never up to a limit that it misses: 79.9 % is not given as 80 %."""
    below = [limit - 0.01 for limit in (*KEPT_SHARE, 1.0) if share < limit]
    return f"{min([share, *below]):.0%}"


def by_kept_share(kept_s: float, total_s: float, cause: str | None, what: str) -> GradeReason:
    share = kept_s / total_s if total_s else 0.0
    grade = graded(share, KEPT_SHARE)
    percent = kept_percent(share)
    if grade == "good":
        return GradeReason(grade, f"{percent} of {what} is clean.")
    because = f", mostly because of {cause}" if cause else ""
    return GradeReason(grade, f"Only {percent} of {what} is clean{because}.", is_shortage=True)


def by_bad_sites(bad: list[str], site_count: int) -> GradeReason:
    grade = graded(1 - len(bad) / site_count, GOOD_SITE_SHARE)
    if len(bad) == site_count:
        return GradeReason(grade, "Every channel that is needed is bad.")
    return GradeReason(
        grade, f"{listed(bad)} {'is' if len(bad) == 1 else 'are'} bad, of {counted(site_count, 'site')}."
    )


def by_length(kept_s: float) -> GradeReason:
    reason = f"It is too short: there are only {kept_s:.3g} s of clean signal."
    return GradeReason(graded(kept_s, CLEAN_S), reason, is_shortage=True)


def by_count(count: int, total: int, what: str, limits: tuple[float, float]) -> GradeReason:
    """For a workflow's own units: `what` is "windows" or "trials of rest"."""
    reason = f"There are too few {what}: only {count:,}."
    if count < total:
        reason = f"Only {count:,} of {total:,} {what} can be used."
    return GradeReason(graded(count, limits), reason, is_shortage=True)


def by_doubts(notices: Iterable[Notice]) -> list[GradeReason]:
    """A result is good only if a careful researcher would use it without reading further."""
    return [GradeReason("usable", notice.finding) for notice in notices if notice.in_doubt]
