"""The code decoder on real recordings: python benchmarks/gate_codes.py CVEP_FOLDER

First the gate's settings are chosen with each person left out. The choice is the one that takes the other people the
least flashing, where an answer that is not confirmed counts as two whole challenges. Then the `cvep` workflow is set
beside pyntbci's rCCA, if that is installed: both train on 4.2 s of the first 14 trials, and are tested on 21 to 100.
"""

import sys
from importlib.util import find_spec
from itertools import product
from pathlib import Path

import numpy as np

import inion
from inion.audit.challenges import JITTER_S
from inion.audit.simulation import request
from inion.audit.volunteers import CodeVolunteer
from inion.measures.code_table import CodeTable, read_code_table
from inion.measures.codes import FlashSettings

SITES = ("O1", "Oz", "O2")
SETTINGS = [
    FlashSettings(low_hz=low_hz, order=order, ridge=ridge)
    for low_hz, order, ridge in product((2.0, 6.0), (8, 16), (0.01, 0.1))
]


def answers(volunteer: CodeVolunteer, settings: FlashSettings, jitter_s: float) -> np.ndarray:
    """Trials × (confirmed, seconds of flashing)."""
    volunteer.recalibrate(jitter_s, settings)
    challenges = [request(reply, volunteer.calibration).confirmation for reply in volunteer.honest("yes")]
    return np.array([(each.accepted, each.looks[-1].at_s if each.accepted else 10.5) for each in challenges])


def left_out(paths: list[Path], table: CodeTable) -> None:
    volunteers = [CodeVolunteer(path.stem, inion.read(path), table, 0.005) for path in paths]
    found = [[answers(volunteer, settings, 0) for settings in SETTINGS] for volunteer in volunteers]
    costs = np.array([[np.mean(each[:, 1] + 10.5 * (1 - each[:, 0])) for each in person] for person in found])
    plain, jittered = [], []
    for number, volunteer in enumerate(volunteers):
        chosen = int(np.delete(costs, number, axis=0).mean(axis=0).argmin())
        print(f"Without {volunteer.person}: {SETTINGS[chosen]}")
        plain.append(found[number][chosen])
        jittered.append(answers(volunteer, SETTINGS[chosen], JITTER_S))
    for name, results in (("As recorded", plain), ("Jittered", jittered)):
        share, mean_s = np.vstack(results).mean(axis=0)
        print(f"{name}, on the people left out: {share:.1%} confirmed, after {mean_s:.2f} s")


def rival(recording: inion.Recording, table: CodeTable, span_s: float) -> np.ndarray:
    from pyntbci.classifiers import rCCA

    rate, rows = round(recording.rate_hz), [recording.channels.index(site) for site in SITES]
    starts = [round(marker.onset_s * rate) for marker in recording.markers]
    trials_uv = np.array([recording.data_uv[rows, start : start + round(4.2 * rate)] for start in starts])
    truth = np.array([table.index(marker.text) for marker in recording.markers])
    stimulus = np.repeat(table.frames, round(rate / table.frames_per_s), axis=1).astype(float)
    model = rCCA(stimulus=stimulus, fs=rate, event="duration", encoding_length=0.3, onset_event=True)
    model.fit(trials_uv[:14], truth[:14])
    return model.predict(trials_uv[20:, :, : round(span_s * rate)]) == truth[20:]


def main(folder: Path) -> None:
    paths, table = sorted(folder.glob("*.edf")), read_code_table(folder / "codes.toml")
    left_out(paths, table)
    for span_s in (4.2, 2.1):
        options = {"codes": folder / "codes.toml", "span": (0, span_s), "sites": SITES}
        trials = [trial for path in paths for trial in inion.analyze(path, "cvep", **options).trials[20:]]
        print(
            f"At {span_s} s, cvep picks {np.mean([trial.detected == trial.condition for trial in trials]):.1%} rightly"
        )
        if find_spec("pyntbci"):
            print(f"  and pyntbci {np.mean([rival(inion.read(path), table, span_s) for path in paths]):.1%}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
