import numpy as np
import pytest
from specparam import SpectralModel
from tests.signals import headset, steady_uv, tone

import inion


@pytest.mark.parametrize("person", ["S001", "S002", "S003", "S005"])
def test_the_fit_is_specparams_on_real_closed_eyes(recordings, person):
    psd = inion.analyze(recordings / f"eegmmi/{person}R02.edf", "psd").psd
    model = SpectralModel(verbose=False)
    mean = np.mean([each.psd_uv2_per_hz for each in psd.channels if each.psd_uv2_per_hz], axis=0)
    model.fit(np.array(psd.freqs_hz), mean, (2, 40))
    peaks = [peak for peak in np.atleast_2d(model.get_params("peak")) if 6 <= peak[0] <= 14]
    assert psd.iaf_hz == pytest.approx(max(peaks, key=lambda peak: peak[1])[0], abs=0.25)
    assert psd.aperiodic_exponent == pytest.approx(model.get_params("aperiodic")[1], abs=0.1)


@pytest.mark.parametrize("peak_hz", [8.3, 10.5, 12.2])
def test_the_fit_finds_what_was_put_in(peak_hz):
    psd = inion.analyze(headset(steady_uv(120, peak_hz=peak_hz)), "psd").psd
    assert (psd.iaf_hz, psd.aperiodic_exponent) == (pytest.approx(peak_hz, abs=0.2), pytest.approx(1.15, abs=0.06))
    assert psd.aperiodic_offset == pytest.approx(np.log10(12), abs=0.08)


def test_noise_has_no_alpha_frequency():
    assert [inion.analyze(headset(steady_uv(30, seed, alpha=0)), "psd").psd.iaf_hz for seed in range(20)] == [None] * 20


def test_a_rhythm_at_7_hz_is_found_and_no_lesser_bump_stands_in_for_it():
    recording = headset(steady_uv(90, alpha=25, peak_hz=7) + tone(1.5, 12.5, 90))
    psd, alpha = inion.analyze(recording, "psd"), inion.analyze(recording, "alpha")
    assert (psd.psd.iaf_hz, psd.psd.alpha_peak_hz) == (pytest.approx(7, abs=0.25), None)
    assert alpha.posterior.median_alpha_peak_hz is None
    assert all("below the alpha band" in " ".join(result.warnings) for result in (psd, alpha))
    assert inion.analyze(recording, "alpha", band="alpha=5-9").posterior.median_alpha_peak_hz == pytest.approx(
        7, abs=0.3
    )


def test_a_peak_in_a_few_windows_is_not_the_persons_and_a_clear_one_is_shown_beside_none(tmp_path):
    data_uv = steady_uv(60, alpha=0)
    data_uv[:, :1250] += tone(12, 12, 5)
    pair = [headset(steady_uv(60)), headset(data_uv)]
    result = inion.analyze(pair, "compare", out=tmp_path, figures=False)
    assert any(window.alpha_peak_hz for window in result.task.windows)
    assert result.task.posterior.median_alpha_peak_hz is None
    assert "| Alpha peak (Hz) | 10.500 | no peak |" in (tmp_path / "report.md").read_text("utf-8")
