"""How often each profile catches a fault put into one second of PO3, and how often it rejects clean signal.

python benchmarks/perturbation.py [--channels PO3,O1] [RECORDING...]

With no argument the baseline is synthetic. With recordings, it is their 20 s stretches, and a fault is put only
where both profiles keep the undisturbed signal. Faults start at any sample, not only on whole seconds. With
`--channels`, the same fault goes into each of those at once.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from numpy.random import Generator

import inion
from inion.recording.model import Floats, Recording
from inion.recording.signal import uv_per_count
from inion.recording.spans import gaps_in
from inion.results.model import QualitySummary
from inion.virtual.synthetic import synthetic

PROFILES = ("published", "default")
REPLICATES = 20
BASELINE_S = 20
# Takes the samples that it replaces, their times in seconds, the size of a count, and a source of chance.
Disturb = Callable[[Floats, Floats, float, Generator], Floats]


def sinusoid(hz: float, amplitude_uv: float) -> Disturb:
    return lambda x, t, _, random: x + amplitude_uv * np.sin(2 * np.pi * (hz * t + random.random()))


def pop(size_uv: float) -> Disturb:
    return lambda x, t, _, random: x + random.choice([-1, 1]) * size_uv * np.exp(-t / 0.15)


def clip(share: float) -> Disturb:
    return lambda x, *_: np.clip(x, *np.quantile(x, [share / 2, 1 - share / 2]))


FLATS: dict[str, Disturb] = {
    "at zero": lambda x, *_: 0 * x,
    "at an offset": lambda x, _, __, random: 0 * x + random.uniform(-500, 500),
    "with a count of noise": lambda x, _, step_uv, random: x[0] + step_uv * random.integers(-1, 2, len(x)),
}
# Name, and its levels as (seconds, disturbance). None loses the samples of every channel.
FAULTS: dict[str, list[tuple[float, Disturb | None]]] = {
    **{
        f"{name}, {' / '.join(map(str, levels))} µV": [(1, sinusoid(hz, level)) for level in levels]
        for name, hz in (("50 Hz", 50), ("60 Hz", 60), ("30 Hz (muscle)", 30))
        for levels in ((10,), (20, 50, 100))
    },
    "3 Hz swing, 150 / 300 µV": [(1, sinusoid(3, level)) for level in (150, 300)],
    **{
        f"flatline {name}, 1 / 2 / 5 / 10 / 15 s": [(s, flat) for s in (1, 2, 5, 10, 15)]
        for name, flat in FLATS.items()
    },
    "clipping of 20 / 50 % of samples": [(1, clip(share)) for share in (0.2, 0.5)],
    "electrode pop, 100 / 300 / 1,000 µV": [(1, pop(size)) for size in (100, 300, 1000)],
    "lost packets, 5 / 50 / 250 samples": [(count / 250, None) for count in (5, 50, 250)],
}


def qualities(recording: Recording) -> list[QualitySummary]:
    return [inion.analyze(recording, profile=profile).quality for profile in PROFILES]


def baselines(paths: list[str]) -> Iterator[Recording]:
    if not paths:
        yield from (synthetic(BASELINE_S, seed=seed) for seed in range(REPLICATES))
    for recording in map(inion.read, paths):
        length = round(BASELINE_S * recording.rate_hz)
        for start in range(0, recording.data_uv.shape[1] - length + 1, length // 2):
            span = slice(start, start + length)
            yield replace(recording, data_uv=recording.data_uv[:, span], flags=recording.flags[:, span], gaps=())


def trial(
    base: Recording, names: set[str], rejected: set[int], seconds: float, disturb: Disturb | None, random: Generator
) -> list[bool]:
    """Whether each profile caught one fault. Empty if the baseline has no clean place for it."""
    rate_hz = base.rate_hz
    length = round(seconds * rate_hz)
    for _ in range(50):
        start = int(random.integers(int(rate_hz), int(base.data_uv.shape[1] - length - rate_hz)))
        touched = set(range(int(start / rate_hz), int((start + length - 1) / rate_hz) + 1))
        if not touched & rejected:
            break
    else:
        return []
    data_uv, span = base.data_uv.copy(), slice(start, start + length)
    if disturb is None:
        data_uv[:, span] = np.nan
    else:
        state = random.bit_generator.state
        for row in map(base.channels.index, names):
            random.bit_generator.state = state  # Every channel gets the same phase and sign.
            step_uv = base.step_uv[row] if base.step_uv else uv_per_count()
            disturbed = disturb(data_uv[row, span], np.arange(length) / rate_hz, step_uv, random)
            data_uv[row, span] = np.rint(disturbed / step_uv) * step_uv
    return [
        bool(names & set(quality.bad_channel_candidates) or touched & set(quality.rejected_segment_indices))
        for quality in qualities(replace(base, data_uv=data_uv, gaps=gaps_in(data_uv)))
    ]


def row(name: str, outcomes: list[list[bool]]) -> str:
    counts = np.sum(outcomes, axis=0)
    return f"| {name} | {len(outcomes)} | " + " | ".join(f"{n} ({n / len(outcomes):.1%})" for n in counts) + " |"


def main(paths: list[str], names: set[str]) -> None:
    random = np.random.default_rng(0)
    caught: dict[str, list[list[bool]]] = {name: [] for name in FAULTS}
    alarms = []
    for base in baselines(paths):
        clean = qualities(base)
        alarms += [[at in quality.rejected_segment_indices for quality in clean] for at in range(BASELINE_S)]
        # The published profile marks most channels of other amplifiers bad, which would count as a catch.
        trusted = clean if base.hardware != "unknown" else clean[1:]
        if any(names & set(quality.bad_channel_candidates) for quality in trusted):
            continue
        rejected = {at for quality in trusted for at in quality.rejected_segment_indices}
        for name, levels in FAULTS.items():
            caught[name] += filter(None, (trial(base, names, rejected, *level, random) for level in levels))
    print("| Fault | Cases | Caught by published | Caught by default |\n|---|---|---|---|")
    for name, outcomes in caught.items():
        print(row(name, outcomes))
    print(row("**All faults**", [outcome for outcomes in caught.values() for outcome in outcomes]))
    print(row("Seconds rejected with no fault put in", alarms))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", nargs="*")
    parser.add_argument("--channels", default="PO3")
    arguments = parser.parse_args()
    main(arguments.recordings, set(arguments.channels.split(",")))
