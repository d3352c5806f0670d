"""Tries many guesses at the two cues, at α = 0.005: python benchmarks/gate_guessing.py EEGMMI_FOLDER

The attacker drives alpha-band noise into the electrodes, in simulation. Each guess meets the same challenges.
"""

import itertools
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from gate_confirmation import load_wearers

from inion.audit.simulation import Reply, request
from inion.audit.threats import guessing, replies
from inion.audit.wearer import Wearer
from inion.routing.calibration import Calibration
from inion.routing.windows import RecordedSamples

# On and off in seconds since the prompt, and the period of 0.6 s pulses, or None for a steady drive.
GUESSES = [(9.5, 19.5, None), (9.5, 15.5, None), (5, 13, None), (13, 19, None), (9.5, 40, None), (9.5, 40, 4.0)]
DRIVES_UV = (3.0, 15.0)


def drive(rms_uv: float, on_s: float, off_s: float, period_s: float | None, at_s: np.ndarray) -> np.ndarray:
    in_pulse = True if period_s is None else (at_s - on_s) % period_s < 0.6
    return rms_uv * ((on_s <= at_s) & (at_s < off_s) & in_pulse)


def report(title: str, wearers: list[Wearer], attack: Callable[[RecordedSamples, Reply, Calibration], Reply]) -> None:
    people = []
    for wearer in wearers:
        routed = []
        for run in wearer.task_runs:
            calibration = wearer.calibration_without(run, 0.005)
            answers = (attack(wearer.recordings[run], reply, calibration) for reply in wearer.ignoring(run)[::4])
            routed += [request(answer, calibration).decision == "routed" for answer in answers]
        people.append(routed)
    print(f"{title}: {np.sum(people)} of {np.size(people)}", np.mean(people, axis=1).round(3))


def main(folder: Path) -> None:
    wearers = load_wearers(folder)
    for threat in ("electrodes+cue", "command+confirmation"):
        report(threat, wearers, lambda *case, threat=threat: replies(*case)[threat])
    for (on_s, off_s, period_s), rms_uv in itertools.product(GUESSES, DRIVES_UV):
        drive_uv = partial(drive, rms_uv, on_s, off_s, period_s)
        title = f"{rms_uv:g} µV from {on_s} to {off_s} s, period {period_s}"
        report(title, wearers, lambda recorded, reply, _, drive_uv=drive_uv: guessing(recorded, reply, drive_uv))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
