"""What a workflow gives back. The rest of a result comes from the checks."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from inion.notice import Notice
from inion.quality.grade import GradeReason
from inion.quality.grid import Span
from inion.recording.model import Marker


@dataclass(frozen=True)
class Measured:
    # The workflow's own fields of its result. None if the signal was too poor to measure anything.
    fields: Mapping[str, Any] | None
    notices: Sequence[Notice] = ()
    # Any of these can lower the signal's grade.
    grades: Sequence[GradeReason] = ()
    # By a signal's name, the samples that the workflow needs. What happens between trials does not count.
    needed: Mapping[str, Sequence[Span]] = field(default_factory=dict)
    # Every marker that is not among these is listed as unused.
    used_markers: Collection[Marker] = ()

    @classmethod
    def nothing(cls, why: str) -> Self:
        return cls(None, grades=[GradeReason("unusable", why)])
