"""Evoked responses across people: grand averages, and differences tested over all sites and times."""

import numpy as np

from inion.measures.permutation import across_people
from inion.measures.statistics import estimate
from inion.results.across_people import ConditionWaves, PeoplesWaves, Waves
from inion.workflows.erp import compute
from inion.workflows.erp.result import Evoked


def waves_of(erp: Evoked) -> Waves:
    conditions = {
        name: ConditionWaves(
            np.array([average.mean_uv[site] for site in erp.sites]), average.trial_count, average.rejected_count
        )
        for name, average in erp.conditions.items()
        if average.trial_count
    }
    settings = erp.model_copy(update={"conditions": {}, "differences": [], "amplitudes": [], "peaks": []})
    return Waves(erp.sites, np.array(erp.times_s), conditions, settings)


def grand_average(waves: PeoplesWaves) -> Evoked:
    sites, times_s, tested = waves.sites, waves.times_s, compute.tested_times(waves.times_s)
    conditions = {
        name: compute.average(average.values, average.rejected_count, sites).model_copy(
            update={"trial_count": average.trial_count, "people": len(average.values)}
        )
        for name, average in waves.averages.items()
    }
    differences = []
    for condition, baseline, samples in waves.contrasts:
        found = estimate(samples)
        test = across_people(*(sample.values[..., tested] for sample in samples))
        difference = compute.difference(condition, baseline, found.value, found.half_width, test, sites, times_s)
        differences.append(difference.model_copy(update={"people": sum(len(sample.values) for sample in samples)}))
    first: Evoked = waves.settings[0]
    timings = [settings.marker_timing for settings in waves.settings]
    grand = {
        "times_s": times_s.tolist(),
        "sites": list(sites),
        "conditions": conditions,
        "differences": differences,
        "peaks": compute.peaks(conditions, differences, first.windows_s, times_s),
        "most_peak_to_peak_uv": max(settings.most_peak_to_peak_uv for settings in waves.settings),
        # What is known of everybody's markers is what is known of the least known.
        "marker_timing": min(
            timings, key=lambda each: (each.from_trigger, each.delay_s is not None, each.jitter_s is not None)
        ),
    }
    return first.model_copy(update=grand)
