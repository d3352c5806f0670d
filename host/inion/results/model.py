"""The part of results.json that every workflow shares. Fields keep the published method's names where it has them."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, Self

from pydantic import BaseModel, ConfigDict, Field, PrivateAttr

from inion.analysis.options import Options, ProfileName
from inion.errors import InionError
from inion.notice import Notice
from inion.output import claim_file, replacing
from inion.plural import counted
from inion.quality.grade import Grade
from inion.recording.signal import Hardware
from inion.results.tables import Rows, write_rows
from inion.unused import Unused

if TYPE_CHECKING:
    import mne
    import pandas
    from matplotlib.figure import Figure

SCHEMA_VERSION = 1
LimitSource = Literal["hardware", "recording", "published"]
PassOrWarning = Literal["pass", "warning"]
Headline = dict[str, str | int | float | None]


class ResultModel(BaseModel):
    # Building a model's validator is a good part of a command's start-up, so only those in use are built.
    model_config = ConfigDict(frozen=True, defer_build=True, allow_inf_nan=False)


class GapInfo(ResultModel):
    start_sample: int
    sample_count: int
    estimated: bool = Field(default=False, exclude_if=lambda estimated: not estimated)


class MarkerInfo(ResultModel):
    onset_s: float
    duration_s: float
    text: str
    columns: dict[str, str] = Field(default={}, exclude_if=lambda columns: not columns)


class AppliedEdits(ResultModel):
    """The researcher's edits, from flags, from a file of edits and from the recording's own marks."""

    sites: list[str] = []
    bad: list[str] = []
    keep: list[str] = []
    # In seconds from the start of the file. Every other time in a result counts from the start of the crop.
    reject: list[tuple[float, float]] = []
    keep_spans: list[tuple[float, float]] = []
    crop: tuple[float, float] | None = None
    reference: list[str] = []
    band: list[tuple[str, tuple[float, float]]] = []
    filter: tuple[float, float] | None = None

    @classmethod
    def of(cls, options: Options) -> Self:
        kept = {"keep": options.kept_channels, "keep_spans": options.kept_spans}
        return cls.model_validate(vars(options) | kept)

    def beyond(self, common: AppliedEdits) -> AppliedEdits:
        """These edits, less those that `common` has too. Channels match in any letter case."""
        left = {}
        for name, value in vars(self).items():
            shared = getattr(common, name)
            if isinstance(value, list):
                left[name] = [
                    each for each in value if str(each).casefold() not in {str(other).casefold() for other in shared}
                ]
            elif value != shared:
                left[name] = value
        return AppliedEdits.model_validate(left)


class RecordingInfo(ResultModel):
    sample_count: int
    rate_hz: float
    measured_rate_hz: float | None
    duration_s: float
    channels: list[str]
    hardware: Hardware
    synthetic: bool
    gaps: list[GapInfo]
    # For each of the headset's flags, the samples in which some channel has it.
    flagged_samples: dict[str, int]
    markers: list[MarkerInfo]
    trial_count: int | None
    notes: list[str]
    # The first sample after each cut, pause or join.
    breaks: list[int] = []
    # What the file did not state, in sentences that say what was taken for it.
    assumed: list[str] = []
    file: str | None = None
    participant: str | None = None
    task: str | None = None
    started_at: str | None = None
    # By channel, as last measured before or during the recording.
    impedances_kohm: dict[str, float | None] = {}
    edits: AppliedEdits = Field(default_factory=AppliedEdits)


class Settings(ResultModel):
    """The options that were used. A workflow's own follow these."""

    model_config = ConfigDict(extra="allow")

    profile: ProfileName
    window_s: float = 4.0
    step_s: float = 1.0
    mains_hz: int | None
    exclude_trials: list[int]
    site_contrast: list[str] = []


class Excess(ResultModel):
    """A measured value beside the limit that it broke."""

    channel: str
    measure: str
    value: float
    limit: float
    unit: str


class Rejection(ResultModel):
    segment_index: int
    trial: int | None
    start_sec: float
    # For each channel that voted against this second, the checks that it failed.
    reasons: dict[str, list[str]]
    # Under a second only at the end of a recording or a trial.
    duration_s: float = 1.0
    # Null where a flag or a fault rejected the second, and no limit.
    excess: Excess | None = None


class ChannelQuality(ResultModel):
    name: str
    issue_ratio: float
    main_issue: str | None
    neighbor_corr: float | None
    limits: dict[str, float]


