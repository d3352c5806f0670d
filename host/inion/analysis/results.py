"""The shape of results.json. Fields keep the published method's names where it has them."""

import json
import os
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from inion.errors import InionError

SCHEMA_VERSION = 1
Status = Literal["pass", "warning"]
Headline = dict[str, str | int | float | None]


class _Model(BaseModel):
    # Building a model's validator is a good part of a command's start-up, so only those in use are built.
    model_config = ConfigDict(frozen=True, defer_build=True, allow_inf_nan=False)


class GapInfo(_Model):
    start_sample: int
    sample_count: int
    estimated: bool = Field(default=False, exclude_if=lambda estimated: not estimated)


class MarkerInfo(_Model):
    onset_s: float
    duration_s: float
    text: str


class RecordingInfo(_Model):
    sample_count: int
    rate_hz: float
    measured_rate_hz: float | None
    duration_s: float
    channels: list[str]
    hardware: Literal["inion", "neuradock", "unknown"]
    synthetic: bool
    gaps: list[GapInfo]
    # For each of the headset's flags, the samples in which some channel has it.
    flagged_samples: dict[str, int]
    markers: list[MarkerInfo]
    trial_count: int | None
    notes: list[str]


class Settings(_Model):
    profile: Literal["default", "published"]
    window_s: float
    step_s: float
    mains_hz: int | None
    exclude_trials: list[int]


class Rejection(_Model):
    segment_index: int
    trial: int | None
    start_sec: float
    # For each channel that voted against this second, the checks that it failed.
    reasons: dict[str, list[str]]


class ChannelQuality(_Model):
    name: str
    issue_ratio: float
    main_issue: str | None
    neighbor_corr: float | None
    limits: dict[str, float]


class QualitySummary(_Model):
    status: Status
    # clean_sample_count / checked_sample_count
    retention_rate: float
    clean_sample_count: int
    checked_sample_count: int
    segments_checked: int
    rejected_segment_indices: list[int]
    bad_channel_candidates: list[str]
    warnings: list[str]


class Quality(QualitySummary):
    limits_from: Literal["hardware", "recording", "published"]
    mains_hz: int | None
    # Channel-seconds that failed each check.
    issue_counts: dict[str, int]
    environment_label: str
    body_activity_label: str
    low_neighbor_corr_channels: list[str]
    channels: list[ChannelQuality]
    rejections: list[Rejection]


class Result(_Model):
    schema_version: int = SCHEMA_VERSION
    workflow: str
    status: Status
    # The workflow's own warnings; those about the signal are under `quality`.
    warnings: list[str]
    settings: Settings

    def headline(self) -> Headline:
        """The main figures, for a row of a table."""
        return {"status": self.status}


class QualityResult(Result):
    recording: RecordingInfo
    quality: Quality

    def headline(self) -> Headline:
        return super().headline() | {
            "duration_s": self.recording.duration_s,
            "sample_count": self.recording.sample_count,
            "lost_sample_count": sum(gap.sample_count for gap in self.recording.gaps),
            "quality_status": self.quality.status,
            "retention_rate": self.quality.retention_rate,
            "bad_channel_candidates": " ".join(self.quality.bad_channel_candidates),
        }


class ChannelSpectrum(_Model):
    name: str
    # All null for a channel that was left out.
    psd_uv2_per_hz: list[float] | None
    band_power_uv2: dict[str, float] | None
    relative_band_power: dict[str, float] | None
    total_power_uv2: float | None
    alpha_peak_hz: float | None


class Spectrum(_Model):
    segment_s: float
    segment_count: int
    detrend: str
    freqs_hz: list[float]
    bands_hz: dict[str, tuple[float, float]]
    # Of the mean spectrum over the channels that were used.
    band_power_uv2: dict[str, float]
    total_power_uv2: float
    alpha_peak_hz: float | None
    channels: list[ChannelSpectrum]


class PsdResult(QualityResult):
    psd: Spectrum

    def headline(self) -> Headline:
        powers = {f"{band}_power_uv2": power for band, power in self.psd.band_power_uv2.items()}
        return super().headline() | powers | {"alpha_peak_hz": self.psd.alpha_peak_hz}


