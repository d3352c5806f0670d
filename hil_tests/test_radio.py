"""Through real bleak, a real BLE stack and the firmware on MicroPython, in real time."""

import math
import signal
import subprocess

import numpy as np
import pytest
from hil_tests.rig.checks import assert_whole, counts, inion_command, place_in, run_inion, verdicts

import inion
from inion.link import keys
from inion.recording.spans import between
from inion.sources.ble import Ble
from inion.streaming.stream import Stream
from inion.virtual.synthetic import synthetic


def record(headset, path, duration_s):
    with headset.stream(duration_s=duration_s, record=path) as stream:
        assert all(block.authenticated or block.gap for block in stream)
    return inion.read(path), stream.health


def test_scan_finds_the_headset_and_record_gets_every_sample(headset, tmp_path):
    unit = headset()
    found = run_inion("scan", "--duration", 2)
    assert unit.name in found.stdout and "key here" in found.stdout
    done = run_inion("record", tmp_path / "a.inion", "--device", unit.name.lower(), "--duration", 2)
    assert "No samples are missing" in done.stdout, done.stderr
    assert_whole(inion.read(tmp_path / "a.inion"), unit, 2)
    assert not hasattr(unit, "rig") or unit.rig.peripheral.secure_pairings == [True]


def test_a_short_foreign_recording_plays_on_a_ported_board(headset, tmp_path):
    signal_uv = np.random.default_rng(0).normal(0, 20, (9, 240))
    signal_uv[:, 100:110] = np.nan
    names = ("Fz", "O2", "Oz", "O1", "PO4", "PO3", "CP6", "CP5", "Cz")
    wired = tuple(zip(names[:7], (8, 7, 5, 4, 3, 2, 1), strict=True))
    unit = headset(inion.Recording(signal_uv, names, 160), board={"CHANNELS": wired, "GAIN": 12}, interval_ms=50)
    recording, _ = record(unit, tmp_path / "a.inion", 2)
    assert_whole(recording, unit, 2)
    assert recording.channels == names[:7] and recording.step_uv[0] == 4.5e6 / 12 / 2**23 and recording.gaps


@pytest.mark.parametrize("mtu", [23, 185, 247])
def test_a_lossy_link_gives_the_source_exactly(headset, tmp_path, mtu):
    unit = headset(
        mtu=mtu, interval_ms=7.5, burst=12, drop=0.05 if mtu == 23 else 0.2, duplicate=0.05, corrupt=0.005, seed=mtu
    )
    recording, health = record(unit, tmp_path / "a.inion", 3)
    assert_whole(recording, unit, 3)
    assert health.mtu == mtu and health.resent_samples > 0


def test_a_dropout_is_reported_as_a_stall_and_then_recovered(headset, tmp_path):
    unit = headset(outages=((2, 3),))
    with unit.stream(duration_s=6, record=tmp_path / "a.inion") as stream:
        states = set()
        while not stream.ended:
            stream.read(0.05)
            states.add(stream.health.state)
    assert "stalled" in states
    assert_whole(inion.read(tmp_path / "a.inion"), unit, 6)
    assert stream.health.reconnects == 1 and stream.health.resent_samples >= 2 * 250


def test_a_reboot_leaves_one_estimated_gap_and_needs_no_new_pairing(headset, tmp_path):
    unit = headset(reboots=(2,))
    recording, health = record(unit, tmp_path / "a.inion", 7)
    (gap,) = [gap for gap in recording.gaps if gap.estimated]
    (first, end), (resumes, last) = between(recording.gaps, 7 * 250)
    before, after = (place_in(unit.playlist, counts(recording)[:, a:b]) for a, b in ((first, end), (resumes, last)))
    assert gap.sample_count == pytest.approx(after - before - end, abs=250)
    assert health.reboots == 1 and unit.rig.peripheral.secure_pairings == [True]


def test_the_wrong_key_gets_a_remedy_and_no_samples(headset, tmp_path):
    unit = headset()
    keys.save_key(unit.name, bytes(16))
    with pytest.raises(inion.InionError, match="inion keys export") as raised:
        record(unit, tmp_path / "a.inion", 1)
    assert raised.value.reason == "wrong_key" and not (tmp_path / "a.inion").exists()


