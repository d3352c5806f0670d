from dataclasses import replace

import numpy as np
import pytest

import inion
from inion.recording.model import Flag, Gap, Marker, Recording
from inion.recording.signal import HEADSET_CHANNELS, uv_per_count
from inion.sources.faults import Faults
from inion.sources.replay import Replay
from inion.streaming.stream import Stream
from inion.virtual.synthetic import synthetic


@pytest.fixture
def play(tmp_path):
    def run(source, board=None, **faults):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.inion"
        with Stream(Replay(source, fast=True, board=board, faults=Faults(**faults)), record=path) as stream:
            blocks = list(stream)
        stored = inion.read(path)
        assert [block.start_sample for block in blocks] == [0] + [block.end_sample for block in blocks[:-1]]
        assert all(block.authenticated == (block.gap is None) and block.hardware == stored.hardware for block in blocks)
        np.testing.assert_array_equal(np.hstack([block.data_uv for block in blocks]), stored.data_uv)
        np.testing.assert_array_equal(np.hstack([block.flags for block in blocks]), stored.flags)
        return stored, stream.health

    return run


def assert_true_where_received(stored, source):
    received = ~np.isnan(stored.data_uv)
    np.testing.assert_array_equal(stored.data_uv[received], source.data_uv[received])


@pytest.mark.parametrize("length", [1, 8, 1003])
def test_a_replay_is_exact_to_its_last_sample(play, length):
    source = synthetic(length / 250)
    np.testing.assert_array_equal(play(source)[0].data_uv, source.data_uv)


def test_gaps_markers_lead_off_and_origin_carry_through_twice(play):
    markers = (Marker(0.0, "start"), Marker(2.5, "<b>ß</b>", 1.5), Marker(20.0, "end"))
    gaps = (Gap(0, 3), Gap(700, 1), Gap(1001, 3000, estimated=True), Gap(4990, 10))
    source = replace(synthetic(20, loose=[("Oz", 1, 2)], markers=markers), gaps=gaps, hardware="neuradock")
    for gap in gaps:
        source.data_uv[:, gap.start_sample : gap.start_sample + gap.sample_count] = np.nan
    stored, _ = play(play(source)[0])
    assert (stored.gaps, stored.markers, stored.hardware, stored.synthetic) == (gaps, markers, "neuradock", True)
    np.testing.assert_array_equal(stored.data_uv, source.data_uv)
    np.testing.assert_array_equal(stored.flags & Flag.LEAD_OFF, source.flags)


def test_the_115_samples_missing_from_the_bluetooth_example_are_one_gap(play, recordings):
    assert play(recordings / "neuradock" / "example_data_bluetooth.txt")[0].gaps == (Gap(25, 115),)


def test_channels_are_picked_by_name_and_another_rate_is_resampled(play):
    def signal_uv(rate_hz, count):
        return 5000 + np.arange(1, count + 1)[:, None] * 10 * np.sin(2 * np.pi * 10 * np.arange(8 * rate_hz) / rate_hz)

    data_uv = signal_uv(160, 8)[::-1].copy()
    data_uv[:, 640:800] = np.nan
    stored, _ = play(Recording(data_uv, ("Cz", *HEADSET_CHANNELS[::-1]), 160.0, gaps=(Gap(640, 160),)))
    assert stored.channels == HEADSET_CHANNELS and stored.gaps == (Gap(1000, 250),)
    np.testing.assert_allclose(stored.data_uv[:, 50:950], signal_uv(250, 7)[:, 50:950], atol=0.3)


@pytest.mark.parametrize(
    "channels",
    [("Cz",), ("O2", "O1"), ("TP9", "AF7", "AF8", "TP10", "Right AUX"), tuple(f"électrode {n}" for n in "abcdefgh")],
)
def test_a_recording_without_the_headsets_channels_is_played_on_its_own(play, channels):
    shape = (len(channels), 500)
    flags = np.zeros(shape, np.uint8)
    flags[-1, 100:200] = Flag.LEAD_OFF
    source = Recording(np.random.default_rng(0).normal(0, 10, shape), channels, 250.0, flags=flags)
    stored, _ = play(source)
    assert stored.channels == channels and any("its own channels are played" in note for note in stored.notes)
    np.testing.assert_allclose(stored.data_uv, source.data_uv, atol=uv_per_count() / 2)
    np.testing.assert_array_equal(stored.flags & Flag.LEAD_OFF.value, flags)


def test_a_recording_in_which_every_electrode_came_off_is_played_unchanged(play):
    source = synthetic(4)
    source.flags[:, 300:500] = Flag.LEAD_OFF
    np.testing.assert_array_equal(play(source)[0].data_uv, source.data_uv)


def test_too_many_channels_of_its_own_get_the_way_to_choose():
    with pytest.raises(inion.InionError, match=r"lacks CP5, CP6, PO3, PO4, Oz, and its 9 channels.*pick"):
        inion.stream(replay=Recording(np.zeros((9, 9)), ("O1", "O2", *"abcdefg"), 250.0))


def test_a_channel_that_the_board_file_names_must_be_in_the_recording():
    with pytest.raises(inion.InionError, match=r"lacks: Oz\. It has O1, O2"):
        Replay(Recording(np.zeros((2, 9)), ("O1", "O2"), 250.0), board={"CHANNELS": (("O1", 1), ("Oz", 2))})


