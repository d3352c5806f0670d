"""Whole commands for speed.py, each in a fresh process. Reading a child's CPU time and memory needs Linux or macOS."""

import io
import json
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

INION = str(Path(sysconfig.get_path("scripts"), "inion"))
# Synthetic noise fits none of NeuraDock's channel orders.
ORDER = ("--neuradock-order", "current")
HOUR_SAMPLES = 900_000
# A child's peak memory starts at its parent's size, so a small process in between does the measuring.
_METER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
wall, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, wall, used.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


class Cost(NamedTuple):
    cpu_s: float
    wall_s: float
    peak_bytes: float


def cost_of(command: list) -> Cost:
    done = subprocess.run([sys.executable, "-c", _METER, *command], capture_output=True, encoding="utf-8")
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stderr}")
    return Cost(*map(float, done.stdout.split()))


def write_recordings(folder: Path) -> list[Path]:
    """Synthetic NeuraDock text of three lengths: a clock, a packet counter, then five samples a row."""
    from speed_rivals import synthetic_eeg

    samples = np.zeros((HOUR_SAMPLES, 8))
    samples[:, :7] = synthetic_eeg(7, HOUR_SAMPLES, 250).T
    text = io.StringIO()
    np.savetxt(text, samples.reshape(-1, 40), fmt=",".join((["%.8g"] * 7 + ["%.1f"]) * 5))
    rows = text.getvalue().splitlines()
    clocks = [f"{i // 3000:02}:{i // 50 % 60:02}.{i % 50 * 20:03}" for i in range(len(rows))]
    paths = []
    for minutes in (10, 60, 480):
        paths.append(folder / f"{minutes}min.txt")
        with paths[-1].open("w", encoding="ascii") as file:
            file.write("HEADER_DEF,T,P" + ",C,C,C,C,C,C,C,0" * 5 + "\n")
            for number in range(minutes * len(rows) // 60):
                hour, at = divmod(number, len(rows))
                file.write(f"{8 + hour:02}:{clocks[at]},{number % 256}.0,{rows[at]}\n")
    return paths


def check_agreement(ours: Path, plain: Path) -> None:
    found = [window for window in json.loads(ours.read_bytes())["windows"] if window["valid"]]
    expected = json.loads(plain.read_bytes())["windows"]
    for field in ("start_sec", "posterior_alpha_power"):
        np.testing.assert_allclose([w[field] for w in found], [w[field] for w in expected], rtol=1e-6)
    np.testing.assert_equal([w["label"] for w in found], [w["label"] for w in expected])


class Case(NamedTuple):
    label: str
    command: list
    runs: int
    compared_with: "Case | None" = None


def command_rows() -> list[list[str]]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        minutes, hour, night = write_recordings(folder)
        out, script = folder / "out", Path(__file__).with_name("speed_plain_load.py")
        report = ["analyze", "--workflow", "load", *ORDER, "--out", out]
        bare = [INION, *report, "--no-figures"]
        plain = Case("`np.loadtxt` and SciPy script, 1 h", [sys.executable, script, hour, folder / "plain.json"], 7)
        published = Case("No figures, `--profile published`, 1 h", [*bare, "--profile", "published", hour], 7, plain)
        one_hour = Case("No figures, 1 h", [*bare, hour], 7, plain)
        floor = Case('`python -c "import click"`', [sys.executable, "-c", "import click"], 10)
        cases = [
            Case("Full report, 10 min", [INION, *report, minutes], 7),
            plain,
            published,
            one_hour,
            Case("No figures, 8 h", [*bare, night], 2, one_hour),
            Case("Full report, 8 h", [INION, *report, night], 2),
            floor,
            Case("`inion --help`", [INION, "--help"], 10, floor),
        ]
        costs: dict[str, list[Cost]] = {case.label: [] for case in cases}
        for turn in range(max(case.runs for case in cases)):
            for case in (case for case in cases if turn < case.runs):
                costs[case.label].append(cost_of(case.command))
                if turn == 0 and case is published:
                    check_agreement(out / "results.json", folder / "plain.json")
                shutil.rmtree(out, ignore_errors=True)

    least = {label: Cost(*np.min(runs, axis=0)) for label, runs in costs.items()}
    rows = [["", "Command", "CPU s", "Wall s", "CPU time against", "Peak MB"]]
    for number, case in enumerate(cases, 1):
        cost, ratio = least[case.label], ""
        if base := case.compared_with:
            ratio = f"{cost.cpu_s / least[base.label].cpu_s:.2f} × row {cases.index(base) + 1}"
        times = f"{cost.cpu_s:.2f}", f"{cost.wall_s:.2f}"
        rows.append([str(number), case.label, *times, ratio, f"{cost.peak_bytes / 1e6:.0f}"])
    return rows
