import math

import numpy as np

from inion.analysis.options import WindowOptions
from inion.measures.uncertainty import difference_interval
from inion.measures.windows import AlphaWindows
from inion.notice import Notice
from inion.recording.model import Floats
from inion.workflows.compare.result import MedianDifference, PowerDifference, TaskContrast


def contrast(rest: AlphaWindows, task: AlphaWindows, options: WindowOptions) -> tuple[TaskContrast, list[Notice]]:
    block = 2 * math.ceil(options.window_s / options.step_s)

    def difference(before: Floats, after: Floats) -> MedianDifference | None:
        before, after = before[~np.isnan(before)], after[~np.isnan(after)]
        if not len(before) or not len(after):
            return None
        rest_median, task_median = float(np.median(before)), float(np.median(after))
        return MedianDifference(
            rest_median=rest_median,
            task_median=task_median,
            task_minus_rest=task_median - rest_median,
            interval_95=difference_interval(before, after, block),
        )

    power = difference(rest.features.log_power, task.features.log_power)
    assert power is not None  # Every valid window has a power.
    notices = []
    if power.interval_95 is None:
        finding = "There are too few valid windows for an interval, so the difference may be chance."
        notices.append(Notice("no_interval", finding))
    elif power.interval_95[0] <= 0 <= power.interval_95[1]:
        finding = "The 95% interval of the alpha power ratio includes 1: these recordings do not show a difference."
        notices.append(Notice("no_difference", finding))
    first, second = rest.screened.recording, task.screened.recording
    if (first.hardware, first.rate_hz) != (second.hardware, second.rate_hz):
        finding = "The two recordings differ in hardware or sampling rate, which can change power by itself."
        notices.append(Notice("different_hardware", finding))
    result = TaskContrast(
        posterior_log_alpha_power=PowerDifference(**dict(power), task_to_rest_power_ratio=10**power.task_minus_rest),
        alpha_peak_hz=difference(rest.usual_peak_hz, task.usual_peak_hz),
        alpha_asymmetry_magnitude=difference(np.abs(rest.features.asymmetry), np.abs(task.features.asymmetry)),
    )
    return result, notices
