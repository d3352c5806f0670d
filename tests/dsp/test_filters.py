import tracemalloc

import numpy as np
import pytest
from scipy import signal

from inion.dsp import butter_bandpass, sosfiltfilt

SOS = signal.butter(4, [1, 50], "bandpass", fs=250, output="sos")


def noise(*shape):
    return np.random.default_rng(2).normal(30, 10, shape)


@pytest.mark.parametrize("order", [1, 2, 3, 4, 7, 8])
@pytest.mark.parametrize("band", [(1, 50, 250), (8, 13, 250), (0.1, 45, 1000), (60, 79, 160)])
def test_the_band_pass_has_scipys_response(order, band):
    expected = signal.butter(order, band[:2], "bandpass", fs=band[2], output="sos")
    found = butter_bandpass(order, *band)
    assert found.shape == expected.shape
    np.testing.assert_allclose(signal.sosfreqz(found, 4096)[1], signal.sosfreqz(expected, 4096)[1], rtol=0, atol=1e-9)


@pytest.mark.parametrize("order", [1, 4, 5, 10, 13])
@pytest.mark.parametrize("shape", [(50,), (7, 1025), (2, 9, 512)])
def test_filtering_equals_scipys(build, order, shape):
    sos, x = signal.butter(order, 30, fs=250, output="sos"), noise(*shape)
    np.testing.assert_allclose(sosfiltfilt(sos, x), signal.sosfiltfilt(sos, x), rtol=0, atol=1e-11)


@pytest.mark.parametrize(
    "place",
    [lambda b: b[:, :900], lambda b: b[:, 5:905], lambda b: b[::-1, :900], lambda b: b[:, 1::2], lambda b: b[:, 900:]],
)
def test_the_output_may_be_the_input_or_any_view(build, place):
    buffer = noise(7, 1800)
    expected, out = signal.sosfiltfilt(SOS, buffer[:, :900]), place(buffer)
    assert sosfiltfilt(SOS, buffer[:, :900], out=out) is out
    np.testing.assert_allclose(out, expected, rtol=0, atol=1e-10)


def test_filtering_in_place_copies_nothing():
    x = noise(7, 100_000)[:, 10:]
    tracemalloc.start()
    sosfiltfilt(SOS, x, out=x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 10


def test_the_shortest_input_is_scipys():
    np.testing.assert_allclose(sosfiltfilt(SOS, noise(28)), signal.sosfiltfilt(SOS, noise(28)), rtol=0, atol=1e-10)
    with pytest.raises(ValueError, match="27"):
        sosfiltfilt(SOS, noise(27))


@pytest.mark.parametrize(
    "call",
    [
        lambda: butter_bandpass(4, 1, 125, 250),
        lambda: butter_bandpass(0, 1, 50, 250),
        lambda: sosfiltfilt(SOS * 2, noise(99)),
        lambda: sosfiltfilt(SOS, noise(99), out=np.empty(98)),
        lambda: sosfiltfilt(SOS, noise(99), out=np.empty(99, np.float32)),
    ],
)
def test_impossible_filters_and_outputs_are_refused(call):
    with pytest.raises(ValueError, match="must"):
        call()
