from dataclasses import replace

import numpy as np
import pytest
from tests.signals import STEP, headset, steady_uv, tone

import inion
from inion.analysis.monitor import Monitor
from inion.recording.model import HEADSET_CHANNELS, Block, Flag, Recording

NOISE = np.random.default_rng(1).integers(-1, 2, 250) * STEP
FAULTS = {
    "zero": ("flatline", lambda second: 0 * second),
    "offset": ("flatline", lambda second: 0 * second + 4000),
    "count of noise": ("flatline", lambda second: 12 + NOISE),
    "faint": ("low_variance", lambda second: tone(0.5, 100)),
    "rail": ("clipped", lambda second: 0 * second - 2**23 * STEP),
    "undeclared clipping": ("clipped", lambda second: np.minimum(second, np.percentile(second, 85))),
    "pop": ("sudden_step", lambda second: second + np.r_[np.zeros(5), 80 * np.exp(-np.arange(245) / 30)]),
    "50 Hz": ("line_noise", lambda second: second + tone(10, 50)),
    "60 Hz": ("line_noise", lambda second: second + tone(10, 60)),
    "muscle": ("emg_or_high_frequency", lambda second: second + tone(10, 30)),
    "swing": ("extreme_amplitude", lambda second: second + tone(150, 3)),
    "empty cell": ("non_finite", lambda second: np.where(np.arange(250) == 9, np.nan, second)),
    "infinity": ("non_finite", lambda second: np.where(np.arange(250) == 9, np.inf, second)),
}


