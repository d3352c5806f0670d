"""The two-step challenge, the calibration's binding and the flicker decoder, on a synthetic wearer."""

import json
import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.signal import resample_poly

from inion.cli import main
from inion.errors import InionError
from inion.formats.registry import write
from inion.recording.model import Marker
from inion.routing.calibration import load_calibration
from inion.routing.challenge import CUE_DELAY_S, HOLD_S
from inion.routing.decoders import FlickerDecoder
from inion.routing.fitting import cautions, from_recordings
from inion.routing.gate import Gate, GateWarning
from inion.routing.machine import Machine, ToolCommand
from inion.routing.policy import LIVE
from inion.routing.windows import Window
from inion.virtual.synthetic import synthetic

# The request is at 2 s, and the cues are at 7 and 17 s.
TIMING = {"cue_after_s": 5, "open_after_s": 10}
ON_CUE = [(7.2, 17.3)]
QUIET = {"prompt": lambda *_: None, "cue": lambda: None, "cue_after_s": 3, "realtime": False}


def reasons(gate, blocks, request="note"):
    with gate:
        if request:
            gate.request(request)
        return [decision.reason for block in blocks for decision in gate.feed(block)]


def looking(recording, looks):
    """With a response of 3 µV at the back of the head for each (hz, start_s, stop_s)."""
    time_s, data_uv = np.arange(recording.data_uv.shape[1]) / 250, recording.data_uv.copy()
    for hz, start_s, stop_s in looks:
        data_uv[4:] += 3 * np.sin(2 * np.pi * hz * time_s) * ((start_s <= time_s) & (time_s < stop_s))
    return replace(recording, data_uv=data_uv)


@pytest.mark.parametrize(
    ("closed", "reason"),
    [
        (ON_CUE, "confirmed"),
        ([], "not_confirmed"),
        ([(4.5, 17.3)], "early_confirmation"),
        ([(10, 17.3)], "no_rise"),
        ([(7.2, 14)], "no_fall"),
        ([(7.2, 21)], "no_fall"),
    ],
)
def test_the_eyes_must_close_at_one_cue_and_open_at_the_other(gate, blocks, closed, reason):
    assert reasons(gate(**TIMING), blocks(synthetic(21, seed=3, eyes_closed=closed))) == [reason]


def test_a_wearer_who_follows_random_cues_is_confirmed(gate, blocks, logged):
    opened, closed = (blocks(synthetic(40, seed=3, eyes_closed=spans)) for spans in ([], [(0, 40)]))
    cues = []
    made = gate(cue=lambda: cues.append(1), open_cue=lambda: cues.append(0), cue_after_s=None)
    made._router._machine._chance = random.Random(1)
    wearer = (pair[cues[-1] if cues else 0] for pair in zip(opened, closed, strict=True))
    assert reasons(made, wearer) == ["confirmed"] and cues == [1, 0]
    assert not logged()[0]["confirmation"]["predictable"]


def test_both_times_are_drawn_anew_over_their_whole_ranges(calibration_file):
    calibration, window, times = load_calibration(calibration_file), Window(0, np.ones((5, 500)), 250, True), []
    for _ in range(400):
        machine = Machine(LIVE, {"note": ()}, calibration, 250)
        machine.propose(ToolCommand("note", "operator", window), 500)
        times.append((machine.challenge.due_at - 500, machine.challenge.hold))
    for drawn_s, (least_s, most_s) in zip(np.transpose(times) / 250, (CUE_DELAY_S, HOLD_S), strict=True):
        assert least_s <= drawn_s.min() < least_s + 1 and most_s - 1 < drawn_s.max() <= most_s


@pytest.mark.parametrize(
    ("loose", "reason"), [(("CP6", 0, 21), "confirmed"), (("O1", 12, 13), "confirmed"), (("O1", 8, 16), "bad_quality")]
)
def test_quality_is_judged_on_the_channels_and_windows_that_are_evidence(gate, blocks, loose, reason):
    assert reasons(gate(**TIMING), blocks(synthetic(21, seed=3, eyes_closed=ON_CUE, loose=[loose]))) == [reason]


def test_a_decoder_that_reads_every_channel_needs_them_all(gate, blocks):
    wearer = synthetic(2, seed=3, loose=[("CP6", 0, 2)])
    assert reasons(gate(decoder=lambda _: "note"), blocks(wearer), None) == ["bad_quality"]


def test_the_gate_takes_other_channels_at_another_rate(gate, blocks):
    wearer = synthetic(21, seed=3, eyes_closed=ON_CUE)
    data_uv = resample_poly(wearer.data_uv[:1:-1], 2, 1, axis=1)
    signal = {"channels": wearer.channels[:1:-1], "rate_hz": 500.0, "step_uv": None, "rails_uv": None}
    stream = blocks(replace(wearer, data_uv=data_uv, flags=np.zeros(data_uv.shape, np.uint8), **signal))
    assert reasons(gate(**TIMING), [replace(block, **signal) for block in stream]) == ["confirmed"]


