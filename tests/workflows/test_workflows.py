import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import signal
from tests.signals import headset, steady_uv, tone

import inion
from inion.analysis.option_values import parse_trials
from inion.analysis.plan import Plan
from inion.measures.alpha import window_features
from inion.measures.bands import alpha_peak
from inion.measures.estimators import Estimators
from inion.recording.model import Recording
from inion.recording.signal import HEADSET_CHANNELS
from inion.report.sections import findings


def test_psd_is_scipys_on_the_same_clean_segments_and_its_bands_add_up():
    data_uv = steady_uv(30)
    data_uv[:, 2600:2700] = np.nan
    recording = headset(data_uv)
    psd = inion.analyze(recording, "psd").psd
    spans = [(recording.data_uv[:, :2500], 9), (recording.data_uv[:, 2750:], 18)]
    expected = sum(count * signal.welch(span, 250, nperseg=500, detrend="linear")[1] for span, count in spans) / 27
    assert psd.segment_count == 27
    np.testing.assert_allclose([channel.psd_uv2_per_hz for channel in psd.channels], expected[:, :91], rtol=1e-9)
    assert sum(psd.channels[0].band_power_uv2.values()) == pytest.approx(np.trapezoid(expected[0, 2:91], dx=0.5))


@pytest.mark.parametrize("rate_hz", [100, 160, 199.5, 512, 1000])
def test_a_tone_has_its_power_at_any_rate(rate_hz):
    data_uv = steady_uv(20, alpha=0, rate_hz=rate_hz) / 4
    data_uv += 20 * np.sin(2 * np.pi * 10 * np.arange(data_uv.shape[1]) / rate_hz)
    recording = Recording(data_uv, HEADSET_CHANNELS, rate_hz)
    assert inion.analyze(recording, "psd").psd.band_power_uv2["alpha"] == pytest.approx(200, rel=0.02)
    result = inion.analyze(recording, "alpha")
    assert result.posterior.median_alpha_power == pytest.approx(200, rel=0.03)
    assert result.posterior.median_alpha_peak_hz == pytest.approx(10, abs=0.05)
    assert result.windows[8].envelope_uv == pytest.approx(20, rel=0.03)


def test_the_envelope_of_a_long_recording_is_scipys_although_it_is_taken_in_pieces():
    data_uv = steady_uv(2000, alpha=0)
    result = inion.analyze(headset(data_uv), "alpha")
    rows = [HEADSET_CHANNELS.index(name) for name in result.posterior.channels]
    sections = signal.butter(4, (8, 13), "bandpass", fs=250, output="sos")
    envelope_uv = np.abs(signal.hilbert(signal.sosfiltfilt(sections, data_uv[rows].mean(axis=0))))
    expected_uv = np.lib.stride_tricks.sliding_window_view(envelope_uv, 1000)[::250].mean(axis=1)
    found_uv = [window.envelope_uv for window in result.windows]
    # SciPy's transform wraps round, so the two differ near the ends.
    np.testing.assert_allclose(found_uv[100:-100], expected_uv[100:-100], rtol=5e-4)


def test_a_gap_shifts_no_later_time_and_published_closes_it():
    data_uv = steady_uv(30)
    whole = inion.analyze(headset(data_uv), "load").windows
    data_uv[:, 2600:3100] = np.nan
    holed = inion.analyze(headset(data_uv), "load").windows
    assert [window.start_sec for window in holed if not window.valid] == [7, 8, 9, 10, 11, 12]
    assert holed[20].posterior_alpha_power == whole[20].posterior_alpha_power
    assert set(holed[9].model_dump(exclude={"start_sec", "valid"}).values()) == {None}
    assert len(inion.analyze(headset(data_uv), "load", profile="published").windows) == 25


def test_no_rejected_sample_reaches_a_window_off_the_whole_seconds():
    results = []
    for size_uv in (200, 90_000):
        data_uv = steady_uv(30)
        data_uv[4, 2500:2750] += tone(size_uv, 10)
        results.append(inion.analyze(headset(data_uv), "alpha", window_s=5.5, step_s=0.3).windows)
    assert results[0] == results[1]
    assert all(window.valid == (not 4.5 < window.start_sec < 11) for window in results[0])


