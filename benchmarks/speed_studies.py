"""A study of 46 runs of 64 channels, for speed.py: its time beside a plain MNE script, its size, and a second run."""

import re
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from speed_command import INION, cost_of
from speed_rivals import synthetic_eeg

import inion
from inion.formats.registry import write
from inion.recording.montage import POSITIONS

PEOPLE, RUNS, TURNS = 23, 2, 2
EXTENTS = {"all": "the same statistics", "group": "the group's test alone"}
CONDITIONS = ["--condition", "T1", "--condition", "T2"]


def synthetic_run() -> inion.Recording:
    """Of the shape of one of PhysioNet's motor runs."""
    markers = [inion.Marker(4.2 + 8.3 * number, f"T{1 + number % 2}", 4.1) for number in range(15)]
    return inion.Recording(synthetic_eeg(64, 20_000, 160), tuple(POSITIONS)[:64], 160.0, markers=markers)


def write_copy(run: inion.Recording, path: Path, random: np.random.Generator) -> None:
    """Moved in time, with gains and noise of its own, so that it is no repeat of another."""
    data_uv = np.roll(run.data_uv, random.integers(run.data_uv.shape[1]), axis=1)
    data_uv = data_uv * random.uniform(0.5, 0.8, (len(data_uv), 1)) + random.normal(0, 2, data_uv.shape)
    write(replace(run, data_uv=data_uv), path)


def megabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def analysed_by(command: list) -> str:
    said = subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout
    return re.findall(r"\d+ analysed, \d+ already done", said)[0]


def study_rows(model: Path | None) -> list[list[str]]:
    """`model` is a real run with markers T1 and T2, of which the study's files are perturbed copies."""
    run, random = inion.read(model) if model else synthetic_run(), np.random.default_rng(0)
    rows = [["Work", "Result"]]
    with tempfile.TemporaryDirectory() as name:
        folder, out = Path(name, "study"), Path(name, "out")
        folder.mkdir()
        for person, number in np.ndindex(PEOPLE, RUNS):
            write_copy(run, folder / f"sub-{person:02}_run-{number}.edf", random)
        for workflow in ("tfr", "erp"):
            study = [INION, "analyze", folder, "--workflow", workflow, *CONDITIONS, "--jobs", "1"]
            script = [sys.executable, Path(__file__).with_name("speed_plain_mne.py"), workflow]
            bare = [*study, "--no-figures", "--overwrite", "--out", out / workflow]
            commands = [bare, *([*script, extent, folder, f"{out}.npz"] for extent in EXTENTS)]
            our_s, *plain_s = np.min([[cost_of(each).cpu_s for each in commands] for _ in range(TURNS)], axis=0)
            for what, their_s in zip(EXTENTS.values(), plain_s, strict=True):
                speed = f"{our_s:.1f} s, against {their_s:.1f} s: {their_s / our_s:.2f} times as fast"
                rows.append([f"`{workflow}` with no figures, and a script for {what}", speed])
        in_full = [*study, "--out", out / "full"]
        spent_s = cost_of(in_full).cpu_s
        written = f"{spent_s:.0f} s, and {megabytes(out / 'full'):.0f} MB written from {megabytes(folder):.0f} MB"
        rows.append(["`erp`, with figures and viewers", written])
        rows.append(["Again, with another design", analysed_by([*in_full, "--exclude-people", "01"])])
        write_copy(run, folder / "sub-99_run-0.edf", random)
        rows.append(["Again, with one more person's run", analysed_by(in_full)])
    return rows
