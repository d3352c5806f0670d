"""Impedance, triggers, other boards and the battery, on the firmware on MicroPython in virtual time."""

from contextlib import closing

import numpy as np
import pytest
from hil_tests.rig.checks import counts
from hil_tests.rig.virtual_time import EIGHT_CHANNELS, events_of, record, replay, signal_for

from inion.device.doctor import examine_source
from inion.link.source import Samples
from inion.recording.model import Impedance, Marker
from inion.recording.signal import HEADSET_CHANNELS, uv_per_count
from inion.virtual.synthetic import synthetic

DEFAULT = {"CHANNELS": tuple(zip(HEADSET_CHANNELS, range(1, 8), strict=True)), "RATE_HZ": 250, "MAINS_HZ": 50}
KOHM = (5, 10, 22, 47, 150, 470, 1000, 5)


def doctor(headset, **options):
    return {finding.check: finding for finding in examine_source(headset, **options)}


@pytest.mark.parametrize("board", [DEFAULT, EIGHT_CHANNELS], ids=["default", "eight"])
def test_impedances_from_5_kohm_to_1_mohm_are_within_a_tenth_under_hum_and_eeg(board):
    source, kohm = signal_for(board, 12), KOHM[: len(board["CHANNELS"])]
    time_s = np.arange(source.sample_count) / source.rate_hz
    # Three times the usual EEG, a millivolt of hum that is off its frequency, an offset, and drift.
    source.data_uv[:] = 3 * source.data_uv + 1000 * np.sin(2 * np.pi * (board["MAINS_HZ"] + 0.2) * time_s)
    source.data_uv[:] += 40_000 + 200 * time_s
    with closing(replay(source, board=board, electrode_kohm=kohm, clock_ppm=20_000, burst=6, drop=0.05)) as headset:
        headset.measure_impedance(True)
        readings = [
            event.kohm for events in iter(headset.poll, None) for event in events if isinstance(event, Impedance)
        ]
    assert len(readings) >= 4
    np.testing.assert_allclose(readings, [kohm] * len(readings), rtol=0.1)


def test_every_sample_that_the_test_current_touched_is_marked_before_it_comes():
    source, events = synthetic(14), []
    with closing(replay(source, electrode_kohm=100, drop=0.1)) as headset:
        for step, news in enumerate(iter(headset.poll, None)):
            headset.measure_impedance(10 <= step < 35)
            events += news
    marked, position, touched = np.zeros(14 * 250 + 500, bool), 0, 0
    for event in events:
        if isinstance(event, Marker):
            assert event.text == "BAD_impedance"
            marked[round(event.onset_s * 250) :][: round(event.duration_s * 250)] = True
        elif isinstance(event, Samples):
            span = slice(position, position + event.values.shape[1])
            changed = (event.values != counts(source)[:, span]).any(axis=0)
            assert marked[span][changed].all()
            position, touched = span.stop, touched + changed.sum()
    assert position == 14 * 250 and 4 * 250 < touched < marked.sum() < touched + 3 * 250


def test_impedance_is_stored_with_the_recording(tmp_path):
    headset = replay(synthetic(20), electrode_kohm=20, loose=(("Oz", 0, 30),))
    poll = headset.poll
    headset.poll = lambda: headset.measure_impedance(True) or poll()  # as the start of a recording turns it off
    recording, _ = record(headset, tmp_path / "a.inion")
    kohm = list(recording.impedances[-1].kohm)
    assert kohm.pop(5) is None and kohm == pytest.approx([20] * 6, rel=0.1)
    assert {marker.text for marker in recording.markers} == {"BAD_impedance"}


@pytest.mark.parametrize("electrode", ["reference", "bias"])
def test_the_doctor_tells_a_loose_reference_from_a_loose_bias_electrode(electrode):
    found = doctor(replay(synthetic(20), loose=((electrode, 0, 20),)))
    assert found.keys() & {"reference", "bias"} == {electrode}


@pytest.mark.parametrize("board", [DEFAULT | {"TRIGGER_PIN": 5}, EIGHT_CHANNELS], ids=["default", "eight"])
def test_a_thousand_triggers_over_a_lossy_link_with_an_outage_land_on_their_samples(tmp_path, board):
    generator, rate_hz = np.random.default_rng(19), board["RATE_HZ"]
    samples = np.sort(generator.choice(np.arange(1, 30 * rate_hz), 1000, replace=False))
    # An edge belongs to the first conversion after it. The pin is read 60 µs late, which blurs only that much.
    times_s = (samples - generator.uniform(0, 0.96, 1000)) / rate_hz
    link = {"drop": 0.1, "duplicate": 0.05, "corrupt": 0.02, "outages": ((8, 3),), "interval_ms": 15}
    headset = replay(signal_for(board, 30), board=board, triggers=tuple(times_s), clock_ppm=5000, **link)
    recording, health = record(headset, tmp_path / "a.inion")
    assert health.reconnects == 1 and recording.gaps == ()
    assert [(marker.text, round(marker.onset_s * rate_hz, 6)) for marker in recording.markers] == [
        ("trigger", sample) for sample in samples
    ]


