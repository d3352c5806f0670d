from collections.abc import Iterator
from typing import Any

import numpy as np

from inion.measures.windows import AlphaWindows
from inion.recording.model import Floats
from inion.workflows.load.result import Load, Normalization

WEIGHTS = {"posterior_log_alpha_power": -0.65, "alpha_peak_hz": 0.15, "asymmetry_magnitude": 0.20}
LABELS = ("low", "medium", "high")
# Makes the median absolute deviation of a normal variable equal its standard deviation.
_MAD_TO_SD = 1.4826


def robust_z(values: Floats) -> tuple[Floats, Normalization | None]:
    """A window without this feature gets zero, which moves its score neither way."""
    known = values[~np.isnan(values)]
    if not len(known):
        return np.zeros(len(values)), None
    median = float(np.median(known))
    scale = float(_MAD_TO_SD * np.median(np.abs(known - median)) or (known.std() if np.ptp(known) else 0))
    z = np.clip((values - median) / scale, -3, 3) if scale else np.zeros(len(values))
    return np.nan_to_num(z), Normalization(median=median, robust_scale=scale)


def visual_load(windows: AlphaWindows) -> tuple[Load, Iterator[dict[str, Any]]]:
    features = windows.features
    values = (features.log_power, windows.usual_peak_hz, np.abs(features.asymmetry))
    scaled = {name: robust_z(column) for name, column in zip(WEIGHTS, values, strict=True)}
    score = np.sum([WEIGHTS[name] * z for name, (z, _) in scaled.items()], axis=0)
    low_max, medium_max = np.quantile(score, [1 / 3, 2 / 3]).tolist()
    classes = np.searchsorted([low_max, medium_max], score) if np.ptp(score) else np.ones(len(score), int)
    labels = [None if windows.summary.is_steady else LABELS[at] for at in classes.tolist()]
    ranks = score.argsort(kind="stable").argsort()
    load = Load(
        class_counts={label: labels.count(label) for label in LABELS},
        low_max_score=low_max,
        medium_max_score=medium_max,
        normalization={name: normalization for name, (_, normalization) in scaled.items()},
    )
    return load, windows.rows(composite_score=score, percentile=100 * (ranks + 0.5) / len(score), label=labels)