@pytest.mark.parametrize("gains", [[0.3] * 7, [1, 1, 1, -1, 1, -1, 1]], ids=["level", "spread over the head"])
def test_a_signal_unlike_the_calibrations_is_refused(gate, blocks, gains):
    wearer = synthetic(21, seed=3, eyes_closed=ON_CUE)
    other = replace(wearer, data_uv=wearer.data_uv * np.array(gains)[:, None])
    assert reasons(gate(**TIMING), blocks(other)) == ["misfit"]


def test_a_calibration_is_bound_to_its_headset_and_day(calibration_file, tmp_path):
    made_at = datetime(2026, 1, 1, 9, tzinfo=UTC)
    bound = load_calibration(calibration_file).model_copy(update={"headset": "inion-1", "made_at": made_at})
    bound.save(tmp_path / "c.json")
    with pytest.raises(InionError, match="made on inion-1"):
        Gate(tmp_path / "c.json", tmp_path / "log.jsonl", headset="inion-2")
    assert cautions(bound, made_at + timedelta(hours=8)) == []
    with pytest.warns(GateWarning, match="2026-01-01"):
        Gate(tmp_path / "c.json", tmp_path / "log.jsonl", headset="inion-1").close()


def test_an_old_calibration_works_with_a_warning_that_is_logged(blocks, logged, tmp_path):
    with pytest.warns(GateWarning, match="earlier release"):
        gate = Gate(Path(__file__).parents[1] / "fixtures" / "calibration-v1.json", tmp_path / "log.jsonl", **QUIET)
    assert reasons(gate, blocks(synthetic(10, seed=5, eyes_closed=[(5.2, 8)]))) == ["confirmed"]
    assert "earlier release" in logged()[0]["warnings"][0]


def test_a_calibration_that_does_not_work_says_so_when_it_is_used(tmp_path):
    from_recordings([("a", synthetic(100, seed=1))], [("b", synthetic(40, seed=2))], 0.05, "p").save(tmp_path / "c")
    with pytest.warns(GateWarning, match="does not work for this wearer"):
        Gate(tmp_path / "c", tmp_path / "log.jsonl").close()


def test_a_look_proposes_its_action_once_and_no_look_proposes_nothing():
    data_uv = looking(synthetic(40, seed=5), [(17, 10, 20), (21, 25, 35)]).data_uv[2:]
    decoder = FlickerDecoder({"lamp": 17, "fan": 21, "bell": 25})
    said = [(at, found[0]) for at in range(3, 41) if (found := decoder(data_uv[:, 250 * (at - 3) : 250 * at]))]
    assert [action for _, action in said] == ["lamp", "fan"] and 10 < said[0][0] <= 13 and 25 < said[1][0] <= 28


def test_a_look_that_began_in_poor_signal_is_not_lost(gate, blocks, logged):
    wearer = looking(synthetic(7, seed=5, loose=[("PO3", 0, 0.5)]), [(17, 0, 7)])
    reasons(gate(flicker={"note": 17, "chime": 21}), blocks(wearer), None)
    assert [(each["reason"], bool(each["confirmation"])) for each in logged()] == [
        ("bad_quality", False),
        ("ended", True),
    ]


def test_the_command_routes_a_look_and_warns_of_epilepsy(calibration_file, tmp_path, logged):
    write(looking(synthetic(16, seed=3, eyes_closed=[(6.2, 11.3)]), [(21, 0, 3)]), tmp_path / "a.npz")
    options = ["--replay", tmp_path / "a.npz", "--fast", "--calibration", calibration_file]
    options += ["--log", tmp_path / "log.jsonl", "--cue-after", 3, "--open-after", 5]
    done = CliRunner().invoke(main, ["gate", "run", *map(str, options), "--flicker=chime=12", "--flicker=note=21 Hz"])
    assert "Routed note from the headset" in done.output
    assert "photosensitive epilepsy" in done.output and "12 Hz reaches the band" in done.output
    assert logged()[0]["source"] == {"kind": "replay", "synthetic": True, "headset": None}


@pytest.mark.parametrize("flicker", [{}, {"note": float("nan")}, {"note": 17, "chime": 17.2}, {"lamp": 17}])
def test_flickers_that_cannot_work_are_refused(gate, tmp_path, flicker):
    with pytest.raises(InionError, match=r"Hz|allow-list"):
        gate(flicker=flicker)
    assert not (tmp_path / "log.jsonl").exists()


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