def test_a_trigger_during_missed_samples_is_put_in_their_gap(tmp_path):
    headset = replay(synthetic(4), board={"TRIGGER_PIN": 5}, stalls=((1, 1),), triggers=(1.7,))
    recording, _ = record(headset, tmp_path / "a.inion")
    (gap,), (marker,) = recording.gaps, recording.markers
    assert round(marker.onset_s * 250) == gap.start_sample


ONE_CHANNEL = {"CHANNELS": (("Oz", 4),), "RATE_HZ": 500}


@pytest.mark.parametrize(
    ("board", "link"),
    [
        (EIGHT_CHANNELS, {"interval_ms": 15, "drop": 0.05, "outages": ((5, 2.5),)}),
        (EIGHT_CHANNELS, {"interval_ms": 7.5, "burst": 10, "mtu": 23}),
        (ONE_CHANNEL, {"outages": ((5, 4),)}),
    ],
)
def test_other_boards_lose_nothing_on_a_link_that_can_carry_them(tmp_path, board, link):
    source = signal_for(board, 20)
    source.data_uv[0, 100:103] = np.array([2**23 - 1, 1 - 2**23, 0]) * uv_per_count()
    recording, _ = record(replay(source, board=board, battery_v=3.9, **link), tmp_path / "a.inion")
    assert (recording.channels, recording.rate_hz) == (source.channels, 500)
    np.testing.assert_array_equal(recording.data_uv, source.data_uv)


@pytest.mark.parametrize(("burst", "verdict"), [(3, "failed"), (4, "warning"), (6, "good")])
def test_the_doctor_says_whether_a_link_can_carry_eight_channels_at_500_hz(burst, verdict):
    # The stream is 129 notifications a second, and these links carry 100, 133 and 200.
    found = doctor(replay(signal_for(EIGHT_CHANNELS, 30), board=EIGHT_CHANNELS, burst=burst))
    assert found["outages"].verdict == verdict
    assert ("too slow for 8 channels at 500 Hz" in found["link"].detail) == (verdict == "failed")


@pytest.mark.parametrize("updates_interval", [False, True])
def test_the_doctor_gives_the_firmwares_own_account(updates_interval):
    found = doctor(replay(synthetic(20), interval_ms=15, updates_interval=updates_interval))
    assert "firmware 3.0 on MicroPython 1.29.0" in found["firmware"].detail and "power-on" in found["firmware"].detail
    assert "interval is 15 ms" in found["link"].detail
    assert ("going by" in found["link"].detail) != updates_interval


def test_after_a_hang_the_doctor_names_the_watchdog():
    assert "watchdog" in doctor(replay(synthetic(40), stalls=((0.5, 6),)))["firmware"].detail


def test_a_headset_left_alone_stands_by_and_wakes_for_the_next_connection(tmp_path):
    headset = replay(synthetic(90), board={"STANDBY_MINUTES": 1}, outages=((2, 75),))
    events = events_of(headset)
    recording, _ = record(headset, tmp_path / "a.inion")
    clock = [(round(time_s), details[0] // 10**6) for time_s, kind, details in events if kind == "frequency"]
    assert [mhz for _, mhz in clock] == [240, 80, 240] and clock[1][0] in (62, 63)
    assert [details[2] for _, kind, details in events if kind == "advertising"][-1] == 1_000_000
    assert recording.gaps[-1].estimated and not np.isnan(recording.data_uv[:, -10 * 250 :]).any()


def test_a_flat_battery_gives_a_warning_and_then_a_whole_recording_that_says_why_it_ends(tmp_path):
    source = synthetic(120)
    headset = replay(source, battery_v=3.7, battery_steps=((1, 3.5), (20, 3.2)), drop=0.2)
    recording, health = record(headset, tmp_path / "a.inion")
    assert 20 < recording.duration_s < 40 and recording.gaps == ()
    np.testing.assert_array_equal(recording.data_uv, source.data_uv[:, : recording.sample_count])
    assert ["under 3.6 V" in recording.notes[-2], "flat" in recording.notes[-1], "flat" in health.last_error] == [
        True
    ] * 3


def test_a_headset_that_is_flat_at_power_up_says_so_and_then_sleeps(tmp_path):
    with closing(replay(synthetic(60), battery_v=3.2)) as headset:
        for _ in iter(headset.poll, None):
            pass
        assert "flat" in headset.link.last_error
        kinds = [kind for _ in range(120) for _, kind, _ in headset._bench.step()]
    assert "deep_sleep" in kinds


def test_a_board_on_the_bench_with_no_cell_is_not_flat(tmp_path):
    recording, _ = record(replay(synthetic(5), battery_v=0.1), tmp_path / "a.inion")
    assert recording.duration_s == 5 and not any("battery" in note for note in recording.notes)
