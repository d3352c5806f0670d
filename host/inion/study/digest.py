"""As much of one cell's result as the group and the front page need. A study holds these, and no whole results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from inion.report.methods import edits_in_words
from inion.report.sections import describe
from inion.results.across_people import Waves
from inion.results.model import AppliedEdits, Headline, MeasureRow, PooledResult, Result, UnmeasuredResult
from inion.results.tables import Rows
from inion.unused import Unused
from inion.workflows.workflow import find_workflow


@dataclass(frozen=True, eq=False)
class Digest:
    grade: str
    grade_reason: str
    # Whether nothing but a shortage of clean signal makes it unusable, and the seconds that were kept and checked.
    only_short: bool
    kept_s: float
    checked_s: float
    synthetic: bool
    # These two are by the recording's name in the study.
    headlines: Mapping[str, Headline]
    edits: Mapping[str, str]
    measures: Sequence[MeasureRow]
    chance_levels: Mapping[str, float]
    # The levels behind each condition's name, where columns of the events split the conditions.
    factors: Mapping[str, Mapping[str, str]]
    waves: Waves | None
    trials: Rows
    # The channels whose mean was subtracted from each site.
    reference: frozenset[str]
    doubts: Sequence[str]
    assumed: Sequence[str]
    unused: Sequence[Unused]
    methods: Sequence[str]

    @classmethod
    def of(cls, result: Result, names: Sequence[str], common_edits: AppliedEdits) -> Self:
        """`names` are its recordings' in the study. `common_edits` are the flags, which Methods gives once for all."""
        parts = dict(zip(names, result.parts().values(), strict=True))
        in_study = dict(zip(result.parts(), names, strict=True))
        first, quality = next(iter(parts.values())), result.quality
        is_measured = not isinstance(result, UnmeasuredResult)
        good = set(first.recording.channels) - set(quality.bad_channel_candidates)
        named = first.recording.edits.reference
        return cls(
            grade=str(quality.grade),
            grade_reason=str(quality.grade_reason),
            only_short=quality.only_short,
            kept_s=quality.clean_sample_count / result.recording.rate_hz,
            checked_s=quality.checked_sample_count / result.recording.rate_hz,
            synthetic=result.recording.synthetic,
            headlines={name: result.headline() | part.headline() for name, part in parts.items()},
            edits={name: edits_in_words(part.recording.edits.beyond(common_edits)) for name, part in parts.items()},
            measures=[*result.measures(), *result.site_differences()],
            chance_levels=result.chance_levels(),
            factors=result.factors if isinstance(result, PooledResult) else {},
            waves=find_workflow(result.workflow).waves(result) if is_measured else None,
            trials=[{"file": in_study[row.pop("recording")]} | row for row in result.trial_table()],
            reference=frozenset(good if named == ["average"] else named),
            doubts=[notice.finding for notice in result.notices if notice.in_doubt],
            assumed=result.recording.assumed,
            unused=result.unused,
            methods=[*first.quality.cleaning, *describe(result).methods] if is_measured else [],
        )

    @property
    def sites(self) -> set[str]:
        return {row.channel for row in self.measures if row.channel}
