"""What lasts through a whole recording: steady mains, broadband noise, an earlier filter and a coarse converter."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import signal
from tests.signals import headset, steady_uv, tone

import inion
from inion.recording.model import Marker, Recording

REAL = ["neuradock/S01_rest_2.txt", "eegmmi/S002R02.edf", "arithmetic/sub-03_task-rest.edf"]


def codes(result):
    return [notice.code for notice in result.notices]


@pytest.mark.parametrize("name", REAL)
@pytest.mark.parametrize("hz", [60, 50.05])
def test_500_uv_of_steady_mains_costs_no_signal_and_is_still_reported(recordings, name, hz):
    recording = replace(inion.read(recordings / name), rails_uv=None)
    phases = np.linspace(0, 2, len(recording.channels))[:, None]
    mains_uv = 500 * np.sin(2 * np.pi * hz * np.arange(recording.data_uv.shape[1]) / recording.rate_hz + phases)
    before, after = (
        inion.analyze(replace(recording, data_uv=recording.data_uv + each), "alpha") for each in (0, mains_uv)
    )
    assert after.posterior.median_alpha_power == pytest.approx(before.posterior.median_alpha_power, rel=0.02)
    assert after.quality.grade == before.quality.grade
    assert after.quality.retention_rate >= before.quality.retention_rate - 0.02
    (notice,) = [each for each in after.notices if each.code == "steady_mains"]
    assert "reseat" in notice.remedy and not notice.in_doubt


@pytest.mark.parametrize("hardware", ["inion", "unknown"])
def test_mains_that_comes_and_goes_or_clips_still_rejects_and_a_fault_under_mains_is_found(hardware):
    data_uv = steady_uv(40) + tone(20, 50, 40)
    data_uv[2, 2500:5000] += tone(200, 50, 10)
    data_uv[3] += tone(400, 50, 40)
    data_uv[3, 7500:7750] = np.clip(data_uv[3, 7500:7750], -300, 300)
    data_uv[3, 8800:9000] += 300 * np.exp(-np.arange(200) / 40)
    quality = inion.analyze(headset(data_uv, hardware=hardware)).quality
    assert quality.rejected_segment_indices == [*range(10, 20), 30, 35]


@pytest.mark.parametrize("hardware", ["inion", "unknown"])
@pytest.mark.parametrize(("size_uv", "hz"), [(5, 60), (500, 60), (500, 50.05)])
def test_a_flat_stretch_is_found_under_steady_mains(hardware, size_uv, hz):
    data_uv = steady_uv(20)
    data_uv[2, 2530:2730] = data_uv[2, 2530]
    quality = inion.analyze(headset(data_uv + tone(size_uv, hz, 20), hardware=hardware)).quality
    assert quality.rejected_segment_indices == [10]
    assert "flatline" in quality.rejections[0].reasons[quality.channels[2].name]


@pytest.mark.parametrize("hz", [50, 60])
def test_a_burst_of_mains_on_one_channel_is_found_beside_a_larger_steady_mains(hz):
    data_uv = np.random.default_rng(0).normal(0, 2, (7, 5000)) + steady_uv(20) + tone(60, 60, 20)
    data_uv[2, 2625:2875] += tone(30, hz)
    assert inion.analyze(headset(data_uv, hardware="unknown")).quality.rejected_segment_indices == [10, 11]


def test_mains_inside_the_measured_band_is_a_doubt():
    recording = headset(steady_uv(60) + tone(15, 50, 60), markers=tuple(Marker(at, "a") for at in range(1, 59)))
    assert inion.analyze(recording, "erp").quality.grade == "good"
    assert "in the band that is measured" in inion.analyze(recording, "erp", filter="1-70").quality.grade_reason


@pytest.mark.parametrize("name", REAL)
@pytest.mark.parametrize("is_shared", [False, True])
def test_white_noise_throughout_is_not_good(recordings, name, is_shared):
    recording = replace(inion.read(recordings / name), hardware="unknown", rails_uv=None)
    shape = recording.data_uv.shape[1] if is_shared else recording.data_uv.shape
    noisy = replace(recording, data_uv=recording.data_uv + np.random.default_rng(0).normal(0, 40, shape))
    assert "broadband_noise" not in codes(inion.analyze(recording, "alpha"))
    result = inion.analyze(noisy, "alpha")
    (notice,) = [each for each in result.notices if each.code == "broadband_noise"]
    assert result.quality.grade != "good" and ("neighbouring channels share" in notice.cause) == is_shared


@pytest.mark.parametrize("rate_hz", [250, 1000])
@pytest.mark.parametrize("is_white", [False, True])
def test_epochs_of_pure_noise_at_300_uv_are_unusable(rate_hz, is_white):
    noise = (
        np.random.default_rng(0).normal(size=(2, 60 * rate_hz))
        if is_white
        else steady_uv(60, alpha=0, rate_hz=rate_hz, channels=2)
    )
    markers = tuple(Marker(at, "ab"[at % 2]) for at in range(1, 59))
    assert (
        inion.analyze(Recording(300 * noise / noise.std(), ("O1", "O2"), rate_hz, markers=markers), "erp").quality.grade
        == "unusable"
    )


@pytest.mark.parametrize(
    ("band_hz", "null_bands"), [((0.3, 30), ["gamma"]), ((0.3, 20), ["beta", "gamma"]), ((3.5, 70), ["delta"])]
)
@pytest.mark.parametrize("is_stated", [False, True])
def test_an_earlier_filter_is_known_from_the_header_or_the_spectrum(band_hz, null_bands, is_stated):
    data_uv = signal.sosfiltfilt(signal.butter(6, band_hz, "band", fs=250, output="sos"), steady_uv(120, channels=3))
    stated = dict(zip(("high_pass_hz", "low_pass_hz"), band_hz, strict=True)) if is_stated else {}
    psd = inion.analyze(Recording(data_uv, ("O1", "Oz", "O2"), 250.0, **stated), "psd").psd
    assert [band for band, power in psd.band_power_uv2.items() if power is None] == null_bands
    if band_hz[1] > 20:
        assert psd.aperiodic_exponent == pytest.approx(1.15, abs=0.15) and psd.iaf_hz == pytest.approx(10.5, abs=0.2)


@pytest.mark.parametrize(("band_hz", "left"), [((8, 13), ["alpha"]), ((4, 8), ["theta"]), ((0.3, 4), ["delta"])])
def test_a_signal_that_was_filtered_to_one_band_has_no_other_and_no_background(band_hz, left):
    data_uv = signal.sosfiltfilt(signal.butter(4, band_hz, "band", fs=250, output="sos"), steady_uv(60, channels=3))
    psd = inion.analyze(Recording(data_uv, ("O1", "Oz", "O2"), 250.0), "psd").psd
    assert [band for band, power in psd.band_power_uv2.items() if power is not None] == left
    assert psd.aperiodic_exponent is None


@pytest.mark.parametrize("band_hz", [(15, 30), (20, 40)])
def test_alpha_is_not_measured_below_a_high_pass_in_beta(band_hz):
    data_uv = signal.sosfiltfilt(signal.butter(4, band_hz, "band", fs=250, output="sos"), steady_uv(60, channels=3))
    quality = inion.analyze(Recording(3 * data_uv, ("O1", "Oz", "O2"), 250.0), "alpha").quality
    assert quality.grade == "unusable" and "filtered away" in quality.grade_reason


def test_a_spectrum_that_was_low_passed_before_we_got_it_is_fitted_where_the_filter_passes(recordings):
    psd = inion.analyze(recordings.parent / "inputs/open/spectrum_lowpassed_30hz_a.edf", "psd").psd
    assert (psd.aperiodic_exponent, psd.iaf_hz) == (pytest.approx(1.0, abs=0.05), pytest.approx(10, abs=0.1))


def test_strong_lines_and_rhythms_are_not_taken_for_a_filter():
    data_uv = np.random.default_rng(0).normal(0, 1, (2, 15_000)) + tone(20, 10, 60) + tone(5, 20, 60)
    assert None not in inion.analyze(Recording(data_uv, ("O1", "O2"), 250.0), "psd").psd.band_power_uv2.values()


def test_a_coarse_converters_steps_are_not_clipping():
    data_uv = signal.sosfiltfilt(signal.butter(4, 30, fs=500, output="sos"), steady_uv(120, rate_hz=500, channels=4))
    for step_uv in (2, 4):
        quality = inion.analyze(Recording(np.rint(data_uv / step_uv) * step_uv, tuple("abcd"), 500.0)).quality
        assert quality.issue_counts["clipped"] <= 1


def test_any_notice_that_is_not_declared_harmless_lowers_the_grade():
    data_uv = steady_uv(30)
    data_uv[4] += tone(15, 30, 30)
    result = inion.analyze(headset(data_uv), "alpha", keep="O1")
    assert (result.quality.retention_rate, result.quality.grade) == (1, "usable")
    assert result.quality.grade_reason.startswith("Kept by hand")
