"""Unchanged `inion` commands on the real Linux Bluetooth stack: Debian's kernel and bluetoothd, under QEMU.

The controllers are emulated, and the headset is the firmware on MicroPython. The machine boots once for all the tests.
"""

import json
import secrets
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from hil_tests.rig.checks import counts, inion_command, place_in, run_inion, verdicts
from tests.link.captures import assert_replays_the_same, play

import inion
from inion.link import keys
from inion.link.firmware import FIRMWARE
from inion.recording.spans import between
from inion.sources.bench import NAME
from inion.sources.faults import Faults
from inion.sources.playlist import Playlist
from inion.virtual.synthetic import synthetic

pytestmark = pytest.mark.xdist_group("bluez")


@pytest.fixture(scope="module")
def linux(request):
    if request.config.getoption("inion_device"):
        pytest.skip("only the emulated rig runs on an emulated laptop")
    if sys.platform != "linux":
        pytest.skip("needs Linux")
    from hil_tests.rig.air import PrivateBus, Rig
    from hil_tests.rig.guest_image import lacking

    if needed := lacking():
        pytest.skip(f"needs {needed}")
    bus = PrivateBus()
    request.addfinalizer(bus.close)
    rig = Rig(bus, real_stack=True)
    request.addfinalizer(rig.close)
    return rig, bus


class Desk:
    """A laptop that has never paired, with the key of a headset that `turn_on` starts."""

    def __init__(self, rig, folder):
        self.rig, self.folder, self.key = rig, folder, secrets.token_bytes(16)
        self.flash = folder / "flash"
        self.flash.mkdir()
        keys.save_key(NAME, self.key)

    def turn_on(self, recording=None, firmware=FIRMWARE, **faults):
        self.playlist = Playlist(recording or synthetic(120, seed=5))
        self.rig.turn_on(self.playlist, self.key, Faults(**faults), self.flash, firmware)

    def record(self, duration_s):
        path = self.folder / f"{secrets.token_hex(4)}.inion"
        done = run_inion("record", path, "--device", NAME, "--duration", duration_s, timeout_s=duration_s + 120)
        assert done.returncode == 0, done.stderr
        return path, inion.read(path)

    def assert_records_whole(self, duration_s=2):
        path, recording = self.record(duration_s)
        assert recording.duration_s == duration_s
        place_in(self.playlist, counts(recording))
        return path, recording

    @property
    def pairings(self):
        return self.rig.peripheral.secure_pairings


@pytest.fixture
def desk(linux, tmp_path, monkeypatch):
    rig, bus = linux
    monkeypatch.setenv("DBUS_SYSTEM_BUS_ADDRESS", bus.address)
    rig.run(rig.laptop.forget_devices())
    yield Desk(rig, tmp_path)
    rig.turn_off()


def test_a_new_user_takes_a_real_recording_from_scan_to_report(desk, recordings):
    source = inion.read(recordings / "neuradock" / "S01_rest_1.txt")
    desk.turn_on(source, battery_v=3.9)
    assert f"{NAME} " in run_inion("scan", "--duration", 3).stdout

    doctor = run_inion("doctor").stdout
    found = verdicts(doctor)
    assert [found[check] for check in ("key", "link", "firmware", "self-test")] == ["good"] * 4, doctor
    # The spare capacity of this link is a matter of real time, so its figure is tested in virtual time instead.
    assert "outages" in found

    # The headset plays the file over and over, so one whole length of it holds every sample.
    path, recording = desk.assert_records_whole(source.duration_s)
    start = place_in(desk.playlist, counts(recording))
    np.testing.assert_array_equal(np.roll(counts(recording), start, axis=1), counts(source))
    assert desk.pairings == [True]
    # What the stand-ins take for a laptop's link is what Linux asks for.
    assert desk.rig.laptop.controller.connections[-1] == (Faults().interval_ms, Faults().supervision_s * 1000)

    done = run_inion("analyze", path, "--workflow", "psd", "--out", desk.folder / "report", "--no-figures")
    assert done.returncode == 0, done.stderr
    assert json.loads((desk.folder / "report" / "results.json").read_text(encoding="utf-8"))["workflow"] == "psd"


def test_the_right_key_works_after_a_wrong_one_and_a_restart(desk):
    desk.turn_on()
    keys.save_key(NAME, bytes(16))
    refused = run_inion("record", desk.folder / "a.inion", "--device", NAME)
    assert refused.returncode == 1 and "another key" in refused.stderr
    # The pairing was never saved, so the headset loses its half here, and the laptop keeps its own.
    desk.turn_on()
    keys.save_key(NAME, desk.key)
    desk.assert_records_whole()
    assert desk.pairings == [True]


def test_ctrl_c_in_the_first_handshake_leaves_a_pairing_that_works(desk):
    desk.turn_on()
    desk.rig.peripheral.commands_blocked = True
    command = inion_command("record", desk.folder / "a.inion", "--device", NAME)
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, encoding="utf-8") as recorder:
        while not desk.pairings and recorder.poll() is None:
            time.sleep(0.005)  # soon enough to cut BlueZ's discovery of the services short
        recorder.send_signal(signal.SIGINT)
        assert "Traceback" not in recorder.communicate()[1]
    assert desk.pairings == [True] and not list(desk.flash.iterdir())
    desk.rig.peripheral.commands_blocked = False
    desk.assert_records_whole()


def test_a_headset_that_was_erased_and_flashed_again_records(desk):
    desk.turn_on()
    desk.assert_records_whole(1)
    desk.rig.turn_off()
    (desk.flash / "bonds.json").unlink()
    desk.turn_on()
    desk.assert_records_whole()
    assert desk.pairings == [True]


def test_a_dropped_link_loses_nothing_and_a_reboot_only_its_own_time(desk):
    desk.turn_on(outages=((1, 2),), reboots=(14,))
    _, recording = desk.record(20)
    (gap,) = recording.gaps
    assert gap.estimated and gap.start_sample > 5 * 250 and desk.pairings == [True]
    for start, stop in between(recording.gaps, 20 * 250):
        place_in(desk.playlist, counts(recording)[:, start:stop])


def test_a_capture_of_a_faulty_run_replays_to_the_same_samples_gaps_and_health(desk):
    faults = {"drop": 0.1, "duplicate": 0.03, "corrupt": 0.03, "forge": 0.02, "delays": ((0.5, 0.7),)}
    desk.turn_on(outages=((2, 2),), stalls=((1.5, 0.1),), reboots=(11,), battery_v=3.9, **faults)
    link = desk.folder / "link.capture"
    first, health = play(desk.folder / "a.inion", device=NAME, duration_s=16, capture=link)
    assert first.gaps and health.refused_frames
    assert_replays_the_same(link, first, health)
    assert desk.key.hex() not in link.read_text()
