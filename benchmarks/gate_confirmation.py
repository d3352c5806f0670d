"""Chooses the confirmation with each person left out in turn: python benchmarks/gate_confirmation.py EEGMMI_FOLDER

Every figure is of the whole state machine, with each task run left out of its calibration in turn. A method is a band
and the levels at the two cues. Of those that keep the other three people within α and two guessing attackers under
10 %, the one with the most utility is chosen. The first lines, on pairs of people, are for the gate as it is.
"""

import itertools
import sys
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy.signal import welch

from inion.audit import eegmmi
from inion.audit.simulation import Reply, request
from inion.audit.threats import guessing, replies
from inion.audit.wearer import Wearer
from inion.measures.aperiodic import fit_spectrum
from inion.routing.calibration import Calibration
from inion.routing.windows import FrequencyRange

ALPHAS = (0.005, 0.1)
BANDS_HZ = {"8-13 Hz": (8.0, 13.0), "7-14 Hz": (7.0, 14.0), "own peak ± 2 Hz": None}
LEVELS = list(itertools.product((0.1, 0.25, 0.4), (0.5, 0.7, 0.9)))


def load_wearers(folder: Path) -> list[Wearer]:
    """Everyone has the same runs, so that nobody has a longer calibration."""
    wanted = (1, 2, *itertools.chain(*eegmmi.LEFT_RIGHT_FOLDS))
    return [
        Wearer(person, {run: eegmmi.load(runs[run], ["headset"]) for run in wanted})
        for person, runs in eegmmi.find(folder).items()
    ]


def own_band(wearer: Wearer, without: int) -> FrequencyRange:
    data_uv = np.hstack([wearer.recordings[run].data_uv for run in wearer.task_runs if run != without])
    freqs_hz, psd = welch(data_uv, eegmmi.RATE_HZ, nperseg=640)
    peak_hz = fit_spectrum(freqs_hz, psd.mean(axis=0), data_uv.shape[1] / 640).iaf_hz or 10.5
    return peak_hz - 2, peak_hz + 2


def passes_by_level(reply: Reply, calibration: Calibration) -> list[bool]:
    """The machine runs once, and only its last step, the verdict, is repeated at each pair of levels."""
    with patch.object(Calibration, "two_step_verdict", return_value="no_rise") as verdict:
        request(reply, calibration)
    passes = []
    for levels in LEVELS:
        scores = verdict.call_args and verdict.call_args.args
        passes.append(bool(scores) and calibration.two_step_verdict(*scores, levels=levels) == "confirmed")
    return passes


def measure(wearer: Wearer) -> dict[tuple[str, tuple[float, float]], np.ndarray]:
    """For each method: utility at each α, false accepts at each α, and each guesser's success at the first."""
    rows: dict[str, list[list[list[bool]]]] = {band: [[] for _ in range(6)] for band in BANDS_HZ}
    for run in wearer.task_runs:
        ignoring, confirming, usual = (
            wearer.ignoring(run),
            wearer.confirming(run),
            wearer.calibration_without(run, 0.005),
        )
        strong = [replies(wearer.recordings[run], reply, usual)["electrodes"] for reply in ignoring]
        # This one drives 3 µV and never stops, in the hope that noise will look like the two changes.
        weak = [guessing(wearer.recordings[run], reply, lambda at_s: 3.0 * (at_s >= 9.5)) for reply in ignoring]
        for band, band_hz in BANDS_HZ.items():
            strict, loose = (wearer.calibration_without(run, a, band_hz or own_band(wearer, run)) for a in ALPHAS)
            cases = [
                (confirming, strict),
                (confirming, loose),
                (ignoring, strict),
                (ignoring, loose),
                (strong, strict),
                (weak, strict),
            ]
            for row, (answers, calibration) in zip(rows[band], cases, strict=True):
                row += [passes_by_level(reply, calibration) for reply in answers]
    return {(band, levels): np.mean(rows[band], axis=1)[:, at] for band in rows for at, levels in enumerate(LEVELS)}


def choose(wearers: list[Wearer]) -> None:
    people = {wearer.person: measure(wearer) for wearer in wearers}
    methods, left_out = list(people[wearers[0].person]), []
    print(
        "Columns: utility at 0.005 and 0.10, false accepts at 0.005 and 0.10, the strong and the weak guesser at 0.005."
    )
    for method in methods:
        print(method, np.mean([each[method] for each in people.values()], axis=0).round(3))
    for person in [*people, "nobody"]:
        means = {m: np.mean([each[m] for other, each in people.items() if other != person], axis=0) for m in methods}
        safe = [m for m in methods if (means[m][2:] < [*ALPHAS, 0.1, 0.1]).all()]
        chosen = max(safe, key=lambda method: means[method][:2].sum())
        left_out += [people[person][chosen]] if person in people else []
        print(f"Without {person}, the choice is {chosen}:", left_out[-1].round(3) if person in people else "")
    print("Mean over the people left out:", np.mean(left_out, axis=0).round(3))


def pairs(wearers: list[Wearer]) -> None:
    for owner, wearer in itertools.product(wearers, wearers):
        found = []
        for alpha in ALPHAS:
            reasons = Counter()
            for run in wearer.task_runs:
                calibration = owner.calibration_without(run, alpha)
                reasons.update(request(reply, calibration).reason for reply in wearer.ignoring(run))
            found.append(f"α {alpha}: {reasons['misfit']} refused, {reasons['confirmed']} routed of {reasons.total()}")
        print(f"{wearer.person} on the calibration of {owner.person}:", "; ".join(found))
    for wearer in wearers:
        calibration = wearer.calibration(wearer.task_runs, ALPHAS[0])
        reasons = Counter(request(reply, calibration).reason for reply in wearer.ignoring(eegmmi.REST_RUN))
        print(f"{wearer.person} idle, on their calibration from the task: {dict(reasons)}")


if __name__ == "__main__":
    everyone = load_wearers(Path(sys.argv[1]))
    pairs(everyone)
    choose(everyone)
