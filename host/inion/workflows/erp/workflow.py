from collections.abc import Iterable, Sequence

import numpy as np

from inion.analysis.clean_signal import CleanSignal
from inion.analysis.epochs import (
    CHECKS_IGNORED_FOR_EPOCHS,
    EpochOptions,
    Epochs,
    cut_epochs,
    epoch_grades,
    epoch_notices,
    find_swinging_sites,
    inside,
    measured_windows,
)
from inion.measures.permutation import shuffle_labels
from inion.measures.statistics import difference_half_width
from inion.notice import Notice
from inion.recording.model import Floats
from inion.results.across_people import PeoplesWaves, Waves
from inion.results.description import Chart, Description
from inion.results.measured import Measured
from inion.workflows.erp import compute
from inion.workflows.erp.grand_average import grand_average, waves_of
from inion.workflows.erp.result import ErpResult, Evoked, EvokedDifference
from inion.workflows.erp.wording import describe, describe_group
from inion.workflows.workflow import Workflow

# Where the P1, the N1 and the P3 usually lie.
_WINDOWS_S = ((0.08, 0.13), (0.13, 0.2), (0.3, 0.5))


class ErpWorkflow(Workflow[EpochOptions, ErpResult]):
    name = "erp"
    title = "Evoked responses"
    summary = "Epochs averaged by condition, their differences, and a test of each."
    options = EpochOptions
    result = ErpResult
    pools = True
    measures_voltages = True
    group_part = Evoked
    ignored_checks = CHECKS_IGNORED_FOR_EPOCHS

    def find_bad_sites(self, signals: Iterable[CleanSignal], options: EpochOptions) -> Notice | None:
        return find_swinging_sites(signals, options)

    def measure(self, signals: Sequence[CleanSignal], options: EpochOptions) -> Measured:
        epochs = cut_epochs(signals, options)
        data_uv, sites, times_s = epochs.data_uv, epochs.sites, epochs.times_s
        if options.site_contrast:
            data_uv, sites = data_uv[:, :1] - data_uv[:, 1:], ("-".join(sites),)
        if (before := times_s <= 0).sum() > 1:
            data_uv = data_uv - data_uv[..., before].mean(axis=-1, keepdims=True)
        kept = {name: epochs.kept(name) for name in epochs.conditions}
        baseline, *others = epochs.conditions
        testable = [name for name in others if min(kept[name].sum(), kept[baseline].sum()) > 1]
        windows_s = {
            f"amplitude_uv_{1000 * start_s:g}_{1000 * end_s:g}ms": (start_s, end_s)
            for start_s, end_s in measured_windows(options, _WINDOWS_S, times_s)
        }
        means_uv = {measure: data_uv[..., inside(times_s, each)].mean(axis=-1) for measure, each in windows_s.items()}
        windows = [
            compute.amplitudes(measure, {name: values_uv[kept[name]] for name in kept}, sites)
            for measure, values_uv in means_uv.items()
        ]
        averages = {name: compute.average(data_uv[kept[name]], epochs.rejected_count(name), sites) for name in kept}
        differences = [_difference(epochs, data_uv, sites, name, baseline) for name in testable]
        erp = Evoked(
            times_s=times_s.tolist(),
            conditions=averages,
            differences=differences,
            peaks=compute.peaks(averages, differences, windows_s, times_s),
            amplitudes=[amplitude for amplitudes, _ in windows for amplitude in amplitudes],
            windows_s=windows_s,
            sites=list(sites),
            filter_hz=options.epoch_band_hz,
            most_peak_to_peak_uv=epochs.limit_uv,
            marker_timing=epochs.timing,
        )
        fields = {
            "erp": erp,
            "factors": epochs.factors,
            "contrasts": [contrast for _, contrasts in windows for contrast in contrasts],
            "trials": epochs.trials_with(means_uv),
        }
        return Measured(fields, epoch_notices(epochs), epoch_grades(epochs, options), used_markers=epochs.markers)

    def describe(self, result: ErpResult) -> Description:
        return describe(result)

    def figures(self, result: ErpResult, signals: Sequence[CleanSignal]) -> Iterable[Chart]:
        return self.group_figures(result.erp)

    def waves(self, result: ErpResult) -> Waves:
        return waves_of(result.erp)

    def across_people(self, waves: PeoplesWaves) -> Evoked:
        return grand_average(waves)

    def describe_group(self, part: Evoked) -> Description:
        return describe_group(part)

    def group_figures(self, part: Evoked) -> Iterable[Chart]:
        from inion.workflows.erp.figure import evoked_charts

        return evoked_charts(part)


def _difference(epochs: Epochs, data_uv: Floats, sites: Sequence[str], name: str, baseline: str) -> EvokedDifference:
    first, second = np.flatnonzero(epochs.kept(name)), np.flatnonzero(epochs.kept(baseline))
    both = np.append(first, second)
    test = shuffle_labels(
        data_uv[both][..., compute.tested_times(epochs.times_s)],
        np.arange(len(both)) < len(first),
        [epochs.trials[at].recording for at in both.tolist()],
    )
    mean_uv = data_uv[first].mean(axis=0) - data_uv[second].mean(axis=0)
    half_width_uv = difference_half_width(data_uv[first], data_uv[second])
    return compute.difference(name, baseline, mean_uv, half_width_uv, test, sites, epochs.times_s)


WORKFLOW = ErpWorkflow()
