import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

from inion import welch

WINDOWS = ["hann", "hamming", "blackman", "boxcar", "flattop", "hann_periodic", ("tukey", 0.3), ("kaiser", 8.0), None]


def noise(*shape):
    return np.random.default_rng(0).normal(3, 10, shape)


def assert_as_scipy(x, *args, tolerance=1e-12, **options):
    (freqs, found), (expected_freqs, expected) = welch(x, *args, **options), signal.welch(x, *args, **options)
    np.testing.assert_array_equal(freqs, expected_freqs)
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * np.nanmax(expected), strict=True)


@st.composite
def calls(draw):
    nperseg = draw(st.integers(8, 80) | st.integers(80, 1500))
    noverlap = draw(st.none() | st.integers(-5, nperseg - 1))
    hop = nperseg - (nperseg // 2 if noverlap is None else noverlap)
    shape = draw(st.lists(st.integers(1, 5), max_size=2))
    axis = draw(st.integers(0, len(shape)))
    shape.insert(axis, nperseg + draw(st.integers(0, 25 * hop)))
    random, step = np.random.default_rng(draw(st.integers(0, 999))), draw(st.sampled_from([1, 1, -1, 2]))
    x = random.normal(3, 10, [size * abs(step) for size in shape])[(slice(None, None, step),) * len(shape)]
    return x, {
        "fs": draw(st.sampled_from([1, 160, 250.0, 0.3])),
        "window": draw(st.sampled_from(WINDOWS)) or random.uniform(0.1, 1, nperseg),
        "nperseg": nperseg,
        "noverlap": noverlap,
        "nfft": draw(st.none() | st.integers(nperseg, 2 * nperseg)),
        "detrend": draw(st.sampled_from(["constant", "linear", False])),
        "return_onesided": draw(st.sampled_from([True, True, False])),
        "scaling": draw(st.sampled_from(["density", "spectrum"])),
        "axis": axis - draw(st.sampled_from([0, len(shape)])),
        "average": draw(st.sampled_from(["mean", "median"])),
    }


@settings(max_examples=120)
@given(calls())
def test_random_shapes_and_options_agree_with_scipy(build, call):
    assert_as_scipy(call[0], **call[1])


@pytest.mark.parametrize("nperseg", [1, 2, 3, 67, 71, 134, 142, 343, 4093, 4096, 20_014, 100_003])
def test_tiny_prime_and_long_segments_agree_with_scipy(nperseg):
    assert_as_scipy(noise(2, 2 * nperseg), nperseg=nperseg, detrend=False)


def test_thousands_of_segments_agree_with_scipy(build):
    assert_as_scipy(noise(3, 20_011), nperseg=16)


def test_defaults_and_positional_order_are_scipys():
    assert_as_scipy(noise(2000))
    assert_as_scipy(noise(2000, 2), 250, "hamming", 100, 25, 128, "linear", True, "spectrum", 0, "median")
    assert_as_scipy(noise(300), window=[1, 2, 3, 2])


@pytest.mark.parametrize("dtype", ["?", "u1", "i2", "i4", "i8", "f2", "f4", ">f8", "g"])
def test_every_real_dtype_gives_scipys_dtype_and_the_float64_answer(dtype):
    x = np.abs(noise(2, 600)).round().astype(dtype)
    found, exact = welch(x, nperseg=64)[1], signal.welch(x.astype(float), nperseg=64)[1]
    assert found.dtype == signal.welch(x, nperseg=64)[1].dtype
    np.testing.assert_allclose(found, exact, rtol=0, atol=1e-7 * exact.max())


def test_unaligned_broadcast_and_read_only_input_is_read():
    assert_as_scipy(np.frombuffer(b"\0" + noise(900).tobytes(), offset=1))
    assert_as_scipy(np.broadcast_to(noise(900), (3, 900)))


def test_an_electrode_offset_costs_no_precision():
    x = noise(7, 5000).round()
    expected = signal.welch(x, nperseg=500)[1]
    np.testing.assert_allclose(welch(x + 1e9, nperseg=500)[1], expected, rtol=0, atol=1e-13 * expected.max())


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("average", ["mean", "median"])
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_value_that_is_not_finite_spoils_only_its_channel(build, bad, average):
    x = noise(5, 1400)
    x[2, 700] = bad
    assert_as_scipy(x, average=average)


@pytest.mark.parametrize("shape", [(0,), (3, 0), (0, 500)])
def test_empty_input_gives_scipys_empty_output(shape):
    assert [part.shape for part in welch(np.empty(shape))] == [part.shape for part in signal.welch(np.empty(shape))]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_segment_longer_than_the_signal_is_shortened_with_a_warning():
    with pytest.warns(UserWarning, match="using nperseg = 100"):
        welch(noise(100), nperseg=10**30)
    assert_as_scipy(noise(100), nperseg=10**30)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("fs", value) for value in (0, -1, np.nan, np.inf)],
        *[("nperseg", value) for value in (0, -4)],
        *[("nfft", value) for value in (10, 10**12, 10**30)],
        *[("window", value) for value in ("unheard-of", np.ones((2, 8)), np.ones(999), np.zeros(8), [1, np.nan])],
        *[("detrend", value) for value in ("cubic", signal.detrend, True)],
        ("noverlap", 256),
        ("scaling", "loud"),
        ("average", "mode"),
        ("axis", 2),
    ],
)
def test_what_it_does_not_take_is_refused_by_name(name, value):
    with pytest.raises(ValueError, match=name):
        welch(noise(500), **{name: value})


def test_complex_input_is_refused_by_name():
    with pytest.raises(TypeError, match="complex"):
        welch(noise(500) * 1j)


@pytest.mark.parametrize("window", [("general_cosine", [0.5, 0.3, 0.2]), ("gaussian", np.array(7.0))])
def test_a_window_parameter_can_be_a_list_or_an_array(window):
    assert_as_scipy(noise(2, 600), window=window)


def test_a_named_window_with_no_finite_weights_is_refused():
    with pytest.raises(ValueError, match="finite"):
        welch(noise(600), window=("kaiser", np.nan))


def test_a_median_of_more_spectra_than_any_memory_holds_is_refused():
    with pytest.raises(MemoryError):
        welch(np.broadcast_to(1.0, 10**17), average="median")


def test_a_repeated_call_shares_nothing_with_the_last():
    x = np.random.default_rng(5).normal(size=(4, 600))
    # The same shape with other strides, and the same layout with other values.
    for samples in (x[:, :300], x[:, ::2], x[:, 300:], x[:, :300].copy(), x[::-1, :300]):
        freqs, power = welch(samples, 250, nperseg=100)
        expected_freqs, expected = signal.welch(samples, 250, nperseg=100)
        np.testing.assert_array_equal(freqs, expected_freqs)
        np.testing.assert_allclose(power, expected, rtol=1e-11)
        freqs[:] = power[:] = 0


def test_a_repeated_call_repeats_its_warning():
    for _ in range(2):
        with pytest.warns(UserWarning, match="greater than signal length"):
            welch(np.arange(20.0), nperseg=64)


@pytest.mark.parametrize("nperseg", [15, 71, 375])
@pytest.mark.parametrize("count", [16, 17, 31, 530])
def test_odd_segments_that_are_taken_in_pairs_agree_with_scipy_in_either_layout(build, nperseg, count):
    x = noise(3, nperseg * count) + 1e3
    assert_as_scipy(x, nperseg=nperseg, noverlap=0)
    assert_as_scipy(np.ascontiguousarray(x.T), nperseg=nperseg, noverlap=0, axis=0)
