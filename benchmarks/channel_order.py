"""How often the channel order check fires on real recordings, with true labels and with two exchanged.

    python benchmarks/channel_order.py ../shared/recordings

The thresholds were chosen on the "tuning" people. Quote the "held out" rows.
"""

import argparse
import time
from collections import Counter
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np

import inion
from inion.quality.channel_order import check_channel_order
from inion.recording.montage import POSITIONS, mirror
from inion.recording.names import parse_name
from inion.recording.neuradock_order import order_fits

NEURADOCK_TUNING = ("S01_rest_1", "S01_task_1", "example_data_usb")
MOST_SWAPS = 28


def is_tuning(path: Path) -> bool:
    subject = parse_name(path.name).subject
    return int(subject) % 2 == 0 if subject else path.name.startswith(("S001", "S002"))


def average_referenced(recording: inion.Recording) -> inion.Recording:
    return replace(recording, data_uv=recording.data_uv - recording.data_uv.mean(axis=0))


def tally(recording: inion.Recording) -> Counter[str]:
    names = recording.channels
    counts = Counter(files=1, false=check_channel_order(recording) is not None)
    counts["false, average reference"] += check_channel_order(average_referenced(recording)) is not None
    pairs = list(combinations([name for name in names if name in POSITIONS], 2))
    for at in np.random.default_rng(0).permutation(len(pairs))[:MOST_SWAPS]:
        first, second = pairs[at]
        swapped = tuple({first: second, second: first}.get(name, name) for name in names)
        notice = check_channel_order(replace(recording, channels=swapped))
        kind = "mirror swaps" if mirror(first) == second else "other swaps"
        counts.update({kind: 1, f"{kind} found": notice is not None})
        counts["named rightly"] += notice is not None and set(notice.channels) == {first, second}
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", type=Path)
    parser.add_argument("--tuning-only", action="store_true", help="Leave the held-out people unseen.")
    arguments = parser.parse_args()
    sets = [("eegmmi", 7), ("eegmmi", 14), ("eegmmi/full", 64), ("ssvep", 8), ("arithmetic", 5)]
    for tuning in (True,) if arguments.tuning_only else (True, False):
        print("Tuning" if tuning else "Held out")
        for folder, count in sets:
            counts: Counter[str] = Counter()
            for path in sorted((arguments.recordings / folder).glob("*.edf")):
                if is_tuning(path) == tuning:
                    whole = inion.read(path)
                    counts.update(tally(whole.pick(whole.channels[:count])))
            if counts:
                print(f"  {folder}, {count} channels:", {name: int(number) for name, number in sorted(counts.items())})
        for path in sorted((arguments.recordings / "neuradock").glob("*.txt")):
            if (path.stem in NEURADOCK_TUNING) == tuning:
                fits = order_fits(inion.read(path)) or {}
                print(f"  {path.name}:", {order: round(fit, 2) for order, fit in fits.items()})

    eight_hours = np.lib.stride_tricks.sliding_window_view(np.random.default_rng(0).normal(size=7_264_000), 7_200_000)
    long = inion.Recording(eight_hours[::1000][:64], tuple(POSITIONS)[:64], 250.0)
    start_s = time.process_time()
    check_channel_order(long)
    print(f"Eight hours of 64 synthetic channels: {time.process_time() - start_s:.2f} s of CPU")


if __name__ == "__main__":
    main()
