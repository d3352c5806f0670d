from itertools import groupby

import numpy as np
import pytest
from scipy import signal

from inion.dsp import band_powers, segment_psd, segment_stats

STARTS = [0, 17, 17, 1750, 3, 900, 1201, 640, 5]


@pytest.fixture
def x():
    return np.random.default_rng(1).normal(40, 10, (2000, 7)).T


@pytest.mark.parametrize("detrend", ["constant", "linear"])
@pytest.mark.parametrize("bins", [slice(None), slice(8, 14), slice(50, 80), slice(100, None), slice(5, 5)])
@pytest.mark.parametrize("length", [250, 249])
def test_segment_spectra_are_scipys_periodograms(build, x, detrend, bins, length):
    segments = np.stack([x[:, start : start + length] for start in STARTS], axis=1)
    expected = signal.periodogram(segments, 250, "hann", detrend=detrend)[1]
    found = segment_psd(x, 250, STARTS, length, detrend=detrend, bins=bins)
    np.testing.assert_allclose(found, expected[..., bins], rtol=0, atol=1e-12 * expected.max())


def test_statistics_follow_their_definitions(build, x):
    x = x.copy()
    x[2, 20:90] = 5
    levels = np.linspace(0, 12, 7)
    found = segment_stats(x, STARTS, 250, levels)
    for channel, index in np.ndindex(7, len(STARTS)):
        raw = x[channel, STARTS[index] :][:250]
        rest, steps = signal.detrend(raw), np.abs(np.diff(raw))
        still = max((len(list(run)) for quiet, run in groupby(steps <= levels[channel]) if quiet), default=0) + 1
        expected = [rest.std(), np.sort(np.abs(rest))[-3], raw.min(), raw.max(), steps.max(), still]
        np.testing.assert_allclose([stat[channel, index] for stat in found], expected, rtol=1e-12)


@pytest.mark.parametrize(
    "measure",
    [
        lambda x, starts: segment_psd(x, 250, starts, 250, detrend="linear"),
        lambda x, starts: np.stack(segment_stats(x, starts, 250, 3.0), axis=-1),
    ],
)
@pytest.mark.parametrize("lost", [900, 1000, 1149])
def test_a_segment_has_the_same_bits_alone_as_beside_a_gap(build, x, measure, lost):
    alone = np.array([[measure(row[None, start:].copy(), [0])[0, 0] for start in STARTS] for row in x])
    x[3, lost] = alone[3, STARTS.index(900)] = np.nan
    np.testing.assert_array_equal(measure(x, STARTS), alone)


@pytest.mark.parametrize("starts", [[-1], [1751], [0, 2**62], [0.5], [[0]], np.array([2**64 - 1], np.uint64)])
def test_segments_outside_the_signal_are_refused(x, starts):
    with pytest.raises(ValueError, match=r"starts|leave"):
        segment_psd(x, 250, starts, 250)
    with pytest.raises(ValueError, match=r"starts|leave"):
        segment_stats(x, starts, 250, 0)


def test_no_segments_give_empty_results(x):
    assert segment_psd(x, 250, [], 250).shape == (7, 0, 126)
    assert segment_stats(x, [], 250, 0).rms.shape == (7, 0)
    assert band_powers(x[:, :999], 250).power.shape == (7, 0, 5)


def test_a_sinusoid_puts_half_its_squared_amplitude_in_its_band(build):
    time_s = np.arange(2500) / 250
    tones = {2: 1.0, 6: 2.0, 10.25: 6.0, 20: 4.0, 40: 3.0, 60: 9.0}
    found = band_powers(100 + sum(size * np.sin(2 * np.pi * hz * time_s) for hz, size in tones.items()), 250)
    np.testing.assert_allclose(found.power, [[0.5, 2, 18, 8, 4.5]] * 7)
    assert found.alpha_peak_hz.tolist() == [10.25] * 7
    assert found.start_s.tolist() == list(range(7))


@pytest.mark.parametrize(("rate_hz", "window_s"), [(250, 4), (160, 2), (90, 1), (128, 2.5)])
def test_the_bands_add_up_to_the_power_from_1_to_45_hz(x, rate_hz, window_s):
    freqs, psd = signal.periodogram(x[:, : int(rate_hz * window_s)], rate_hz, "hann")
    whole = psd[:, (freqs > 0.999) & (freqs < 45.001)].sum(axis=1) / window_s
    np.testing.assert_allclose(band_powers(x, rate_hz, window_s=window_s).power[:, 0].sum(axis=1), whole, rtol=1e-12)


def test_windows_over_a_gap_are_nan_and_a_flat_one_has_no_peak(build, x):
    x[0, 1100], x[1] = np.nan, 7
    found = band_powers(x, 250)
    assert np.isnan(found.power[0]).all(axis=1).tolist() == [False, True, True, True, True]
    assert np.isnan(found.alpha_peak_hz).sum(axis=1).tolist() == [4, 5, 0, 0, 0, 0, 0]
    assert not found.power[1].any()


def test_a_step_between_samples_does_not_drift():
    assert band_powers(np.zeros(26_000), 250, step_s=0.25).start_s[-1] == 100


@pytest.mark.parametrize("options", [{"fs": 60}, {"window_s": 0.1}, {"window_s": -1}, {"step_s": 0.001}])
def test_band_settings_that_cannot_work_are_refused_by_name(x, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        band_powers(x, **{"fs": 250} | options)


@pytest.mark.parametrize("fs", [98, 103, 250])
def test_a_step_of_one_sample_is_taken_at_any_rate(fs):
    start_s = band_powers(np.zeros(4 * fs + 5), fs, step_s=1 / fs).start_s
    np.testing.assert_array_equal(start_s, np.arange(6) / fs)


@pytest.mark.parametrize("name", ["window_s", "step_s"])
def test_a_length_that_overflows_is_refused_by_name(name):
    with pytest.raises(ValueError, match=name):
        band_powers(np.zeros(2000), 250, **{name: 1e308})
