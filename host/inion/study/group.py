"""group.json: a study's result across people."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import ConfigDict, PrivateAttr, model_validator

from inion.errors import InionError
from inion.measures.statistics import Interval
from inion.plural import counted
from inion.results.contrast import Contrast
from inion.results.description import Chart
from inion.results.model import ResultModel, Tabular
from inion.results.tables import Rows, with_interval_columns
from inion.unused import Unused
from inion.workflows.workflow import find_workflow

if TYPE_CHECKING:
    from matplotlib.figure import Figure

GROUP_VERSION = 1


class GroupContrast(Contrast):
    """`condition` less `baseline`, which are levels of `factor`. For a correlation, `difference` is Pearson's r."""

    kind: Literal["within", "between", "interaction", "correlation"] = "within"
    factor: str = "condition"
    # What is compared between the two levels, or correlated, where that is itself a difference: "task − rest".
    of: str = ""
    # The session or task that it holds for, where those were kept apart.
    at: dict[str, str] = {}
    # The sites that it is the mean of. There are none for a measure of each person's good sites together.
    sites: list[str] = []
    people: int
    # The difference over the people's standard deviation (Cohen's d_z, or d between groups).
    effect_size: float | None
    # As it is, and after Holm's correction over all the contrasts of the run. The intervals are not corrected.
    p_value: float | None = None
    p_holm: float | None = None
    # Each person's own difference or value, and how many of those are below zero.
    lower_count: int
    by_person: dict[str, float]
    # Between groups, the people of each. For a correlation, each person's score, Pearson's r and Spearman's.
    groups: dict[str, list[str]] = {}
    scores: dict[str, float] = {}
    correlation: float | None = None
    rank_correlation: float | None = None


class GroupMean(ResultModel):
    """The mean at `levels`, whose names make `condition`. Any other factor that was asked for is averaged over."""

    condition: str
    levels: dict[str, str] = {}
    at: dict[str, str] = {}
    measure: str
    sites: list[str] = []
    mean: float
    interval_95: Interval | None
    people: int
    chance: float | None = None
    by_person: dict[str, float]


class LeftOut(ResultModel):
    """A recording that was left out or, with no file, a person who is missing from a contrast."""

    person: str | None
    file: str | None
    reason: str


class StudiedRecording(ResultModel):
    """A recording, with the grade of the cell that it was pooled in. `report` is that cell's folder of results."""

    file: str
    person: str | None
    grade: Literal["good", "usable", "unusable", "failed"]
    reason: str
    report: str | None
    # Its own edits, beyond those that the whole study has, and all that puts its result in doubt.
    edits: str = ""
    doubts: list[str] = []


class GroupResult(Tabular):
    """What `inion.analyze` gives for a study: group.json as attributes, with tables and figures.

    A workflow on waveforms adds the grand averages under its own name, as `erp` does.
    """

    model_config = ConfigDict(extra="allow")

    group_version: int = GROUP_VERSION
    workflow: str
    people: list[str]
    # The baseline is the first.
    conditions: list[str]
    # Everybody is measured at these.
    sites: list[str] = []
    contrasts: list[GroupContrast]
    means: list[GroupMean]
    left_out: list[LeftOut]
    notes: list[str]
    unused: list[Unused] = []
    recordings: list[StudiedRecording] = []
    synthetic: bool = False
    methods: str = ""
    # The tables that are too long for this file, its figures, and how many recordings this run did not analyse.
    _long_tables: dict[str, Rows] = PrivateAttr(default={})
    _charts: Callable[[GroupResult], Sequence[Chart]] | None = PrivateAttr(default=None)
    _reused_count: int = PrivateAttr(default=0)

    @model_validator(mode="after")
    def _with_workflows_own_part(self) -> Self:
        extra = self.model_extra or {}
        if isinstance(extra.get(self.workflow), dict) and (kind := find_workflow(self.workflow).group_part):
            extra[self.workflow] = kind.model_validate(extra[self.workflow])
        return self

    def __repr__(self) -> str:
        people, contrasts = counted(len(self.people), "person", "people"), counted(len(self.contrasts), "contrast")
        return f"<Inion {self.workflow} study: {people}, {contrasts}, {len(self.left_out)} left out>"

    __str__ = __repr__

    @property
    def own_part(self) -> Any:
        """What the workflow added under its own name, or None."""
        return (self.model_extra or {}).get(self.workflow)

    @property
    def grade_counts(self) -> Counter[str]:
        return Counter(recording.grade for recording in self.recordings)

    def all_tables(self) -> dict[str, Rows]:
        def flat(row: GroupContrast | GroupMean) -> dict[str, Any]:
            cells = row.model_dump(exclude={"by_person", "groups", "scores", "at", "levels"})
            return with_interval_columns(cells | {"sites": " ".join(row.sites)}) | row.at

        people = [
            {
                "person": person,
                **mean.at,
                **mean.levels,
                "measure": mean.measure,
                "sites": " ".join(mean.sites),
                "value": value,
            }
            for mean in self.means
            for person, value in mean.by_person.items()
        ]
        tables = {"contrasts": list(map(flat, self.contrasts)), "means": list(map(flat, self.means)), "people": people}
        return tables | self._long_tables

    def plot(self, name: str | None = None) -> Figure:
        """A matplotlib figure of the front page: "group" for each person's value, or the workflow's own, such as "erp".

        Examples
        --------
        >>> inion.analyze("demo/study", "conditions").plot().savefig("group.svg")
        """
        from inion.figures.style import draw_named

        if self._charts is None:
            raise InionError("This result was loaded from a file, and has no figures. Run the study again.")
        return draw_named(self._charts(self), name)