def test_a_headset_that_is_not_there_is_named(headset):
    headset()
    keys.save_key("Inion-ELSEWHERE", bytes(16))
    with (
        Stream(Ble("Inion-ELSEWHERE", find_within_s=0.5)) as stream,
        pytest.raises(inion.InionError, match="not found"),
    ):
        next(stream)


def test_a_patient_source_says_what_it_is_waiting_for(headset, monkeypatch):
    headset()
    keys.save_key("Inion-ELSEWHERE", bytes(16))
    monkeypatch.setattr("inion.sources.ble._SCAN_S", 0.3)
    with Stream(Ble("Inion-ELSEWHERE", find_within_s=math.inf)) as stream:
        while stream.health.last_error is None:
            assert stream.read(0.05) is None
        assert "not found" in stream.health.last_error and stream.health.state == "connecting"


def test_ctrl_c_finishes_the_file_and_a_slow_link_is_told(headset, tmp_path):
    unit, path = headset(mtu=23, burst=8), tmp_path / "a.inion"
    command = inion_command("record", path, "--device", unit.name)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, encoding="utf-8") as recorder:
        # The stack is full all the while, and still the commands that keep the link up must get through.
        told = next(line for line in recorder.stderr if "too slow" in line or "failed" in line)
        recorder.send_signal(signal.SIGINT)
        assert "too slow" in told and "Wrote" in recorder.communicate()[0] and recorder.returncode == 0
    assert [file.name for file in tmp_path.glob("a.inion*")] == ["a.inion"]
    # What was sampled before the stop, and never got through, is a gap at the end.
    recording = inion.read(path)
    ((start, stop),) = between(recording.gaps, recording.sample_count)
    assert start == 0
    place_in(unit.playlist, counts(recording)[:, :stop])


def test_doctor_names_the_loose_electrode_and_the_low_battery(headset):
    headset(synthetic(120, loose=[("O1", 0, 120)]), battery_v=3.5)
    done = run_inion("doctor")
    found = verdicts(done.stdout)
    assert (found.pop("O1"), found.pop("battery"), done.returncode) == ("failed", "warning", 1), done
    assert set(found.values()) == {"good"} and len(found) == 14, done.stdout
    assert "off the skin" in done.stdout and "3.50 V" in done.stdout


def test_doctor_calls_nothing_good_that_a_missing_chip_hides(headset):
    headset(defect="absent")
    done = run_inion("doctor")
    found = verdicts(done.stdout)
    assert (found["self-test"], found["electrodes"], found["link"]) == ("failed", "not measured", "not measured")
    assert "No ADS1299 answers" in done.stdout


def test_doctor_says_to_turn_bluetooth_on(headset):
    rig = headset(mtu=247).rig
    rig.run(rig.laptop.set_powered(False))
    done = run_inion("doctor")
    assert "Turn it on" in done.stdout and "good" not in verdicts(done.stdout).values() and done.returncode == 1


def test_without_bluez_each_command_says_how_to_start_it(private_bus, tmp_path):
    keys.save_key("Inion-A", bytes(16))
    for arguments in (["scan"], ["record", tmp_path / "a.inion", "--device", "Inion-A"]):
        done = run_inion(*arguments)
        assert done.returncode == 1 and "systemctl start bluetooth" in done.stderr and "Traceback" not in done.stderr
    assert not list(tmp_path.iterdir())


def test_a_recording_with_other_channels_crosses_the_radio_whole(headset, tmp_path):
    unit = headset(synthetic(20).pick(["O2", "O1"]))
    recording, _ = record(unit, tmp_path / "a.inion", duration_s=1)
    assert len(recording.channels) == 2
    assert_whole(recording, unit, duration_s=1)


def test_a_first_connection_that_goes_silent_is_given_up_before_the_buffer_runs_out(headset, tmp_path):
    # The link stays up and carries nothing, and the headset would not hang up before its buffer had run out.
    unit = headset(outages=((1, 7),), supervision_s=30)
    recording, health = record(unit, tmp_path / "a.inion", 3)
    assert_whole(recording, unit, 3)
    assert health.reconnects == 1
