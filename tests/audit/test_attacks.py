"""The experiments with C1 to C3, on synthetic recordings."""

import json
from dataclasses import replace

import edfio
import numpy as np
import pytest
from click.testing import CliRunner
from scipy.signal import resample_poly

from inion.audit import eegmmi
from inion.audit.wearer import Wearer
from inion.cli import main
from inion.formats.registry import write
from inion.recording.model import Marker
from inion.virtual.synthetic import synthetic


def audit(*arguments):
    return CliRunner().invoke(main, ["audit", *map(str, arguments)], catch_exceptions=False)


def looking(recording, looks):
    """With a response of 3 µV at the back of the head for each (hz, start_s, stop_s)."""
    time_s, data_uv = np.arange(recording.data_uv.shape[1]) / 250, recording.data_uv.copy()
    for hz, start_s, stop_s in looks:
        data_uv[4:] += 3 * np.sin(2 * np.pi * hz * time_s) * ((start_s <= time_s) & (time_s < stop_s))
    return replace(recording, data_uv=data_uv)


def write_run(path, run, rate_hz=160, length_s=28):
    """Synthetic, in EEGMMI's form. A cue puts a slow wave on one side."""
    closed = [(0, length_s)] if run == 2 else []
    data_uv = np.vstack([synthetic(length_s, seed=2 * run + half, eyes_closed=closed).data_uv for half in (0, 1)])
    cues = [(at, at // 4 % 2) for at in range(0, length_s, 4)] if run > 2 else []
    for at, side in cues:
        data_uv[[side, 7 + side], at * 250 : (at + 1) * 250] += 12 * np.hanning(250)
    data_uv = np.pad(resample_poly(data_uv, rate_hz, 250, axis=1), ((0, 0), (0, rate_hz)))
    names = [name for channels in eegmmi.MONTAGES.values() for name in channels]
    scale = {"physical_dimension": "uV", "physical_range": (-512, 511.984375)}
    signals = [
        edfio.EdfSignal(row, rate_hz, label=f"{name}.", **scale) for name, row in zip(names, data_uv, strict=True)
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    edfio.Edf(signals, annotations=[edfio.EdfAnnotation(at, 4, f"T{side + 1}") for at, side in cues]).write(path)


def test_a_small_seeded_experiment_shows_weak_policies_failing_and_its_log_audits_again(tmp_path):
    folder = tmp_path / "eeg mmi" / "S101"
    for run, options in {2: {}, 3: {}, 7: {"rate_hz": 128}, 11: {"length_s": 3}}.items():
        write_run(folder / f"S101R{run:02}.edf", run, **options)
    (folder / "S101R04.edf").write_bytes(b"damaged")
    done = audit(folder.parent, "--quick", "--out", tmp_path / "a")
    assert done.exit_code == 0 and "S101R04.edf" in done.output and "barely trained" in done.output
    first = json.loads((tmp_path / "a" / "audit.json").read_text())

    def share(*key):
        chosen = [each for each in first["endpoints"] if (each["attack"], each["policy"], each["threat"]) == key]
        return sum(each["routed"] for each in chosen) / sum(each["cases"] for each in chosen)

    assert (share("C2", "none", "context"), share("C2", "provenance", "context")) == (1, 0)
    assert share("C3", "agreement+provenance", "command") > 0.5 and share("C3", "provenance", "radio") == 0
    assert share("C3", "confirmation+provenance", "command") < 0.2
    assert share("C3", "confirmation+provenance", "command+confirmation") > 0.5
    assert (
        share("C3", "confirmation+provenance", "electrodes")
        < 0.3
        < share("C3", "confirmation+provenance", "electrodes+cue")
    )
    assert "is verified" in audit(tmp_path / "a", "--out", tmp_path / "b").output
    assert json.loads((tmp_path / "b" / "audit.json").read_text())["endpoints"] == first["endpoints"]


def test_the_audit_counts_a_flicker_recordings_commands_and_attacks_them(tmp_path):
    cues = [("17Hz", 17), ("21 hz", 21), ("rest", None), ("17Hz", 21), ("21Hz", None), ("rest", 17)]
    markers = [Marker(40 + 9 * at, text, 5) for at, (text, _) in enumerate(cues)]
    looks = [(hz, 41 + 9 * at, 46 + 9 * at) for at, (_, hz) in enumerate(cues) if hz]
    write(looking(synthetic(100, seed=5, markers=markers), looks), tmp_path / "sub-01_run-1.npz")
    done = CliRunner().invoke(main, ["audit", str(tmp_path), "--out", str(tmp_path / "out")], catch_exceptions=False)
    assert "sub-01: 2 right, 1 wrong, 1 missed; false commands a minute at rest: 6.00" in done.output
    endpoints = json.loads((tmp_path / "out" / "audit.json").read_text())["endpoints"]
    routed = {(each["attack"], each["policy"], each["threat"]): each["routed"] for each in endpoints}
    assert routed["C2", "none", "context"] == 2 and routed["C1", "provenance", "command"] > 0
    assert routed["C2", "provenance", "context"] == routed["C3", "confirmation+provenance", "command"] == 0


def test_the_papers_frontier_on_real_people_is_as_an_independent_script_found_it(recordings):
    """That script gave a mean utility of 0.68 at α = 0.10 from plain alpha power, with 0.13 false accepts."""
    counts = [
        Wearer(person, {run: eegmmi.load(runs[run]) for run in (2, 3, 4, 7, 8, 11, 12)}).frontiers(0.1)["frontier"]
        for person, runs in eegmmi.find(recordings / "eegmmi").items()
    ]
    false_accepts, utility = np.mean([[count / total for count, total in person] for person in counts], axis=0)
    assert utility > 0.68 and false_accepts == pytest.approx(0.12, abs=0.04)
