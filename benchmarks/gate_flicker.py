"""Chooses the flicker decoder's settings with each person left out: python benchmarks/gate_flicker.py SSVEP_FOLDER

The choice is the one with the most right commands less the wrong ones, among those that give the other people at most
one false command in two minutes of rest. Quality is not judged here; `inion audit SSVEP_FOLDER` judges it.
"""

import itertools
import sys
from collections import Counter, defaultdict
from pathlib import Path

import inion
from inion.audit.flicker import count_commands, cued_looks, find_recordings
from inion.recording.posterior import POSTERIOR
from inion.routing.decoders import FlickerDecoder

SETTINGS = list(itertools.product((2.0, 3.0, 4.0), (2.5, 3.0, 3.5, 4.0)))


def measure(path: Path) -> dict[tuple[float, float], Counter[str]]:
    recording = inion.read(path)
    actions_hz, trials = cued_looks(recording)
    data_uv, rate = recording.data_uv[[recording.channels.index(name) for name in POSTERIOR]], int(recording.rate_hz)
    found, scores = {}, {}
    for window_s, least_z in SETTINGS:
        decoder, commands = FlickerDecoder(actions_hz, window_s, least_z), []
        for at_s in range(int(window_s), data_uv.shape[1] // rate + 1):
            window_uv = data_uv[:, (at_s - int(window_s)) * rate : at_s * rate]
            if (window_s, at_s) not in scores:
                scores[window_s, at_s] = decoder.scores(window_uv)
            if said := decoder.follow(scores[window_s, at_s]):
                commands.append((at_s, said[0]))
        found[window_s, least_z] = count_commands(trials, commands)
    return found


def main(folder: Path) -> None:
    people = defaultdict(lambda: defaultdict(Counter))
    for person, paths in find_recordings(folder).items():
        for path in paths:
            for setting, counts in measure(path).items():
                people[person][setting].update(counts)
    left_out = Counter()
    for person in [*people, "nobody"]:
        sums = {s: sum((each[s] for other, each in people.items() if other != person), Counter()) for s in SETTINGS}
        quiet = [s for s in SETTINGS if sums[s]["false_at_rest"] <= sums[s]["rest_ms"] / 120_000]
        chosen = max(quiet, key=lambda setting: sums[setting]["right"] - sums[setting]["wrong"])
        left_out.update(people[person][chosen] if person in people else {})
        print(f"Without {person}, the window and least z are {chosen}.")
    for setting, counts in sums.items():
        print(setting, dict(counts))
    print("The people left out:", dict(left_out))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