class Window(_Model):
    """Every figure of an excluded window is null. In a batch, `start_sec` counts from the start of its trial."""

    trial: int | None
    start_sec: float
    valid: bool
    posterior_alpha_power: float | None
    posterior_log_alpha_power: float | None
    alpha_peak_hz: float | None
    alpha_asymmetry_right_minus_left: float | None


class Spread(_Model):
    """Standard deviations of log10 alpha power: as seen, and as a steady signal of this spectrum would show."""

    observed_sd: float
    estimation_noise_sd: float
    exceeds_noise: bool


class Posterior(_Model):
    channels: list[str]
    left_out: list[str]
    window_count: int
    valid_window_count: int
    excluded_window_count: int
    median_alpha_power: float
    median_alpha_peak_hz: float | None
    mean_alpha_peak_hz: float | None
    mean_asymmetry_right_minus_left: float | None
    spread: Spread | None


class WindowedResult(QualityResult):
    posterior: Posterior

    def headline(self) -> Headline:
        names = ("window_count", "valid_window_count", "median_alpha_power", "median_alpha_peak_hz")
        return super().headline() | {name: getattr(self.posterior, name) for name in names}


class LoadWindow(Window):
    composite_score: float | None
    percentile: float | None
    label: Literal["low", "medium", "high"] | None


class Normalization(_Model):
    median: float
    robust_scale: float


class Load(_Model):
    class_counts: dict[str, int]
    low_max_score: float
    medium_max_score: float
    normalization: dict[str, Normalization | None]


class LoadResult(WindowedResult):
    load: Load
    windows: list[LoadWindow]


class AlphaWindow(Window):
    alpha_state: Literal["weak_alpha", "baseline_alpha", "strong_alpha"] | None
    alpha_suppression_from_baseline: float | None
    envelope_uv: float | None


class StateRun(_Model):
    alpha_state: str
    trial: int | None
    start_sec: float
    end_sec: float
    window_count: int


class AlphaDynamics(_Model):
    state_counts: dict[str, int]
    weak_alpha_max_log_power: float
    strong_alpha_min_log_power: float
    max_alpha_suppression_from_baseline: float
    median_alpha_peak_hz: float | None
    strongest_window: AlphaWindow
    weakest_window: AlphaWindow
    runs: list[StateRun]


class AlphaResult(WindowedResult):
    alpha_dynamics: AlphaDynamics
    windows: list[AlphaWindow]


class Difference(_Model):
    rest_median: float
    task_median: float
    task_minus_rest: float
    # Null when there are too few windows to estimate it.
    interval_95: tuple[float, float] | None


class PowerDifference(Difference):
    task_to_rest_power_ratio: float


class Contrast(_Model):
    posterior_log_alpha_power: PowerDifference
    alpha_peak_hz: Difference | None
    alpha_asymmetry_magnitude: Difference | None


class Condition(_Model):
    recording: RecordingInfo
    quality: Quality
    posterior: Posterior
    windows: list[Window]


class CompareResult(Result):
    """`recording` and `quality` cover both conditions, with Task's samples and seconds numbered on from Rest's."""

    recording: RecordingInfo
    quality: QualitySummary
    contrast: Contrast
    rest: Condition
    task: Condition

    def headline(self) -> Headline:
        power = self.contrast.posterior_log_alpha_power
        return super().headline() | {
            "quality_status": self.quality.status,
            "retention_rate": self.quality.retention_rate,
            "task_to_rest_power_ratio": power.task_to_rest_power_ratio,
        }


AnyResult = QualityResult | CompareResult


def load_result(folder: str | os.PathLike[str]) -> AnyResult:
    """The result in a folder that `inion analyze` wrote, or in a results.json itself."""
    from inion.analysis.workflows import WORKFLOWS

    path = Path(folder) if Path(folder).is_file() else Path(folder) / "results.json"
    try:
        content = json.loads(path.read_bytes())
        if content["schema_version"] > SCHEMA_VERSION:
            raise InionError(f"{path} has schema version {content['schema_version']}, from a newer Inion. Upgrade.")
        return WORKFLOWS[content["workflow"]].model.model_validate(content)
    except OSError as error:
        raise InionError(f"{path}: {error.strerror}. Name a folder that `inion analyze` wrote.") from error
    except (ValidationError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise InionError(f"{path} is not a result of `inion analyze`, or is damaged.") from error