def test_a_bad_channel_and_its_mirror_are_left_out():
    data_uv = steady_uv(20)
    data_uv[4] += tone(500, 10, 20)
    recording = headset(data_uv)
    result = inion.analyze(recording, "load")
    psd = signal.periodogram(recording.data_uv[:, :1000], 250, "hann", detrend="linear")[1]
    _, _, po3, po4, _, oz, o2 = np.trapezoid(psd[:, 32:53], dx=0.25)
    assert result.posterior.left_out == ["O1"]
    assert result.windows[0].posterior_alpha_power == pytest.approx((po3 + po4 + oz + o2) / 4)
    assert result.windows[0].alpha_asymmetry_right_minus_left == pytest.approx((po4 - po3) / (po4 + po3))
    assert inion.analyze([headset(steady_uv(20, 1)), recording], "compare").rest.posterior.left_out == ["O1"]


@pytest.mark.parametrize("seed", range(5))
def test_a_peak_is_given_only_where_there_is_one(seed):
    assert inion.analyze(headset(steady_uv(60, seed)), "psd").psd.alpha_peak_hz == pytest.approx(10.5, abs=0.5)
    plain = headset(steady_uv(60, seed, alpha=0))
    assert inion.analyze(plain, "psd").psd.alpha_peak_hz is None
    result = inion.analyze(plain, "load")
    assert {window.alpha_peak_hz for window in result.windows} == {None}
    assert any("No alpha peak" in warning for warning in result.warnings)


def test_a_steady_recording_is_called_steady_and_a_changing_one_is_not():
    spreads = [
        inion.analyze(headset(steady_uv(90, seed, alpha=seed % 8)), "load").posterior.spread for seed in range(40)
    ]
    assert sum(spread.exceeds_noise for spread in spreads) <= 1
    assert np.mean([spread.observed_sd / spread.estimation_noise_sd for spread in spreads]) == pytest.approx(1, abs=0.1)
    result = inion.analyze(headset(np.hstack([steady_uv(45, alpha=2), steady_uv(45, alpha=8)])), "load")
    assert result.posterior.spread.exceeds_noise
    assert sum(window.label == "high" for window in result.windows[:42]) > 24


def test_compare_gives_the_ratio_with_no_interval_and_no_verdict():
    result = inion.analyze([headset(steady_uv(60)), headset(0.5**0.5 * steady_uv(60, 1))], "compare")
    power = result.contrast.posterior_log_alpha_power
    assert power.task_to_rest_power_ratio == pytest.approx(0.5, abs=0.08) and power.interval_95 is None
    (finding,) = findings(result)
    assert "conditions" in finding and "lower" not in finding and "higher" not in finding


def test_compare_follows_the_names_or_refuses(recordings, tmp_path):
    pair = sorted(recordings.glob("arithmetic/sub-22_task-*.edf"))
    for files in (pair, pair[::-1], {"Task": pair[0], "Rest": pair[1]}):
        result = inion.analyze(files, "compare")
        assert result.rest.recording.task.lower() == "rest"
        assert result.contrast.posterior_log_alpha_power.task_to_rest_power_ratio == pytest.approx(0.06, abs=0.01)
    renamed = [shutil.copy(path, tmp_path / f"sub-1_task-{task}.edf") for path, task in zip(pair, "ab", strict=True)]
    with pytest.raises(inion.InionError, match="which of 'a' and 'b' is Rest"):
        inion.analyze(renamed, "compare")
    assert inion.analyze(renamed, "compare", baseline="B").rest.recording.task == "b"


@pytest.mark.parametrize(
    ("rest", "task"),
    [
        ("P1_EyesClosedRest", "P1_Counting"),
        ("x_pretest", "x_posttest"),
        ("pre_rest", "post_rest"),
        ("rest/p1", "maths/p1"),
        ("sub-1_ses-pre_task-rest", "sub-1_ses-post_task-rest"),
    ],
)
def test_compare_finds_rest_wherever_a_path_says_it(rest, task):
    files = [Path(f"{rest}.edf"), Path(f"{task}.edf")]
    assert Plan.of(files, "compare", {}).paths == Plan.of(files[::-1], "compare", {}).paths == files


@pytest.mark.parametrize(("workflow", "label"), [("load", "label"), ("alpha", "alpha_state")])
def test_windows_that_differ_only_by_noise_get_no_label(workflow, label):
    steady = inion.analyze(headset(steady_uv(60, alpha=0)), workflow)
    assert {getattr(window, label) for window in steady.windows} == {None}
    changing = inion.analyze(headset(steady_uv(60) * np.repeat([0.4, 0.7, 1], 5000)), workflow)
    assert len({getattr(window, label) for window in changing.windows if window.valid} - {None}) == 3


