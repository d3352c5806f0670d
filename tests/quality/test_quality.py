from dataclasses import replace

import numpy as np
import pytest
from scipy import signal
from tests.signals import STEP, headset, steady_uv, tone

import inion
from inion.quality.monitor import Monitor
from inion.recording.model import Block, Flag, Recording
from inion.recording.signal import HEADSET_CHANNELS, Signal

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


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", [np.finfo(np.float32).max, -1e300])
@pytest.mark.parametrize("hardware", ["inion", "unknown"])
def test_a_value_that_is_no_voltage_is_a_missing_one(hardware, value):
    recording = headset(steady_uv(20), hardware=hardware)
    recording.data_uv[2, 2600] = value
    assert [each.reasons for each in inion.analyze(recording, "psd").quality.rejections] == [{"PO3": ["non_finite"]}]
    assert inion.analyze(recording, "psd", profile="published").quality.checked_sample_count == 4999
    assert recording.data_uv[2, 2600] == value


@pytest.mark.parametrize("mains_uv", [0, 40])
def test_broadband_noise_is_not_called_mains(mains_uv):
    data_uv = np.random.default_rng(0).normal(0, 70, 15_000) + steady_uv(60) + tone(mains_uv, 50, 60)
    warnings = inion.analyze(headset(data_uv, hardware="unknown")).quality.warnings
    sizes_uv = [float(text.split()[7]) for text in warnings if text.startswith("Steady")]
    assert sizes_uv == pytest.approx([mains_uv] if mains_uv else [], abs=3)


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
    recording = headset(steady_uv(20) + tone(50, 30, 20))
    quality = inion.analyze(recording).quality
    assert (quality.retention_rate, len(quality.bad_channel_candidates)) == (0, 7)
    assert all(rejection.reasons for rejection in quality.rejections)
    result = inion.analyze(recording, "load")
    assert (result.quality.grade, result.windows) == ("unusable", None) and "muscle" in " ".join(
        result.quality.warnings
    )


def test_unknown_hardware_gets_limits_from_the_recording_but_no_channel_sets_its_own():
    data_uv = 6 * steady_uv(30)
    data_uv[1] += tone(300, 30, 30)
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
    monitor = Monitor(recording.signal)
    starts = range(0, recording.data_uv.shape[1], size)
    blocks = (Block(at, recording.data_uv[:, at : at + size], recording.flags[:, at : at + size]) for at in starts)
    return [second for block in blocks for second in monitor.push(block)]


def test_a_stream_gets_the_same_windows_as_the_file(recordings):
    recording = inion.read(recordings / "neuradock/S01_task_1.txt")
    live = [second.alpha and second.alpha.power_uv2 for second in stream(recording)[3:]]
    assert live == [window.posterior_alpha_power for window in inion.analyze(recording, "load").windows]


def test_the_mains_ridden_example_is_no_cleaner_live_than_offline(recordings):
    seconds = stream(inion.read(recordings / "neuradock/example_data_usb.txt"))
    offline = inion.analyze(recordings / "neuradock/example_data_usb.txt")
    assert list(seconds[-1].bad) == offline.quality.bad_channel_candidates == ["O2"]
    assert {"PO4", "T5"} <= seconds[-1].steady_mains_uv.keys()


def test_the_live_index_ranks_the_newest_window_among_those_that_passed():
    data_uv = steady_uv(30)
    data_uv[:, 2500:2600] = np.nan
    seconds = stream(replace(headset(data_uv), hardware="neuradock"))
    assert [at for at, second in enumerate(seconds) if second.alpha is None] == [0, 1, 2, 10, 11, 12, 13]
    assert "lost samples" in seconds[12].withheld
    history = [second.alpha.log_power for second in seconds if second.alpha]
    assert seconds[-1].alpha.load_index == pytest.approx(100 * sum(each > history[-1] for each in history) / 23)


def shared_uv(seconds):
    """As from a cap with a distant reference: a large signal on every channel, and a little of each one's own."""
    return 12 * steady_uv(seconds, 100, alpha=0, channels=1) + steady_uv(seconds)


@pytest.mark.parametrize(
    ("check", "fault_uv"),
    [
        ("line_noise", tone(10, 50)),
        ("emg_or_high_frequency", tone(10, 33.3)),
        ("extreme_amplitude", tone(150, 3)),
        ("sudden_step", 100 * np.exp(-np.arange(250) / 30)),
    ],
)
def test_a_small_fault_is_found_under_a_large_shared_signal_and_blamed_on_its_channel(check, fault_uv):
    data_uv = shared_uv(30)
    data_uv[2, 5100:5350] += fault_uv
    recording = Recording(data_uv, HEADSET_CHANNELS, 250.0)
    rejections = inion.analyze(recording).quality.rejections
    assert {rejection.segment_index for rejection in rejections} in ({20}, {20, 21})
    assert list(rejections[0].reasons) == ["PO3"]
    assert check in rejections[0].reasons["PO3"]
    assert not stream(recording)[20].kept


