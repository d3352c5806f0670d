"""How far an epoch may swing. The limit comes from one person's epochs, and never from their conditions.

The variance of a mean is the sum of its epochs' variances over the square of their number. Taking the epochs in order
of their swing, the limit is where that is least: beyond it, an epoch adds more noise than it averages away. autoreject
(Jas et al., 2017) finds such a limit by cross-validation.
"""

import numpy as np

from inion.quality.gate import BAD_CHANNEL_SHARE
from inion.quality.seconds import Mask
from inion.recording.model import Floats

# No response of the brain's may pass for an artefact, however quiet the rest is.
_FLOOR_UV, _LEAST_OVER_TYPICAL = 50.0, 1.5
# Large EEG, as in PhysioNet's motor data, swings by 200 µV in a second. Data that is bad throughout must not set its
# own limit. A longer epoch has more chances to swing.
_CEILING_UV, _CEILING_EPOCH_S, _CEILING_GROWTH = 300.0, 0.9, 0.2
# Under the ceiling, a site is bad if it swings by this much and by this many times as much as the quieter sites.
_LEAST_BAD_SITE_UV, _BAD_SITE_RATIO = 100.0, 4.0


def ceiling_uv(times_s: Floats) -> float:
    return float(round(_CEILING_UV * max((times_s[-1] - times_s[0]) / _CEILING_EPOCH_S, 1) ** _CEILING_GROWTH, -1))


def limit_for(swings_uv: Floats, variances_uv2: Floats, times_s: Floats) -> float:
    """From each epoch's largest swing at any site, and its mean variance over the sites."""
    order = np.argsort(swings_uv, kind="stable")
    order = order[swings_uv[order] <= ceiling_uv(times_s)]
    if not len(order):
        return ceiling_uv(times_s)
    noise_of_mean = np.cumsum(variances_uv2[order]) / np.arange(1, len(order) + 1) ** 2
    best_uv = swings_uv[order[: noise_of_mean.argmin() + 1]]
    limit_uv = max(best_uv[-1], _LEAST_OVER_TYPICAL * np.median(best_uv), _FLOOR_UV)
    return min(float(np.ceil(limit_uv)), ceiling_uv(times_s))


def unusable_sites(swings_uv: Floats, times_s: Floats, stated_uv: float | None) -> tuple[Mask, float]:
    """Of trials × sites, the sites that are over a limit too often, and that limit. If all are, none is to blame."""
    if not len(swings_uv):
        return np.zeros(swings_uv.shape[1], bool), 0.0
    quieter_uv = np.quantile(np.median(swings_uv, axis=0), 0.5, method="lower")
    limit_uv = stated_uv or min(max(_LEAST_BAD_SITE_UV, _BAD_SITE_RATIO * float(quieter_uv)), ceiling_uv(times_s))
    too_often = (swings_uv > limit_uv).mean(axis=0) > BAD_CHANNEL_SHARE
    return too_often & ~too_often.all(), limit_uv
