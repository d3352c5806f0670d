import numpy as np
import pytest

from inion.dsp import wavelet_power

RANDOM = np.random.default_rng(0)
HALVES = RANDOM.normal(size=(7, 20)) + 1j * RANDOM.normal(size=(7, 20)) * (np.arange(20) > 0)


def test_power_is_that_of_a_convolution_and_nan_stays_in_its_row(build):
    x = RANDOM.normal(size=(100, 11)).T
    x[3, 50] = np.nan
    whole = np.hstack([HALVES[:, :0:-1].conj(), HALVES])
    expected = [[np.abs(np.convolve(row, wavelet, "same")) ** 2 for wavelet in whole] for row in x]
    np.testing.assert_allclose(wavelet_power(x, HALVES, range(100)), expected, rtol=0, atol=1e-10)


@pytest.mark.parametrize("samples", [[-1], [100], [[0]]])
def test_a_sample_outside_the_signal_is_refused(samples):
    with pytest.raises(ValueError, match="from 0 to 99"):
        wavelet_power(np.zeros((2, 100)), HALVES, samples)