@pytest.mark.parametrize("montage", ["average reference", "bridged", "one channel", "many channels", "dead channel"])
def test_no_montage_upsets_the_fit_on_the_other_channels(montage):
    data_uv = shared_uv(20)
    data_uv = {
        "average reference": data_uv - data_uv.mean(axis=0),
        "bridged": data_uv[[0, 0, 1, 2]],
        "one channel": data_uv[:1],
        "many channels": data_uv[0] + steady_uv(20, 5, channels=130),
        "dead channel": np.vstack([data_uv, 0 * data_uv[0], np.nan * data_uv[0]]),
    }[montage]
    quality = inion.analyze(Recording(data_uv, tuple(f"E{at}" for at in range(len(data_uv))), 250.0)).quality
    assert quality.retention_rate == 1
    assert quality.bad_channel_candidates == (["E7", "E8"] if montage == "dead channel" else [])


def test_an_electrode_that_is_loose_throughout_is_bad_and_costs_no_second():
    data_uv = shared_uv(30)
    data_uv[4] += 20 * steady_uv(30, 7, alpha=0, channels=1)[0]
    quality = inion.analyze(Recording(data_uv, HEADSET_CHANNELS, 250.0)).quality
    assert (quality.bad_channel_candidates, quality.retention_rate) == (["O1"], 1)
    assert list(stream(Recording(data_uv, HEADSET_CHANNELS, 250.0))[-1].bad) == ["O1"]


@pytest.mark.parametrize("hardware", ["inion", "unknown"])
def test_strong_alpha_and_its_harmonic_pass_when_the_eyes_close(hardware):
    data_uv = steady_uv(40)
    data_uv[2:, 7500:] += np.linspace(0.6, 1, 5)[:, None] * (tone(110, 10.3, 10) + tone(22, 20.6, 10, phase=1))
    recording = headset(data_uv, hardware=hardware)
    assert inion.analyze(recording).quality.retention_rate == 1
    assert all(second.kept for second in stream(recording))
    monitor = Monitor(Signal(recording.channels, 250, hardware))
    monitor.push(Block(0, recording.data_uv[:, :7500], recording.flags[:, :7500]))
    assert monitor.faults(recording.data_uv[:, 8000:8500], recording.flags[:, 8000:8500]) == {}


@pytest.mark.parametrize(
    ("rows", "fault_uv", "check"),
    [
        (slice(2, 3), tone(120, 10), "extreme_amplitude"),
        (slice(None), tone(250, 10), "extreme_amplitude"),
        (slice(None), tone(60, 10) + tone(10, 33), "emg_or_high_frequency"),
    ],
)
def test_alpha_excuses_no_lone_channel_no_huge_swing_and_no_muscle(rows, fault_uv, check):
    data_uv = steady_uv(20)
    data_uv[rows, 2500:2750] += fault_uv
    assert check in inion.analyze(headset(data_uv)).quality.rejections[0].reasons["PO3"]


def test_broadband_muscle_is_not_called_mains():
    data_uv = steady_uv(40)
    data_uv[2, :2500] += np.random.default_rng(0).normal(0, 40, 2500)
    counts = inion.analyze(headset(data_uv)).quality.issue_counts
    assert counts["emg_or_high_frequency"] == 10
    assert counts["line_noise"] <= 3


@pytest.mark.parametrize(("rate_hz", "step_uv"), [(256, 0.488), (1000, 0.1), (1000, 0.5), (5000, 0.1)])
def test_a_smooth_signal_in_coarse_counts_is_neither_clipped_nor_flat(rate_hz, step_uv):
    smooth_uv = signal.sosfiltfilt(signal.butter(4, 30, fs=rate_hz, output="sos"), steady_uv(30, rate_hz=rate_hz))
    data_uv = np.rint(1.5 * smooth_uv / step_uv) * step_uv
    quality = inion.analyze(Recording(data_uv, HEADSET_CHANNELS, rate_hz, step_uv=(step_uv,) * 7)).quality
    assert quality.retention_rate >= 0.9


def test_clipping_is_found_under_steady_mains():
    data_uv = np.rint(4 * steady_uv(20) + tone(50, 60, 20))
    data_uv[2, 2500:2750] = np.minimum(data_uv[2, 2500:2750], 45)
    quality = inion.analyze(Recording(data_uv, HEADSET_CHANNELS, 250.0)).quality
    assert (quality.rejected_segment_indices, quality.rejections[0].reasons["PO3"][0]) == ([10], "clipped")


def test_a_withheld_value_names_only_the_channels_that_have_its_fault():
    recording = headset(steady_uv(6) / 100)
    flags = recording.flags.copy()
    flags[recording.channels.index("PO3")] = recording.flag_bits["lead_off"]
    assert stream(replace(recording, flags=flags))[3].withheld == "lead-off on PO3 in the last 4 s"
