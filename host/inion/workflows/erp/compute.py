"""Averages, differences and amplitudes of the epochs that were kept. Arrays are trials × sites × times."""

from collections.abc import Mapping, Sequence

import numpy as np

from inion.analysis.epochs import inside
from inion.measures.permutation import SIGNIFICANCE, PermutationTest
from inion.measures.statistics import difference_half_width, mean_half_width
from inion.quality.seconds import Mask
from inion.recording.model import Floats
from inion.recording.spans import runs
from inion.results.contrast import interval_around
from inion.workflows.erp.result import (
    AmplitudeContrast,
    EvokedAverage,
    EvokedDifference,
    Peak,
    SignificantSpan,
    Waveforms,
    WindowAmplitude,
)


def by_site(values_uv: Floats, sites: Sequence[str]) -> Waveforms:
    return dict(zip(sites, np.round(values_uv, 6).tolist(), strict=True))


def average(epochs_uv: Floats, rejected_count: int, sites: Sequence[str]) -> EvokedAverage:
    return EvokedAverage(
        trial_count=len(epochs_uv),
        rejected_count=rejected_count,
        mean_uv=by_site(epochs_uv.mean(axis=0), sites) if len(epochs_uv) else {},
        half_width_95_uv=by_site(mean_half_width(epochs_uv), sites) if len(epochs_uv) > 1 else None,
    )


def tested_times(times_s: Floats) -> Mask:
    """A difference is tested from the marker on."""
    return times_s >= min(0, times_s[-1])


def difference(
    condition: str,
    baseline: str,
    mean_uv: Floats,
    half_width_uv: Floats,
    test: PermutationTest,
    sites: Sequence[str],
    times_s: Floats,
) -> EvokedDifference:
    """The waves are sites × times, and `test` is of the `tested_times` alone."""
    tested = tested_times(times_s)
    site, time = divmod(int(test.sizes.argmax()), test.sizes.shape[1])
    spans = [
        SignificantSpan(channel=name, start_s=times_s[tested][start], end_s=times_s[tested][stop - 1])
        for name, row in zip(sites, test.p_values <= SIGNIFICANCE, strict=True)
        for start, stop in runs(row)
    ]
    return EvokedDifference(
        condition=condition,
        baseline=baseline,
        mean_uv=by_site(mean_uv, sites),
        half_width_95_uv=by_site(half_width_uv, sites),
        peak_channel=sites[site],
        peak_time_s=times_s[tested][time],
        peak_uv=round(float(mean_uv[:, tested][site, time]), 6),
        p_value=float(test.p_values.min()),
        significant=bool(spans),
        significant_spans=spans,
    )


def peaks(
    averages: Mapping[str, EvokedAverage],
    differences: Sequence[EvokedDifference],
    windows_s: Mapping[str, tuple[float, float]],
    times_s: Floats,
) -> list[Peak]:
    """A wave that only rises or only falls through a window has no peak there."""
    waves = {name: each.mean_uv for name, each in averages.items() if each.mean_uv}
    waves |= {f"{each.condition} − {each.baseline}": each.mean_uv for each in differences}
    found = []
    for name, at_sites in waves.items():
        sizes_uv = np.abs(values_uv := np.array(list(at_sites.values())))
        turns = np.pad(
            (sizes_uv[:, 1:-1] > sizes_uv[:, :-2]) & (sizes_uv[:, 1:-1] >= sizes_uv[:, 2:]), ((0, 0), (1, 1))
        )
        for measure, window_s in windows_s.items():
            candidates_uv = sizes_uv * turns * inside(times_s, window_s)
            found += [
                Peak(wave=name, channel=site, measure=measure, latency_s=float(times_s[at]), amplitude_uv=row_uv[at])
                for site, row_uv, at, size_uv in zip(
                    at_sites, values_uv, candidates_uv.argmax(axis=1), candidates_uv.max(axis=1), strict=True
                )
                if size_uv
            ]
    return found


def amplitudes(
    measure: str, means_uv: Mapping[str, Floats], sites: Sequence[str]
) -> tuple[list[WindowAmplitude], list[AmplitudeContrast]]:
    """From each condition's trials × sites in one window: its mean at each site, and its contrast with the first."""
    baseline, baseline_uv = next(iter(means_uv.items()))
    found, contrasts = [], []
    for name, values_uv in means_uv.items():
        if not len(values_uv):
            continue
        halves_uv = mean_half_width(values_uv).tolist() if len(values_uv) > 1 else [None] * len(sites)
        for site, mean_uv, half_uv in zip(sites, values_uv.mean(axis=0).round(6).tolist(), halves_uv, strict=True):
            interval = interval_around(mean_uv, half_uv)
            found.append(
                WindowAmplitude(condition=name, channel=site, measure=measure, mean_uv=mean_uv, interval_95=interval)
            )
        if name == baseline or min(len(values_uv), len(baseline_uv)) < 2:
            continue
        changes_uv = (values_uv.mean(axis=0) - baseline_uv.mean(axis=0)).round(6).tolist()
        halves_uv = difference_half_width(values_uv, baseline_uv).tolist()
        contrasts += [
            AmplitudeContrast(
                condition=name,
                baseline=baseline,
                measure=measure,
                difference=change_uv,
                interval_95=interval_around(change_uv, half_uv),
                channel=site,
            )
            for site, change_uv, half_uv in zip(sites, changes_uv, halves_uv, strict=True)
        ]
    found.sort(key=lambda amplitude: sites.index(amplitude.channel))
    contrasts.sort(key=lambda contrast: sites.index(contrast.channel))
    return found, contrasts