@pytest.mark.parametrize("hardware", ["inion", "unknown"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_rejects_its_own_second_with_its_channel_and_reason(fault, hardware):
    check, disturb = FAULTS[fault]
    data_uv = steady_uv(20)
    data_uv[2, 2500:2750] = disturb(data_uv[2, 2500:2750])
    quality = inion.analyze(headset(data_uv, hardware=hardware)).quality
    assert quality.rejected_segment_indices == [10]
    assert list(quality.rejections[0].reasons) == ["PO3"]
    assert check in quality.rejections[0].reasons["PO3"]
    assert (quality.clean_sample_count, quality.checked_sample_count) == (4750, 5000)


def test_clean_signal_passes_whatever_its_offset_and_drift():
    quality = inion.analyze(headset(steady_uv(60) + 40_000 + np.linspace(0, 3000, 15_000))).quality
    assert (quality.status, quality.retention_rate) == ("pass", 1)


def test_a_step_exactly_between_two_seconds_is_caught():
    data_uv = steady_uv(20)
    data_uv[4, 2500:] += 300
    assert inion.analyze(headset(data_uv)).quality.rejections[0].reasons == {"O1": ["sudden_step"]}


def test_a_faint_mains_burst_that_straddles_two_seconds_is_caught():
    data_uv = steady_uv(20)
    data_uv[2, 2625:2875] += tone(10, 60)
    assert inion.analyze(headset(data_uv)).quality.rejected_segment_indices == [10, 11]


def test_the_last_part_second_is_checked_too():
    data_uv = steady_uv(10.6)
    assert inion.analyze(headset(data_uv)).quality.retention_rate == 1
    data_uv[:, -100:] = 0
    quality = inion.analyze(headset(data_uv)).quality
    assert (quality.clean_sample_count, quality.rejections[0].start_sec) == (2500, 10)


def test_the_headsets_flags_count_by_default_and_are_only_listed_by_published():
    flags = np.zeros((7, 5000), np.uint8)
    flags[5, 1300] = Flag.LEAD_OFF
    recording = headset(steady_uv(20), flags=flags)
    quality = inion.analyze(recording).quality
    assert quality.rejections[0].reasons == {"Oz": ["lead_off"]}
    assert "reseat" in quality.warnings[0]
    published = inion.analyze(recording, profile="published")
    assert (published.quality.rejections, published.recording.flagged_samples["lead_off"]) == ([], 1)


def test_the_mains_option_checks_only_that_frequency():
    data_uv = steady_uv(20)
    data_uv[0, :250] += tone(15, 60)
    rejected = [inion.analyze(headset(data_uv), mains_hz=hz).quality.rejected_segment_indices for hz in (50, 60)]
    assert rejected == [[], [0]]


def test_nothing_is_valid_when_every_channel_is_bad():
    recording = headset(steady_uv(20) + tone(50, 50, 20))
    quality = inion.analyze(recording).quality
    assert (quality.retention_rate, len(quality.bad_channel_candidates)) == (0, 7)
    assert all(rejection.reasons for rejection in quality.rejections)
    with pytest.raises(inion.InionError, match=r"Every channel is bad.*mains noise"):
        inion.analyze(recording, "load")


def test_unknown_hardware_gets_limits_from_the_recording_but_no_channel_sets_its_own():
    data_uv = 6 * steady_uv(30)
    data_uv[1] += tone(300, 50, 30)
    quality = inion.analyze(Recording(data_uv, HEADSET_CHANNELS, 250.0)).quality
    assert (quality.limits_from, quality.bad_channel_candidates, quality.retention_rate) == ("recording", ["CP6"], 1)


@pytest.mark.parametrize("name", ["S01_rest_1", "S01_rest_2", "S01_task_1"])
def test_the_default_keeps_about_what_published_keeps_of_real_recordings(recordings, name):
    recording = inion.read(recordings / f"neuradock/{name}.txt")
    ours, theirs = (inion.analyze(recording, profile=profile).quality for profile in ("default", "published"))
    assert ours.retention_rate == pytest.approx(theirs.retention_rate, abs=0.03)


@pytest.mark.parametrize("person", ["S001", "S002", "S003", "S005"])
def test_closed_eyes_give_more_alpha_and_the_padding_is_rejected(recordings, person):
    powers = []
    for run in ("R01", "R02"):
        recording = inion.read(recordings / f"eegmmi/{person}{run}.edf")
        result = inion.analyze(recording, "alpha")
        assert result.quality.retention_rate > 0.8
        if not recording.data_uv[:, -80:].any():
            assert 60 in result.quality.rejected_segment_indices
        powers.append(result.posterior.median_alpha_power)
    assert powers[1] > powers[0]


def stream(recording, size=37):
    monitor = Monitor(recording.channels, recording.rate_hz, recording.hardware)
    starts = range(0, recording.data_uv.shape[1], size)
    blocks = (Block(at, recording.data_uv[:, at : at + size], recording.flags[:, at : at + size]) for at in starts)
    return [second for block in blocks for second in monitor.push(block)]


def test_a_stream_gets_the_same_windows_as_the_file(recordings):
    recording = inion.read(recordings / "neuradock/S01_task_1.txt")
    live = [second.alpha and second.alpha.power_uv2 for second in stream(recording)[3:]]
    assert live == [window.posterior_alpha_power for window in inion.analyze(recording, "load").windows]


def test_the_mains_ridden_example_is_no_cleaner_live_than_offline(recordings):
    seconds = stream(inion.read(recordings / "neuradock/example_data_usb.txt"))
    assert set(seconds[-1].bad) == {"CP5", "CP6", "O1"}
    assert not any(second.kept and not second.bad for second in seconds)


def test_the_live_index_ranks_the_newest_window_among_those_that_passed():
    data_uv = steady_uv(30)
    data_uv[:, 2500:2600] = np.nan
    seconds = stream(replace(headset(data_uv), hardware="neuradock"))
    assert [at for at, second in enumerate(seconds) if second.alpha is None] == [0, 1, 2, 10, 11, 12, 13]
    assert "lost samples" in seconds[12].withheld
    history = [second.alpha.log_power for second in seconds if second.alpha]
    assert seconds[-1].alpha.load_index == pytest.approx(100 * sum(each > history[-1] for each in history) / 23)
