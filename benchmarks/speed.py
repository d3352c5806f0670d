"""Time Inion beside its rivals on one core, check that the answers agree, and print docs/evidence/speed.md's tables.

Contenders take turns, and each keeps its least CPU time. INION_ISA picks the instruction set.
"""

import os

# Read when the libraries load, and inherited by the commands that are timed.
os.environ.update(INION_THREADS="1", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", VECLIB_MAXIMUM_THREADS="1")

import ctypes
import platform
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import click
import numpy as np
from scipy import signal
from speed_command import command_rows
from speed_memory import memory_rows
from speed_rivals import WORKLOADS, contenders, cpu_seconds, synthetic_eeg
from speed_studies import study_rows
from speed_sums import sum_rows

import inion
from inion.dsp.native import instruction_set

ROUNDS = 12
TOLERANCE = 1e-12
LANES_AND_FLAGS = {"avx512": (8, ["-mavx512f"]), "avx2": (4, ["-mavx2"]), "portable": (2, []), "plain": (1, [])}


def print_table(title: str, rows: list[list[str]]) -> None:
    print(f"\n### {title}\n")
    for row in [rows[0], ["---"] * len(rows[0]), *rows[1:]]:
        print("| " + " | ".join(row) + " |", flush=True)


def check(name: str, found: np.ndarray, expected: np.ndarray) -> float:
    error = np.abs(found - expected).max() / expected.max()
    if found.shape != expected.shape or not error <= TOLERANCE:
        sys.exit(f"{name} differs from SciPy by {error:.1e} of the peak")
    return error


def flop_counter() -> Callable[[], float]:
    """Builds speed_flops.c, and returns a function that measures this core's flops a second with it."""
    lanes, flags = LANES_AND_FLAGS[instruction_set()]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        source, built = Path(__file__).with_name("speed_flops.c"), str(Path(folder, "flops.so"))
        options = ["-O2", "-shared", "-fPIC", "-ffp-contract=off", "-fno-tree-vectorize", f"-DLANES={lanes}", *flags]
        subprocess.run([os.environ.get("CC", "cc"), *options, source, "-o", built], check=True)
        spin = ctypes.CDLL(built).spin
    flops = spin()
    return lambda: flops / cpu_seconds(spin)


def spectra() -> None:
    times: list[dict[str, float]] = []
    errors, flops_a_second, measure_flops = [], 0.0, flop_counter()
    for work in WORKLOADS:
        field = contenders(work, synthetic_eeg(work.channels, work.samples, work.rate_hz))
        expected = field["SciPy"]()
        for name, contender in field.items():
            found = contender()
            if name == "BrainFlow":
                # Its symmetric Hann window differs a little from the periodic one, and the offset stays in bins 0 to 2.
                shape = found[:, 8:-1] / expected[:, 8:-1]
                np.testing.assert_allclose(shape, np.median(shape), rtol=0.02)
            else:
                error = check(f"{name} on {work.name}", found, expected)
                errors += [error] * (name == "Inion")
        rounds = [{name: cpu_seconds(call, work.calls) for name, call in field.items()} for _ in range(ROUNDS)]
        times.append({name: min(turn[name] for turn in rounds) for name in field})
        flops_a_second = max(flops_a_second, *(measure_flops() for _ in range(ROUNDS)))

    units = [1e6 if work.calls > 1 else 1e3 for work in WORKLOADS]
    rows = [["", *(f"{work.name}, {'µs' if work.calls > 1 else 'ms'}" for work in WORKLOADS)]]
    for name in max(times, key=len):
        rows.append(
            [name, *(f"{t[name] * unit:.1f}" if name in t else "" for t, unit in zip(times, units, strict=True))]
        )
    rivals = [min(seconds for name, seconds in t.items() if name != "Inion") for t in times]
    ours = np.array([t["Inion"] for t in times])
    limits = np.array([work.flops / flops_a_second for work in WORKLOADS])
    rows += [
        ["**SciPy / Inion**", *(f"**{t['SciPy'] / t['Inion']:.1f}**" for t in times)],
        ["**Best rival / Inion**", *(f"**{ratio:.2f}**" for ratio in rivals / ours)],
        [f"Inion / flop limit at {flops_a_second / 1e9:.0f} Gflop/s", *(f"{ratio:.1f}" for ratio in ours / limits)],
        ["Inion's error, of the peak", *(f"{error:.0e}" for error in errors)],
    ]
    print_table("Spectra", rows)


def time_length(x: np.ndarray, length: int) -> np.ndarray:
    """SciPy's CPU time and Inion's, for one call each."""
    start = time.process_time()
    expected = signal.welch(x, 250, nperseg=length)[1]
    middle = time.process_time()
    found = inion.welch(x, 250, nperseg=length)[1]
    end = time.process_time()
    check(f"Inion at length {length}", found, expected)
    return np.array([middle - start, end - middle])


def lengths() -> None:
    x = synthetic_eeg(7, 5 * 4096, 250)
    rows = [["Channels × segments", "Least SciPy / Inion", "At length", "Median"]]
    for channels, segments in ((1, 1), (7, 1), (1, 9), (7, 3)):
        parts = {length: x[:channels, : length + (segments - 1) * -(-length // 2)] for length in range(16, 4097)}
        times = {length: time_length(part, length) for length, part in parts.items()}
        # One timing ranks the lengths, and the closest are timed again. They outnumber the cached plans and take
        # turns, so every call pays for making its plan.
        for _ in range(3):
            for length in sorted(sorted(times, key=lambda length: np.divide(*times[length]))[:100]):
                times[length] = np.minimum(times[length], time_length(parts[length], length))
        ratios = {length: theirs / ours for length, (theirs, ours) in times.items()}
        worst = min(ratios, key=ratios.__getitem__)
        label = f"{channels} × {segments}"
        rows.append([label, f"{ratios[worst]:.1f}", str(worst), f"{np.median(list(ratios.values())):.1f}"])
    print_table("Every segment length from 16 to 4,096", rows)


PARTS = ("spectra", "sums", "lengths", "commands", "studies", "memory")


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--run", type=click.Path(exists=True, path_type=Path), help="A real run to make the study from.")
def main(parts: tuple[str, ...], run: Path | None) -> None:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text(encoding="utf-8")) if cpuinfo.exists() else None
    libraries = ("NumPy", "SciPy", "MNE", "BrainFlow", "pyFFTW", "ducc0")
    print(
        f"One core of {model[1] if model else platform.processor()}, {platform.system()}, `{instruction_set()}` build."
    )
    print(f"Python {platform.python_version()}, " + ", ".join(f"{name} {version(name)}" for name in libraries) + ".")
    parts = parts or PARTS
    if "spectra" in parts:
        spectra()
    if "sums" in parts:
        print_table("Other sums", sum_rows())
    if "lengths" in parts:
        lengths()
    if "commands" in parts:
        print_table("Whole commands", command_rows())
    if "studies" in parts:
        print_table("Studies", study_rows(run))
    if "memory" in parts:
        print_table("Memory", memory_rows())


if __name__ == "__main__":
    main()
