"""What a user of MNE would write for a study of `erp` or `tfr`, with no quality checks and no report.

python benchmarks/speed_plain_mne.py erp|tfr FOLDER OUT.npz
"""

import sys
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import mne
import numpy as np
from scipy import stats

CONDITIONS = {"T1": 1, "T2": 2}


def people(folder: Path, high_hz: float, start_s: float, end_s: float) -> Iterator[mne.Epochs]:
    for _, paths in groupby(sorted(folder.glob("*.edf")), lambda path: path.name.split("_")[0]):
        runs = []
        for path in paths:
            raw = mne.io.read_raw_edf(path, preload=True).filter(1, high_hz)
            events, _ = mne.events_from_annotations(raw, CONDITIONS)
            runs.append(mne.Epochs(raw, events, CONDITIONS, start_s, end_s, reject={"eeg": 1e-3}, preload=True))
        yield mne.concatenate_epochs(runs)


def erp(folder: Path) -> dict[str, np.ndarray]:
    waves = [own["T2"].average().data - own["T1"].average().data for own in people(folder, 20, -0.1, 0.8)]
    p_values = mne.stats.permutation_t_test(np.reshape(waves, (len(waves), -1)), 1000)[1]
    return {"difference": np.mean(waves, axis=0), "p_values": p_values}


def tfr(folder: Path) -> dict[str, np.ndarray]:
    freqs_hz, maps = np.arange(4, 31), []
    for own in people(folder, 35, -2.4, 4.4):
        powers = [
            own[name].compute_tfr("morlet", freqs_hz, n_cycles=freqs_hz / 2, average=True, decim=8)
            for name in CONDITIONS
        ]
        first, second = (10 * power.apply_baseline((-1.5, -0.5), "logratio").data for power in powers)
        maps.append(second - first)
    return {"difference": np.mean(maps, axis=0), "p_values": stats.ttest_1samp(maps, 0).pvalue}


if __name__ == "__main__":
    mne.set_log_level("error")
    np.savez(sys.argv[3], **{"erp": erp, "tfr": tfr}[sys.argv[1]](Path(sys.argv[2])))
