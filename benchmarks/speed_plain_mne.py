"""What a user of MNE would write for a study of `erp` or `tfr`, with no quality checks and no report.

python benchmarks/speed_plain_mne.py erp|tfr group|all FOLDER OUT.npz

`group` gives only the group's difference and its test. `all` adds the statistics that Inion gives for each person.
Where MNE has no function for one, it is done in whole arrays, as a careful user would.
"""

import sys
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import mne
import numpy as np
from scipy import stats

CONDITIONS = {"T1": 1, "T2": 2}
WINDOWS_S = ((0.08, 0.13), (0.13, 0.2), (0.3, 0.5))
BANDS_HZ = ((4, 8), (8, 13), (13, 30))
Arrays = dict[str, np.ndarray]


def people(folder: Path, high_hz: float, start_s: float, end_s: float) -> Iterator[mne.Epochs]:
    for _, paths in groupby(sorted(folder.glob("*.edf")), lambda path: path.name.split("_")[0]):
        runs = []
        for path in paths:
            raw = mne.io.read_raw_edf(path, preload=True).filter(1, high_hz)
            events, _ = mne.events_from_annotations(raw, CONDITIONS)
            runs.append(mne.Epochs(raw, events, CONDITIONS, start_s, end_s, reject={"eeg": 1e-3}, preload=True))
        yield mne.concatenate_epochs(runs)


def between(values: np.ndarray, low: float, high: float) -> np.ndarray:
    return (values >= low) & (values <= high)


def half_width(values: np.ndarray) -> np.ndarray:
    return stats.t.ppf(0.975, len(values) - 1) * values.std(axis=0, ddof=1) / np.sqrt(len(values))


def intervals(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Student's for each mean, and Welch's for their difference."""
    low, high = stats.ttest_ind(second, first, equal_var=False).confidence_interval()
    return np.array([half_width(first), half_width(second), low, high])


def erp_of_person(own: mne.Epochs) -> Arrays:
    """Intervals at each point, each trial's amplitudes, and a test of the largest t against 999 shuffles."""
    data, is_second = own.get_data(copy=False), own.events[:, 2] == CONDITIONS["T2"]
    amplitudes = np.stack([data[..., between(own.times, *window)].mean(axis=-1) for window in WINDOWS_S], axis=-1)
    scores = stats.zscore(data[..., own.times >= 0].reshape(len(data), -1))
    shuffled = np.random.default_rng(0).permuted(np.tile(is_second, (999, 1)), axis=1).astype(float)
    largest = np.concatenate([np.abs(part @ scores).max(axis=1) for part in np.array_split(shuffled, 30)])
    return {
        "intervals": intervals(data[~is_second], data[is_second]),
        "amplitudes": amplitudes,
        "amplitude_intervals": intervals(amplitudes[~is_second], amplitudes[is_second]),
        "p_values": 1 - np.searchsorted(np.sort(largest), np.abs(is_second @ scores)) / 1000,
    }


def erp(folder: Path, for_each_person: bool) -> Arrays:
    waves, found = [], {}
    for number, own in enumerate(people(folder, 20, -0.1, 0.8)):
        waves.append(own["T2"].average().data - own["T1"].average().data)
        if for_each_person:
            found |= {f"{name}_{number}": values for name, values in erp_of_person(own).items()}
    p_values = mne.stats.permutation_t_test(np.reshape(waves, (len(waves), -1)), 1000)[1]
    return found | {"difference": np.mean(waves, axis=0), "interval": half_width(np.array(waves)), "p_values": p_values}


def pseudo_values(power: mne.time_frequency.EpochsTFR) -> np.ndarray:
    """The jackknife's for each band's change in dB, as trials × sites × bands."""
    during, before = (power.data[..., between(power.times, *span)] for span in ((0.5, 3.5), (-1.5, -0.5)))
    before = before.mean(axis=-1)
    whole = np.log10(during.sum(axis=0)).mean(axis=-1) - np.log10(before.sum(axis=0))
    without = np.log10(during.sum(axis=0) - during).mean(axis=-1) - np.log10(before.sum(axis=0) - before)
    pseudo = 10 * (len(during) * whole - (len(during) - 1) * without)
    return np.stack([pseudo[..., between(power.freqs, *band)].mean(axis=-1) for band in BANDS_HZ], axis=-1)


def tfr(folder: Path, for_each_person: bool) -> Arrays:
    freqs_hz, maps, found = np.arange(4, 31), [], {}
    for number, own in enumerate(people(folder, 35, -2.4, 4.4)):
        powers = [
            own[name].compute_tfr("morlet", freqs_hz, n_cycles=freqs_hz / 2, average=not for_each_person, decim=8)
            for name in CONDITIONS
        ]
        if for_each_person:
            found[f"intervals_{number}"] = intervals(*map(pseudo_values, powers))
            powers = [power.average() for power in powers]
        first, second = (10 * power.apply_baseline((-1.5, -0.5), "logratio").data for power in powers)
        maps.append(second - first)
    return found | {"difference": np.mean(maps, axis=0), "p_values": stats.ttest_1samp(maps, 0).pvalue}


if __name__ == "__main__":
    mne.set_log_level("error")
    workflow, extent, folder, out = sys.argv[1:]
    np.savez(out, **{"erp": erp, "tfr": tfr}[workflow](Path(folder), extent == "all"))
