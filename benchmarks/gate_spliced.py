"""Checks the pieced-together figures on `inion.Gate` itself: python benchmarks/gate_spliced.py EEGMMI_FOLDER

A task run is streamed to the gate, which draws its own cues. Between them the stream takes its samples from the
eyes-closed run, 0.3 s late, as a wearer would answer. The calibration is from the person's other task runs.
"""

import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from inion import Gate
from inion.audit import eegmmi
from inion.recording.model import Block, Recording
from inion.routing.fitting import from_recordings

RUNS = (3, 4, 7, 8, 11, 12)
# A tenth of a second, which is also how long one run takes to fade into the other.
_BLOCK_SAMPLES = 16
_LATE_BLOCKS = 3
# Long enough for any challenge.
_LAST_REQUEST_S = 36


def play(calibration: Path, opened: Recording, closed: Recording) -> Counter[str]:
    asked, history, reasons = [0.0], [0.0] * (_LATE_BLOCKS + 1), Counter[str]()
    cues = {"prompt": lambda *_: None, "cue": lambda: asked.append(1.0), "open_cue": lambda: asked.append(0.0)}
    length = opened.data_uv.shape[1] // _BLOCK_SAMPLES * _BLOCK_SAMPLES
    with Gate(calibration, calibration.with_suffix(".jsonl"), realtime=False, **cues) as gate:
        gate.request("note", 4)
        for at in range(0, length, _BLOCK_SAMPLES):
            samples, history = np.arange(at, at + _BLOCK_SAMPLES), [*history[1:], asked[-1]]
            share = np.linspace(history[0], history[1], _BLOCK_SAMPLES)
            data_uv = (1 - share) * opened.data_uv[:, samples] + share * closed.data_uv.take(samples, 1, mode="wrap")
            for decision in gate.feed(Block(at, data_uv, opened.flags[:, samples], opened.signal, authenticated=True)):
                reasons[decision.reason] += 1
                if decision.reason != "retry_cap" and decision.at_s < length / opened.rate_hz - _LAST_REQUEST_S:
                    gate.request("note", decision.at_s + 2)
    return reasons


def main(folder: Path, scratch: Path) -> None:
    for person, paths in eegmmi.find(folder).items():
        runs = {run: eegmmi.load(paths[run], ["headset"]) for run in (eegmmi.CLOSED_RUN, *RUNS)}
        reasons = Counter[str]()
        for run in RUNS:
            others = [(str(other), runs[other]) for other in RUNS if other != run]
            from_recordings(others, [], 0.005, person).save(path := scratch / f"{person}-{run}.json")
            reasons += play(path, runs[run], runs[eegmmi.CLOSED_RUN])
        print(f"{person}: {reasons['confirmed']} of {reasons.total()}", dict(reasons))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["INION_HOME"] = scratch
        main(Path(sys.argv[1]), Path(scratch))
