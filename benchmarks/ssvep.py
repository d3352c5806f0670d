"""SSVEP detection on the nine people of the exoskeleton data set, with the parameters chosen without each in turn.

    python benchmarks/ssvep.py FOLDER

Trials are 1 to 5 s after the cue, at the headset's five posterior sites, through the real quality gate. A trial with
too little clean signal counts as wrong.
"""

import sys
from collections import defaultdict
from itertools import product
from pathlib import Path

import numpy as np

from inion.analysis.analyze import analyze
from inion.analysis.plan import Plan
from inion.measures.flicker import HARMONICS, MEMORY_S, flicker_scores

STIMULI = {"13Hz": 13, "17Hz": 17, "21Hz": 21}
# The predictor's memory, where none is plain CCA, and the number of harmonics.
CHOICES = list(product((0, 0.008, 0.012, MEMORY_S, 0.04, 0.06), (1, 2, 3)))


def right_counts(path: Path) -> tuple[np.ndarray, int]:
    """How many flicker trials each choice gets right, and how many there are."""
    analysis = analyze(Plan.of(path, "ssvep", {"sites": "PO3,PO4,O1,Oz,O2", "span": (1, 5)}))
    result, (signal,) = analysis.result, analysis.signals
    trials = [trial for trial in result.model_dump()["trials"] if trial["condition"] in STIMULI]
    rate_hz, counts = signal.rate_hz, np.zeros(len(CHOICES), int)
    for trial in filter(lambda trial: trial["valid"], trials):
        span = slice(round((trial["onset_s"] + 1) * rate_hz), round((trial["onset_s"] + 5) * rate_hz))
        data_uv = signal.data_uv[:, span]
        for at, (memory_s, harmonics) in enumerate(CHOICES):
            scores = flicker_scores(
                data_uv, signal.kept[span], rate_hz, [*STIMULI.values()], memory_s=memory_s, harmonics=harmonics
            )
            counts[at] += list(STIMULI)[scores.argmax()] == trial["condition"]
    return counts, len(trials)


def main(folder: Path) -> None:
    by_person, total = defaultdict(lambda: np.zeros(len(CHOICES), int)), 0
    for path in sorted(folder.glob("sub-*.edf")):
        counts, trial_count = right_counts(path)
        by_person[path.name.partition("_")[0]] += counts
        total += trial_count
    everyone, left_out = np.sum(list(by_person.values()), axis=0), 0
    for person, own in by_person.items():
        chosen = (everyone - own).argmax()
        left_out += own[chosen]
        print(f"{person}: {own[chosen]} right, with the others' best {CHOICES[chosen]}")
    print(f"Each person left out in turn: {left_out} of {total} ({left_out / total:.1%})")
    print(f"As shipped: {everyone[CHOICES.index((MEMORY_S, HARMONICS))]}. With no whitening: {everyone[1]}.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
