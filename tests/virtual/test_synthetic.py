import numpy as np
import pytest
from scipy.signal import welch

from inion.recording.model import Flag
from inion.virtual.synthetic import synthetic


def power_uv2(data_uv, low_hz, high_hz):
    return welch(data_uv, 250, nperseg=250)[1][..., low_hz : high_hz + 1].sum(axis=-1)


def test_the_seed_decides_the_signal_and_it_is_whole_counts():
    one = synthetic(4, seed=1)
    assert one.synthetic and np.array_equal(one.data_uv, synthetic(4, seed=1).data_uv)
    assert not np.array_equal(one.data_uv, synthetic(4, seed=2).data_uv)
    counts = one.data_uv / (4.5e6 / 24 / 2**23)
    np.testing.assert_allclose(counts, np.rint(counts), atol=1e-9)


def test_it_has_the_size_spectrum_and_spatial_correlation_of_eeg():
    data_uv = synthetic(120).data_uv
    assert data_uv.std(axis=1) == pytest.approx(8, abs=1.5)
    assert power_uv2(data_uv, 20, 40) == pytest.approx(6, abs=0.7)
    correlation = np.corrcoef(data_uv)
    assert correlation[5, 4] > 0.7 > correlation[5, 0] > 0.2


def test_closed_eyes_raise_posterior_alpha_and_a_loose_electrode_spoils_only_itself():
    made = synthetic(60, eyes_closed=[(20, 40)], loose=[("CP5", 45, 50)])
    assert power_uv2(made.data_uv[5, 5000:10_000], 8, 13) > 4 * power_uv2(made.data_uv[5, :5000], 8, 13)
    assert (made.data_uv[:, 11_250:12_500].std(axis=1) > 100).tolist() == [True] + [False] * 6
    assert np.array_equal(np.argwhere(made.flags == Flag.LEAD_OFF)[[0, -1]], [[0, 11_250], [0, 12_499]])