@pytest.mark.parametrize("profile", ["default", "published"])
def test_trials_are_excluded_from_one_and_no_window_crosses_two(tmp_path, profile):
    trials = np.stack([steady_uv(6, seed) + 500 * seed for seed in range(5)])
    trials[0] *= 1000
    np.save(tmp_path / "batch.npy", trials)
    before = (tmp_path / "batch.npy").read_bytes()
    result = inion.analyze(
        tmp_path / "batch.npy",
        "load",
        exclude_trials="1,3-4",
        profile=profile,
        rate_hz=250,
        channels=HEADSET_CHANNELS,
        out=tmp_path / "r",
    )
    assert [(window.trial, window.start_sec) for window in result.windows] == [
        (n, s) for n in (2, 5) for s in (0, 1, 2)
    ]
    alone = inion.analyze(Recording(trials[4], HEADSET_CHANNELS, 250.0), "load", profile=profile)
    assert [w.posterior_alpha_power for w in result.windows[3:]] == [w.posterior_alpha_power for w in alone.windows]
    assert (tmp_path / "batch.npy").read_bytes() == before
    with pytest.raises(inion.InionError, match="no trial 6"):
        inion.analyze(tmp_path / "batch.npy", "load", exclude_trials=[6], rate_hz=250, channels=HEADSET_CHANNELS)


def test_trial_lists_are_read_as_people_type_them():
    assert parse_trials("1,3, 8 - 10;3") == (1, 3, 8, 9, 10)
    for text in ("0", "5-3", "two", "1-99999999999"):
        with pytest.raises(inion.InionError):
            parse_trials(text)


def test_the_posterior_sites_that_a_montage_has_will_do_and_one_with_none_is_told():
    data_uv = steady_uv(10, channels=3)
    posterior = inion.analyze(Recording(data_uv, ("Fp1", "O1", "O2"), 250.0), "alpha").posterior
    assert posterior.channels == ["O1", "O2"] and posterior.mean_asymmetry_right_minus_left is not None
    frontal = Recording(data_uv, ("Fp1", "Fp2", "Cz"), 250.0)
    assert inion.analyze(frontal, "psd").psd.segment_count == 9
    with pytest.raises(inion.InionError, match="needs a posterior site"):
        inion.analyze(frontal, "alpha")


@pytest.mark.parametrize(("peak_hz", "found_hz"), [(6.5, None), (8, 8), (12.5, 12.5), (14.5, None)])
def test_the_shoulder_of_a_peak_outside_alpha_is_no_alpha_peak(peak_hz, found_hz):
    psd = inion.analyze(headset(steady_uv(120, alpha=8, peak_hz=peak_hz)), "psd").psd
    assert psd.alpha_peak_hz == (found_hz and pytest.approx(found_hz, abs=0.5))


def test_the_edge_of_a_broad_beta_peak_is_no_alpha_peak():
    freqs_hz = np.arange(0, 45, 0.25)
    psd = 10 / np.maximum(freqs_hz, 1) + 3 * np.exp(-0.5 * (freqs_hz - 13.75) ** 2)
    assert np.isnan(alpha_peak(freqs_hz, psd, 100))


@pytest.mark.parametrize("window_s", [1, 4, 10])
@pytest.mark.parametrize("alike", [False, True])
def test_noise_seldom_gives_a_window_a_peak_however_alike_the_channels_are(window_s, alike):
    data_uv = np.repeat(steady_uv(2000, alpha=0, channels=1), 7, axis=0) if alike else steady_uv(2000, alpha=0)
    length = 250 * window_s
    features = window_features(
        data_uv[2:], HEADSET_CHANNELS[2:], 250, np.arange(0, 500_000, length), length, Estimators()
    )
    assert np.isfinite(features.peak_hz).mean() < 0.04


def test_a_modest_rhythm_has_its_peak_in_nearly_every_window():
    peaks_hz = [window.alpha_peak_hz for window in inion.analyze(headset(steady_uv(120)), "load").windows]
    assert np.mean([peak_hz is not None and abs(peak_hz - 10.5) <= 1 for peak_hz in peaks_hz]) > 0.9


def test_peaks_in_a_few_windows_move_no_score_and_are_not_compared():
    data_uv = steady_uv(120, alpha=0)
    data_uv[:, :2500] += np.r_[tone(10, 9, 5), tone(10, 12, 5)]
    result = inion.analyze(headset(data_uv), "load")
    assert (result.windows[0].alpha_peak_hz, result.load.normalization["alpha_peak_hz"]) == (9, None)
    assert any("peak in only" in warning for warning in result.warnings)
    assert inion.analyze([headset(steady_uv(60)), headset(data_uv)], "compare").contrast.alpha_peak_hz is None