def test_a_recording_at_a_lower_gain_keeps_its_counts(play):
    source = synthetic(1)
    source = replace(source, data_uv=source.data_uv * 4 + 2**22 * uv_per_count(6), step_uv=(uv_per_count(6),) * 7)
    np.testing.assert_allclose(play(source)[0].data_uv, source.data_uv, rtol=1e-14)


def test_another_board_with_other_pins_and_input_order_gives_the_same_signal(play):
    channels = list(zip(HEADSET_CHANNELS, (8, 1, 7, 2, 6, 4, 5), strict=True))
    source = synthetic(2, loose=[("CP5", 1, 2)])
    stored, _ = play(source, board={"CHANNELS": channels, "DRDY_PIN": 17, "LED_PIN": None, "MAINS_HZ": 60})
    np.testing.assert_array_equal(stored.data_uv, source.data_uv)
    np.testing.assert_array_equal(stored.flags & Flag.LEAD_OFF, source.flags)


def test_a_fifth_of_the_fragments_lost_at_the_least_mtu_loses_no_sample(play):
    source = synthetic(20)
    stored, health = play(source, mtu=23, interval_ms=7.5, burst=12, drop=0.2, duplicate=0.05, corrupt=0.005)
    np.testing.assert_array_equal(stored.data_uv, source.data_uv)
    assert health.resent_samples > 2500


def test_a_fade_shorter_than_the_supervision_timeout_only_delays(play):
    source = synthetic(4)
    stored, health = play(source, outages=((1, 0.3),))
    np.testing.assert_array_equal(stored.data_uv, source.data_uv)
    assert (health.reconnects, health.resent_samples) == (0, 0)


@pytest.mark.parametrize(("interval_ms", "keeps_up"), [(30, False), (15, True)])
def test_without_length_extension_a_frame_takes_ten_packets(play, interval_ms, keeps_up):
    _, health = play(synthetic(12), length_extension=False, interval_ms=interval_ms, burst=6)
    assert health.too_slow != keeps_up


def test_nine_seconds_away_lose_nothing_and_longer_loses_only_the_start(play):
    source = synthetic(60)
    stored, health = play(source, outages=((2, 9), (25, 20.4)))
    (gap,) = stored.gaps
    assert gap.start_sample / 250 == pytest.approx(25, abs=0.1) and gap.sample_count / 250 == pytest.approx(
        10.2, abs=0.5
    )
    assert health.lost_samples == gap.sample_count and not gap.estimated
    assert_true_where_received(stored, source)


def test_a_stalled_processor_leaves_exact_gaps_though_the_chips_clock_is_off(play):
    source = synthetic(12)
    stored, health = play(source, stalls=((2, 0.08), (5, 3)), clock_ppm=25_000)
    assert [gap.sample_count for gap in stored.gaps] == pytest.approx([0.08 * 256.25, 3 * 256.25], abs=1.6)
    assert_true_where_received(stored, source)
    assert health.last_error is None


def test_a_hung_processor_is_restarted_by_the_watchdog(play):
    stored, health = play(synthetic(15), stalls=((2, 6),))
    assert health.reboots == 1 and [gap.estimated for gap in stored.gaps] == [True]


@pytest.mark.parametrize("delays", [(), ((2, 0.9),)])
def test_a_reboots_gap_is_estimated_to_a_few_samples(play, delays):
    source = synthetic(10)
    stored, _ = play(source, reboots=(3,), delays=delays)
    (gap,) = stored.gaps
    resumes = gap.start_sample + gap.sample_count
    (truly,) = np.flatnonzero((source.data_uv == stored.data_uv[:, [resumes]]).all(axis=0))
    assert gap.estimated and abs(resumes - truly) <= 12


def test_a_link_that_is_too_slow_is_told_and_its_losses_are_exact(play):
    source = synthetic(40)
    stored, health = play(source, mtu=23, burst=8)
    assert health.too_slow and "too slow" in health.last_error and stored.gaps
    assert_true_where_received(stored, source)


def test_a_headset_with_no_chip_is_an_error_with_a_remedy(play):
    with pytest.raises(inion.InionError, match="No ADS1299 answers"):
        play(synthetic(1), defect="absent")


def test_what_a_replay_cannot_pass_on_is_noted(play):
    source = synthetic(1)
    source.data_uv[2, 30:40], source.data_uv[:, 50:55] = np.nan, np.nan
    source.data_uv[3, 100:103] = 1e9, -1e308, 187_500
    stored, _ = play(source)
    assert stored.notes[1].endswith("became gaps: 10.") and stored.notes[2].endswith("187,500 µV, clipped: 2.")
    source.data_uv[2] = np.nan
    with pytest.raises(inion.InionError, match="PO3 holds no samples"):
        play(source)


def test_a_fast_replay_loses_the_same_samples_however_long_the_computer_has_run(monkeypatch):
    gaps = set()
    for uptime_s in (30.1, 70_000.9):
        monkeypatch.setattr("inion.link.host_clock.now_s", lambda uptime_s=uptime_s: uptime_s)
        with Stream(Replay(synthetic(40), fast=True, faults=Faults(outages=((5.0, 22.0),)))) as stream:
            gaps.add(tuple(block.gap for block in stream if block.gap))
    assert len(gaps) == 1 and gaps != {()}