class QualitySummary(ResultModel):
    # Null only in a stored result that was never graded.
    grade: Grade | None = None
    grade_reason: str | None = None
    # Whether nothing but a shortage of clean signal makes it unusable, which the person's other runs can make up for.
    only_short: bool = False
    status: PassOrWarning
    # The share of the checked time that was kept. At one rate, clean_sample_count / checked_sample_count.
    retention_rate: float
    clean_sample_count: int
    checked_sample_count: int
    segments_checked: int
    rejected_segment_indices: list[int]
    bad_channel_candidates: list[str]
    # The notices in words.
    warnings: list[str]
    notices: list[Notice] = []


class RecordingQuality(QualitySummary):
    limits_from: LimitSource
    mains_hz: int | None
    # Channel-seconds that failed each check.
    issue_counts: dict[str, int]
    environment_label: str
    body_activity_label: str
    low_neighbor_corr_channels: list[str]
    channels: list[ChannelQuality]
    rejections: list[Rejection]
    # The checks, and then each cleaning step, in sentences for Methods.
    methods: str = ""
    cleaning: list[str] = []


def _signal_headline(recording: RecordingInfo, quality: QualitySummary) -> Headline:
    return {
        "duration_s": recording.duration_s,
        "sample_count": recording.sample_count,
        "lost_sample_count": sum(gap.sample_count for gap in recording.gaps),
        "quality_status": quality.status,
        "retention_rate": quality.retention_rate,
        "bad_channel_candidates": " ".join(quality.bad_channel_candidates),
        "synthetic": recording.synthetic,
    }


class RecordingPart(ResultModel):
    """One of the recordings behind a result."""

    recording: RecordingInfo
    quality: RecordingQuality

    def headline(self) -> Headline:
        return _signal_headline(self.recording, self.quality)


class MeasureRow(NamedTuple):
    """One line of the long table of measures, from which a study's contrasts across people are made."""

    measure: str
    value: float
    # Empty for a value that is not of one channel, and for a workflow that has no conditions.
    channel: str = ""
    condition: str = ""
    # How many blocks or trials the value rests on. A person's runs are weighed by it.
    weight: float = 1.0


class ResultOrigin(Protocol):
    """What a result asks when it needs its recordings again. It keeps no samples itself."""

    def plot(self, result: Result, name: str | None) -> Figure: ...

    def to_mne(self, result: Result, recording: int) -> mne.io.RawArray: ...


class Tabular(ResultModel):
    """A result whose tables can be taken into pandas or saved."""

    def all_tables(self) -> dict[str, Rows]:
        """Every table by name, the main one first."""
        return {}

    def _table(self, name: str | None) -> Rows:
        tables = self.all_tables()
        if name not in (None, *tables):
            raise InionError(f"This result has the tables {', '.join(tables)}, and none called {name!r}.")
        return tables[name or next(iter(tables))]

    def to_dataframe(self, table: str | None = None) -> pandas.DataFrame:
        """One of the result's tables, for pandas.

        Parameters
        ----------
        table
            "windows", "trials", "contrasts", "channels", "measures" or another that the workflow has. By default, its
            main one.

        Examples
        --------
        >>> inion.analyze("demo/session.inion", "alpha").to_dataframe().query("valid")
        """
        try:
            import pandas
        except ImportError as error:
            raise InionError("to_dataframe() needs pandas: pip install pandas", "missing_extra") from error
        return pandas.DataFrame(self._table(table))

    def to_csv(self, path: str | os.PathLike[str], table: str | None = None, *, overwrite: bool = False) -> None:
        """Write one of the result's tables to `path`. It replaces no file without `overwrite`.

        Examples
        --------
        >>> inion.analyze("demo/session.inion", "alpha").to_csv("windows.csv")
        """
        with claim_file(Path(path), overwrite), replacing(Path(path)) as scratch:
            write_rows(scratch, self._table(table))


