"""What the firmware on MicroPython recovers from: outages on a slow link, exceptions, little memory, and old peers."""

import importlib
import sys

import numpy as np
import pytest
from hil_tests.rig.tools import on_micropython
from hil_tests.rig.virtual_time import events_of, record, replay
from tests.firmware.released import SECOND, released

import inion
from inion.device.doctor import examine_source
from inion.sources.bench import Bench
from inion.sources.faults import Faults
from inion.sources.playlist import Playlist
from inion.virtual.synthetic import synthetic


@pytest.fixture
def old_firmware(tmp_path):
    return released(tmp_path, "firmware") / "firmware"


@pytest.mark.parametrize("drop", [0, 0.05])
@pytest.mark.parametrize(("interval_ms", "burst", "outage_s"), [(20, 1, 9), (40, 2, 6), (30, 2, 9), (15, 1, 9)])
def test_a_slow_link_makes_up_an_outage_and_sends_nothing_twice(tmp_path, interval_ms, burst, outage_s, drop):
    source = synthetic(60)
    # What is lost at the ring's very end cannot be asked for twice, so a lossy link is given two seconds less.
    outages = ((3.1, outage_s - 2 * bool(drop)),)
    headset = replay(source, interval_ms=interval_ms, burst=burst, drop=drop, outages=outages)
    recording, health = record(headset, tmp_path / "a.inion")
    np.testing.assert_array_equal(recording.data_uv, source.data_uv)
    assert health.reconnects == 1 and not health.too_slow
    assert health.duplicate_frames <= 0.01 * health.resent_samples / 8


@pytest.mark.parametrize(("interval_ms", "burst"), [(20, 1), (30, 4)])
def test_the_outage_that_the_doctor_promises_loses_nothing(tmp_path, interval_ms, burst):
    source, link = synthetic(70), {"interval_ms": interval_ms, "burst": burst}
    (finding,) = [finding for finding in examine_source(replay(source, **link)) if finding.check == "outages"]
    words = finding.detail.split()
    # Four notifications a second are statuses.
    assert int(words[words.index("carries") + 1]) == pytest.approx(1000 / interval_ms * burst - 4, rel=0.05)
    outage_s = int(words[words.index("of") + 1])
    assert outage_s >= 9
    assert record(replay(source, outages=((3, outage_s),), **link), tmp_path / "a.inion")[0].gaps == ()
    assert record(replay(source, outages=((3, outage_s + 4),), **link), tmp_path / "b.inion")[0].gaps != ()


CALLS = ["gatts_notify", "gatts_read", "gap_advertise", "irq"]
EVENTS = [f"{when}_{event}" for when in ("before", "during") for event in ("connect", "disconnect", "write", "mtu")]
EVENTS += ["before_encryption", "during_encryption", "before_update", "during_update"]
# These are reached only when the stack starts again, or hangs up, so another failure must lead to them.
RESTART = ["active", "config", "gatts_register_services", "gatts_set_buffer", "before_get_secret", "during_get_secret"]


@pytest.mark.parametrize(
    "names",
    [
        *([name] for name in CALLS + EVENTS),
        *(["gatts_notify", name] for name in RESTART),
        ["before_disconnect", "gap_disconnect"],
    ],
    ids="+".join,
)
def test_after_any_bluetooth_exception_the_headset_comes_back_with_its_samples(tmp_path, names):
    source = synthetic(25)
    errors = tuple((1, name) for name in names)
    headset = replay(source, radio_errors=errors, outages=((4, 1),), updates_interval=True)
    events = events_of(headset)
    recording, health = record(headset, tmp_path / "a.inion")
    assert sorted(details[0] for _, kind, details in events if kind == "failed") == sorted(names)
    np.testing.assert_array_equal(recording.data_uv, source.data_uv)
    assert health.reboots == 0
    if names[-1] in CALLS:
        assert any("last exception was OSError" in note for note in recording.notes)


def test_a_chip_that_resets_itself_restarts_the_headset_which_says_why(tmp_path):
    recording, health = record(replay(synthetic(20), brown_outs=(2,)), tmp_path / "a.inion")
    assert health.reboots == 1 and not np.isnan(recording.data_uv[:, -500:]).any()
    assert any("the ADS1299 stopped converting at power.py" in note for note in recording.notes)


