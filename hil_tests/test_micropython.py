"""The firmware on real MicroPython, in virtual time, with the heap locked while it samples, frames and sends."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hil_tests.rig.checks import counts, run_inion
from hil_tests.rig.tools import on_micropython

import inion
from inion.link.firmware import FIRMWARE
from inion.sources.faults import Faults
from inion.sources.playlist import Playlist
from inion.sources.replay import Replay
from inion.streaming.stream import Stream
from inion.virtual.synthetic import synthetic

OWN_RECORDINGS = [path for path in sorted(Path(__file__).with_name("recordings").glob("[!.]*")) if path.suffix != ".md"]


def play(source, path, **options):
    """The stored recording, the link's health, and every frame's notification in the order sent."""
    replay = Replay(source, fast=True, key=bytes(range(16)), **options)
    packets, receive = [], replay.receiver.receive
    replay.receiver.receive = lambda packet, now_s: packets.append(packet) or receive(packet, now_s)
    with Stream(replay, record=path) as stream:
        for _ in stream:
            pass
    return inion.read(path), stream.health, [packet for packet in packets if packet[:1] < b"\x80"]


def test_a_real_recording_gives_the_same_frames_on_both_pythons_and_the_published_result(recordings, tmp_path):
    source = recordings / "neuradock" / "S01_rest_1.txt"
    recording, _, frames = play(source, tmp_path / "micro.inion", command=on_micropython())
    assert frames == play(source, tmp_path / "c.inion")[2] and len(frames) >= 26_290 / 8
    np.testing.assert_array_equal(counts(recording), counts(inion.read(source)))

    done = run_inion(
        *("analyze", tmp_path / "micro.inion", "--workflow", "load", "--profile", "published"),
        *("--out", tmp_path / "r", "--no-figures"),
    )
    assert done.returncode == 0, done.stderr
    windows = json.loads((tmp_path / "r" / "results.json").read_text(encoding="utf-8"))["windows"]
    expected = json.loads((recordings / "neuradock" / "expected.json").read_text())["files"][source.name]["vcl"]
    letters = {"low": "L", "medium": "M", "high": "H"}
    assert "".join(letters[window["label"]] if window["valid"] else "-" for window in windows) == expected["labels"]
    for window, power in zip(windows, expected["posterior_alpha_power"], strict=True):
        assert not window["valid"] or window["posterior_alpha_power"] == pytest.approx(power, rel=1e-5)


@pytest.mark.parametrize("path", [None, *OWN_RECORDINGS], ids=lambda path: path.name if path else "synthetic")
def test_each_file_in_the_recordings_folder_survives_a_bad_link(path, tmp_path):
    source = inion.read(path) if path else synthetic(10)
    faults = Faults(drop=0.2, duplicate=0.05, corrupt=0.03, outages=((source.duration_s / 2, 3),))
    recording, _, _ = play(source, tmp_path / "a.inion", faults=faults, command=on_micropython())
    played = Playlist(source)
    np.testing.assert_array_equal(counts(recording), played.counts(0, played.length))


def test_every_kind_of_flag_gives_the_same_frames_on_both_pythons(tmp_path):
    source = synthetic(6, loose=[("O1", 1, 2)])
    source.data_uv[0, 500:600] = 0
    source.data_uv[1, 700:900] = np.random.default_rng(1).choice([-187_500, 187_500], 200)
    source.data_uv[:, 1000:1013] = np.nan
    recording, _, frames = play(source, tmp_path / "micro.inion", command=on_micropython())
    assert frames == play(source, tmp_path / "c.inion")[2]
    assert np.bitwise_or.reduce(recording.flags, axis=None) == 0b11111


def test_ten_minutes_of_a_bad_link_give_a_recording_identical_to_its_source(tmp_path):
    source = synthetic(600, seed=3)
    outages = ((40, 7), (130, 2.5), (290, 7), (305, 6), (585, 7))
    faults = Faults(seed=7, drop=0.2, duplicate=0.05, corrupt=0.03, forge=0.01, replay=0.01, outages=outages)
    recording, health, _ = play(source, tmp_path / "a.inion", faults=faults, command=on_micropython())
    np.testing.assert_array_equal(recording.data_uv, source.data_uv)
    assert health.reconnects == 5 and health.resent_samples > 0.2 * 150_000
    assert health.refused_frames > 500 and health.duplicate_frames > 500 and not health.too_slow


@pytest.mark.parametrize(("module", "line"), [("sampler", "self._edges_seen = edges"), ("messages", "data[18] = ")])
def test_the_heap_lock_catches_an_allocation(tmp_path, module, line):
    changed = shutil.copytree(FIRMWARE, tmp_path / "firmware")
    file = changed / "headset" / f"{module}.py"
    file.write_text(file.read_text().replace(line, f"bytearray(9); {line}"))
    with pytest.raises(inion.InionError, match="MemoryError"):
        play(synthetic(1), tmp_path / "a.inion", firmware=changed, command=on_micropython())


def test_an_outage_of_65536_frames_and_every_wrap_leave_one_exact_gap(tmp_path):
    # On the way the 16-bit frame number, the 15-bit fragment id, the pulse counter and the tick clock all wrap.
    source, outage_s = synthetic(60, seed=4), 65_536 * 8 / 250
    faults = Faults(outages=((10, outage_s),), reconnect_s=0, first_tick_ms=2**30 - 8000)
    length = round((outage_s + 30) * 250)
    recording, health, _ = play(
        source,
        tmp_path / "a.inion",
        board={"STANDBY_MINUTES": 0},
        faults=faults,
        length=length,
        command=on_micropython(),
    )
    (gap,) = recording.gaps
    assert not gap.estimated and health.reboots == 0
    # The buffer gives back what it holds, less the time that it takes to connect and ask.
    assert 0 <= gap.sample_count / 250 - (outage_s - health.buffer_s) <= 1.6
    received = np.flatnonzero(~np.isnan(recording.data_uv[0]))
    np.testing.assert_array_equal(recording.data_uv[:, received], source.data_uv[:, received % 15_000])
