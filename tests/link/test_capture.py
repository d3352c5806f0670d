"""Captures of a link, and the faults that `inion.stream` takes."""

import json
import random
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from tests.link.captures import assert_replays_the_same, play

import inion
from inion.cli import main
from inion.link import wire
from inion.routing.fitting import virtual_calibration
from inion.routing.machine import SeededDraws
from inion.sources.faults import Faults
from inion.sources.replay import Replay
from inion.streaming.stream import Stream
from inion.virtual.synthetic import synthetic

KEPT = Path(__file__).parent.parent / "fixtures" / "link-v1.capture"
BAD_AIR = {"drop": 0.1, "duplicate": 0.05, "corrupt": 0.02, "forge": 0.02, "replay": 0.02}


@pytest.mark.parametrize("mtu", [247, 65, 23])
def test_a_capture_replays_to_the_same_samples_gaps_and_health(tmp_path, mtu):
    # At an MTU of 65, a frame's tag lies across its last two fragments.
    faults = {name: share * mtu / 247 for name, share in BAD_AIR.items()}
    faults |= {"mtu": mtu, "burst": 30, "outages": [(2, 13)], "reboots": [20], "delays": [(17, 1)]}
    link = tmp_path / "link.capture"
    options = {"board": {"ACCEL_SDA_PIN": 6, "ACCEL_SCL_PIN": 7}} if mtu == 247 else {}
    first, health = play(tmp_path / "a.inion", replay=synthetic(28), fast=True, faults=faults, capture=link, **options)
    assert len(first.gaps) >= 2 and health.reboots == 1 and health.refused_frames and health.resent_samples
    assert_replays_the_same(link, first, health)


def test_a_capture_holds_neither_the_key_nor_a_message_that_it_signed_and_is_never_trusted(tmp_path):
    key, link = bytes(range(16)), tmp_path / "link.capture"
    with Stream(Replay(synthetic(3), fast=True, key=key, faults=Faults(mtu=65, burst=12)), capture=link) as stream:
        assert all(block.authenticated for block in stream)
    start, *entries = map(json.loads, link.read_text().splitlines())
    fragments = wire.Fragments()
    messages = list(
        filter(None, (fragments.add(bytes.fromhex(text), 0) for _, kind, text in entries if kind == "packet"))
    )
    assert key.hex() not in link.read_text() and len(messages) > 90
    assert all(wire.is_signed(bytes.fromhex(start["throwaway_key"]), message) for message in messages)
    with inion.stream(replay=link, fast=True) as stream:
        assert {(block.authenticated, block.origin) for block in stream} == {(False, "replay")}


@pytest.mark.parametrize("name", ["link.capture", "link.txt", "link.inion"])
def test_a_capture_that_is_given_for_a_recording_is_told_apart_whatever_its_name(tmp_path, name):
    (tmp_path / name).write_bytes(KEPT.read_bytes())
    done = CliRunner().invoke(main, ["analyze", f"{tmp_path / name}", "--workflow", "psd", "--out", f"{tmp_path}/out"])
    assert done.exit_code == 1 and "capture of a headset's link" in done.output and "--replay" in done.output


def test_the_kept_capture_plays_no_sooner_than_it_came():
    started_s = time.perf_counter()
    with inion.stream(replay=KEPT) as stream:
        data_uv = np.hstack([block.data_uv for block in stream])
    assert time.perf_counter() - started_s >= json.loads(KEPT.read_text().splitlines()[-1])[0] > 0.5
    np.testing.assert_allclose(data_uv, [np.arange(125)], atol=0.02)


def test_a_cut_capture_plays_what_it_has_and_a_damaged_one_is_refused(tmp_path):
    text, link, generator = KEPT.read_bytes(), tmp_path / "link.capture", random.Random(0)
    link.write_bytes(text[:-700].replace(b"\n", b"\r\n"))
    assert 0 < play(tmp_path / "a.inion", replay=link, fast=True)[0].sample_count <= 136
    refused = 0
    for _ in range(60):
        at = generator.randrange(30, len(text))
        link.write_bytes(text[:at] + bytes([generator.randrange(32, 127)]) + text[at + 1 :])
        try:
            with inion.stream(replay=link, fast=True) as stream:
                list(stream)
        except inion.InionError:
            refused += 1
    assert refused > 20


def test_a_capture_replaces_nothing_and_one_that_cannot_be_written_does_not_stop_the_recording(tmp_path):
    (tmp_path / "mine").write_text("mine")
    with pytest.raises(inion.InionError, match="already exists"):
        inion.stream(replay=synthetic(1), capture=tmp_path / "mine")
    recording, _ = play(tmp_path / "a.inion", replay=synthetic(1), fast=True, capture=tmp_path / "mine" / "link")
    assert recording.sample_count == 250 and any("capture of the link stopped" in note for note in recording.notes)


def test_a_delay_brings_every_sample_late():
    source = Replay(synthetic(5), fast=True, faults=Faults(delays=((2, 1.5),)))
    polls = [(source._bench.time_s, events) for events in iter(source.poll, None)]
    source.close()
    assert not any(events for time_s, events in polls if 2.25 < time_s < 3.45)
    assert sum(event.values.shape[1] for _, events in polls for event in events if hasattr(event, "values")) == 1250
    assert source.link.resent_samples == 0


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"faults": {"dorp": 0.1}}, "not a fault"),
        ({"faults": {"drop": 10}}, "drop cannot be 10"),
        ({"faults": {"outages": (4, 2)}}, r"outages=\[\(4, 2\)\]"),
        ({"faults": {"loose": [("Cz", 1, 1)]}}, "Cz cannot come loose"),
        ({"board": {"GAIN": [24, 12]}}, "GAIN has 2 values"),
        ({"board": {"GAIN": 5}}, "GAIN should be"),
        ({"board": {"ACCEL_SDA_PIN": 6}}, "needs both"),
        ({"board": "no_such_board.py"}, "cannot be opened"),
        ({"firmware": "no_such_folder"}, "holds no firmware"),
        ({"replay": KEPT, "faults": {"drop": 0.1}}, "is a capture"),
    ],
)
def test_a_mistake_in_the_board_or_the_faults_is_named(options, said):
    with pytest.raises(inion.InionError, match=said), inion.stream(**{"replay": synthetic(1), **options}) as stream:
        next(stream)


def test_a_captured_yes_commands_nothing_though_it_answers_the_very_same_challenge(tmp_path):
    tools, link, reasons = tmp_path / "tools.toml", tmp_path / "link.capture", []
    tools.write_text(f'[tools.lamp]\ndescription = "light the lamp"\nrun = {json.dumps([sys.executable, "-c", ""])}\n')
    options = {"tools": tools, "prompt": lambda *_: None, "realtime": False, "run_tools": True}
    for name, source in (("worn", {"wearer": "yes", "capture": link}), ("again", {"replay": link})):
        with inion.Gate(virtual_calibration(), tmp_path / f"{name}.jsonl", **options) as gate:
            gate.machine.draws = SeededDraws("capture")
            gate.request("lamp")
            with inion.stream(fast=True, **source) as stream:
                reasons.append(next(each for each in gate.run(stream) if each.origin == "operator").reason)
    assert reasons == ["confirmed", "unauthenticated"]