def test_a_call_that_races_a_disconnect_does_not_restart_bluetooth(tmp_path):
    source = synthetic(20)
    errors = ((1, "lost_before_gatts_notify"), (4, "before_disconnect"))
    headset = replay(source, radio_errors=errors, outages=((5, 1),))
    events = events_of(headset)
    recording, health = record(headset, tmp_path / "a.inion")
    np.testing.assert_array_equal(recording.data_uv, source.data_uv)
    assert health.reconnects == 2 and not any("exception" in note for note in recording.notes)
    assert [time_s for time_s, kind, _ in events if kind == "off" and time_s > 0] == []


def test_an_ignored_rdatac_costs_one_sample(tmp_path):
    # The loose electrode has the firmware change the bias drive, which ends with RDATAC.
    headset = replay(synthetic(10), ignored_rdatacs=(1,), loose=(("O1", 2, 1),))
    recording, health = record(headset, tmp_path / "a.inion")
    assert [gap.sample_count for gap in recording.gaps] == [1] and health.reboots == 0


def test_a_chip_that_signals_samples_and_gives_none_restarts_the_headset(tmp_path):
    headset = replay(synthetic(12))
    events = events_of(headset)
    while headset.receiver.status is None:
        headset.poll()
    headset._bench.act("defect", "miso_open")
    while not any(kind == "watchdog" for _, kind, _ in events):
        assert headset.poll() is not None
    headset.close()
    assert ["the ADS1299 gives no sound samples"] in [details for _, kind, details in events if kind == "crash"]


@pytest.mark.parametrize(("free_block_kb", "least_buffer_s"), [(160, 16), (110, 11.7), (90, 2), (40, 2)])
def test_the_ring_leaves_bluetooth_30_kb(tmp_path, free_block_kb, least_buffer_s):
    headset = replay(synthetic(4), free_block_kb=free_block_kb, outages=((1, 0.4),))
    events = events_of(headset)
    recording, health = record(headset, tmp_path / "a.inion")
    assert recording.gaps == () and health.buffer_s >= least_buffer_s
    assert 30_000 <= headset.receiver.details.free_bytes <= 1000 * free_block_kb
    assert "starved" not in [kind for _, kind, _ in events]


def test_the_second_release_still_records_though_its_ring_starves_bluetooth(tmp_path):
    source, firmware = synthetic(6), released(tmp_path, "firmware", release=SECOND) / "firmware"
    headset = replay(source, firmware=firmware, drop=0.05, outages=((1, 0.4),))
    events = events_of(headset)
    recording, _ = record(headset, tmp_path / "a.inion")
    np.testing.assert_array_equal(recording.data_uv, source.data_uv)
    assert headset.receiver.details.free_bytes > 25_000 and "starved" in [kind for _, kind, _ in events]


def test_the_first_firmware_must_be_flashed_again(tmp_path, old_firmware):
    with pytest.raises(inion.InionError, match="inion flash"):
        record(replay(synthetic(5), firmware=old_firmware, free_block_kb=300), tmp_path / "a.inion")


@pytest.fixture
def old_receiver(tmp_path, monkeypatch):
    """The released host's half of the protocol, under another package name."""
    package = (released(tmp_path, "host") / "host" / "inion").rename(tmp_path / "inion_v1")
    for path in package.rglob("*.py"):
        text = "" if path.name == "__init__.py" else path.read_text(encoding="utf-8")
        path.write_text(text.replace("from inion.", "from inion_v1."), encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("inion_v1.link.receiver").Receiver(bytes(16), from_boot=True)
    for name in [name for name in sys.modules if name.startswith("inion_v1")]:
        del sys.modules[name]


def converse(receiver, playlist, duration_s):
    """The counts that an old host gets over a link that loses every tenth notification."""
    bench = Bench(playlist, bytes(16), Faults(), step_s=0.05, prompt=False, command=on_micropython())
    try:
        bench.step()
        for action in (("connect",), ("mtu", 247), ("encrypt",)):
            bench.act(*action)
        receiver.connect(0)
        heard = 0
        while bench.time_s < duration_s:
            for command in receiver.commands(bench.time_s):
                bench.act("write", command.hex())
            for time_s, kind, details in bench.step():
                if kind == "notify" and (heard := heard + 1) % 10:
                    receiver.receive(bytes.fromhex(details[0]), time_s)
    finally:
        bench.close()
    return np.hstack([event.counts for event in receiver.take() if hasattr(event, "counts")])


def test_the_first_host_is_told_to_update(old_receiver):
    with pytest.raises(Exception, match=r"version 3 of the protocol.*Update Inion"):
        converse(old_receiver, Playlist(synthetic(4)), 3)
