"""Averages, differences and amplitudes of the epochs that were kept. Arrays are trials × sites × times."""

from collections.abc import Mapping, Sequence

import numpy as np

from inion.analysis.conditions import interval_around
from inion.analysis.option_values import Range
from inion.measures.statistics import difference_half_width, mean_half_width
from inion.recording.model import Floats
from inion.recording.spans import runs
from inion.workflows.erp.result import (
    AmplitudeContrast,
    EvokedAverage,
    EvokedDifference,
    SignificantSpan,
    Waveforms,
    WindowAmplitude,
)

PERMUTATIONS = 999
SIGNIFICANCE = 0.05
_AT_ONCE = 111


def _by_site(values_uv: Floats, sites: Sequence[str]) -> Waveforms:
    return dict(zip(sites, np.round(values_uv, 6).tolist(), strict=True))


def average(epochs_uv: Floats, rejected_count: int, sites: Sequence[str]) -> EvokedAverage:
    return EvokedAverage(
        trial_count=len(epochs_uv),
        rejected_count=rejected_count,
        mean_uv=_by_site(epochs_uv.mean(axis=0), sites) if len(epochs_uv) else {},
        half_width_95_uv=_by_site(mean_half_width(epochs_uv), sites) if len(epochs_uv) > 1 else None,
    )


def largest_by_chance(pooled_uv: Floats, is_first: np.ndarray, runs_of: np.ndarray) -> tuple[Floats, Floats]:
    """The size of the two groups' difference at each point, and its largest value in each of many shuffles.

    Beside the spread of all trials, the sum of one group ranks points just as Student's t does. Labels are shuffled
    only within a recording, and the largest value allows for every site and time at once (Blair and Karniski, 1993).
    """
    values = pooled_uv.reshape(len(pooled_uv), -1).copy()
    members = [np.flatnonzero(runs_of == run) for run in np.unique(runs_of)]
    for trials in members:
        values[trials] -= values[trials].mean(axis=0)
    values /= np.maximum(values.std(axis=0), 1e-12)
    random, largest = np.random.default_rng(0), []
    for _ in range(PERMUTATIONS // _AT_ONCE):
        labels = np.empty((_AT_ONCE, len(values)))
        for trials in members:
            labels[:, trials] = random.permuted(np.tile(is_first[trials], (_AT_ONCE, 1)), axis=1)
        largest.append(np.abs(labels @ values).max(axis=1))
    # Rounded, because the last bits of a matrix product depend on the processor.
    return np.round(np.abs(is_first @ values), 6).reshape(pooled_uv.shape[1:]), np.array(largest, float).ravel().round(
        6
    )


def difference(
    names: tuple[str, str],
    epochs_uv: Mapping[str, Floats],
    runs_of: Mapping[str, np.ndarray],
    sites: Sequence[str],
    times_s: Floats,
) -> EvokedDifference:
    """`names` is the condition and the baseline, each with two trials or more."""
    first_uv, second_uv = (epochs_uv[name] for name in names)
    mean_uv = first_uv.mean(axis=0) - second_uv.mean(axis=0)
    tested = times_s >= min(0, times_s[-1])
    sizes, by_chance = largest_by_chance(
        np.concatenate([first_uv, second_uv])[..., tested],
        np.arange(len(first_uv) + len(second_uv)) < len(first_uv),
        np.concatenate([runs_of[name] for name in names]),
    )
    p_values = (1 + len(by_chance) - np.searchsorted(np.sort(by_chance), sizes)) / (1 + len(by_chance))
    site, time = divmod(int(sizes.argmax()), sizes.shape[1])
    spans = [
        SignificantSpan(channel=name, start_s=times_s[tested][start], end_s=times_s[tested][stop - 1])
        for name, row in zip(sites, p_values <= SIGNIFICANCE, strict=True)
        for start, stop in runs(row)
    ]
    return EvokedDifference(
        condition=names[0],
        baseline=names[1],
        mean_uv=_by_site(mean_uv, sites),
        half_width_95_uv=_by_site(difference_half_width(first_uv, second_uv), sites),
        peak_channel=sites[site],
        peak_time_s=times_s[tested][time],
        peak_uv=round(float(mean_uv[:, tested][site, time]), 6),
        p_value=float(p_values.min()),
        significant=bool(spans),
        significant_spans=spans,
    )


def amplitudes(
    epochs_uv: Mapping[str, Floats], window_s: Range, sites: Sequence[str], times_s: Floats
) -> tuple[list[WindowAmplitude], list[AmplitudeContrast]]:
    """The mean in one window for each condition and site, and against the first condition."""
    measure = f"amplitude_uv_{1000 * window_s[0]:g}_{1000 * window_s[1]:g}ms"
    inside = (times_s >= window_s[0]) & (times_s <= window_s[1])
    baseline, means_uv = (
        next(iter(epochs_uv)),
        {name: its[..., inside].mean(axis=-1) for name, its in epochs_uv.items()},
    )
    found, contrasts = [], []
    for at, site in enumerate(sites):
        base_uv = means_uv[baseline][:, at]
        for name, values_uv in ((name, its[:, at]) for name, its in means_uv.items() if len(its)):
            mean_uv = round(float(values_uv.mean()), 6)
            interval = interval_around(mean_uv, float(mean_half_width(values_uv)) if len(values_uv) > 1 else None)
            found.append(
                WindowAmplitude(condition=name, channel=site, measure=measure, mean_uv=mean_uv, interval_95=interval)
            )
            if name != baseline and min(len(values_uv), len(base_uv)) > 1:
                change_uv = round(float(values_uv.mean() - base_uv.mean()), 6)
                contrasts.append(
                    AmplitudeContrast(
                        condition=name,
                        baseline=baseline,
                        measure=measure,
                        difference=change_uv,
                        interval_95=interval_around(change_uv, float(difference_half_width(values_uv, base_uv))),
                        channel=site,
                    )
                )
    return found, contrasts
