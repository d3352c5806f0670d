"""The `compare` workflow: one person's Task recording against their Rest recording, descriptively."""

import math

import numpy as np

from inion.analysis.results import (
    Condition,
    Contrast,
    Difference,
    PowerDifference,
    QualitySummary,
    RecordingInfo,
)
from inion.analysis.uncertainty import difference_interval
from inion.analysis.windows import Windows
from inion.recording.model import Floats


def contrast(rest: Windows, task: Windows) -> tuple[Contrast, list[str]]:
    options = rest.screened.options
    block = 2 * math.ceil(options.window_s / options.step_s)

    def difference(before: Floats, after: Floats) -> Difference | None:
        before, after = before[~np.isnan(before)], after[~np.isnan(after)]
        if not len(before) or not len(after):
            return None
        rest_median, task_median = float(np.median(before)), float(np.median(after))
        return Difference(
            rest_median=rest_median,
            task_median=task_median,
            task_minus_rest=task_median - rest_median,
            interval_95=difference_interval(before, after, block),
        )

    power = difference(rest.features.log_power, task.features.log_power)
    assert power is not None  # Every valid window has a power.
    warnings = []
    if power.interval_95 is None:
        warnings.append("There are too few valid windows for an interval, so the difference may be chance.")
    elif power.interval_95[0] <= 0 <= power.interval_95[1]:
        warnings.append("The 95 % interval of the alpha difference includes zero: these recordings do not show one.")
    first, second = rest.screened.recording, task.screened.recording
    if (first.hardware, first.rate_hz) != (second.hardware, second.rate_hz):
        warnings.append("The two recordings differ in hardware or sampling rate, which can change power by itself.")
    result = Contrast(
        posterior_log_alpha_power=PowerDifference(**dict(power), task_to_rest_power_ratio=10**power.task_minus_rest),
        alpha_peak_hz=difference(rest.usual_peak_hz, task.usual_peak_hz),
        alpha_asymmetry_magnitude=difference(np.abs(rest.features.asymmetry), np.abs(task.features.asymmetry)),
    )
    return result, warnings


def by_condition(rest: list[str], task: list[str]) -> list[str]:
    return [f"Rest: {text}" for text in rest] + [f"Task: {text}" for text in task]


def both_recordings(rest: RecordingInfo, task: RecordingInfo) -> RecordingInfo:
    offset = rest.sample_count + sum(gap.sample_count for gap in rest.gaps)
    later_gaps = [gap.model_copy(update={"start_sample": gap.start_sample + offset}) for gap in task.gaps]
    later_markers = [mark.model_copy(update={"onset_s": mark.onset_s + rest.duration_s}) for mark in task.markers]
    return rest.model_copy(
        update={
            "sample_count": rest.sample_count + task.sample_count,
            "duration_s": rest.duration_s + task.duration_s,
            "measured_rate_hz": None,
            "synthetic": rest.synthetic or task.synthetic,
            "gaps": rest.gaps + later_gaps,
            "flagged_samples": {name: n + task.flagged_samples[name] for name, n in rest.flagged_samples.items()},
            "markers": rest.markers + later_markers,
            "trial_count": (rest.trial_count or 0) + (task.trial_count or 0) or None,
            "notes": by_condition(rest.notes, task.notes),
        }
    )


def both_qualities(rest_condition: Condition, task_condition: Condition) -> QualitySummary:
    rest, task = rest_condition.quality, task_condition.quality
    clean = rest.clean_sample_count + task.clean_sample_count
    checked = rest.checked_sample_count + task.checked_sample_count
    warnings = by_condition(rest.warnings, task.warnings)
    later = [rest.segments_checked + index for index in task.rejected_segment_indices]
    return QualitySummary(
        status="warning" if warnings else "pass",
        retention_rate=clean / checked,
        clean_sample_count=clean,
        checked_sample_count=checked,
        segments_checked=rest.segments_checked + task.segments_checked,
        rejected_segment_indices=rest.rejected_segment_indices + later,
        bad_channel_candidates=list(dict.fromkeys(rest.bad_channel_candidates + task.bad_channel_candidates)),
        warnings=warnings,
    )