class Result(Tabular):
    """What `inion.analyze` gives: results.json as attributes, with tables, figures and a hand-off to MNE.

    Over several recordings, `recording` and `quality` are totals, with samples and seconds numbered on. Each workflow
    adds fields of its own. A result is made by `inion.analyze`, and not by hand.

    Examples
    --------
    >>> result = inion.analyze("demo/session.inion", "alpha")
    >>> isinstance(result, inion.Result), result.quality.grade
    """

    schema_version: int = SCHEMA_VERSION
    workflow: str
    status: PassOrWarning
    # The workflow's own warnings; those about the signal are under `quality`.
    warnings: list[str]
    # Both kinds, as data: those about the signal, and then the workflow's.
    notices: list[Notice] = []
    # All that was given and not used.
    unused: list[Unused] = []
    # What the profile's method is known to get wrong.
    caveats: list[str] = []
    settings: Settings
    recording: RecordingInfo
    quality: QualitySummary
    _origin: ResultOrigin | None = PrivateAttr(default=None)

    def __repr__(self) -> str:
        recording, quality = self.recording, self.quality
        about = f"{counted(len(recording.channels), 'channel')}, {recording.duration_s:g} s"
        verdict = f"{quality.grade or 'not graded'}, {quality.retention_rate:.0%} kept"
        return f"<Inion {self.workflow} result: {about}, {verdict}, {counted(len(self.notices), 'notice')}>"

    __str__ = __repr__

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    @classmethod
    def with_parts(cls, fields: Mapping[str, Any], parts: Mapping[str, RecordingPart]) -> dict[str, Any]:
        """A workflow's own fields, with each of several recordings put where this kind of result keeps it."""
        return {**fields, "recordings": parts if len(parts) > 1 else {}}

    def tables(self) -> dict[str, Rows]:
        """The result's tables by name, the main one first. Each is a list of rows."""
        return {}

    def wave_tables(self) -> dict[str, Rows]:
        """Tables with a row for each sample of a waveform. They are large, and a study writes them only on request."""
        return {}

    def measures(self) -> list[MeasureRow]:
        return []

    def trial_table(self) -> Rows:
        """A row for each trial, with `recording` and `valid` among its columns."""
        return []

    def chance_levels(self) -> dict[str, float]:
        """What guessing would give, for each measure that has such a level."""
        return {}

    def site_differences(self) -> list[MeasureRow]:
        """With --site-contrast, the first site less the second in each measure that was taken at both."""
        pair = [name.casefold() for name in self.settings.site_contrast]
        rows = {(row.measure, row.condition, row.channel.casefold()): row for row in self.measures()}
        return [
            first._replace(value=first.value - second.value, channel=f"{first.channel}-{second.channel}")
            for (measure, condition, channel), first in rows.items()
            if channel in pair[:1] and (second := rows.get((measure, condition, pair[1])))
        ]

    def all_tables(self) -> dict[str, Rows]:
        parts = self.parts().items()
        return {**self.wave_tables(), **self.tables()} | {
            "channels": [
                ({"recording": part_name} if part_name else {})
                | channel.model_dump(exclude={"limits"})
                | {"bad": channel.name in part.quality.bad_channel_candidates}
                for part_name, part in parts
                for channel in part.quality.channels
            ],
            "measures": [row._asdict() for row in (*self.measures(), *self.site_differences())],
        }

    def plot(self, name: str | None = None) -> Figure:
        """A matplotlib figure, which a notebook shows and `savefig` saves.

        Parameters
        ----------
        name
            The name of one of the report's figures, such as "spectra" or "quality_map". By default, the first.

        Examples
        --------
        >>> inion.analyze("demo/session.inion", "psd").plot().savefig("spectra.svg")
        """
        return self._recordings_again().plot(self, name)

    def to_mne(self, recording: int = 0) -> mne.io.RawArray:
        """The signal as it was recorded, as an MNE Raw with our verdicts: bad channels, and `BAD_` annotations.

        Parameters
        ----------
        recording
            Which of several recordings, from 0.

        Examples
        --------
        >>> inion.analyze("demo/session.inion", "quality").to_mne().info["bads"]
        """
        return self._recordings_again().to_mne(self, recording)

    def _recordings_again(self) -> ResultOrigin:
        if self._origin is None:
            raise InionError("This result was loaded from a file, and has no signal. Analyse the recording again.")
        return self._origin

    def parts(self) -> dict[str, RecordingPart]:
        """Each recording by its name, which is empty where there is only one."""
        assert isinstance(self.quality, RecordingQuality), "A result of several recordings must override this."
        return {"": RecordingPart(recording=self.recording, quality=self.quality)}

    def headline(self) -> Headline:
        """The main figures, for a row of a table."""
        return {
            "status": self.status,
            **_signal_headline(self.recording, self.quality),
            "grade": self.quality.grade,
            "grade_reason": self.quality.grade_reason,
        }


class QualityResult(Result):
    """A result of one recording."""

    quality: RecordingQuality  # pyright: ignore[reportIncompatibleVariableOverride]


class PooledResult(Result):
    """A result of one recording or of several. With one, `quality` is in full and `recordings` is empty."""

    quality: RecordingQuality | QualitySummary  # pyright: ignore[reportIncompatibleVariableOverride]
    recordings: dict[str, RecordingPart] = {}
    # Where --within split the conditions, the level of each factor behind each name.
    factors: dict[str, dict[str, str]] = {}

    def parts(self) -> dict[str, RecordingPart]:
        return self.recordings or super().parts()


class UnmeasuredResult(PooledResult):
    """The result of a recording that is too poor for its workflow. Each of the workflow's own fields is null."""

    model_config = ConfigDict(extra="allow")

    why_not_measured: str
