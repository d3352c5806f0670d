import numpy as np

from inion.measures.windows import AlphaWindows
from inion.recording.model import Floats
from inion.workflows.compare.result import MedianDifference, PowerDifference, TaskContrast


def _difference(before: Floats, after: Floats) -> MedianDifference | None:
    before, after = before[~np.isnan(before)], after[~np.isnan(after)]
    if not len(before) or not len(after):
        return None
    rest_median, task_median = float(np.median(before)), float(np.median(after))
    return MedianDifference(rest_median=rest_median, task_median=task_median, task_minus_rest=task_median - rest_median)


def contrast(rest: AlphaWindows, task: AlphaWindows) -> TaskContrast:
    power = _difference(rest.features.log_power, task.features.log_power)
    assert power is not None  # Every valid window has a power.
    return TaskContrast(
        posterior_log_alpha_power=PowerDifference(**dict(power), task_to_rest_power_ratio=10**power.task_minus_rest),
        alpha_peak_hz=_difference(rest.usual_peak_hz, task.usual_peak_hz),
        alpha_asymmetry_magnitude=_difference(np.abs(rest.features.asymmetry), np.abs(task.features.asymmetry)),
    )
